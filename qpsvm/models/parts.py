"""The SVMs that make up a model: one a pair of classes, one a class, or one in all."""

import math
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from qpsvm.common.arrays import Indices


class Part(NamedTuple):
    """Two classes, as positions. A `negative` of None is the rest. Without classes, both are."""

    negative: int | None = None
    positive: int | None = None

    def classes(self, labels: list[Any]) -> tuple[Any, ...]:
        if self.positive is None:
            return ()
        return None if self.negative is None else labels[self.negative], labels[self.positive]

    def lines(self, owners: Indices) -> Indices:
        """The line of `Model.alpha` that has this part's multiplier, for rows of these classes."""
        if self.negative is None or self.positive is None:
            return np.full(len(owners), self.positive or 0)
        return self.negative + self.positive - owners


def parts_of(count: int, against_rest: bool = False) -> list[Part]:
    """For `count` classes, or none. Pairs run (0, 1), (0, 2), ..., (1, 2), ..."""
    if count == 0:
        return [Part()]
    if against_rest and count > 2:
        return [Part(None, code) for code in range(count)]
    return [Part(*pair) for pair in combinations(range(count), 2)]


def part_count(count: int, against_rest: bool = False) -> int:
    return count if against_rest and count > 2 else count * (count - 1) // 2 or 1


def part_at(place: int, count: int, against_rest: bool = False) -> Part:
    """`parts_of(count, against_rest)[place]`, without the list."""
    if count == 0:
        return Part()
    if against_rest and count > 2:
        return Part(None, place)
    after = part_count(count) - 1 - place
    back = (math.isqrt(8 * after + 1) - 1) // 2  # the last classes head 1, 2, 3, ... pairs
    return Part(count - 2 - back, count - 1 - (after - back * (back + 1) // 2))


def place_of(earlier: int, later: int, count: int) -> int:
    """The number of a pair."""
    return earlier * (2 * count - earlier - 1) // 2 + later - earlier - 1


def pair_classes(count: int) -> tuple[Indices, ...]:
    """The earlier and the later class of each pair."""
    every = np.arange(count)
    return np.nonzero(every[:, None] < every)
