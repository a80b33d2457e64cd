"""One against one: the order of the pairs, LIBSVM's layout of their multipliers, and the vote.

Pairs run (0, 1), (0, 2), ..., (1, 2), ... A positive value favours the later class of a pair.
"""

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Floats, Indices, Matrix
from qpsvm.kernels.expansion import Blocks
from qpsvm.models.parts import pair_classes, part_at
from qpsvm.numerics.compiled import compiled, internal


def blocks(alpha: Floats, owners: Indices) -> Blocks:
    """For each class, what its vectors give to each pair that it is in."""
    count = len(alpha)
    functions = pair_numbers(count)[~np.eye(count, dtype=bool)].reshape(count, count - 1)
    starts = owners.searchsorted(np.arange(count + 1))
    return Blocks(starts, functions, np.negative(to_layout(alpha, owners).T, order="C"))


def pair_numbers(count: int) -> Indices:
    numbers = np.zeros((count, count), np.intp)
    numbers[pair_classes(count)] = np.arange(count * (count - 1) // 2)
    return numbers + numbers.T


def to_layout(alpha: Floats, owners: Indices) -> Floats:
    """LIBSVM's coefficients: without a vector's own class, and signed for the earlier one."""
    opponents, signs = _layout(len(alpha), owners)
    return np.take_along_axis(alpha, opponents, axis=0) * signs + 0.0  # adding clears -0.0


def from_layout(coefficients: Floats, owners: Indices) -> Floats:
    alpha = np.zeros((len(coefficients) + 1, len(owners)))
    opponents, signs = _layout(len(alpha), owners)
    np.put_along_axis(alpha, opponents, coefficients * signs + 0.0, axis=0)
    return alpha


def _layout(count: int, owners: Indices) -> tuple[Indices, Floats]:
    line = np.arange(count - 1)[:, None]
    later = line >= owners
    return line + later, 2.0 * later - 1


def reordered_pairs(values: Floats, order: Indices) -> Floats:
    """The value of each pair, once the classes are listed in `order`."""
    table, pairs = np.zeros((len(order),) * 2), np.triu_indices(len(order), 1)
    table[pairs] = values
    return (table - table.T)[np.ix_(order, order)][pairs]


def reordered_sigmoids(sigmoids: Floats, order: Indices) -> Floats:
    """Likewise. Where a pair's classes change places, f and the offset change sign."""
    slopes, offsets = (reordered_pairs(line, order) for line in sigmoids)
    return np.array([slopes * reordered_pairs(np.ones(len(slopes)), order), offsets])


def pair_weights(alpha: Floats, owners: Indices, vectors: Matrix) -> Matrix:
    """sum_i alpha_i y_i x_i for each pair, or for a model without classes."""
    if len(alpha) <= 2:
        c = alpha[:1] - alpha[1:] if len(alpha) == 2 else alpha
        if isinstance(vectors, np.ndarray):
            return np.einsum("pi,ij->pj", c, vectors)
        return sparse.csr_array(c) @ vectors
    numbers, (opponents, places) = pair_numbers(len(alpha)), np.nonzero(alpha)
    signed = alpha[opponents, places] * np.sign(owners[places] - opponents)
    pairs = numbers[opponents, owners[places]]
    return sparse.csr_array((signed, (pairs, places)), (numbers.max() + 1, len(owners))) @ vectors


def usual_precedence(count: int, intercept: str) -> Indices:
    """Ascending, as in LIBSVM, where a value of exactly 0 is a vote for the later of two classes.

    LIBLINEAR gives it to the negative class. Without an intercept, every empty row has that value.
    """
    order = np.arange(count)
    return order[::-1] if count == 2 and intercept != "free" else order


def weights_of_pair(alpha: Floats, owners: Indices, vectors: Matrix, place: int) -> Floats:
    """One row of `pair_weights`."""
    part = part_at(place, len(alpha))
    own = np.flatnonzero((owners == part.negative) | (owners == part.positive))
    signs = np.where(owners[own] == part.positive, 1.0, -1.0)
    return (signs * alpha[part.lines(owners[own]), own]) @ vectors[own]


def winners(values: Floats, precedence: Indices) -> Indices:
    """The class with the most votes, for each column of values. LIBSVM breaks ties the same way."""
    votes = _votes(np.ascontiguousarray(values), precedence.argsort())
    return precedence[votes[precedence].argmax(axis=0)]


def class_scores(values: Floats, precedence: Indices) -> Floats:
    """Each class's votes, plus less than a third of a vote for its confidence, as in SVC."""
    values = np.ascontiguousarray(values)
    confidence = _confidence(values, len(precedence))
    return _votes(values, precedence.argsort()) + confidence / (3 * (np.abs(confidence) + 1))


@compiled
def _votes(values: Floats, rank: Indices) -> Indices:
    count, n, pair = len(rank), values.shape[1], 0
    votes = np.zeros((count, n), np.int64)
    for i in range(count):
        if n == 1:  # along the pairs, since there are no rows to vectorise over
            line, later, lost = values.ravel()[pair:], votes.ravel()[i + 1 :], 0
            ranks = rank[i + 1 :]
            for j in range(len(later)):
                wins = _later_wins(line[j], ranks[j] > rank[i])
                later[j] += wins
                lost += wins
            votes[i, 0] += len(later) - lost
        for j in range(count - 1 - i if n > 1 else 0):
            for row in range(n):
                wins = _later_wins(values[pair + j, row], rank[i + 1 + j] > rank[i])
                votes[i + 1 + j, row] += wins
                votes[i, row] += 1 - wins
        pair += count - 1 - i
    return votes


@internal
def _later_wins(value: float, takes_zero: bool) -> int:
    return int((value > 0) | ((value == 0) & takes_zero))


@compiled
def _confidence(values: Floats, count: int) -> Floats:
    confidence, pair = np.zeros((count, values.shape[1])), 0
    for i in range(count):
        for j in range(i + 1, count):
            for row in range(values.shape[1]):
                confidence[i, row] -= values[pair, row]
                confidence[j, row] += values[pair, row]
            pair += 1
    return confidence
