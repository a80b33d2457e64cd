"""What the verifier found out about an answer."""

import html
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from qpsvm.common.arrays import Floats, Frozen, Indices, read_only
from qpsvm.common.caching import cached_property
from qpsvm.verifier.intercept import best_intercepts

if TYPE_CHECKING:
    import pandas as pd

KINDS = ("outside", "on", "inside", "misclassified")


@dataclass(frozen=True, eq=False)
class HullPoint(Frozen):
    """A point in both classes' convex hulls, so that no hard margin exists.

    It is proved that there are weights on these `rows` which sum to 1 in each class, and give both
    classes the same average. `weights` and `point` are those, to within rounding.
    """

    rows: Indices
    weights: Floats
    point: Floats | None  # None where it lies in a kernel's feature space
    margin_bound = 0.0  # no separator has a wider margin

    def __str__(self) -> str:
        shown = ", ".join(map(str, self.rows[:12])) + (", ..." if len(self.rows) > 12 else "")
        return (
            f"The classes are not separable: rows {shown} form a point in both convex hulls. "
            "Use a finite C."
        )


@dataclass(frozen=True, eq=False)
class Certificate(Frozen):
    """Bounds on the optimum, `dual <= optimum <= primal`, that allow for rounding.

    The four KKT residuals are those of the numbers as given, and are free of the data's units.
    `alpha` is the feasible vector behind `dual`. `b`, `w` and `margins` describe the model behind
    `primal`. `hull` is set when the numbers prove a hard margin infeasible. Where they refute
    `assume_psd`, `convexity` is "refuted" and both bounds are NaN.
    """

    primal: float
    dual: float
    tol: float
    stationarity: float
    primal_feasibility: float
    dual_feasibility: float
    complementarity: float
    rounding: float  # the part of the gap that is allowance for rounding
    convexity: str
    delta: float
    b: float
    w_norm: float
    w: Floats | None = field(repr=False)
    alpha: Floats = field(repr=False)
    margins: Floats = field(repr=False)  # y_i f(x_i)
    y: Floats = field(repr=False)
    upper: Floats = field(repr=False)
    hull: HullPoint | None = None

    @property
    def gap(self) -> float:
        return self.primal - self.dual

    @property
    def relative_gap(self) -> float:
        return self.gap / self.primal if 0 < self.primal < math.inf else math.inf

    @property
    def shortfall(self) -> float:
        """The least `tol` at which these numbers would be optimal."""
        return max(self.relative_gap, self.primal_feasibility, self.dual_feasibility)

    @property
    def optimal(self) -> bool:
        return self.shortfall <= self.tol

    @property
    def infeasible(self) -> bool:
        return self.hull is not None

    @property
    def margin_width(self) -> float:
        """2 / |w|, the distance between the margins. A hard margin reaches to the nearest row."""
        least = self.margins.min(where=np.isinf(self.upper), initial=math.inf)
        reach = 1.0 if math.isinf(least) else max(float(least), 0.0)
        return 2 * reach / self.w_norm if self.w_norm else math.inf

    @cached_property
    def b_interval(self) -> tuple[float, float]:
        """The intercepts that are best for this w."""
        low, high = best_intercepts(self.y * (1 - self.margins), self.y, self.upper)
        return self.b + low, self.b + high

    @property
    def _resolution(self) -> float:
        # |w - w*|^2 <= 2 gap, so margins are known to about the root of the relative gap.
        return min(0.01, math.sqrt(max(self.relative_gap, 1e-16)))

    @cached_property
    def support(self) -> Indices:
        """The rows where, of the complementary pair alpha and margin - 1, alpha is the non-zero."""
        rows = np.flatnonzero(self.alpha)
        relative = self.alpha[rows] / self.alpha.max()
        return read_only(rows[self.margins[rows] - 1 <= np.maximum(relative, self._resolution)])

    @property
    def table(self) -> "pd.DataFrame":
        """One line per input row. `gap_share` is the row's part of the gap."""
        import pandas as pd

        m = self.margins
        terms = row_gaps(self.alpha, m, self.upper)
        kind = np.select([m <= 0, m < 1 - self._resolution, m <= 1 + self._resolution], [3, 2, 1])
        total = self.gap if math.isfinite(self.gap) else terms.sum()
        columns = {
            "y": self.y.astype(int),
            "alpha": self.alpha,
            "slack": np.maximum(0, 1 - m),
            "functional_margin": m,
            "geometric_margin": m / self.w_norm if self.w_norm else np.nan,
            "gap_share": terms / total if total > 0 else 0.0,
            "kind": pd.Categorical.from_codes(kind, KINDS),
        }
        return pd.DataFrame(columns).rename_axis("row")

    def worst_rows(self, count: int = 10) -> "pd.DataFrame":
        """The rows that break the KKT conditions most."""
        return self.table.nlargest(count, "gap_share")

    def summary(self) -> dict[str, str]:
        """The findings as text, each under its heading."""
        if self.hull is not None:
            return {"verdict": "infeasible", "evidence": str(self.hull)}
        shift = f", as K + {self.delta:.3g} I" if self.delta else ""
        return {
            "verdict": f"{'optimal' if self.optimal else 'not optimal'} at tol {self.tol:g}",
            "primal (upper bound)": f"{self.primal:.10g}",
            "dual (lower bound)": f"{self.dual:.10g}",
            "gap": f"{self.gap:.2e} (relative {self.relative_gap:.2e})",
            "stationarity": f"{self.stationarity:.2e}",
            "primal feasibility": f"{self.primal_feasibility:.2e}",
            "dual feasibility": f"{self.dual_feasibility:.2e}",
            "complementarity": f"{self.complementarity:.2e}",
            "support vectors": f"{len(self.support)} of {len(self.y)} rows",
            "margin width": f"{self.margin_width:.6g}",
            "best intercepts": "[{:.8g}, {:.8g}]".format(*self.b_interval),
            "convexity": self.convexity + shift,
        }

    def __repr__(self) -> str:
        return "\n".join(f"{heading:<21}{text}" for heading, text in self.summary().items())

    def _repr_html_(self) -> str:
        lines = (
            f'<tr><th style="text-align:left">{heading}</th><td>{html.escape(text)}</td></tr>'
            for heading, text in self.summary().items()
        )
        return f"<table>{''.join(lines)}</table>"


def row_gaps(alpha: Floats, margins: Floats, upper: Floats) -> Floats:
    """Each row's term of the duality gap, which is zero where complementary slackness holds."""
    room = np.where(np.isinf(upper), alpha, upper - alpha)  # the hard margin has no slack to price
    return np.abs(np.where(margins > 1, alpha, room) * (margins - 1))
