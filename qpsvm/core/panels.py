"""The compiled loops that make kernel values and add them up.

A run of points is packed into a panel, one line per feature, small enough to stay in the
processor's cache. Any other point then meets the whole run in vector instructions, reading only
the lines in which it has an entry. That serves narrow dense data and sparse data alike.
"""

import math
from typing import Any

import numpy as np
from numba.extending import overload

from qpsvm.core.arrays import Floats, Indices
from qpsvm.core.compiled import compiled, inlined
from qpsvm.core.points import Points

LINEAR, POLY, RBF, LAPLACIAN, SIGMOID = range(5)
PRODUCT, SQUARE, DISTANCE, OVERLAP = range(4)
RUN = 16  # terms added plainly before their sum is carried over without error

Formula = tuple[int, float, float, int]  # kind, gamma, coef0, degree


def exp_minus(t: float) -> float:
    """exp(-t) for t >= 0, within 4 roundoffs of 1. Numba does not vectorise the library's exp."""
    return math.exp(-t)


@overload(exp_minus, jit_options={"fastmath": {"contract"}})
def _exp_minus(t: Any) -> Any:
    # The cut-off keeps products clear of subnormal numbers, which are slow.
    real, whole, bits, degree, cut = (
        (np.float32, np.int32, 23, 6, 40)
        if t.bitwidth == 32
        else (np.float64, np.int64, 52, 12, 200)
    )
    taylor = tuple(real(1 / math.factorial(k)) for k in range(degree, -1, -1))
    rounder, log2_e, zero, cutoff = real(1.5 * 2**bits), real(1 / math.log(2)), real(0), real(cut)
    ln_2 = real(math.log(2))

    def implementation(t: Any) -> Any:
        t = t if t > zero else zero
        t = t if t < cutoff else cutoff
        shifted = real(rounder - t * log2_e)  # its low bits hold k = round(-t / ln 2)
        rest = (rounder - shifted) * ln_2 - t
        series = taylor[0]
        for k in range(1, degree + 1):
            series = series * rest + taylor[k]
        return whole(real(series).view(whole) + (shifted.view(whole) << bits)).view(real)

    return implementation


@compiled
def apply_formula(formula: Formula, values: Floats) -> None:
    """Turn inner products or distances into kernel values, in place."""
    kind, degree = formula[0], formula[3]
    gamma, coef0 = values.dtype.type(formula[1]), values.dtype.type(formula[2])
    if kind in (RBF, LAPLACIAN):
        for j in range(len(values)):
            values[j] = exp_minus(gamma * values[j])
    elif kind == POLY and 1 <= degree <= 4:  # the usual degrees, in a form that vectorises
        for j in range(len(values)):
            base = gamma * values[j] + coef0
            power = base * base if degree > 1 else base
            values[j] = power * power if degree == 4 else power * base if degree == 3 else power
    elif kind != LINEAR:
        for j in range(len(values)):
            base = gamma * values[j] + coef0
            values[j] = base**degree if kind == POLY else math.tanh(base)


@inlined
def _term(operation: int, x: float, z: float) -> float:
    if operation == PRODUCT:
        return x * z
    if operation == SQUARE:
        return (x - z) * (x - z)
    return abs(x - z) if operation == DISTANCE else abs(x - z) - abs(x) - abs(z)


@compiled
def _meet(
    operation: int, panel: Floats, lines: Indices, x: Floats, count: int, out: Floats
) -> None:
    """out[j] += sum over k < count of term(x[k], panel[lines[k], j]), four lines at a time."""
    for k in range(0, count, 4):
        a, b, c, d = x[k], x[k + 1], x[k + 2], x[k + 3]
        p, q, r, s = lines[k], lines[k + 1], lines[k + 2], lines[k + 3]
        for j in range(len(out)):
            out[j] = (
                out[j]
                + _term(operation, a, panel[p, j])
                + _term(operation, b, panel[q, j])
                + _term(operation, c, panel[r, j])
                + _term(operation, d, panel[s, j])
            )


