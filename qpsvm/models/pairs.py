"""One against one: the order of the pairs, LIBSVM's layout of their multipliers, and the vote.

Pairs run (0, 1), (0, 2), ..., (1, 2), ... A positive value favours the later class of a pair.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Floats, Indices, Matrix
from qpsvm.kernels.expansion import Block


def blocks(alpha: Floats, sizes: Indices) -> tuple[Block, ...]:
    """For each class, what its vectors give to each pair that it is in."""
    numbers, ends, found = _pair_numbers(len(alpha)), np.cumsum(sizes).tolist(), []
    for own, (start, end) in enumerate(pairwise([0, *ends])):
        others = np.delete(np.arange(len(alpha)), own)
        signed = alpha[others, start:end] * np.sign(own - others)[:, None]
        found.append(Block(slice(start, end), numbers[own, others], signed))
    return tuple(found)


def _pair_numbers(count: int) -> Indices:
    numbers = np.zeros((count, count), np.intp)
    numbers[np.triu_indices(count, 1)] = np.arange(count * (count - 1) // 2)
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


def pair_weights(alpha: Floats, owners: Indices, vectors: Matrix) -> Matrix:
    """sum_i alpha_i y_i x_i for each pair, or for a model without classes."""
    if len(alpha) == 1:
        return sparse.csr_array(alpha) @ vectors
    numbers, (opponents, places) = _pair_numbers(len(alpha)), np.nonzero(alpha)
    signed = alpha[opponents, places] * np.sign(owners[places] - opponents)
    pairs = numbers[opponents, owners[places]]
    return sparse.csr_array((signed, (pairs, places)), (numbers.max() + 1, len(owners))) @ vectors


def usual_precedence(count: int, intercept: str) -> Indices:
    """Ascending, as in LIBSVM, where a value of exactly 0 is a vote for the later of two classes.

    LIBLINEAR gives it to the negative class. Without an intercept, every empty row has that value.
    """
    order = np.arange(count)
    return order[::-1] if count == 2 and intercept != "free" else order


def winners(values: Floats, precedence: Indices) -> Indices:
    """The class with the most votes, for each column of values. LIBSVM breaks ties the same way."""
    return precedence[_votes(values, precedence)[precedence].argmax(axis=0)]


def class_scores(values: Floats, precedence: Indices) -> Floats:
    """Each class's votes, plus less than a third of a vote for its confidence, as in SVC."""
    count = len(precedence)
    confidence = np.zeros((count, values.shape[1]))
    for i, block in enumerate(_by_earlier_class(values, count)):
        confidence[i] -= block.sum(axis=0)
        confidence[i + 1 :] += block
    return _votes(values, precedence) + confidence / (3 * (np.abs(confidence) + 1))


def _votes(values: Floats, precedence: Indices) -> Floats:
    count, rank = len(precedence), np.argsort(precedence)
    votes = np.zeros((count, values.shape[1]), np.int32)
    for i, block in enumerate(_by_earlier_class(values, count)):
        later_wins = (block > 0) | ((block == 0) & (rank[i + 1 :, None] > rank[i]))
        votes[i] += len(block) - later_wins.sum(axis=0, dtype=np.int32)
        votes[i + 1 :] += later_wins
    return votes


def _by_earlier_class(values: Floats, count: int) -> list[Floats]:
    return np.split(values, np.cumsum(np.arange(count - 1, 1, -1)))
