"""An optimum of 0, where a relative gap means nothing and the problem's own scale stands in."""

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.kernels.row_sums import Bounded
from qpsvm.problems.problem import Problem
from qpsvm.verifier.directions import Square


def zero_scale(problem: Problem, c: Floats, v: Bounded | None, v_square: Square) -> float:
    """What to measure the gap against if the optimum is 0 to within rounding, and otherwise 0."""
    terms = problem.terms
    if terms.homogeneous:  # the optimum lies between -|v|^2 / 2 and 0
        total = float(np.abs(c).sum())
        vanishes = (
            v_square.value <= v_square.error
            if v is None
            else problem.centred.cancels(v.values, total)
        )
        return float(total * _reach(problem)) ** 2 if vanishes else 0.0
    if not terms.fits_a_constant:
        return 0.0
    # Compare with missing each target by its size, and with the least w that could reach one, so
    # that neither a large C nor a small one makes the test an empty one.
    size = max(np.abs(terms.target[terms.rows]).max(), terms.epsilon) or 1.0
    return float(
        min(terms.prices.sum() * size ** (1 + terms.squared), (size / _reach(problem)) ** 2)
    )


def _reach(problem: Problem) -> float:
    """The greatest length of a row in feature space, or 1 if they are all at the origin."""
    longest = problem.gram.magnitudes[problem.rows].max()
    return longest if longest > 1e-150 else 1.0
