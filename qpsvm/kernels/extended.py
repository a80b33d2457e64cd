"""Weighted sums of kernel values in pairs of doubles, for when plain ones are too blurred.

A distance or an inner product is added onto an offset that outweighs it. Then what each step
rounds away costs only three more operations to keep. The bounds are in docs/certificate.md.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from qpsvm.common.arrays import ROUNDOFF, TINY, Floats, Indices, dense
from qpsvm.kernels import panels
from qpsvm.kernels.data_gram import DataGram
from qpsvm.kernels.gram import Gram, KeptGram, RoundedGram, StoredGram
from qpsvm.kernels.panels import CANCELLING, LAPLACIAN, POLY, RBF, SIGMOID, Formula
from qpsvm.kernels.points import Points, as_points, row_norms
from qpsvm.numerics import costs
from qpsvm.numerics.compiled import compiled, internal
from qpsvm.numerics.double_doubles import (
    FUNCTION_ERROR,
    Pair,
    add_small,
    exp_minus,
    plus,
    tanh,
    times,
)
from qpsvm.numerics.lanes import BYTES, load, smaller, store
from qpsvm.numerics.summation import two_sum

WIDTH = BYTES // 8
FAR = 256.0  # past this gamma x distance, a radial kernel's value is too small to matter


class Extended(ABC):
    """A Gram matrix with smaller `roundoffs`, and with `delta` to be added to its diagonal."""

    nanoseconds: float
    roundoffs: Floats
    delta = 0.0

    @abstractmethod
    def sums(self, weights: Floats, rows: Indices, columns: Indices) -> Floats:
        """weights @ K[rows][:, columns] without `delta`, rounded once, on this thread alone."""


def extension_of(gram: Gram) -> Extended | None:
    """The same matrix with more digits, if it has any."""
    if isinstance(gram, KeptGram):
        if found := extension_of(gram.source):
            found.delta += gram.delta
        return found
    if isinstance(gram, StoredGram):
        return _Stored(gram)
    if isinstance(gram, DataGram) and 1e-150 < gram.kernel.gamma < 1e150:  # else parts underflow
        return _FromData(gram)
    return None


class _Stored(Extended):
    nanoseconds = costs.EXTENDING * costs.GATHERING

    def __init__(self, gram: StoredGram) -> None:
        self.K, self.roundoffs = gram.K, np.full(gram.size, float(isinstance(gram, RoundedGram)))

    def sums(self, weights: Floats, rows: Indices, columns: Indices) -> Floats:
        total, lost = np.zeros((2, len(columns)))
        _add_rows(self.K, weights, rows, columns, total, lost)
        return total + lost


@compiled
def _add_rows(
    K: Floats, weights: Floats, rows: Indices, columns: Indices, total: Floats, lost: Floats
) -> None:
    for s in range(len(rows)):
        row = K[rows[s]]
        for j in range(len(columns)):
            term = times(row[np.uint64(columns[j])], 0.0, weights[s])
            total[j], lost[j] = plus((total[j], lost[j]), term)


class _FromData(Extended):
    def __init__(self, gram: DataGram) -> None:
        kernel, self.formula = gram.kernel, gram.formula
        self.nanoseconds = costs.EXTENDING * gram.nanoseconds
        # A matrix product may have been given centred data, which is rounded.
        self.points = points = as_points(dense(gram.X)) if gram.expands_dense else gram.points
        steps, squared = points.longest_row + 5, kernel.name != "laplacian"
        norms = row_norms(points, squared, True)
        self.expands_dense = not kernel.is_radial or norms.max() < CANCELLING / kernel.gamma
        self.norms = np.zeros((2, gram.size))
        if kernel.is_radial:
            self.norms[0] = norms if self.expands_dense else row_norms(points, squared, False)
            _refine_norms(points, squared, self.expands_dense, self.norms)
            size = 4 * FAR + 32 * np.minimum(kernel.gamma * self.norms[0], 4 * CANCELLING)
        else:
            self.norms[0] = np.sqrt(norms + TINY)
            size = np.full(gram.size, 8.0 * (kernel.degree if kernel.name == "poly" else 1))
        self.roundoffs = FUNCTION_ERROR / 2 + ROUNDOFF * steps**2 * size
        underflowing = gram.magnitudes < 1e-60  # such a row gains no digits
        self.roundoffs[underflowing] += 4 * gram.roundoffs[underflowing]

    def sums(self, weights: Floats, rows: Indices, columns: Indices) -> Floats:
        out, data = np.empty(len(columns)), (self.points, self.norms, bool(self.expands_dense))
        _sweep(self.formula, *data, weights, rows, columns, out)
        return out


@compiled
def _refine_norms(points: Points, squared: bool, with_dense: bool, norms: Floats) -> None:
    """Replace the rough norms in the first line by high and low parts."""
    full, starts, _, entries, _ = points
    for i in range(len(full)):
        offset = 2 * norms[0, i]
        high, low = offset, 0.0
        for k in range(full.shape[1] * with_dense):
            x = abs(full[i, k])
            high, low = add_small(high, low, x, x if squared else 1.0)
        for place in range(starts[i], starts[i + 1]):
            x = abs(entries[place])
            high, low = add_small(high, low, x, x if squared else 1.0)
        norms[0, i], norms[1, i] = high - offset, low


@compiled
def _sweep(
    formula: Formula,
    points: Points,
    norms: Floats,
    expands_dense: bool,
    weights: Floats,
    rows: Indices,
    columns: Indices,
    out: Floats,
) -> None:
    """As `panels.sweep`. `norms` are those of what is expanded or, if not radial, the lengths."""
    full, starts, indices, entries, sparse_width = points
    kind, gamma, d = formula[0], formula[1], full.shape[1]
    radial, line_of = kind in (RBF, LAPLACIAN), np.zeros(sparse_width, np.uintp)
    height = 1 + d + min(sparse_width, panels.fullest_run(starts, columns, WIDTH))
    padded, spread = np.zeros((4 + height) * WIDTH), np.zeros(height)
    memory = padded[panels.to_alignment(padded) :]
    scratch, panel = memory[2 * WIDTH :], memory[3 * WIDTH :]
    zero = load(panel, 0)
    for first in range(0, len(columns), WIDTH):
        run = columns[first : first + WIDTH]
        panels.pack(points, run, 1.0, 1.0, line_of, panel)
        for j in range(len(run)):
            memory[j], memory[WIDTH + j] = norms[0, run[j]], norms[1, run[j]]
        total = zero, zero
        for s in range(len(rows)):
            i, their_norms = rows[s], load(memory, 0)
            if radial:
                offset = (their_norms + norms[0, i]) * 3 + FAR / gamma
                high, low = add_small(offset, load(memory, WIDTH) + norms[1, i], their_norms, 1.0)
                high, low = add_small(high, low, norms[0, i], 1.0)
            else:
                offset = their_norms * (4 * norms[0, i])
                high, low = offset, zero
            for k in range(d):
                z = load(panel, (k + 1) * WIDTH)
                if expands_dense:
                    high, low = _add_overlap(kind, high, low, full[i, k], z)
                else:
                    high, low = _add_difference(kind, high, low, full[i, k], z)
            for place in range(starts[i], starts[i + 1]):
                z = load(panel, line_of[indices[place]])
                high, low = _add_overlap(kind, high, low, entries[place], z)
            high = high - offset
            if radial and gamma * norms[0, i] > CANCELLING:
                store(scratch, 0, high)
                if _any_below(scratch, len(run), norms[0, i] / 16):
                    high, low = _by_differences(formula, points, i, line_of, panel, spread)
            high, low = _apply(formula, high, low)
            total = plus(total, times(high, low, weights[s]))
        store(scratch, 0, total[0] + total[1])
        for j in range(len(run)):
            out[first + j] = scratch[j]
        panels.wipe(points, run, line_of, panel, WIDTH)


@internal
def _add_overlap(kind: int, high: Any, low: Any, x: float, z: Any) -> Pair:
    """Add x z or, for a distance, what it falls short of the two norms by."""
    if kind == LAPLACIAN:
        away = smaller(z * (-1.0 if x > 0 else 1.0), 0.0)
        return add_small(high, low, smaller(0 - away, abs(x)), -2.0)
    return add_small(high, low, z, -2 * x if kind == RBF else x)


@internal
def _add_difference(kind: int, high: Any, low: Any, x: float, z: Any) -> Pair:
    if kind == LAPLACIAN:
        gap, rest = two_sum(smaller(z, x), smaller(0 - z, -x))  # -|x - z|
        return add_small(high, low - rest, gap, -1.0)
    gap, rest = two_sum(z, -x)
    return add_small(high, low + (gap + gap) * rest, gap, gap)


@internal
def _any_below(values: Floats, count: int, limit: float) -> bool:
    found = False
    for j in range(count):
        found |= values[j] <= limit
    return found


@internal
def _by_differences(
    formula: Formula, points: Points, i: int, line_of: Indices, panel: Floats, spread: Floats
) -> Pair:
    """Row i's distances to the whole panel, with nothing expanded. `spread` is left all zeros."""
    full, starts, indices, entries, _ = points
    kind, offset, zero = formula[0], FAR / formula[1], load(panel, 0)
    high, low = offset + zero, zero
    for k in range(full.shape[1]):
        spread[k + 1] = full[i, k]
    for place in range(starts[i], starts[i + 1]):
        start = np.int64(line_of[indices[place]])
        if start:
            spread[start // WIDTH] = entries[place]
        else:
            high, low = _add_difference(kind, high, low, entries[place], zero)
    for line in range(1, len(spread)):
        high, low = _add_difference(kind, high, low, spread[line], load(panel, line * WIDTH))
        spread[line] = 0
    return high - offset, low


@internal
def _apply(formula: Formula, high: Any, low: Any) -> Pair:
    """Kernel values from lanes of inner products or distances."""
    kind, gamma, coef0, degree = formula
    scaled = times(high, low, gamma)
    if kind in (RBF, LAPLACIAN):
        return exp_minus(scaled)
    base = plus(scaled, (coef0, 0.0))
    if kind == SIGMOID:
        return tanh(base)
    high, low = two_sum(base[0], base[1])
    power = high * 0 + 1, high * 0
    for _ in range(degree if kind == POLY else 1):
        product = times(power[0], power[1], high)
        power = product[0], product[1] + power[0] * low
    return power
