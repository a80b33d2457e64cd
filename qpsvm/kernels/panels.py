"""The compiled loops that make kernel values.

A run of points is packed into a panel with one line of lanes per feature, small enough to stay in
the processor's cache. Any other point then meets the whole run at once, reading only the lines in
which it has an entry. That serves narrow dense data and sparse data alike.
"""

from typing import Any

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.points import Points
from qpsvm.numerics.compiled import borrowing, compiled, inner, internal
from qpsvm.numerics.elementary import decay, tanh
from qpsvm.numerics.lanes import BYTES, distance, load, store
from qpsvm.numerics.summation import RUN, carry

LINEAR, POLY, RBF, LAPLACIAN, SIGMOID = range(5)
CANCELLING = 1e3  # past this gamma |x|^2, |x|^2 + |z|^2 - 2 x.z loses too many digits

Formula = tuple[int, float, float, int]  # kind, gamma, coef0, degree
# The rows' norms, the norm past which a short distance is made again, and whether the norms cover
# the dense columns too. If not, those take differences, which cost more and cannot cancel.
Norming = tuple[Floats, float, bool]


@internal
def _apply(formula: Formula, rare: bool | None, values: Any) -> Any:
    """Kernel values from lanes of inner products or distances."""
    kind, gamma, coef0, degree = formula
    if kind in (RBF, LAPLACIAN):
        return decay(values, gamma)
    base = values * gamma + coef0
    if rare is not None and kind == SIGMOID:
        return tanh(base)
    power = base * 0 + 1
    for _ in range(degree if kind == POLY else 1):
        power *= base
    return power


def sweep(
    formula: Formula,
    points: Points,
    norming: Norming,
    rows: Indices,
    columns: Indices,
    weights: Floats,
    sums: Floats,
    out: Floats,
    slots: Indices,
    offset: int,
) -> None:
    """Set sums = weights @ K[rows][:, columns] or, without weights, out[slots, offset:] to it.

    Work space is made here, as a loop that makes no arrays compiles much sooner.
    """
    width = BYTES // points.dense.itemsize
    lines = 5 + points.dense.shape[1]  # for alignment, norms, part, scratch and zeros
    if points.sparse_width:
        lines += min(points.sparse_width, fullest_run(points.starts, columns, width))
    line_of = np.zeros(points.sparse_width, np.uintp)  # where each starts; line 0 is all zeros
    work = line_of, np.zeros(lines * width, points.dense.dtype), np.zeros(width), np.zeros(width)
    # Numba leaves out the branches that a None rules out, so the usual kernels compile sooner.
    rare = True if formula[0] in (LAPLACIAN, SIGMOID) else None
    _sweep(formula, rare, points, norming, rows, columns, weights, sums, out, slots, offset, work)


@borrowing
def _sweep(
    formula: Formula,
    rare: bool | None,
    points: Points,
    norming: Norming,
    rows: Indices,
    columns: Indices,
    weights: Floats,
    sums: Floats,
    out: Floats,
    slots: Indices,
    offset: int,
    work: tuple[Indices, Floats, Floats, Floats],
) -> None:
    norms, heavy, expands_dense = norming
    dense, starts, indices, entries, _ = points
    line_of, padded, total, lost = work
    kind, d, width = formula[0], dense.shape[1], BYTES // dense.itemsize
    factor = -2.0 if kind == RBF else 1.0  # in |x|^2 + |z|^2 - 2 x.z
    memory = padded[to_alignment(padded) :]
    column_norms, part, scratch = memory[:width], memory[width:], memory[2 * width :]
    panel = memory[3 * width :]
    for first in range(0, len(columns), width):
        run = columns[first : first + width]
        pack(points, run, factor if expands_dense else 1.0, factor, line_of, panel)
        for j in range(len(run)):
            column_norms[j], total[j], lost[j] = norms[run[j]], 0, 0
        for s in range(len(rows)):
            i = np.uint64(rows[s])
            values = load(column_norms, 0) + norms[i]
            if kind == RBF and not expands_dense:
                for k in range(d):
                    # In this order the load folds into the subtraction, and no register spills.
                    difference = dense[i, k] - load(panel, (k + 1) * width)
                    values += difference * difference
            elif rare is not None and kind == LAPLACIAN:
                for k in range(d):
                    values += distance(dense[i, k], load(panel, (k + 1) * width))
            else:
                for k in range(d):
                    values += load(panel, (k + 1) * width) * dense[i, k]
            if rare is not None and kind == LAPLACIAN:
                for place in range(starts[i], starts[i + np.uint64(1)]):
                    x, z = entries[place], load(panel, line_of[indices[place]])
                    values += distance(x, z) - distance(0, z) - abs(x)
            else:
                for place in range(starts[i], starts[i + np.uint64(1)]):
                    values += load(panel, line_of[indices[place]]) * entries[place]
            if norms[i] > heavy:
                store(scratch, 0, values)
                _remake_cancelled(points, kind == RBF, i, run, norms[i], scratch)
                values = load(scratch, 0)
            values = _apply(formula, rare, values)
            if len(weights):
                store(part, 0, load(part, 0) + values * weights[s])
                if (s + 1) % RUN == 0 or s + 1 == len(rows):
                    carry(part, total, lost)
            elif len(run) == width:
                store(out, slots[s] * out.shape[1] + offset + first, values)
            else:
                store(scratch, 0, values)
                for j in range(len(run)):
                    out[slots[s], offset + first + j] = scratch[j]
        for j in range(len(run) if len(weights) else 0):
            sums[first + j] = total[j] + lost[j]
        wipe(points, run, line_of, panel, width)


