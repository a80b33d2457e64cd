"""The verifier: weak duality, with an allowance for rounding (docs/certificate.md)."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from qpsvm.core import inputs
from qpsvm.core.arrays import ROUNDOFF, Floats
from qpsvm.core.problem import Problem
from qpsvm.core.summation import accurate_sum
from qpsvm.verifier import sums
from qpsvm.verifier.certificate import Certificate, row_gaps
from qpsvm.verifier.hulls import find_hull_point
from qpsvm.verifier.intercept import best_intercepts
from qpsvm.verifier.multipliers import fit_multipliers, infeasibility, make_feasible
from qpsvm.verifier.sums import Bounded

LAST_STEPS = 8 * ROUNDOFF  # covers the few operations that put a bound together


class Direction(NamedTuple):
    """A vector w in feature space, known by w.phi(x_i) for each row and by |w|^2."""

    scores: Bounded
    square: float
    square_error: float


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
    if alpha is None and w is None:
        raise ValueError("verify needs alpha, or w and b, or all three.")
    if w is not None and not problem.linear:
        raise ValueError(f"w is for the linear kernel only. For {problem.kernel.name}, pass alpha.")
    return certify(
        problem,
        None if alpha is None else inputs.vector(alpha, problem.n, "alpha"),
        None if b is None else float(inputs.vector(b, 1, "b", "position")[0]),
        None if w is None else inputs.vector(w, problem.X.shape[1], "w", "feature"),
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
    # Off y'alpha = 0, a kernel that is semidefinite only there gives no norm and no model.
    repair_model |= problem.convexity != "known"
    with np.errstate(all="ignore"):  # wild numbers give infinite bounds, which are still true
        certificate = _certify(problem, alpha, b, w, tol, repair_model, extended=False)
        hopeful = certificate.gap - 2 * certificate.rounding < 1e3 * tol * certificate.primal
        blurred = certificate.rounding > tol * certificate.primal / 8
        if (
            not certificate.optimal
            and hopeful
            and blurred
            and sums.can_extend(problem, certificate.alpha)
        ):
            certificate = _certify(problem, alpha, b, w, tol, repair_model, extended=True)
        if problem.hard_margin and math.isinf(certificate.primal) and alpha is not None:
            certificate = replace(
                certificate, hull=find_hull_point(problem, certificate.alpha, claimed_ray)
            )
    return certificate


def _certify(
    problem: Problem,
    alpha: Floats | None,
    b: float | None,
    w: Floats | None,
    tol: float,
    repair_model: bool,
    extended: bool,
) -> Certificate:
    y = problem.y
    if problem.linear:
        if w is None:
            assert alpha is not None
            w = _weights(problem, make_feasible(problem, alpha) if repair_model else alpha)
        model = given = _explicit(problem, w)
    else:
        assert alpha is not None
        feasible = make_feasible(problem, alpha)
        repaired = _expansion(problem, feasible, extended)
        given = (
            repaired if np.array_equal(feasible, alpha) else _expansion(problem, alpha, extended)
        )
        model = repaired if repair_model else given

    b, intercept = _intercepts(problem, model, b, w)
    margins = y * (model.scores.values + intercept)
    errors = model.scores.errors + 2 * ROUNDOFF * (np.abs(margins) + abs(intercept))
    primal, primal_allowance = _upper_bound(problem, model, margins, errors)

    if w is None:
        lower_square, distance = (repaired.square, repaired.square_error), 0.0
    else:
        alpha = fit_multipliers(problem, w, margins) if alpha is None else alpha
        feasible = make_feasible(problem, alpha)
        v, lower_square = _combination(problem, feasible)
        distance = _norm(w - (v if np.array_equal(feasible, alpha) else _weights(problem, alpha)))
    dual, dual_allowance = _lower_bound(feasible, y, *lower_square)

    given_margins = margins if given is model else y * (given.scores.values + intercept)
    scale = (
        primal
        if 0 < primal < math.inf
        else max(model.square / 2, float(np.abs(alpha).sum()), 1e-300)
    )
    violation = 1 - given_margins[problem.rows].min() if problem.hard_margin else 0.0
    return Certificate(
        primal=primal,
        dual=dual,
        tol=tol,
        stationarity=distance / math.sqrt(2 * scale),
        primal_feasibility=float(np.maximum(0, violation)),
        dual_feasibility=infeasibility(problem, alpha),
        complementarity=float(row_gaps(alpha, given_margins, problem.upper).sum()) / scale,
        rounding=primal_allowance + dual_allowance,
        convexity=problem.convexity,
        delta=problem.delta,
        b=b,
        w_norm=math.sqrt(max(model.square, 0)),
        w=None if w is None else w.copy(),
        alpha=feasible,
        margins=margins,
        y=y,
        upper=problem.upper,
    )


def _upper_bound(
    problem: Problem, model: Direction, margins: Floats, errors: Floats
) -> tuple[float, float]:
    """The objective of the model at its worst within rounding, and how much of it is allowance."""

    def objective(square: float, margins: Floats) -> float:
        if problem.hard_margin:  # dividing the model by its least margin makes it feasible
            least = margins[problem.rows].min()
            return float(square / least / least / 2) if least > 0 else math.inf
        return square / 2 + accurate_sum(problem.upper * np.maximum(0, 1 - margins))

    bound = objective(model.square + model.square_error, margins - errors) * (1 + LAST_STEPS)
    if not 0 < bound < math.inf:
        return math.inf, 0.0
    return bound, bound - objective(model.square, margins)


def _lower_bound(
    alpha: Floats, y: Floats, square: float, square_error: float
) -> tuple[float, float]:
    """The dual objective sum(alpha) - |v|^2 / 2 at its worst, and how much of it is allowance."""
    total = accurate_sum(alpha)
    allowance = square_error / 2 + _imbalance(alpha * y) + LAST_STEPS * (total + abs(square))
    bound = total - square / 2 - allowance
    return (bound, allowance) if math.isfinite(bound) else (-math.inf, 0.0)


def _imbalance(c: Floats) -> float:
    """A bound on |sum(c)|. Taking it off one multiplier would make y'alpha exactly zero."""
    return sums.SAFETY * abs(accurate_sum(c)) + (len(c) * ROUNDOFF) ** 2 * float(np.abs(c).sum())


