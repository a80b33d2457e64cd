"""The KKT conditions of any QP (docs/quadratic-programs.md)."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import ROUNDOFF, Floats, Frozen
from qpsvm.problems.qp import QP, Iterate
from qpsvm.verifier.qp_rays import Ray
from qpsvm.verifier.qp_scales import Scales, scales

RESIDUALS = ("stationarity", "primal_feasibility", "dual_feasibility", "complementarity")
BLUR = 2 * ROUNDOFF  # the share of a sum's terms that is added to it, as it may hide that much


@dataclass(frozen=True, eq=False)
class QPCertificate(Frozen):
    """How nearly x, z and y meet a QP's KKT conditions.

    That bounds nothing, so `optimal` is False, and `primal` and `dual` are NaN. `ray` is set when
    a solver's numbers show that there is no solution.
    """

    objective: float
    dual_objective: float
    relative_gap: float
    stationarity: float
    primal_feasibility: float
    dual_feasibility: float
    complementarity: float
    tol: float
    x: Floats = field(repr=False)
    z: Floats = field(repr=False)
    y: Floats = field(repr=False)
    fitted: bool = False  # whether z and y were fitted to x
    ray: Ray | None = None
    primal = dual = math.nan
    optimal = False

    @property
    def gap(self) -> float:
        return self.objective - self.dual_objective

    @property
    def errors(self) -> dict[str, float]:
        """All that must be within `tol`, each under its heading."""
        names = (*RESIDUALS, "relative_gap")
        return {name.replace("_", " "): getattr(self, name) for name in names}

    @property
    def shortfall(self) -> float:
        """The least `tol` at which the conditions would hold."""
        return max(self.errors.values())

    @property
    def kkt(self) -> bool:
        return self.ray is None and self.shortfall <= self.tol

    @property
    def infeasible(self) -> bool:
        return self.ray is not None

    def summary(self) -> dict[str, str]:
        """The findings as text, each under its heading."""
        if self.ray is not None:
            return {"verdict": "infeasible", "evidence": str(self.ray)}
        return {
            "verdict": f"KKT {'holds' if self.kkt else 'fails'} at tol {self.tol:g}",
            "objective": f"{self.objective:.10g}",
            "dual objective": f"{self.dual_objective:.10g}",
            **{heading: f"{error:.2e}" for heading, error in self.errors.items()},
        }

    def __repr__(self) -> str:
        return "\n".join(f"{heading:<21}{text}" for heading, text in self.summary().items())


def verify_qp(qp: QP, x: Any, z: Any = None, y: Any = None, tol: float = 1e-6) -> QPCertificate:
    """Check any numbers. Unless all the multipliers are given, they are fitted to x."""
    if x is None:
        raise ValueError("The KKT conditions of a QP need x, and perhaps z and y.")
    tol, (x, z, y) = inputs.positive(tol, "tol"), own_vectors(qp, x, z, y)
    if (z is None and len(qp.h)) or (y is None and len(qp.b)):
        return replace(conditions(qp, with_fitted_multipliers(qp, x), tol), fitted=True)
    return conditions(qp, with_zeros(qp, x, z, y), tol)


def own_vectors(qp: QP, x: Any, z: Any, y: Any, finite: bool = True) -> tuple[Any, Any, Any]:
    """The numbers in arrays of their own, of the right lengths, or None."""

    def own(values: Any, like: Floats, name: str, per: str) -> Floats | None:
        if values is None or len(like) == np.size(values) == 0:
            return None
        return inputs.vector(values, len(like), name, per, finite).copy()

    x, z = own(x, qp.q, "x", "variable"), own(z, qp.h, "z", "row of G")
    return x, z, own(y, qp.b, "y", "row of A")


def with_zeros(qp: QP, *given: Floats | None) -> Iterate:
    """x, z and y, with zeros for any that is None."""
    pairs = zip(given, (qp.q, qp.h, qp.b), strict=True)
    return Iterate(*(np.zeros(len(like)) if part is None else part for part, like in pairs))


class _Rows:
    """G over A, and h over b, without the rows that limit nothing."""

    def __init__(self, qp: QP) -> None:
        self.qp, self.limited = qp, np.isfinite(qp.h)
        self.M = sparse.vstack([qp.G[self.limited], qp.A], format="csr")
        self.limits = np.r_[qp.h[self.limited], qp.b]
        self.signed = np.arange(len(self.limits)) < self.limited.sum()
        self.P_sizes, self.M_sizes = abs(qp.P), abs(self.M)

    def scales(self, x: Floats, multipliers: Floats) -> Scales:
        q, limits, x, multipliers = map(np.abs, (self.qp.q, self.limits, x, multipliers))
        return scales(self.P_sizes, q, self.M_sizes, limits, x, multipliers)


def conditions(qp: QP, point: Iterate, tol: float) -> QPCertificate:
    rows, (x, z, y) = _Rows(qp), point
    M, limits, u = rows.M, rows.limits, np.r_[z[rows.limited], y]
    with np.errstate(all="ignore"):  # wild numbers give infinite residuals
        scale, Px, excess = rows.scales(x, u), qp.P @ x, M @ x - limits
        row_blur = BLUR * (rows.M_sizes @ np.abs(x) + np.abs(limits))
        column_blur = BLUR * (rows.P_sizes @ np.abs(x) + np.abs(qp.q) + np.abs(u) @ rows.M_sizes)
        primal, dual = x @ Px / 2 + qp.q @ x, -x @ Px / 2 - limits @ u
        # The constant may make the test stricter, by cancelling the rest, but never looser.
        size = min(max(abs(primal + c), abs(dual + c)) for c in (0, qp.constant))
        size = max(size, scale.least_objective)
        violation = np.where(rows.signed, excess, np.abs(excess)) + row_blur
        wrong_signs = np.where(rows.signed, np.maximum(-u, 0), 0)
        slackness = math.inf if z[~rows.limited].any() else np.abs(u) @ (np.abs(excess) + row_blur)
        # What a step in one variable would still gain, which no choice of units can hide.
        slopes, curvatures = np.abs(Px + qp.q + u @ M), qp.P.diagonal()
        gains = np.where(
            curvatures > 0, slopes * np.minimum(slopes / curvatures, scale.variables), 0
        )
        gap = abs(primal - dual) + np.abs(x) @ column_blur + gains.max() / 2
        return QPCertificate(
            objective=float(primal + qp.constant),
            dual_objective=float(dual + qp.constant),
            relative_gap=_worst(gap, size),
            stationarity=_worst(slopes + column_blur, scale.columns),
            primal_feasibility=_worst(violation, scale.rows),
            dual_feasibility=_worst(wrong_signs @ rows.M_sizes, scale.columns),
            complementarity=_worst(slackness, size),
            tol=tol,
            x=x,
            z=z,
            y=y,
        )


def _worst(errors: Any, sizes: Any) -> float:
    worst = float(np.max(np.where(errors <= 0, 0, np.divide(errors, sizes)), initial=0))
    return math.inf if math.isnan(worst) else worst


def with_fitted_multipliers(qp: QP, x: Floats) -> Iterate:
    """The multipliers that leave x the least stationarity and complementarity, by an LP."""
    from scipy.optimize import linprog

    rows, n = _Rows(qp), len(x)
    with np.errstate(all="ignore"):
        scale, gradient = rows.scales(x, np.zeros(len(rows.limits))), qp.P @ x + qp.q
        size = max(abs(x @ (gradient + qp.q)) / 2, scale.least_objective)
        columns = np.where(scale.columns > 0, scale.columns, 1)
        pulls = sparse.csc_matrix(sparse.diags(1 / columns) @ rows.M.T)
        units = abs(pulls).max(axis=0).toarray().ravel()
        units = 1 / np.where(units > 0, units, 1)
        slacks = np.where(rows.signed, np.abs(rows.M @ x - rows.limits), 0)
        cost, target = np.r_[slacks * units / size, np.ones(2 * n)], -gradient / columns
    u, identity = np.zeros(len(units)), sparse.identity(n)
    if np.isfinite(np.r_[cost, target]).all():
        floors = np.r_[np.where(rows.signed, 0, -np.inf), np.zeros(2 * n)]
        fit = linprog(
            cost,
            A_eq=sparse.hstack([pulls @ sparse.diags(units), identity, -identity]),
            b_eq=target,
            bounds=np.column_stack([floors, np.full(len(floors), np.inf)]),
            options={f"{side}_feasibility_tolerance": 1e-10 for side in ("primal", "dual")},
        )
        u = u if fit.x is None else fit.x[: len(u)] * units
    z = np.zeros(len(qp.h))
    z[rows.limited] = u[rows.signed]
    return Iterate(x, z, u[~rows.signed])
