"""The verifier: weak duality, with an allowance for rounding (docs/certificate.md)."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.arrays import ROUNDOFF, Floats
from qpsvm.kernels.convexity import looks_semidefinite
from qpsvm.kernels.row_sums import Bounded
from qpsvm.problems.feasibility import infeasibility, make_feasible
from qpsvm.problems.problem import Problem, expect_problem
from qpsvm.problems.sums import can_extend
from qpsvm.verifier.certificate import Certificate
from qpsvm.verifier.directions import Direction, Square, combination, expansion, explicit
from qpsvm.verifier.fitting import guesses
from qpsvm.verifier.hulls import find_hull_point
from qpsvm.verifier.objectives import Offsets, lower_bound, upper_bound
from qpsvm.verifier.offsets import best_offsets, with_boundary_inside
from qpsvm.verifier.zero import zero_scale

SUSPECTS = 128  # rows on which an assumption of convexity is put to the test


def verify(
    problem: Problem, alpha: Any = None, b: float | None = None, w: Any = None, tol: float = 1e-6
) -> Certificate:
    """Bound the problem's optimum from any numbers, and say whether they are optimal.

    Parameters
    ----------
    alpha : array of shape (n,), optional
        The multipliers, not multiplied by y. A regression's have signs of their own. If absent,
        they are fitted to (w, b).
    b : float, optional
        The intercept in f(x) = w.phi(x) + b. If absent, the best one is taken.
    w : array of shape (d,), optional
        For a linear kernel only. If absent, it is sum_i alpha_i y_i phi(x_i).
    tol : float
        The relative gap and the infeasibility up to which the numbers count as optimal.
    """
    return certify(problem, *checked_numbers(problem, alpha, b, w, tol))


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
) -> Certificate:
    """`verify` for finite arrays. With `repair_model`, the model is that of the feasible alpha."""
    with np.errstate(all="ignore"):  # wild numbers give infinite bounds, which are still true
        c = _multipliers_for(problem, b, w) if alpha is None else alpha * problem.terms.signs
        numbers = c, b, w, tol, repair_model
        found = _certify(problem, *numbers, extended=False)
        if _blurred_by_rounding(found) and can_extend(problem):
            found = _certify(problem, *numbers, extended=True)
        if problem.hard_margin and math.isinf(found.primal):
            found = replace(found, hull=find_hull_point(problem, found.alpha, claimed_ray))
    return found


def _multipliers_for(problem: Problem, b: float | None, w: Floats | None) -> Floats:
    """The best of some guesses, each also tried at the peak of the dual along its ray."""
    assert w is not None
    terms, model, best = problem.terms, explicit(problem, w), np.zeros(problem.n)
    offsets = _offsets(problem, model, b, w, best)[1]
    excess = terms.excesses(model.scores.values + offsets.b, offsets.epsilon)
    unit = terms.spread or max(abs(offsets.b), abs(offsets.epsilon))
    tried = [make_feasible(terms, best), *guesses(problem, w, offsets.b, excess, unit)]

    def dual(c: Floats) -> float:
        return lower_bound(terms, c, combination(problem, c)[1]).value

    for c in [] if terms.homogeneous else tried[1:]:
        whole, half = dual(c), dual(c / 2)  # the dual is a parabola through 0
        if whole < 2 * half:
            tried.append(c * np.clip((4 * half - whole) / (8 * half - 4 * whole), 0, 1))
    return max(tried, key=dual)


def _blurred_by_rounding(found: Certificate) -> bool:
    """Whether a smaller allowance could make the numbers optimal, or tell the optimum from 0."""
    wanted = found.tol * found.scale
    hopeful = found.gap - 2 * found.rounding < 1e3 * wanted
    unresolved = found.zero_optimum and found.terms.homogeneous
    return unresolved or (not found.optimal and hopeful and found.rounding > wanted / 8)


def _certify(
    problem: Problem,
    c: Floats,
    b: float | None,
    w: Floats | None,
    tol: float,
    repair_model: bool,
    extended: bool,
) -> Certificate:
    terms, feasible = problem.terms, make_feasible(problem.terms, c)
    unchanged, v, distance = np.array_equal(feasible, c), None, 0.0
    if problem.linear:
        centred, (v, v_square) = problem.centred, combination(problem, feasible)
        v_given = v if unchanged else combination(problem, c)[0]
        w = centred.outer((v if repair_model else v_given).values) if w is None else w
        model = given = explicit(problem, w)
        distance = np.square(np.append(centred.inner(w) - v_given.values, centred.unseen(w))).sum()
    else:
        repaired = expansion(problem, feasible, extended, problem.given_gram)
        given = (
            repaired if unchanged else expansion(problem, c, extended, problem.given_gram, False)
        )
        # Off sum(c) = 0, a kernel that is semidefinite only there gives no norm and no model.
        model = repaired if repair_model or problem.convexity != "known" else given
        v_square = repaired.square
    convex = model
    if problem.gram is not problem.given_gram:
        convex = expansion(problem, feasible, extended, problem.gram)
        v_square = convex.square
    lower = lower_bound(terms, feasible, v_square)
    flat = not (feasible if w is None else w).any() and (unchanged or repair_model or w is not None)
    at_zero = zero_scale(problem, feasible, v, v_square, flat)

    b, offsets = _offsets(problem, model, b, w, feasible)
    upper = upper_bound(terms, model, offsets)
    if repair_model and terms.total and (at_zero or upper.value - lower.value < -tol * lower.value):
        if at_zero:  # what is left of the model is noise, and would flag rows at random
            model = given = convex = Direction(Bounded(*np.zeros((2, problem.n))), Square(0, 0))
            b, w = 0.0, None if w is None else np.zeros(len(w))
        else:
            b = with_boundary_inside(terms, model.scores, feasible, b, tol / 1000)
        upper = upper_bound(terms, model, offsets := offsets._replace(b=b))
    if problem.gram is not problem.given_gram:
        # The optimum is that of the repaired matrix, and `primal` must also cover what predicts.
        upper = max(upper, upper_bound(terms, convex, offsets))

    scale = at_zero or max(abs(upper.value), abs(lower.value))
    size = scale if 0 < scale < math.inf else float(np.abs(c).sum()) or 1.0
    f, epsilon = given.scores.values + offsets.b, offsets.epsilon
    if 0 < terms.looseness < math.inf:
        distance += (b - terms.looseness * c.sum()) ** 2 / terms.looseness
    unspent = 0.0 if terms.budget is None else abs(epsilon * (terms.budget - np.abs(c).sum()))
    refuted = problem.convexity == "assumed" and _refutes(problem, feasible, v_square)
    return Certificate(
        primal=math.nan if refuted else upper.value,
        dual=math.nan if refuted else lower.value,
        scale=math.nan if refuted else scale,
        tol=tol,
        stationarity=math.sqrt(distance / (2 * size)),
        primal_feasibility=float(terms.excesses(f, 0).max(initial=0)) if terms.hard else 0.0,
        dual_feasibility=infeasibility(terms, c),
        complementarity=float(terms.row_gaps(c, f, epsilon).sum() + unspent) / size,
        rounding=upper.allowance + lower.allowance,
        convexity="refuted" if refuted else problem.convexity,
        delta=problem.delta,
        b=b,
        epsilon=epsilon,
        w_norm=math.sqrt(max(model.square.value, 0)),
        w=w,
        alpha=feasible * terms.signs + 0.0,  # adding clears -0.0
        scores=f if given is model else model.scores.values + offsets.b,
        terms=terms,
        family=problem.family,
        zero_optimum=bool(at_zero) and not refuted,
    )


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
