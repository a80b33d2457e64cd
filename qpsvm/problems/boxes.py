"""A QP's inequalities as bounds on its variables, and the rows that are left."""

import math
from typing import Any

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.problems.qp import QP


class Boxed:
    """Gx <= h as lower <= x <= upper and a shorter Gx <= h, for a library that has bounds.

    A row is a bound if its only entry is 1 or -1. A row whose h is infinite is left out.
    """

    def __init__(self, qp: QP) -> None:
        G, h, n = qp.G.tocsr(), qp.h, len(qp.q)
        single = np.flatnonzero((np.diff(G.indptr) == 1) & np.isfinite(h))
        single = single[np.argsort(h[single], kind="stable")]
        entries, columns = G.data[G.indptr[single]], G.indices[G.indptr[single]]
        self._source = np.full((2, n), -1)  # the row behind each lower and each upper bound
        for source, sign in zip(self._source, (-1, 1), strict=True):
            bounded, tightest = np.unique(columns[entries == sign], return_index=True)
            source[bounded] = single[entries == sign][tightest]
        limits = np.append(h, math.inf)
        # Crossed bounds stay rows, so that a library answers with a ray and not with an error.
        self._source[:, limits[self._source].sum(axis=0) < 0] = -1
        self.lower, self.upper = 0.0 - limits[self._source[0]], limits[self._source[1]]
        self._kept = np.isfinite(h) & ~np.isin(np.arange(len(h)), self._source)
        self.G, self.h = G[self._kept].tocsc(), h[self._kept]

    def multipliers(self, of_rows: Any, of_lower: Any, of_upper: Any) -> Floats:
        """z for the QP's own G."""
        z = np.zeros(len(self._kept) + 1)  # the last takes those of the absent bounds
        z[self._source] = of_lower, of_upper
        z[:-1][self._kept] = of_rows
        return z[:-1]