@inner
def _remake_cancelled(
    points: Points, squared: bool, i: int, run: Indices, norm: float, distances: Floats
) -> None:
    """Take by differences those of row i's distances that are small beside its norm."""
    dense, starts, indices, entries, width = points
    for j in range(len(run)):
        if distances[j] > norm / 16:
            continue
        other, total = run[j], 0.0
        for k in range(dense.shape[1]):
            difference = abs(dense[i, k] - dense[other, k])
            total += difference * difference if squared else difference
        p, p_end = np.int64(starts[i]), np.int64(starts[np.int64(i) + 1])
        q, q_end = np.int64(starts[other]), np.int64(starts[other + 1])
        while p < p_end or q < q_end:
            left = np.int64(indices[p]) if p < p_end else width
            right = np.int64(indices[q]) if q < q_end else width
            x, z = entries[p] if left <= right else 0.0, entries[q] if right <= left else 0.0
            total += (x - z) * (x - z) if squared else abs(x - z)
            p, q = p + (left <= right), q + (right <= left)
        distances[j] = total


@inner
def to_alignment(padded: Floats) -> Any:
    """The entries to skip, so that lines of lanes do not straddle the processor's cache lines."""
    return (64 - np.int64(padded.ctypes.data) % 64) // padded.itemsize


@borrowing
def fullest_run(starts: Indices, columns: Indices, width: int) -> int:
    most = count = np.int64(0)
    for j in range(len(columns)):
        count = (count if j % width else 0) + np.int64(starts[columns[j] + 1] - starts[columns[j]])
        most = max(most, count)
    return int(most)


@internal
def pack(
    points: Points, run: Indices, on_dense: float, on_sparse: float, line_of: Indices, panel: Floats
) -> None:
    width = BYTES // panel.itemsize
    end = (points.dense.shape[1] + 1) * width
    for j in range(len(run)):
        i = run[j]
        for k in range(points.dense.shape[1]):
            panel[np.uint64((k + 1) * width + j)] = on_dense * points.dense[i, k]
        for place in range(points.starts[i], points.starts[i + 1]):
            line = np.int64(line_of[points.indices[place]])
            line_of[points.indices[place]] = line if line else end
            panel[np.uint64((line if line else end) + j)] = on_sparse * points.values[place]
            end += 0 if line else width


@internal
def wipe(points: Points, run: Indices, line_of: Indices, panel: Floats, width: int) -> None:
    top: Any = 0
    for i in run:
        for place in range(points.starts[i], points.starts[i + 1]):
            top = max(top, np.int64(line_of[points.indices[place]]) + width)
            line_of[points.indices[place]] = 0
    for k in range(top):
        panel[k] = 0


@compiled
def finish_products(
    formula: Formula, tile: Floats, row_norms: Floats, column_norms: Floats
) -> None:
    """Turn a tile of inner products, whose rows are whole lanes, into kernel values in place."""
    for s in range(len(tile)):
        for first in range(0, tile.shape[1], BYTES // tile.itemsize):
            values = load(tile, s * tile.shape[1] + first)
            if formula[0] == RBF:
                values = load(column_norms, first) + row_norms[s] - values * 2
            store(tile, s * tile.shape[1] + first, _apply(formula, True, values))
