"""From the values of a model's parts to a probability for each class.

A part gives its positive class the probability 1 / (1 + exp(-(slope f + offset))). Pairs are
coupled by the second method of Wu, Lin and Weng (2004).
"""

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.numerics.compiled import compiled, reordered

LEAST = 1e-7  # that a part gives either side, as in LIBSVM, so that every logarithm is finite
SETTLED = 0.005  # over the number of classes. It is LIBSVM's, so a model means the same there.


def class_probabilities(
    values: Floats, sigmoids: Floats, precedence: Indices, against_rest: bool
) -> Floats:
    """A column of probabilities for each column of values."""
    odds = _negated_logits(np.ascontiguousarray(values), sigmoids)
    np.exp(odds, out=odds)  # against the positive side
    if len(precedence) == 2:
        return np.array([odds[:, 0], np.ones(len(odds))]) / (1 + odds[:, 0])
    if against_rest:
        each = 1 / (1 + odds.T)
        return each / each.sum(axis=0)
    return _coupled(odds, precedence).T


@compiled
def _negated_logits(values: Floats, sigmoids: Floats) -> Floats:
    """A line for each column of values."""
    (parts, n), most = values.shape, np.log(1 / LEAST - 1)
    out = np.empty((n, parts))
    for first in range(0, n, 8):  # which share a line of the cache
        for part in range(parts):
            for row in range(first, min(first + 8, n)):
                logit = sigmoids[0, part] * values[part, row] + sigmoids[1, part]
                out[row, part] = min(max(-logit, -most), most)
    return out


@reordered
def _coupled(odds: Floats, order: Indices) -> Floats:
    """For each line of odds, the p of sum 1 with the least p'Qp = sum (r_ji p_i - r_ij p_j)^2.

    r_ij is the probability of class i in its pair with j. Each step solves for one p_i. They stop
    early, so the result is LIBSVM's only if they go in the `order` of its file. The sum is left to
    drift until the end, as dividing by it changes no step.
    """
    count = len(order)
    out, Q, Qp = np.empty((len(odds), count)), np.empty((count, count | 1)), np.empty(count)
    for row in range(len(odds)):
        p, total = out[row], 1.0
        _pose(odds[row], Q, Qp)
        for i in range(count):
            p[i] = 1 / count
        for _ in range(max(100, count)):
            square = miss = 0.0
            for i in range(count):
                product = 0.0
                for j in range(count):
                    product += Q[i, j] * p[j]
                Qp[i], square = product, square + p[i] * product
            for i in range(count):
                miss = max(miss, abs(Qp[i] - square / total))
            if miss < SETTLED / count * total:
                break
            for i in order:
                step = max((square / total - Qp[i]) / Q[i, i], -p[i] * (1 - LEAST / count))
                square += step * (step * Q[i, i] + 2 * Qp[i])
                p[i], total = p[i] + step, total + step
                for j in range(count):
                    Qp[j] += step * Q[i, j]
        for i in range(count):
            p[i] /= total
    return out


@reordered
def _pose(odds: Floats, Q: Floats, diagonal: Floats) -> None:
    count, pair = len(diagonal), 0
    for i in range(count):
        diagonal[i] = 0.0
    for i in range(count):
        own, line, rivals, square = odds[pair:], Q[i, i + 1 :], diagonal[i + 1 :], 0.0
        for j in range(len(rivals)):
            later = 1 / (1 + own[j])
            earlier = own[j] * later
            line[j], square = -earlier * later, square + later * later
            rivals[j] += earlier * earlier
        Q[i, i], pair = diagonal[i] + square, pair + len(rivals)
        for j in range(i):
            Q[i, j] = Q[j, i]
