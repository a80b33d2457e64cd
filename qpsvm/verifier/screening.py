"""Sparing the rows that are plainly clear of their loss a pass in doubles.

Such a row adds nothing to either bound, so a rough score with a true error bound serves as well.
"""

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.rough_sums import RoughSums, has_rough_sums
from qpsvm.kernels.row_sums import Bounded
from qpsvm.numerics import costs
from qpsvm.problems.problem import Problem
from qpsvm.problems.sums import kernel_sums
from qpsvm.problems.terms import Terms

PROBES = 256  # rows that show whether enough would be spared
SPARED = 0.5  # the share from which that repays the rough pass


def screened_sums(problem: Problem, c: Floats) -> Bounded:
    """K c, as `kernel_sums` gives it but for those rows."""
    gram, terms, support = problem.gram, problem.terms, np.flatnonzero(c)
    others = np.flatnonzero((c == 0) & (terms.prices > 0))
    work = len(support) * len(others) * gram.nanoseconds
    if work < costs.WORTH_SCREENING or len(others) < 4 * PROBES or not has_rough_sums(gram):
        return kernel_sums(problem, c)
    scores, rough = Bounded(np.zeros(problem.n), np.full(problem.n, np.inf)), RoughSums(gram, c)

    def is_clear(rows: Indices) -> Floats:
        distinct, places = np.unique(problem.first_equal[rows], return_inverse=True)
        scores.values[rows], scores.errors[rows] = (part[places] for part in rough.on(distinct))
        return _clear_of_loss(terms, c, scores)[rows]

    scores.values[support], scores.errors[support] = kernel_sums(problem, c, rows=support)
    remade = c == 0
    if is_clear(others[:: len(others) // PROBES]).mean() > SPARED:
        remade[others] = ~is_clear(others)
    rows = np.flatnonzero(remade)
    scores.values[rows], scores.errors[rows] = kernel_sums(problem, c, rows=rows)
    return scores


def _clear_of_loss(terms: Terms, c: Floats, scores: Bounded) -> Floats:
    """Whether each row is farther from its bends than the support vectors and some other row.

    At the optimum each bend lies between those, whatever b and epsilon turn out to be.
    """
    signs, held = terms.sides.signs, terms.on_sides(c) > 0
    kinks, errors = terms.excesses(scores.values, 0.0), scores.errors[terms.each]
    room = 4 if terms.total else 2  # as `offsets.py` leaves when it chooses b
    near = np.zeros(len(kinks))
    for own in signs > 0, signs < 0:
        nearest_clear = np.fmax.reduce(kinks - errors, where=own & ~held, initial=-np.inf)
        bend = min(kinks.min(where=own & held, initial=np.inf), nearest_clear)
        near[own] = ~(kinks + room * errors < bend)[own]
    return terms.on_rows(near) == 0
