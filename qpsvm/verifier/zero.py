"""An optimum of 0, where a relative gap means nothing and the problem's own scale stands in."""

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, Floats
from qpsvm.kernels.centring import VANISHING
from qpsvm.kernels.row_sums import Bounded
from qpsvm.problems.problem import Problem
from qpsvm.verifier.directions import Square

RESOLUTION = 2.0**-58  # the share of its terms below which no solver in doubles can place |v|^2
SMALL_SCORE = 1e-7  # of its terms. It is about what a |v|^2 within rounding of 0 allows.


def zero_scale(problem: Problem, c: Floats, v: Bounded, v_square: Square, flat: bool) -> float:
    """What to measure the gap against if the optimum is 0 to within rounding, and otherwise 0.

    `v` is the sum of rows of a linear problem, and K c of any other.
    `flat` says whether the model has w = 0 exactly.
    """
    terms = problem.terms
    if terms.homogeneous:  # the optimum lies between -(|v|^2 + looseness sum(c)^2) / 2 and 0
        total = float(np.abs(c).sum())
        if problem.linear:
            vanishes = problem.centred.cancels(v.values, total)
        else:
            vanishes = _kernel_sum_vanishes(problem, c, v.values, v_square)
        if 0 < terms.looseness < np.inf:
            vanishes &= bool(abs(c.sum()) <= VANISHING * total)
        return float(total * _reach(problem)) ** 2 if vanishes else 0.0
    if not terms.fits_a_constant:
        return 0.0
    # Compare with missing each target by the tube's width, and with the least w that could do so,
    # so that neither a large C nor a small one makes the test an empty one.
    grain = 1e8 * ROUNDOFF * np.abs(terms.target[terms.rows]).max()
    size, power = terms.epsilon or grain or 1.0, 1 + terms.squared
    scale = min(terms.prices.sum() * size**power, (size / _reach(problem)) ** 2)
    # A constant is judged by its loss alone, which the last digit of b can cause.
    return float(max(scale, terms.prices.sum() * grain**power * flat))


def _kernel_sum_vanishes(problem: Problem, c: Floats, scores: Floats, v_square: Square) -> bool:
    unresolved = RESOLUTION * float((np.abs(c) * problem.gram.magnitudes).sum()) ** 2
    square = v_square.value if problem.convex else abs(v_square.value)
    if not square <= max(v_square.error, unresolved):
        return False
    # Without convexity c'Kc can vanish while K c does not. And a sigmoid's allowance grows with
    # its argument, while its values stay within 1.
    sigmoid = problem.kernel.name == "sigmoid"
    if problem.convex and not sigmoid:
        return True
    largest = min(_reach(problem) ** 2, 1.0 if sigmoid else np.inf)
    return bool(np.abs(scores[problem.rows]).max() <= SMALL_SCORE * np.abs(c).sum() * largest)


def _reach(problem: Problem) -> float:
    """The greatest length of a row in feature space, or 1 if they are all at the origin."""
    longest = problem.gram.magnitudes[problem.rows].max()
    return longest if longest > 1e-150 else 1.0
