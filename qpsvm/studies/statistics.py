"""From a study's rows to figures that rank solvers."""

from typing import Any

import numpy as np
import pandas as pd

from qpsvm.problems.status import VERIFIED, Status
from qpsvm.reports.style import SOLVER, require_columns
from qpsvm.runs.ranking import UNMEASURED_SPREAD
from qpsvm.studies.grid import LOSS
from qpsvm.studies.spec import CONDITIONS

PROBLEM = ["data", "kernel", "gamma", "C"]
SHIFT = 0.01  # seconds, which keeps the very shortest runs from deciding a mean


def posed_columns(results: pd.DataFrame) -> list[str]:
    """The columns that tell problems apart. A study has only those that it needs."""
    return [*PROBLEM, *(name for name in ("family", *LOSS) if name in results)]


def problem_columns(results: pd.DataFrame) -> list[str]:
    """For times, a problem at another tolerance, or with other resources, is another problem."""
    return [*posed_columns(results), *varied_conditions(results)]


def varied_conditions(results: pd.DataFrame) -> list[str]:
    return [name for name in CONDITIONS if name in results and results[name].nunique() > 1]


def problem_numbers(results: pd.DataFrame) -> pd.Series:
    """Each row's problem, counted from 0 in the study's order."""
    problems = results.groupby(problem_columns(results), dropna=False, sort=False)
    return problems.ngroup().rename("problem")


def by_variant(results: pd.DataFrame) -> pd.DataFrame:
    """The rows with each variant as a backend of its own."""
    backend = results["backend"]
    return results.assign(backend=results.get("variant", backend).fillna(backend))


def by_solver(results: pd.DataFrame) -> pd.DataFrame:
    """The same, and a variant that met no problem twice counts as one solver in every formulation.

    So the primal on linear problems and the dual on the others make one column, or one curve.
    """
    require_columns(results, [*PROBLEM, *SOLVER, "status", "seconds"], "qpsvm.run_study")
    rows = by_variant(results)
    forms = rows["formulation"].groupby([rows["backend"], problem_numbers(rows)]).nunique()
    several = rows["backend"].map(forms.groupby("backend").max() > 1)
    first = rows.groupby("backend")["formulation"].transform("first")
    return rows.assign(formulation=rows["formulation"].where(several, first))


def reliability(results: pd.DataFrame, by: list[str] = SOLVER) -> pd.DataFrame:
    """For each solver: its runs by outcome, and how many of its claims of "solved" were false.

    A run that ran out of time had no last word, so it makes no claim.
    """
    rows, status = by_variant(results), results["status"]
    verified, skipped = status.isin(VERIFIED), status == Status.skipped
    claimed = rows["claimed"] & (status != Status.time_limit)
    counts = rows[by].assign(
        runs=~skipped,
        verified=verified,
        skipped=skipped,
        claims=claimed,
        false_claims=claimed & ~verified,
        structure=uses_structure(rows),
    )
    table = counts.groupby(by, sort=False).sum()
    return table.assign(share=table["verified"] / table["runs"], structure=table["structure"] > 0)


def uses_structure(results: pd.DataFrame) -> pd.Series:
    return results.reindex(columns=["structure"])["structure"].map(
        lambda s: pd.notna(s) and s != ""
    )


def _repeats(results: pd.DataFrame, wanted: pd.Series) -> Any:
    more = {"problem": problem_numbers(results), "spread": results.get("spread", np.nan)}
    return by_variant(results).assign(**more)[wanted].groupby(["problem", *SOLVER], sort=False)


def times_to_verified(results: pd.DataFrame) -> pd.DataFrame:
    """Median seconds by problem and solver: infinite if not verified, and NaN if not run."""
    seconds = results["seconds"].where(results["status"].isin(VERIFIED), np.inf)
    repeats = _repeats(results.assign(seconds=seconds), results["status"] != Status.skipped)
    medians = repeats["seconds"].agg(lambda seconds: np.median(seconds.to_numpy()))
    solvers = medians.index.droplevel("problem").unique()
    return medians.unstack(SOLVER).reindex(columns=solvers).astype(float)


def shifted_geometric_means(times: pd.DataFrame) -> pd.Series:
    """exp(mean(log(t + SHIFT))) - SHIFT for each solver, over the problems that it ran."""
    return np.exp(np.log(times + SHIFT).mean()) - SHIFT


def ranking(times: pd.DataFrame, time_limit: float) -> pd.DataFrame:
    """The solvers that ran the most problems come first, so that skipping hard ones never pays.

    A problem that was not verified costs the time limit. `ratio` sets a solver's mean against the
    leader's, on the problems that both ran.
    """
    charged = times.mask(np.isinf(times), time_limit)
    table = pd.DataFrame(
        {
            "ran": times.notna().sum(),
            "verified": np.isfinite(times).sum(),
            "mean": shifted_geometric_means(charged),
        }
    ).sort_values(["ran", "mean"], ascending=[False, True])
    leader = charged[table.index[0]]
    own = charged.where(leader.notna(), axis="index")
    leaders = own.mask(own.notna(), leader, axis="index")
    return table.assign(ratio=shifted_geometric_means(own) / shifted_geometric_means(leaders))


def performance_ratios(times: pd.DataFrame) -> pd.DataFrame:
    """Each time over the best time on its problem (Dolan and Moré, 2002)."""
    return times.div(times.min(axis="columns"), axis="index").mask(np.isinf(times), np.inf)


def best(results: pd.DataFrame) -> pd.DataFrame:
    """Which of `times_to_verified` are the least of their problem, or within the spread of it."""
    times = times_to_verified(results)
    repeats = _repeats(results, results["status"].isin(VERIFIED))
    between = (repeats["seconds"].max() - repeats["seconds"].min()).where(repeats.size() > 1)
    spreads = np.fmax(between, repeats["spread"].max()).unstack(SOLVER).reindex_like(times)
    spreads = spreads.astype(float).fillna(UNMEASURED_SPREAD * times)
    lead = times.sub(times.min(axis="columns"), axis="index")
    margin = spreads.clip(lower=spreads[lead == 0].max(axis="columns"), axis="index")
    return np.isfinite(times) & (lead <= margin)
