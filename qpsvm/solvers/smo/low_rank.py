"""A nearly constant kernel as a linear problem with few features.

Many rows then tie at the margin, where SMO crawls and `newton` does not.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from qpsvm.common.arrays import ROUNDOFF
from qpsvm.common.caching import cached_property
from qpsvm.kernels.low_rank import factor, rank_of
from qpsvm.numerics import costs
from qpsvm.problems.answers import Answer, Request
from qpsvm.solvers.dual import Dual, cache_size
from qpsvm.solvers.linear import newton

FINEST = 200 * ROUNDOFF  # of the diagonal: a smaller remainder would be lost in rounding
GROWTH = 1.5  # of the rank, from a sample to all the rows
SLACK = 100  # the remainder moves a score by far less than its size times |c|


class LowRank:
    def __init__(self, dual: Dual) -> None:
        self.dual, self.problem, n = dual, dual.problem, len(dual.problem.rows)
        self.sample_size = min(n, int(5 * math.sqrt(n)), 400)
        self.probing = costs.ranking(self.sample_size, self.problem.gram.nanoseconds)

    def outbids(self, work: float) -> bool:
        """Whether a search that has done this much work should make way."""
        return (
            work > max(10 * self.probing, costs.low_rank_solve(len(self.dual), 0))
            and work > self.cost
        )

    @cached_property
    def remainder(self) -> float:
        """What may be left out of the diagonal."""
        dual, largest = self.dual, self.problem.gram.magnitudes[self.problem.rows].max() ** 2
        length = float(np.linalg.norm(self.problem.upper)) / dual.scale
        return max(SLACK * dual.request.tol / length, FINEST * largest)

    @cached_property
    def rank(self) -> float:
        """An estimate, which is infinite if it is not clearly below the sample's size."""
        problem = self.problem
        if problem.linear or problem.convexity != "known":
            return math.inf
        sample = np.random.default_rng(0).choice(problem.rows, self.sample_size, replace=False)
        rank = rank_of(problem.gram, sample, self.remainder)
        return GROWTH * rank if rank < 0.8 * len(sample) else math.inf

    @cached_property
    def cost(self) -> float:
        n = len(self.problem.rows)
        fits = 32 * n * self.rank <= cache_size(self.dual.request) * 2**20
        return costs.low_rank_solve(n, self.rank) if fits else math.inf

    def solve(self, request: Request) -> Iterator[Answer]:
        """One answer, if the rank is as low as it seemed. The verifier has the true kernel."""
        problem, rows = self.problem, self.problem.rows
        if self.cost == math.inf:
            return
        most = min(len(rows), int(2 * self.rank) + 8)
        if (L := factor(problem.gram, rows, self.remainder, most)) is None:
            return
        features = np.zeros((problem.n, L.shape[1]))
        features[rows] = L
        request = replace(request, tol=request.tol / 3, start=None, every_iterate=False)
        answer = next(newton.solve(problem.with_features(features), request))
        steps, settings = self.dual.steps + (answer.iterations or 0), {"rank": L.shape[1]}
        yield replace(
            answer, b=None, w=None, iterations=steps, settings={"solver": "smo"} | settings
        )