def _expansion(problem: Problem, alpha: Floats, extended: bool) -> Direction:
    """v = sum_i alpha_i y_i phi(x_i). Its errors also cover the alpha that balances exactly."""
    c, magnitudes = alpha * problem.y, problem.gram.magnitudes
    values, errors = sums.kernel_sums(problem, c, extended)
    terms, sizes = c * values, np.abs(c)
    square_error = float((sizes * errors).sum() + 2 * ROUNDOFF * np.abs(terms).sum())
    moved = _imbalance(c)
    if moved <= 8 * ROUNDOFF * sizes.sum():  # otherwise alpha is a model only, and gives no dual
        reach = moved * magnitudes.max(where=c != 0, initial=0)
        square_error += (
            2 * moved * (np.abs(values) + errors).max(where=c != 0, initial=0) + reach**2
        )
        if problem.convexity != "known":
            errors = errors + reach * magnitudes
    return Direction(Bounded(values, errors), accurate_sum(terms), float(square_error))


def _combination(problem: Problem, alpha: Floats) -> tuple[Floats, tuple[float, float]]:
    """v = sum_i alpha_i y_i x_i, with |v|^2 and its error, for the alpha that balances exactly."""
    c = alpha * problem.y
    v, errors = sums.combine_rows(problem.centred.points, c)
    excess = accurate_sum(c)
    # The multiplier to take the imbalance from: the largest of the heavier class.
    donor = np.zeros(problem.n)
    donor[(c * math.copysign(1, excess)).argmax()] = _imbalance(c)
    errors = errors + sums.SAFETY * np.abs(sums.combine_rows(problem.centred.points, donor).values)
    return v, (accurate_sum(v * v), sums.SAFETY * float((errors * (2 * np.abs(v) + errors)).sum()))


def _weights(problem: Problem, alpha: Floats) -> Floats:
    """sum_i alpha_i y_i x_i, in which the origin cancels if y'alpha = 0."""
    return sums.combine_rows(problem.centred.points, alpha * problem.y).values


def _explicit(problem: Problem, w: Floats) -> Direction:
    square = accurate_sum(w * w)
    return Direction(sums.project_rows(problem.centred.points, w), square, 2 * ROUNDOFF * square)


def _intercepts(
    problem: Problem, model: Direction, b: float | None, w: Floats | None
) -> tuple[float, float]:
    """The intercept in the user's coordinates, and in those of the model's scores."""
    if b is None:  # aim just past the margin, where rounding costs nothing however large C is
        values, errors = model.scores
        kinks = problem.y * (1 + 2 * errors + 16 * ROUNDOFF * (1 + np.abs(values))) - values
        b = sum(best_intercepts(kinks, problem.y, problem.upper)) / 2
        b = b if math.isfinite(b) else 0.0
        b = b if w is None else problem.centred.to_user(w, b)
    return b, b if w is None else problem.centred.to_centred(w, b)


def _norm(vector: Floats) -> float:
    return math.sqrt(float(np.square(vector).sum()))
