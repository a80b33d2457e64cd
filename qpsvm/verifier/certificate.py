"""What the verifier found out about an answer."""

import html
import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numba.extending import register_jitable

from qpsvm.common.arrays import Floats, Frozen, Indices, read_only
from qpsvm.common.caching import cached_property
from qpsvm.kernels.convexity import WITHOUT_BOUNDS
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.terms import Terms
from qpsvm.verifier.offsets import best_intercepts

if TYPE_CHECKING:
    import pandas as pd

    from qpsvm.problems.problem import Problem

FLAT = 0.03  # a regression is nearly constant if it varies by this share of what it has to fit


@register_jitable
def is_flat(low: float, high: float, unit: float) -> bool:
    """For f in this range, where only its sign predicts, and a small f may still change that."""
    return (low >= 0 or high <= 0) and high - low <= FLAT * FLAT * unit


@dataclass(frozen=True, eq=False)
class HullPoint(Frozen):
    """A point in both classes' convex hulls, so that no hard margin exists.

    It is proved that there are weights on these `rows` which sum to 1 in each class, and give both
    classes the same average. `weights` and `point` are those, to within rounding.
    """

    rows: Indices
    weights: Floats
    point: Floats | None  # None where it lies in a kernel's feature space
    through_origin: bool = False  # without an intercept, sum_i weight_i y_i x_i = 0 is enough
    margin_bound = 0.0  # no separator has a wider margin

    def __str__(self) -> str:
        shown = ", ".join(map(str, self.rows[:12])) + (", ..." if len(self.rows) > 12 else "")
        if self.through_origin:
            return (
                f"No plane through the origin separates the classes: rows {shown}, times their "
                "signs, average to zero. Use a finite C, or an intercept."
            )
        return (
            f"The classes are not separable: rows {shown} form a point in both convex hulls. "
            "Use a finite C."
        )


@dataclass(frozen=True, eq=False)
class Given(Frozen):
    """The multipliers that `verify` was given, before any repair, and their f(x_i)."""

    alpha: Floats
    scores: Floats
    odd_row: int | None  # the one whose multiplier is out of line with the others


@dataclass(frozen=True)
class Slip:
    """A usual mistake that an answer shows. `row` is where, if it is in one row."""

    name: str
    text: str
    row: int | None = None

    def __str__(self) -> str:
        return self.text if self.row is None else f"In row {self.row}, {self.text}"


