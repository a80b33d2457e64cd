"""From one answer to a leaner one, or to the start of another solve."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Indices
from qpsvm.kernels.points import row_norms
from qpsvm.models.certificates import PairCertificate
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status
from qpsvm.runs.solution import Solution
from qpsvm.verifier.bounds import certify
from qpsvm.verifier.certificate import Certificate


def pruned(solution: Solution, solve: Callable[[Problem, Solution], Solution]) -> Solution:
    """The answer without the tiny multipliers that some solvers leave on every row.

    They are dropped, or else the rest are solved for again, provided that the result verifies.
    """
    problem, found = solution.problem, solution.certificate
    if found is None or not found.optimal or len(found.support) == np.count_nonzero(found.alpha):
        return solution
    kept = np.zeros(problem.n)
    kept[found.support] = 1

    def on_support(answer: Certificate) -> Certificate:
        return certify(
            problem, answer.alpha * kept, answer.b, answer.w, found.tol, repair_model=True
        )

    lean = on_support(found)
    c, terms = (found.alpha * found.y)[found.support], problem.terms
    # Holding rows out would change a total or a budget, and so the problem.
    if not (lean.optimal or terms.total or terms.budget) and c.min(initial=0) < 0 < c.max():
        again = solve(problem.with_C(problem.C, kept), solution).certificate
        lean = on_support(again) if again else lean
    return replace(solution, certificate=lean) if lean.optimal else solution


def from_vectors(solution: Solution, solve: Callable[..., Solution]) -> Solution:
    """A linear answer without a w of its own, if its multipliers alone can be certified as well.

    Where w is the larger of the two, that is worth solving a little further for.
    """
    problem, found = solution.problem, solution.certificate
    if found is None or found.w is None:
        return solution
    if problem.terms.hard or problem.terms.squared or len(problem.centred.columns):
        return solution
    lean = _without_w(problem, found)
    if lean is None and found.optimal and len(found.w) > problem.n:
        closer = solve(problem, solution, found.tol / 30).certificate
        lean = closer and _without_w(problem, replace(closer, tol=found.tol))
        lean = lean if lean and lean.optimal else None
    return replace(solution, certificate=lean or found)


def _without_w(problem: Problem, found: Certificate) -> Certificate | None:
    """A certificate as good for the linear model that the multipliers give, if there is one.

    It holds for their exact sum of rows, and for that sum rounded in any order.
    """
    lean = certify(problem, found.alpha, found.b, None, found.tol, repair_model=True)
    lengths = np.sqrt(row_norms(problem.centred.points, True, True))
    reach = float(lean.alpha @ lengths)
    drift = 2 * (np.count_nonzero(lean.alpha) + 4) * ROUNDOFF * reach  # between any two such w
    more = drift * float(problem.upper @ lengths + reach)
    lean = replace(lean, primal=lean.primal + more, rounding=lean.rounding + more, w=None)
    return lean if lean.shortfall <= (found.tol if found.optimal else 2 * found.shortfall) else None


def carried_over(earlier: PairCertificate, C: float, problem: Problem, rows: Indices) -> Solution:
    """An earlier answer at C, perhaps on other rows, as a warm start for this problem."""
    alpha = np.zeros(max(earlier.rows[-1], rows[-1]) + 1)
    alpha[earlier.rows] = earlier.alpha
    fits = earlier.w is not None and len(earlier.w) == problem.X.shape[1]
    moved = replace(earlier, alpha=alpha[rows], w=earlier.w if fits else None)
    return Solution(problem.with_C(C), "kernel_dual", "", Status.inaccurate, "", moved)
