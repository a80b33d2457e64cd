"""Sums of RBF or Laplacian values in float32, with a bound on their error (docs/certificate.md)."""

import math

import numpy as np

from qpsvm.common.arrays import Floats, Indices
from qpsvm.kernels.data_gram import DataGram
from qpsvm.kernels.gram import Gram
from qpsvm.kernels.points import row_norms
from qpsvm.kernels.row_sums import Bounded
from qpsvm.numerics.elementary import HALVING_ERROR, HALVINGS
from qpsvm.numerics.summation import RUN, SAFETY

SINGLE_ROUNDOFF = 2.0**-24
SHARES = (0.6, 0.9)  # at which the rows are cut by their norms, so that long ones spoil few sums


def has_rough_sums(gram: Gram) -> bool:
    return isinstance(gram, DataGram) and gram.kernel.is_radial and gram.single is not gram


class RoughSums:
    """K c on any rows. Terms of one sign are added apart, so that each sum bounds its own error."""

    def __init__(self, gram: Gram, c: Floats) -> None:
        single = gram.single
        assert isinstance(single, DataGram)
        self.gram, self.unit = single, 2.0 ** math.frexp(np.abs(c).max())[1]
        self.weights = c / self.unit
        norms = math.log(2) * row_norms(single.points, single.kernel.name == "rbf", True)
        # The exponent of K[i, j] is within doubts[i] + doubts[j].
        self.doubts = SAFETY * SINGLE_ROUNDOFF * (2 * single.points.longest_row + 12) * norms
        self.groups: list[Indices] = []
        for rows in np.flatnonzero(c > 0), np.flatnonzero(c < 0):
            ends = [int(share * len(rows)) for share in SHARES]
            self.groups += [np.sort(part) for part in np.split(rows[norms[rows].argsort()], ends)]

    def on(self, rows: Indices) -> Bounded:
        values, errors = np.zeros((2, len(rows)))
        roundoffs = HALVING_ERROR + RUN + 3
        for group in filter(len, self.groups):
            sums = self.gram.sums(self.weights[group], group, rows)
            doubt = self.doubts[rows] + self.doubts[group].max() + roundoffs * SINGLE_ROUNDOFF
            values += sums
            errors += np.where(doubt < 1, np.abs(sums) * np.expm1(doubt.clip(max=1)), np.inf)
        errors += 2.0 ** (2 - HALVINGS) * np.count_nonzero(self.weights)
        return Bounded(values * self.unit, SAFETY * errors * self.unit)
