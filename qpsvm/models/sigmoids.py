"""Fitting Platt's sigmoid to each part's values, by Newton's method (Lin, Lin and Weng, 2007)."""

import math

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.models.ledger import Ledger
from qpsvm.models.parts import pair_classes
from qpsvm.numerics import costs
from qpsvm.numerics.compiled import borrowing, inner
from qpsvm.numerics.threads import parallel_map, spans

FLAT = 1e-6  # of the margin: values that spread less than this differ by rounding alone
RIDGE = 1e-9  # on the slope, in units of the values' spread, since that spread may be none
DOUBT = 0.7  # unseen mistakes in each class. Platt's 1 is too shy where few rows are well apart.


def fit_sigmoids(ledger: Ledger, values: Floats, weights: Floats) -> Floats:
    """A line of slopes and one of offsets, from values that are laid out as the ledger's scores.

    The targets stop short of 0 and 1, to allow for unseen mistakes. The pairs that a class is in
    share that allowance, or else the doubts of many rivals would add up to swamp a sure class.
    """
    count, owners = len(ledger.labels), ledger.owners
    rows = np.argsort(owners, kind="stable")
    starts = owners[rows].searchsorted(np.arange(count + 2))
    if ledger.against_rest:
        sides, doubt = np.array([np.full(count, -1), np.arange(count)]), DOUBT
    else:
        sides, doubt = np.array(pair_classes(count)), DOUBT / (count - 1)
    values, weights = values.take(rows, axis=1), weights[rows] / weights.max()
    sigmoids = np.empty((2, len(ledger)))

    def fit(span: slice) -> None:
        space = np.empty((2, len(rows)))
        _fit_parts(span.start, span.stop, sides, starts, values, weights, doubt, space, sigmoids)

    parallel_map(fit, spans(len(ledger), values.size * costs.SIGMOID_VALUE))
    return sigmoids


@borrowing
def _fit_parts(
    first: int,
    end: int,
    sides: Indices,
    starts: Indices,
    values: Floats,
    weights: Floats,
    doubt: float,
    space: Floats,
    sigmoids: Floats,
) -> None:
    f, u = space[0], space[1]
    for place in range(first, end):
        a, b, n = sides[0, place], sides[1, place], 0
        for own in range(max(a, 0), len(starts) - 1 if a < 0 else a + 1):
            for row in range(starts[own], starts[own + 1] if own != b else 0):
                f[n], u[n], n = values[b, row], weights[row], n + 1
        split = n
        for row in range(starts[b], starts[b + 1]):
            f[n], u[n], n = values[b if a < 0 else a, row], weights[row], n + 1
        sigmoids[0, place], sigmoids[1, place] = _sigmoid(f[:n], u[:n], split, doubt)


@inner
def _sigmoid(f: Floats, u: Floats, split: int, doubt: float) -> tuple[float, float]:
    """The slope and the offset, for values of which those before `split` are of negative rows."""
    negative, low = _weight_and_doubt(u[:split], doubt)
    positive, high = _weight_and_doubt(u[split:], doubt)
    total, mean, variance = negative + positive, 0.0, FLAT * FLAT
    for i in range(len(f)):
        u[i] /= total
        mean += u[i] * f[i]
    for i in range(len(f)):
        variance += u[i] * (f[i] - mean) * (f[i] - mean)
    spread = math.sqrt(variance)
    for i in range(len(f)):
        f[i] = (f[i] - mean) / spread
    share = (negative * low + positive * (1 - high)) / total
    prior = math.log(share / (1 - share))
    slope, offset = _newton(f, u, split, low, 1 - high, prior)
    if not slope > 0:  # chance alone sets the folds against the model
        return 0.0, prior
    return slope / spread, offset - slope * mean / spread


@inner
def _weight_and_doubt(u: Floats, doubt: float) -> tuple[float, float]:
    """A side's weight, and how far its target is from certainty."""
    total = squares = 0.0
    for weight in u:
        total += weight
    for weight in u:
        squares += (weight / total) * (weight / total)
    return total, doubt / (1 / squares + 2 * doubt)  # uneven weights count as fewer rows


@inner
def _newton(
    f: Floats, u: Floats, split: int, low: float, high: float, offset: float
) -> tuple[float, float]:
    """Minimise the log loss against the two targets. A step that raises it is halved."""
    slope = tilt = shift = 0.0
    least = math.inf
    for _ in range(100):
        A, B = slope + tilt, offset + shift
        loss, gA, gB, hAA, hAB, hBB = RIDGE * A * A / 2, RIDGE * A, 0.0, RIDGE, 0.0, 1e-300
        for i in range(len(f)):
            z, target = A * f[i] + B, low if i < split else high
            e = math.exp(-abs(z))
            likelier = 1 / (1 + e)
            miss = u[i] * ((likelier if z > 0 else e * likelier) - target)
            bend = u[i] * e * likelier * likelier
            loss += u[i] * (max(z, 0.0) - target * z - math.log(likelier))
            gA, gB = gA + miss * f[i], gB + miss
            hAA, hAB, hBB = hAA + bend * f[i] * f[i], hAB + bend * f[i], hBB + bend
        if not loss <= least:
            tilt, shift = tilt / 2, shift / 2
            continue
        slope, offset, least, determinant = A, B, loss, hAA * hBB - hAB * hAB
        tilt, shift = (hAB * gB - hBB * gA) / determinant, (hAB * gA - hAA * gB) / determinant
        if -(gA * tilt + gB * shift) < 1e-8 * loss:  # the next step would leave the square of this
            return slope + tilt, offset + shift
    return slope, offset
