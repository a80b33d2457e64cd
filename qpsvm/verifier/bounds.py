"""The verifier: weak duality, with an allowance for rounding (docs/certificate.md)."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.arrays import ROUNDOFF, Floats, Indices
from qpsvm.kernels.convexity import looks_semidefinite
from qpsvm.problems.answers import OutOfTime, Request
from qpsvm.problems.feasibility import infeasibility
from qpsvm.problems.problem import Problem, expect_problem
from qpsvm.problems.sums import can_extend
from qpsvm.problems.terms import Terms
from qpsvm.verifier.certificate import Certificate
from qpsvm.verifier.directions import Direction, Square, explicit
from qpsvm.verifier.fitting import fitted_multipliers
from qpsvm.verifier.hulls import find_hull_point
from qpsvm.verifier.indefinite import without_bounds
from qpsvm.verifier.objectives import Offsets, lower_bound, upper_bound
from qpsvm.verifier.offsets import best_offsets, with_boundary_inside
from qpsvm.verifier.vectors import KernelPasses, Vectors, linear_vectors

BLUR = 100  # allowances that may be in a gap, since b and epsilon are chosen to keep clear of them
SUSPECTS = 128  # rows on which an assumption of convexity is put to the test


def verify(
    problem: Problem, alpha: Any = None, b: float | None = None, w: Any = None, tol: float = 1e-6
) -> Certificate:
    """`qpsvm.verify` for an SVM."""
    numbers = checked_numbers(problem, alpha, b, w, tol)
    found = certify(problem, *numbers)
    if not found.optimal and (other := without_convexity(problem, found)):
        local = certify(other, *numbers)
        return local if local.kkt or found.convexity == "refuted" else found
    return found


def without_convexity(problem: Problem, found: Certificate) -> Problem | None:
    """The problem to fall back on, if the kernel's curvature may be why `found` is not optimal."""
    return problem.as_indefinite() if problem.delta or found.convexity == "refuted" else None


def checked_numbers(
    problem: Problem, alpha: Any, b: Any, w: Any, tol: Any
) -> tuple[Floats | None, float | None, Floats | None, float]:
    expect_problem(problem)
    if alpha is None and w is None:
        raise ValueError("A certificate needs alpha, or w and b, or all three.")
    if w is not None and not problem.linear:
        raise ValueError(f"w is for the linear kernel only. For {problem.kernel.name}, pass alpha.")
    if problem.terms.looseness == 0 and b is not None and np.any(b):
        raise ValueError(f"This problem has no intercept, so b must be 0 or None, not {b!r}.")
    return (
        None if alpha is None else inputs.vector(alpha, problem.n, "alpha"),
        None if b is None else float(inputs.vector(b, 1, "b", "position")[0]),
        None if w is None else inputs.vector(w, problem.X.shape[1], "w", "feature").copy(),
        inputs.positive(tol, "tol"),
    )


def certify(
    problem: Problem,
    alpha: Floats | None,
    b: float | None,
    w: Floats | None,
    tol: float,
    repair_model: bool = False,
    claimed_ray: bool = False,
    request: Request | None = None,
) -> Certificate:
    """`verify` for finite arrays. With `repair_model`, the model is that of the feasible alpha.

    Whatever goes beyond one plain pass over the kernel gives way to the request's deadline.
    """
    request = request or Request()
    with np.errstate(all="ignore"):  # wild numbers give infinite bounds, which are still true
        c = _fitted_to(problem, w, b) if alpha is None else alpha * problem.terms.signs
        if problem.linear:
            found = _bound(
                problem, linear_vectors(problem, c, w, repair_model), b, tol, repair_model
            )
        else:
            passes = KernelPasses(problem, c, repair_model, request.deadline)
            found = _bound(problem, passes.vectors(), b, tol, repair_model)
            if _blurred_by_rounding(found, passes.largest_error) and can_extend(problem):
                with suppress(OutOfTime):
                    passes.sharpen(_rows_near_loss(found, passes.largest_error))
                    found = _bound(problem, passes.vectors(), b, tol, repair_model)
        if problem.hard_margin and math.isinf(found.primal):
            found = replace(found, hull=find_hull_point(problem, found.alpha, claimed_ray, request))
    return found


def _fitted_to(problem: Problem, w: Floats | None, b: float | None) -> Floats:
    assert w is not None
    model = explicit(problem, w)
    offsets = _offsets(problem, model, b, w, np.zeros(problem.n))[1]
    return fitted_multipliers(problem, w, model.scores.values, offsets)


def _blurred_by_rounding(found: Certificate, error: float) -> bool:
    """Whether a smaller allowance could make the numbers optimal, or tell the optimum from 0."""
    if found.zero_optimum and found.terms.homogeneous:
        return True
    hidden = (found.terms.budget or 0.0) * error  # by an epsilon wide enough to hold the errors
    wanted, blur = found.tol * found.scale, BLUR * (found.rounding + hidden)
    gap = found.gap if found.has_bounds else found.complementarity * found.scale
    return not found.verified and blur > wanted / 10 and gap <= wanted + blur


