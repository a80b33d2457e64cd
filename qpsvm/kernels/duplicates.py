"""Finding rows that are equal, so that each is worked on once."""

from typing import Any

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.points import Points
from qpsvm.numerics.compiled import compiled, internal

MERGE_FROM = 1000  # rows from which it pays to look for equal ones


def first_equal_rows(points: Points) -> Indices:
    """For each row, the number of the first row that equals it."""
    table = np.full(1 << (2 * len(points.dense)).bit_length(), -1, np.intp)
    keys, first = np.empty(len(points.dense), np.uint64), np.arange(len(points.dense))
    _look_up(points, keys, table, first)
    return first


@internal
def _scrambled(column: Any, value: float) -> Any:
    bits = np.float64(value + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0
    bits = (bits ^ (bits >> np.uint64(32))) + np.uint64(column) * np.uint64(0x9E3779B97F4A7C15)
    bits *= np.uint64(0xD6E8FEB86659FD93)
    return bits ^ (bits >> np.uint64(32))


@compiled
def _look_up(points: Points, keys: Floats, table: Indices, first: Indices) -> None:
    for i in range(len(keys)):
        key = np.uint64(0)
        for k in range(points.dense.shape[1]):
            key += _scrambled(k, points.dense[i, k])
        for place in range(points.starts[i], points.starts[i + 1]):
            key += _scrambled(points.indices[place], points.values[place])
        keys[i] = key
        for probe in range(len(table)):
            slot = (np.int64(key >> np.uint64(8)) + probe) & (len(table) - 1)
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
