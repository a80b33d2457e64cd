"""What a comparison's table shows: the bounds on the optimum, and the fastest row if any is."""

import math
from typing import TYPE_CHECKING, NamedTuple

from qpsvm.formulations.names import AS_GIVEN
from qpsvm.problems.status import VERIFIED, Status

if TYPE_CHECKING:
    import pandas as pd

UNMEASURED_SPREAD = 0.2  # the share of its time by which a row that ran once is taken to vary


class Verdict(NamedTuple):
    """One line on a comparison. It is `ok` if some row is verified and no two rows conflict."""

    text: str
    ok: bool

    def __str__(self) -> str:
        return self.text


def verdict(table: "pd.DataFrame") -> Verdict:
    """Sum up a table from `compare`: its tightest bounds, and its fastest verified row or rows.

    The result prints as its `text`. Its `ok` is true if some row is verified and no two conflict.
    """
    if contradiction := conflict(table):
        return Verdict(contradiction, False)
    verified = table[table["status"].isin(VERIFIED)]
    lower, upper = table["dual"].max(), table["primal"].min()
    if (table["formulation"] == AS_GIVEN).any():
        finding = _of_a_qp(verified)
    elif (table["status"] == Status.infeasible).any():
        finding = "Not separable: use a finite C."
    elif math.isnan(lower):
        finding = "No bounds."
    else:
        finding = f"Optimum in [{_rounded(lower, 'FLOOR')}, {_rounded(upper, 'CEILING')}]."
    if verified.empty:
        late = (table["status"] == Status.time_limit).any()
        return Verdict(f"{finding} No row is verified{' in time' if late else ''}.", False)
    leaders = _leaders(verified)
    least = f"{leaders['seconds'].min():.2g} s"
    if len(leaders) == 1:
        return Verdict(f"{finding} Fastest verified: {titles(leaders)}, {least}.", True)
    return Verdict(f"{finding} Too close to call: {titles(leaders)}, from {least}.", True)


def _of_a_qp(verified: "pd.DataFrame") -> str:
    if (verified["status"] == Status.infeasible).any():
        return "It has no solution."
    if verified.empty:
        return "No answer meets the KKT conditions."
    best = verified.sort_values("relative_gap")["objective"].iloc[0]
    return f"Objective {best:.10g}, by the KKT conditions; no bound is proved."


def _leaders(verified: "pd.DataFrame") -> "pd.DataFrame":
    """The quickest row, and those that it leads by no more than the spread of either."""
    rows = verified.sort_values("seconds", kind="stable")
    spread = rows["spread"].astype(float).fillna(UNMEASURED_SPREAD * rows["seconds"])
    return rows[rows["seconds"] - rows["seconds"].iloc[0] <= spread.clip(lower=spread.iloc[0])]


def conflict(table: "pd.DataFrame") -> str | None:
    """What is wrong if one row's lower bound is above another's upper bound, or the like."""
    rays, points = (table[table["status"] == kind] for kind in (Status.infeasible, Status.kkt))
    if len(rays) and len(points):
        return (
            f"Error: the rows contradict each other. {titles(rays)} found that there is no "
            f"solution, and {titles(points)} met the KKT conditions. Lower tol."
        )
    lower = table["dual"].mask(table["status"] == Status.infeasible, math.inf)
    if not lower.max() > table["primal"].min():
        return None
    high, low = table.iloc[[lower.argmax()]], table.iloc[[table["primal"].argmin()]]
    return (
        f"Error: the rows contradict each other. {titles(high)} puts the optimum at or above "
        f"{lower.max():.12g}, and {titles(low)} at or below {table['primal'].min():.12g}."
    )


def titles(rows: "pd.DataFrame") -> str:
    """As in "smo, osqp on kernel_dual; osqp on soft_margin"."""
    backends = rows.groupby("formulation", sort=False)["backend"]
    return "; ".join(f"{', '.join(names)} on {formulation}" for formulation, names in backends)


def _rounded(bound: float, direction: str) -> str:
    """Ten digits, rounded outwards so that it is still a bound."""
    from decimal import Context

    return f"{float(Context(10, f'ROUND_{direction}').create_decimal(float(bound))) + 0.0:.10g}"
