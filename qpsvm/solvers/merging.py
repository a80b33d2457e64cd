"""Letting equal rows share a variable, and sharing its value out again."""

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.numerics.compiled import compiled


@compiled
def number_groups(keys: Indices, key_count: int, group_of: Indices) -> Indices:
    """Number the keys in order of first appearance, and return where each first appears."""
    number, firsts, count = np.zeros(key_count, np.int64), np.empty(len(keys), np.int64), 0
    for place in range(len(keys)):
        if number[keys[place]] == 0:
            firsts[count] = place
            count += 1
            number[keys[place]] = count
        group_of[place] = number[keys[place]] - 1
    return firsts[:count]


@compiled
def share_out(left: Floats, full: Floats, group_of: Indices, limits: Floats) -> Floats:
    """Fill equal rows one after another, so that as few as possible are support vectors."""
    shares = limits.copy()
    for place in range(len(group_of)):
        k = group_of[place]
        if not full[k]:
            shares[place] = min(left[k], limits[place])
            left[k] -= shares[place]
    return shares
