"""Weighted sums over a block on the diagonal of a Gram matrix, from one triangle of it."""

from collections.abc import Callable

import numpy as np

from qpsvm.common.arrays import Floats, Indices, read_only
from qpsvm.kernels.gram import tiles
from qpsvm.numerics.compiled import compiled, reordered
from qpsvm.numerics.summation import RUN, add_rows, carry
from qpsvm.numerics.threads import parallel_map

SIDE = 384  # of a tile, which is read twice while it is still in the processor's cache
PIECES = 64  # each has sums of its own, so that the result does not depend on the threads

Tiles = Callable[[Indices, Indices], Floats]


def triangle_sums(tile_of: Tiles, weights: Floats, rows: Indices) -> Floats:
    """weights @ K[rows][:, rows], with one roundoff more than `add_rows` has on a single tile."""
    bands = tiles(len(rows), SIDE)
    pairs = [(down, across) for k, down in enumerate(bands) for across in bands[k:]]

    def add_up(piece: int) -> Floats:
        sums = np.zeros((2, len(rows)))  # and what adding them has lost
        for down, across in pairs[piece::PIECES]:
            tile = read_only(tile_of(rows[down], rows[across]))
            part = np.zeros((1, len(rows[across])))
            add_rows(tile, np.arange(len(tile)), weights[down], 0, part[0])
            _carry_all(part, *sums[:, across])
            if down != across:
                _carry_all(_row_runs(tile, weights[across]), *sums[:, down])
        return sums

    total, lost = np.zeros((2, len(rows)))
    _carry_all(np.vstack(parallel_map(add_up, range(min(PIECES, len(pairs))))), total, lost)
    return total + lost


@reordered
def _row_runs(tile: Floats, weights: Floats) -> Floats:
    """tile @ weights, as a line for each run of terms."""
    whole = len(weights) // RUN
    runs = np.zeros((whole + 1, len(tile)))
    for i in range(np.uint64(len(tile))):
        for run in range(whole):
            total = 0.0
            for j in range(RUN):
                total += tile[i, np.uint64(run * RUN + j)] * weights[np.uint64(run * RUN + j)]
            runs[run, i] = total
        for j in range(whole * RUN, len(weights)):
            runs[whole, i] += tile[i, j] * weights[j]
    return runs


@compiled
def _carry_all(parts: Floats, total: Floats, lost: Floats) -> None:
    for k in range(len(parts)):
        carry(parts[k], total, lost)