@dataclass(frozen=True, eq=False)
class Certificate(Frozen):
    """Bounds on the optimum, `dual <= optimum <= primal`, that allow for rounding.

    The four KKT residuals are those of the numbers as given, and are free of the data's units.
    `alpha` is the feasible vector behind `dual`. `b`, `w`, `epsilon` and `scores` describe the
    model behind `primal`. `hull` is set when the numbers prove a hard margin infeasible. Where they
    refute `assume_psd`, `convexity` is "refuted" and both bounds are NaN. So they are where it is
    "indefinite" or "unchecked", and then `kkt` says whether the residuals are within `tol`.

    `table` shows the numbers as given. `slips` are the usual mistakes that `verify` found in them,
    and `once_undone` is the verdict without those. `problem` is kept for plots, and is not pickled.
    """

    primal: float
    dual: float
    scale: float  # what the gap is relative to: the larger bound in size, unless `zero_optimum`
    tol: float
    stationarity: float
    primal_feasibility: float
    dual_feasibility: float
    complementarity: float
    rounding: float  # the part of the gap that is allowance for rounding
    convexity: str
    delta: float
    b: float
    epsilon: float
    w_norm: float
    w: Floats | None = field(repr=False)
    alpha: Floats = field(repr=False)
    scores: Floats = field(repr=False)  # f(x_i)
    terms: Terms = field(repr=False)
    family: str
    zero_optimum: bool  # whether the optimum is 0 to within rounding
    hull: HullPoint | None = None
    slips: tuple[Slip, ...] = ()
    once_undone: str = ""
    given: Given | None = field(default=None, repr=False)
    problem: "Problem | None" = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"problem": None}

    def as_given(self) -> Self:
        """A copy to show, whose `alpha` and `scores` are those given, and not the bounds' own."""
        if self.given is None:
            return self
        return replace(self, alpha=self.given.alpha, scores=self.given.scores, given=None)

    def renumbered(self, rows: Indices) -> Self:
        """A copy to print, whose `hull` and `slips` call row i `rows[i]`."""
        hull = self.hull and replace(self.hull, rows=rows[self.hull.rows])
        slips = (s if s.row is None else replace(s, row=int(rows[s.row])) for s in self.slips)
        return replace(self, hull=hull, slips=tuple(slips))

    @property
    def gap(self) -> float:
        return self.primal - self.dual

    @property
    def relative_gap(self) -> float:
        return self.gap / self.scale if 0 < self.scale < math.inf else math.inf

    @property
    def shortfall(self) -> float:
        """The least `tol` at which these numbers would be verified."""
        if not self.has_bounds:
            return max(self.complementarity, self.dual_feasibility)
        if self.zero_optimum and not self.terms.homogeneous:
            return self.relative_gap  # multipliers that should be 0 have no size to be relative to
        return max(self.relative_gap, self.primal_feasibility, self.dual_feasibility)

    @property
    def optimal(self) -> bool:
        return self.has_bounds and self.verified

    @property
    def kkt(self) -> bool:
        """Whether the KKT conditions hold within `tol`, in a problem that has no bounds."""
        return not self.has_bounds and self.verified

    @property
    def verified(self) -> bool:
        return self.shortfall <= self.tol

    @property
    def has_bounds(self) -> bool:
        return self.convexity not in WITHOUT_BOUNDS

    @property
    def verdict(self) -> str:
        word = "optimal" if self.has_bounds else "kkt"
        return word if self.verified else f"not {word}"

    @property
    def standing(self) -> str:
        """How near the numbers are, in words."""
        if self.has_bounds:
            return f"a relative gap of {self.relative_gap:.1e}"
        return f"a KKT residual of {self.shortfall:.1e}"

    @property
    def objective(self) -> float:
        """The model's objective. Without bounds, |w|^2 is c'Kc, which may be negative."""
        if self.has_bounds:
            return self.primal
        terms, c = self.terms, self.alpha * self.y
        losses = terms.sides.prices @ terms.excesses(self.scores, self.epsilon).clip(0)
        offsets = terms.total * self.b + (terms.budget or 0) * self.epsilon
        penalty = self.b**2 / terms.looseness if self.b else 0.0
        return float((c @ (self.scores - self.b) + penalty) / 2 + losses + offsets)

    @property
    def infeasible(self) -> bool:
        return self.hull is not None

    @property
    def row_count(self) -> int:
        return len(self.y)

    @property
    def y(self) -> Floats:
        return self.terms.signs

    @property
    def upper(self) -> Floats:
        return self.terms.prices

    @property
    def margins(self) -> Floats:
        """y_i f(x_i)."""
        return read_only(self.terms.signs * self.scores)

    @property
    def divisor(self) -> float:
        """What f is divided by to predict: the margin rho where that is a variable, else 1."""
        if self.zero_optimum and self.terms.total and self.w is None and self.w_norm == 0:
            return math.inf  # alpha sums to the zero function, but rounding would leave noise
        if self.terms.exact_budget and not self.has_bounds:  # f may point the wrong way
            return math.copysign(self.epsilon or 1.0, self.upper @ np.sign(self.margins))
        return -self.epsilon if self.epsilon < 0 else 1.0

    @property
    def margin_width(self) -> float:
        """2 / |w|, the distance between the margins. A hard margin reaches to the nearest row."""
        if self.terms.two_sided or self.terms.total or not self.has_bounds:
            return math.nan
        least = max(float(self.margins[self.terms.rows].min()), 0.0)
        reach = least if self.terms.hard else self.divisor
        return 2 * reach / self.w_norm if self.w_norm else math.inf

    @cached_property
    def b_interval(self) -> tuple[float, float]:
        """The intercepts that are best for this w and this epsilon."""
        kinks = self.terms.sides.signs * self.terms.excesses(self.scores, self.epsilon)
        low, high = best_intercepts(self.terms, kinks, self.b)
        return self.b + low, self.b + high

    @cached_property
    def constant_because(self) -> str:
        """Why an optimal model is constant or nearly so, or nothing if it is not."""
        family, f = FAMILIES[self.family], self.scores[self.terms.each]
        if self.terms.two_sided:
            flat = np.ptp(f) <= FLAT * self._unit
        else:
            flat = is_flat(f.min(), f.max(), self._unit)
        constant = self.zero_optimum or (flat and not family.needs_direction)
        return family.why_constant(self) if constant and self.verified else ""

    @property
    def _unit(self) -> float:
        """The size of what f has to fit."""
        if self.terms.two_sided:
            return self.terms.spread or 1.0
        return abs(self.b) or 1.0 if self.terms.total else abs(self.divisor)

    @property
    def _resolution(self) -> float:
        # |w - w*|^2 <= 2 gap, so margins are known to about the root of the relative gap.
        gap = self.relative_gap if self.has_bounds else self.complementarity
        return min(0.01, math.sqrt(max(gap, 1e-16)))

    def _depths(self) -> Floats:
        """How far each row is past the bend of its loss, in units."""
        residuals = self.terms.target - self.scores
        past = np.abs(residuals) if self.terms.two_sided else self.terms.signs * residuals
        return (past - self.epsilon) / self._unit

    @cached_property
    def support(self) -> Indices:
        """The rows where, of alpha and the distance from the loss, alpha is the non-zero one."""
        rows, sizes = np.flatnonzero(self.alpha), np.abs(self.alpha)
        if self.zero_optimum and not self.terms.homogeneous:
            return read_only(rows[:0])
        near = np.maximum(sizes[rows] / sizes.max(), self._resolution)
        return read_only(rows[-self._depths()[rows] <= near])

    @property
    def table(self) -> "pd.DataFrame":
        """One line per input row, in the family's words. `gap_share` is its part of the gap."""
        return self.as_given()._table()

    def _table(self) -> "pd.DataFrame":
        import pandas as pd

        family, depths = FAMILIES[self.family], self._depths()
        kinds: tuple[str, ...] = family.kinds
        kind = np.sign(depths * (np.abs(depths) > self._resolution)) + 1
        if family.task == "classification":
            kinds, kind = (
                (*kinds, "misclassified"),
                np.where(self.margins * self.divisor <= 0, 3, kind),
            )
        elif family.task == "detection":  # an outlier is what the model calls one
            kind = np.where(depths > 0, 2, kind)
        gaps = self.terms.row_gaps(self.alpha * self.terms.signs, self.scores, self.epsilon)
        # The terms of multipliers that break their constraints can add up to more than the gap.
        total = max(self.gap if math.isfinite(self.gap) else 0.0, gaps.sum())
        own = family.columns(self)
        columns = {
            **{name: own.pop(name) for name in own.keys() & {"y"}},
            "alpha": self.alpha,
            **own,
            "gap_share": gaps / total if total > 0 else 0.0,
            "kind": pd.Categorical.from_codes(np.nan_to_num(kind).astype(int), kinds),
        }
        return pd.DataFrame(columns).rename_axis("row")

    def worst_rows(self, count: int = 10) -> "pd.DataFrame":
        """The rows that break the KKT conditions most.

        One wrong multiplier moves every margin, so its row comes first whatever its share of the
        gap. Next come any whose multipliers are well out of their bounds.
        """
        table = self.table
        c = table["alpha"].to_numpy() * self.y
        outside = np.abs(c - c.clip(*self.terms.box))
        outside *= outside > 0.01 * np.abs(c).max()
        odd = np.arange(len(c)) == (self.given.odd_row if self.given else None)
        order = np.lexsort((-table["gap_share"].to_numpy(), -outside, ~odd))
        return table.iloc[order[: max(count, 0)]]

    def summary(self) -> dict[str, str]:
        """The findings as text, each under its heading."""
        if self.hull is not None:
            return {"verdict": "infeasible", "evidence": str(self.hull)}
        shift = f", as K + {self.delta:.3g} I" if self.delta else ""
        bounds = {
            "primal (upper bound)": f"{self.primal:.10g}",
            "dual (lower bound)": f"{self.dual:.10g}",
            "gap": f"{self.gap:.2e} (relative {self.relative_gap:.2e})",
        }
        several = len(self.slips) > 1
        return {
            "verdict": f"{self.verdict} at tol {self.tol:g}",
            **{f"slip {k}" if several else "slip": str(s) for k, s in enumerate(self.slips, 1)},
            **({"once undone": self.once_undone} if self.slips else {}),
            **(bounds if self.has_bounds else {"objective (no bound)": f"{self.objective:.10g}"}),
            "stationarity": f"{self.stationarity:.2e}",
            "primal feasibility": f"{self.primal_feasibility:.2e}",
            "dual feasibility": f"{self.dual_feasibility:.2e}",
            "complementarity": f"{self.complementarity:.2e}",
            "support vectors": f"{len(self.support)} of {self.row_count} rows",
            **FAMILIES[self.family].headlines(self),
            "best intercepts": "[{:.8g}, {:.8g}]".format(*self.b_interval),
            "convexity": self.convexity + shift,
            **({"constant model": reason} if (reason := self.constant_because) else {}),
        }

    def __repr__(self) -> str:
        return "\n".join(f"{heading:<21}{text}" for heading, text in self.summary().items())

    def _repr_html_(self) -> str:
        lines = (
            f'<tr><th style="text-align:left">{heading}</th><td>{html.escape(text)}</td></tr>'
            for heading, text in self.summary().items()
        )
        return f"<table>{''.join(lines)}</table>"