def _rows_near_loss(found: Certificate, error: float) -> Indices:
    """The rows whose scores could enter the upper bound."""
    excess = found.terms.excesses(found.scores, found.epsilon)
    return found.terms.sides.rows[excess >= -BLUR * error]


def _bound(
    problem: Problem, vectors: Vectors, b: float | None, tol: float, repair_model: bool
) -> Certificate:
    terms, feasible = problem.terms, vectors.feasible
    lower = lower_bound(terms, feasible, vectors.v_square)
    b, offsets = _offsets(problem, vectors.model, b, vectors.w, feasible)
    if repair_model and terms.total:
        vectors, b = _settle_boundary(terms, vectors, offsets, lower.value, tol)
        offsets = offsets._replace(b=b)
    upper = upper_bound(terms, vectors.model, offsets)
    if vectors.convex is not vectors.model:
        # The optimum is that of the repaired matrix, and `primal` must also cover what predicts.
        upper = max(upper, upper_bound(terms, vectors.convex, offsets))
    scale = vectors.zero_scale or max(abs(upper.value), abs(lower.value))
    refuted = problem.convexity == "assumed" and _refutes(problem, feasible, vectors.v_square)
    found = Certificate(
        primal=math.nan if refuted else upper.value,
        dual=math.nan if refuted else lower.value,
        scale=math.nan if refuted else scale,
        tol=tol,
        **_residuals(terms, vectors, b, offsets, scale),
        rounding=upper.allowance + lower.allowance,
        convexity="refuted" if refuted else problem.convexity,
        delta=problem.delta,
        b=b,
        epsilon=offsets.epsilon,
        w_norm=math.sqrt(max(vectors.model.square.value, 0)),
        w=vectors.w,
        alpha=feasible * terms.signs + 0.0,  # adding clears -0.0
        scores=vectors.model.scores.values + offsets.b,
        terms=terms,
        family=problem.family,
        zero_optimum=bool(vectors.zero_scale) and not refuted,
    )
    return found if problem.convex else without_bounds(found, vectors)


def _settle_boundary(
    terms: Terms, vectors: Vectors, offsets: Offsets, dual: float, tol: float
) -> tuple[Vectors, float]:
    """A one-class model and its b, such that rounding makes no row an outlier."""
    if vectors.zero_scale:  # what is left of the model is noise, and would flag rows at random
        return vectors.without_model(), 0.0
    model, b = vectors.model, offsets.b
    if upper_bound(terms, model, offsets).value - dual < tol * abs(dual):
        b = with_boundary_inside(terms, model.scores, vectors.feasible, b, tol / 1000)
    return vectors, b


def _residuals(
    terms: Terms, vectors: Vectors, b: float, offsets: Offsets, scale: float
) -> dict[str, Any]:
    """The four KKT residuals of the numbers as given."""
    c, distance, epsilon = vectors.c, vectors.distance, offsets.epsilon
    f = vectors.given_scores + offsets.b
    size = scale if 0 < scale < math.inf else float(np.abs(c).sum()) or 1.0
    if 0 < terms.looseness < math.inf:
        distance += (b - terms.looseness * c.sum()) ** 2 / terms.looseness
    unspent = 0.0 if terms.budget is None else abs(epsilon * (terms.budget - np.abs(c).sum()))
    return {
        "stationarity": math.sqrt(distance / (2 * size)),
        "primal_feasibility": float(terms.excesses(f, 0).max(initial=0)) if terms.hard else 0.0,
        "dual_feasibility": infeasibility(terms, c),
        "complementarity": float(terms.row_gaps(c, f, epsilon).sum() + unspent) / size,
    }


def _refutes(problem: Problem, c: Floats, v_square: Square) -> bool:
    """Whether |v|^2, or the kernel among the heaviest rows, shows it not to be semidefinite."""
    heaviest = np.argsort(-np.abs(c), kind="stable")[: min(SUSPECTS, np.count_nonzero(c))]
    return v_square.value < -v_square.error or (
        len(heaviest) > 1 and not looks_semidefinite(problem.gram, heaviest, problem.terms.balanced)
    )


def _offsets(
    problem: Problem, model: Direction, b: float | None, w: Floats | None, c: Floats
) -> tuple[float, Offsets]:
    """The intercept in the user's coordinates, and the offsets in those of the model's scores."""
    terms = problem.terms
    b = 0.0 if terms.looseness == 0 else b
    if w is None or len(problem.centred.columns) == 0:
        b, epsilon = best_offsets(terms, model.scores, b, c)
        return b, Offsets(b, 0.0, epsilon)
    if b is None:
        b = problem.centred.to_user(w, best_offsets(terms, model.scores, None, c)[0])
    moved, epsilon = best_offsets(terms, model.scores, problem.centred.to_centred(w, b), c)
    return b, Offsets(moved, ROUNDOFF * abs(moved), epsilon)
