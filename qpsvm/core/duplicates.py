"""Finding rows that are equal, so that each is worked on once."""

import numpy as np

from qpsvm.core.arrays import Floats, Indices
from qpsvm.core.compiled import compiled, internal, reordered
from qpsvm.core.points import Points, row_dot


def first_equal_rows(points: Points) -> Indices:
    """For each row, the number of the first row that equals it."""
    direction = np.random.default_rng(0).random(points.width) + 0.5
    table = np.full(1 << (2 * len(points.dense)).bit_length(), -1, np.int32)
    keys, first = np.empty(len(points.dense)), np.arange(len(points.dense))
    _project(points, direction, keys)
    _look_up(points, keys.view(np.uint64), table, first)
    return first


@reordered
def _project(points: Points, direction: Floats, keys: Floats) -> None:
    for i in range(len(keys)):
        keys[i] = row_dot(points, i, direction)


@compiled
def _look_up(points: Points, keys: Indices, table: Indices, first: Indices) -> None:
    for i in range(len(keys)):
        mixed = (keys[i] ^ (keys[i] >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        home = np.int64(mixed >> np.uint64(32))
        for probe in range(64):  # rows that differ below rounding share a key: never go quadratic
            slot = (home + probe) & (len(table) - 1)
            if table[slot] < 0:
                table[slot] = i
                break
            if keys[table[slot]] == keys[i] and _equal(points, i, table[slot]):
                first[i] = table[slot]
                break


@internal
def _equal(points: Points, i: int, j: int) -> bool:
    a, b = np.int64(points.starts[i]), np.int64(points.starts[j])
    length = np.int64(points.starts[i + 1]) - a
    same = length == np.int64(points.starts[j + 1]) - b
    for k in range(length if same else 0):
        same &= points.indices[a + k] == points.indices[b + k]
        same &= points.values[a + k] == points.values[b + k]
    for k in range(points.dense.shape[1]):
        same &= points.dense[i, k] == points.dense[j, k]
    return bool(same)