@compiled
def sweep(
    formula: Formula,
    points: Points,
    norms: Floats,
    rows: Indices,
    columns: Indices,
    width: int,
    weights: Floats,
    sums: Floats,
    out: Floats,
    slots: Indices,
    offset: int,
) -> None:
    """Make K[rows, columns], `width` columns at a time.

    With weights, set sums = weights @ K. Without, store row s in out[slots[s], offset:].
    `norms` covers the sparse part only: the dense part takes differences, which cannot cancel.
    """
    kind, dense, real = formula[0], points.dense, points.dense.dtype
    d, radial = dense.shape[1], formula[0] in (RBF, LAPLACIAN)
    line_of = np.zeros(points.sparse_width, np.uint32)  # line 0 of a panel is all zeros
    lines = np.zeros(d + points.sparse_width + 4, np.uint32)
    x = np.zeros(len(lines), real)
    panel = np.zeros((d + 1, width), real)
    values, column_norms, part = np.empty(width, real), np.zeros(width, real), np.zeros(width, real)
    for start in range(0, len(columns), width):
        run = columns[start : start + width]
        height = _assign_lines(points, run, line_of)
        if height > len(panel):
            panel = np.zeros((height + height // 4, width), real)
        _pack(points, run, line_of, panel, True)
        for j in range(len(run)):
            column_norms[j] = norms[run[j]]
        total, lost = np.zeros(len(run)), np.zeros(len(run))
        for s in range(len(rows)):
            i = rows[s]
            row_norm = real.type(norms[i])
            for j in range(width):
                values[j] = row_norm + column_norms[j]
            for k in range(d):
                lines[k], x[k] = k + 1, dense[i, k]
            _pad(lines, x, d)
            if not radial:
                _meet(PRODUCT, panel, lines, x, d, values)
            elif kind == RBF:
                _meet(SQUARE, panel, lines, x, d, values)
            else:
                _meet(DISTANCE, panel, lines, x, d, values)
            count, factor = 0, real.type(-2 if kind == RBF else 1)
            for place in range(points.starts[i], points.starts[i + 1]):
                lines[count] = line_of[points.indices[place]]
                x[count] = factor * points.values[place]
                count += lines[count] > 0
            _pad(lines, x, count)
            if kind == LAPLACIAN:
                _meet(OVERLAP, panel, lines, x, count, values)
            else:
                _meet(PRODUCT, panel, lines, x, count, values)
            apply_formula(formula, values)
            if len(weights):
                _add_scaled(real.type(weights[s]), values, part)
                if (s + 1) % RUN == 0 or s + 1 == len(rows):
                    _carry(part, total, lost)
            else:
                slot, first = slots[s], np.uint64(offset + start)
                for j in range(np.uint64(len(run))):
                    out[slot, first + j] = values[j]
        for j in range(len(run) if len(weights) else 0):
            sums[start + j] = total[j] + lost[j]
        _pack(points, run, line_of, panel, False)
        for i in run:
            for place in range(points.starts[i], points.starts[i + 1]):
                line_of[points.indices[place]] = 0


@inlined
def _pad(lines: Indices, x: Floats, count: int) -> None:
    for k in range(count, count + 3):
        lines[k], x[k] = 0, 0


@compiled
def _assign_lines(points: Points, run: Indices, line_of: Indices) -> int:
    """Give a line to each sparse feature that the run uses, and return the panel's height."""
    height = points.dense.shape[1] + 1
    for i in run:
        for place in range(points.starts[i], points.starts[i + 1]):
            if line_of[points.indices[place]] == 0:
                line_of[points.indices[place]] = height
                height += 1
    return height


@compiled
def _pack(points: Points, run: Indices, line_of: Indices, panel: Floats, write: bool) -> None:
    """Write the run's points into the panel's columns, or wipe their sparse entries again."""
    for j in range(len(run)):
        i = run[j]
        for k in range(points.dense.shape[1] if write else 0):
            panel[k + 1, j] = points.dense[i, k]
        for place in range(points.starts[i], points.starts[i + 1]):
            panel[line_of[points.indices[place]], j] = points.values[place] if write else 0


@inlined
def _add_scaled(weight: float, values: Floats, part: Floats) -> None:
    for j in range(len(part)):
        part[j] += weight * values[j]


@inlined
def two_sum(a: float, b: float) -> tuple[float, float]:
    """a + b rounded, and exactly what the rounding lost (Knuth)."""
    total = a + b
    b_kept = total - a
    return total, (a - (total - b_kept)) + (b - b_kept)


@compiled
def _carry(part: Floats, total: Floats, lost: Floats) -> None:
    for j in range(len(total)):
        total[j], error = two_sum(total[j], np.float64(part[j]))
        lost[j] += error
        part[j] = 0


@compiled
def add_rows(matrix: Floats, rows: Indices, weights: Floats, offset: int, sums: Floats) -> None:
    """sums += weights @ matrix[rows, offset : offset + len(sums)]."""
    part, lost = np.zeros(len(sums), matrix.dtype), np.zeros(len(sums))
    for s in range(len(rows)):
        _add_scaled(matrix.dtype.type(weights[s]), matrix[rows[s], offset:], part)
        if (s + 1) % RUN == 0 or s + 1 == len(rows):
            _carry(part, sums, lost)
    for j in range(len(sums)):
        sums[j] += lost[j]


@compiled
def finish_products(
    formula: Formula, tile: Floats, row_norms: Floats, column_norms: Floats
) -> None:
    """Turn a tile of inner products into kernel values, in place."""
    for s in range(len(tile)):
        values = tile[s]
        if formula[0] == RBF:
            for j in range(len(values)):
                values[j] = row_norms[s] + column_norms[j] - (values[j] + values[j])
        apply_formula(formula, values)


@compiled
def gather(
    matrix: Floats, rows: Indices, columns: Indices, out: Floats, slots: Indices, offset: int
) -> None:
    """out[slots, offset:] = matrix[rows][:, columns], without the copy in between."""
    for s in range(len(rows)):
        source, target = matrix[rows[s]], out[slots[s], offset:]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])]
