"""One round of `newton`: minimising the augmented Lagrangian for one value of sigma."""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.points import Points, add_row
from qpsvm.numerics import costs
from qpsvm.numerics.compiled import internal, reordered
from qpsvm.solvers.linear.hessian import Hessian
from qpsvm.solvers.linear.passes import scores, summed
from qpsvm.solvers.linear.products import Band
from qpsvm.solvers.linear.state import LinearState

FLAT = 1e-3  # the share of its first slope at which a line search ends


class Clipped(NamedTuple):
    """The multipliers c = clip(z, lower, upper). A step lowers z by sigma x shift.

    z follows the steps and is never made afresh, so that later steps repair earlier rounding.
    """

    z: Floats
    shift: Floats
    lower: Floats
    upper: Floats
    c: Floats
    free: Floats


class Lagrangian:
    """A smooth function of (w, b, epsilon), in which only the variables `near` may change."""

    def __init__(
        self, state: LinearState, hessian: Hessian, near: Indices | slice, sigma: float
    ) -> None:
        self.state, self.hessian, self.near, dual = state, hessian, near, state.dual
        c = dual.c[near].copy()
        sigmas = (
            sigma / (1 + sigma * dual.ridge[near]) if dual.terms.squared else np.full(len(c), sigma)
        )
        signs = dual.signs[near] if dual.budget else np.zeros(len(c))
        self.band = Band(dual.rows[near], sigmas, float(dual.terms.looseness > 0), signs)
        z = c + sigmas * (state.residual[near] - state.b)
        box = dual.lower[near], dual.upper[near]
        self.at = Clipped(z, np.zeros(len(c)), *box, c, np.empty(len(c), bool))
        # What the other variables add to the two sums.
        self.others = state.misses() - [
            self.band.one * c.sum() - state.b * state.curvature,
            c @ signs,
        ]
        hessian.begin(self.band, sigmas[0])

    def minimise(self, accuracy: float, limit: int) -> int:
        """Take Newton steps until that share of the objective is left. Return their number."""
        state, dual, d = self.state, self.state.dual, len(self.state.w)
        descent, count = self._follow(0.0)
        known = dual.relative(1, state.value) < math.inf
        enough = accuracy * (abs(state.value) if known else float(np.abs(self.at.c).sum()))
        settled, error = False, math.inf
        for steps in range(limit + 1):
            last_error = error
            error = float(descent[:d] @ descent[:d] / 2 + abs(descent[d]) + abs(descent[d + 1]))
            at_rounding = (
                settled and error > last_error / 4 and (self.hessian.exact or error > last_error)
            )
            if (
                (steps and error <= enough)
                or at_rounding
                or steps == limit
                or dual.request.must_stop
            ):
                break
            dual.request.effort.spent += 1
            step = self.hessian.step(self.at.free, descent)
            if not 0 < (decrease := float(descent @ step)) < math.inf:
                break
            length = self._line_search(step, decrease)
            state.move(length * step)
            before, (descent, count) = count, self._follow(length)
            settled = count == before and length in (0, 1)
        dual.c[self.near] = self.at.c
        if state.careful:
            state.recombine()
        return steps

    def _follow(self, length: float) -> tuple[Floats, int]:
        """Move z, c and v along the step. Return the descent there, and the number of free."""
        state, band, at, d = self.state, self.band, self.at, len(self.state.w)
        found = summed(
            lambda *span: follow(state.points, band, at, length, *span),
            len(at.c),
            costs.LINE_SEARCH + self.hessian.row_cost,
            d,
        )
        state.v += found[:d]
        if state.refused:
            state.dual.c[self.near] = at.c
            state.recombine()
        found[:d] = state.v - state.w
        found[d] += self.others[0] - state.b * state.curvature
        found[d + 1] += self.others[1]
        return found[:-1], int(found[-1])

    def _line_search(self, step: Floats, decrease: float) -> float:
        """The root of the derivative along the step, which is piecewise linear and increasing."""
        state, band, at, w = self.state, self.band, self.at, step[:-2]
        square = float(w @ w + state.curvature * step[-2] ** 2)
        scores(state.points, band.rows, w, step[-2], at.shift)
        if step[-1]:
            at.shift[:] += step[-1] * band.signs
        low, high, length = 0.0, math.inf, 1.0
        for _ in range(100):
            slope, curvature = summed(
                lambda *span, t=length: derivatives(band.sigmas, at, t, *span),
                len(at.c),
                costs.LINE_SEARCH,
                2,
            ).tolist()
            slope, curvature = slope + length * square - decrease, curvature + square
            if abs(slope) <= FLAT * decrease:
                return length
            length, low, high = next_trial(length, slope, curvature, low, high)
        return low if high < math.inf else 1.0  # with no root, it is flat but for rounding


@register_jitable
def next_trial(
    length: float, slope: float, curvature: float, low: float, high: float
) -> tuple[float, float, float]:
    """The next length of a line search, and what now brackets it. Compiled code may call it."""
    low, high = (length, high) if slope < 0 else (low, length)
    length -= slope / curvature if curvature else 0.0
    if not low < length < high:
        length = 4 * low if math.isinf(high) else math.sqrt(low * high) if low else high / 16
    return length, low, high


@reordered
def derivatives(sigmas: Floats, at: Clipped, length: float, start: int, stop: int) -> Floats:
    """What the variables add to the slope and the curvature, this far along the step."""
    z, shift, lower, upper, c, _ = at
    slope = curvature = 0.0
    for k in range(np.uint64(start), np.uint64(stop)):
        rate = sigmas[k] * shift[k]
        moved = z[k] - length * rate
        slope += (c[k] - _clipped(moved, lower[k], upper[k])) * shift[k]
        curvature += rate * shift[k] if (lower[k] < moved) & (moved < upper[k]) else 0.0
    out = np.empty(2)
    out[0], out[1] = slope, curvature
    return out


@reordered
def follow(points: Points, band: Band, at: Clipped, length: float, start: int, stop: int) -> Floats:
    """Return the change in v, the two sums of c, and the number of free variables."""
    z, shift, lower, upper, c, free = at
    out = np.zeros(points.dense.shape[1] + points.sparse_width + 3)
    total = signed = count = 0.0
    for k in range(np.uint64(start), np.uint64(stop)):
        z[k] -= length * band.sigmas[k] * shift[k]
        new, free[k] = _clipped(z[k], lower[k], upper[k]), (lower[k] < z[k]) & (z[k] < upper[k])
        total, signed, count = total + new, signed + new * band.signs[k], count + free[k]
        shift[k], c[k] = new - c[k], new
    for k in range(np.uint64(start), np.uint64(stop)):
        if shift[k]:
            add_row(points, band.rows[k], shift[k], out)
    out[-3], out[-2], out[-1] = total * band.one, signed, count
    return out


@internal
def _clipped(value: float, lower: float, upper: float) -> float:
    value = value if value > lower else lower
    return value if value < upper else upper
