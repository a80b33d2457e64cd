"""The verifier: weak duality, with an allowance for rounding (docs/certificate.md)."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.arrays import ROUNDOFF, TINY, Floats
from qpsvm.kernels.convexity import looks_semidefinite
from qpsvm.numerics.summation import accurate_sum
from qpsvm.problems.problem import Problem, expect_problem
from qpsvm.problems.sums import can_extend
from qpsvm.verifier.certificate import Certificate, row_gaps
from qpsvm.verifier.directions import Direction, Square, combination, expansion, explicit, imbalance
from qpsvm.verifier.hulls import find_hull_point
from qpsvm.verifier.intercept import best_intercepts
from qpsvm.verifier.multipliers import fit_multipliers, infeasibility, make_feasible

LAST_STEPS = 8 * ROUNDOFF  # covers the few operations that put a bound together
SUSPECTS = 128  # rows on which an assumption of convexity is put to the test


def verify(
    problem: Problem, alpha: Any = None, b: float | None = None, w: Any = None, tol: float = 1e-6
) -> Certificate:
    """Bound the problem's optimum from any numbers, and say whether they are optimal.

    Parameters
    ----------
    alpha : array of shape (n,), optional
        The multipliers, not multiplied by y. If absent, they are fitted to (w, b).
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
        if alpha is None:
            alpha = _multipliers_for(problem, b, w)
        # Off y'alpha = 0, a kernel that is semidefinite only there gives no norm and no model.
        numbers = alpha, b, w, tol, repair_model or problem.convexity != "known"
        found = _certify(problem, *numbers, extended=False)
        if _blurred_by_rounding(found) and can_extend(problem, found.alpha):
            found = _certify(problem, *numbers, extended=True)
        if problem.hard_margin and math.isinf(found.primal):
            found = replace(found, hull=find_hull_point(problem, found.alpha, claimed_ray))
    return found


def _multipliers_for(problem: Problem, b: float | None, w: Floats | None) -> Floats:
    assert w is not None
    model = explicit(problem, w)
    intercept = _intercepts(problem, model, b, w)[1]
    return fit_multipliers(problem, w, problem.y * (model.scores.values + intercept))


def _blurred_by_rounding(found: Certificate) -> bool:
    """Whether a smaller allowance could make the numbers optimal."""
    wanted = found.tol * found.primal
    hopeful = found.gap - 2 * found.rounding < 1e3 * wanted
    return not found.optimal and hopeful and found.rounding > wanted / 8


def _certify(
    problem: Problem,
    alpha: Floats,
    b: float | None,
    w: Floats | None,
    tol: float,
    repair_model: bool,
    extended: bool,
) -> Certificate:
    y, feasible = problem.y, make_feasible(problem, alpha)
    unchanged = np.array_equal(feasible, alpha)
    if problem.linear:
        centred, (v, v_square) = problem.centred, combination(problem, feasible)
        v_given = v if unchanged else combination(problem, alpha)[0]
        w = centred.outer(v if repair_model else v_given) if w is None else w
        model = given = explicit(problem, w)
        distance = math.sqrt(
            np.square(np.append(centred.inner(w) - v_given, centred.unseen(w))).sum()
        )
    else:
        repaired = expansion(problem, feasible, extended, problem.given_gram)
        given = repaired if unchanged else expansion(problem, alpha, extended, problem.given_gram)
        model, v_square, distance = repaired if repair_model else given, repaired.square, 0.0

    b, intercept = _intercepts(problem, model, b, w)
    margins = y * (model.scores.values + intercept)
    upper = _upper_bound(problem, model, intercept)
    if problem.gram is not problem.given_gram:
        # The optimum is that of the repaired matrix, and `primal` must also cover what predicts.
        convex = expansion(problem, feasible, extended, problem.gram)
        upper = max(upper, _upper_bound(problem, convex, intercept))
        v_square = convex.square
    (primal, primal_allowance), (dual, dual_allowance) = upper, _lower_bound(feasible, y, v_square)
    refuted = problem.convexity == "assumed" and _refutes(problem, feasible, v_square)

    given_margins = margins if given is model else y * (given.scores.values + intercept)
    violation = 1 - given_margins[problem.rows].min() if problem.hard_margin else 0.0
    scale = primal if primal < math.inf else float(np.abs(alpha).sum()) or 1.0
    return Certificate(
        primal=math.nan if refuted else primal,
        dual=math.nan if refuted else dual,
        tol=tol,
        stationarity=distance / math.sqrt(2 * scale),
        primal_feasibility=float(np.maximum(0, violation)),
        dual_feasibility=infeasibility(problem, alpha),
        complementarity=float(row_gaps(alpha, given_margins, problem.upper).sum()) / scale,
        rounding=primal_allowance + dual_allowance,
        convexity="refuted" if refuted else problem.convexity,
        delta=problem.delta,
        b=b,
        w_norm=math.sqrt(max(model.square.value, 0)),
        w=w,
        alpha=feasible,
        margins=margins,
        y=y,
        upper=problem.upper,
    )


def _refutes(problem: Problem, alpha: Floats, v_square: Square) -> bool:
    """Whether |v|^2, or the kernel among the heaviest rows, shows it not to be semidefinite."""
    heaviest = np.argsort(-alpha, kind="stable")[: min(SUSPECTS, np.count_nonzero(alpha))]
    return v_square.value < -v_square.error or (
        len(heaviest) > 1 and not looks_semidefinite(problem.gram, heaviest)
    )


def _upper_bound(problem: Problem, model: Direction, intercept: float) -> tuple[float, float]:
    """The objective of the model at its worst within rounding, and how much of it is allowance."""
    margins, w_square = problem.y * (model.scores.values + intercept), model.square
    errors = model.scores.errors + 2 * ROUNDOFF * (np.abs(margins) + abs(intercept)) + TINY

    def objective(square: float, margins: Floats) -> float:
        if problem.hard_margin:  # dividing the model by its least margin makes it feasible
            least = margins[problem.rows].min()
            return float(square / least / least / 2) if least > 0 else math.inf
        return float(square / 2 + accurate_sum(problem.upper * np.maximum(0, 1 - margins)))

    bound = objective(max(w_square.value + w_square.error, 0) + TINY, margins - errors) * (
        1 + LAST_STEPS
    )
    if not 0 < bound < math.inf:
        return math.inf, 0.0
    return bound, bound - objective(w_square.value, margins)


def _lower_bound(alpha: Floats, y: Floats, v_square: Square) -> tuple[float, float]:
    """The dual objective sum(alpha) - |v|^2 / 2 at its worst, and how much of it is allowance."""
    total, (square, error) = accurate_sum(alpha), v_square
    allowance = error / 2 + imbalance(alpha * y) + LAST_STEPS * (total + abs(square)) + TINY
    bound = total - square / 2 - allowance
    return (bound, allowance) if math.isfinite(bound) else (-math.inf, 0.0)


def _intercepts(
    problem: Problem, model: Direction, b: float | None, w: Floats | None
) -> tuple[float, float]:
    """The intercept in the user's coordinates, and in those of the model's scores."""
    if b is None:  # aim just past the margin, where rounding costs nothing however large C is
        values, errors = model.scores
        kinks = problem.y * (1 + 2 * errors + 16 * ROUNDOFF * (1 + np.abs(values))) - values
        middle = sum(best_intercepts(kinks, problem.y, problem.upper)) / 2
        b = middle if w is None else problem.centred.to_user(w, middle)
    return b, b if w is None else problem.centred.to_centred(w, b)
