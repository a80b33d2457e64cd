"""A nearly constant kernel as a linear problem with few features.

Many rows then tie at the margin, where SMO crawls and `newton` does not.
"""

import math
from dataclasses import replace

import numpy as np

from qpsvm.common.arrays import ROUNDOFF
from qpsvm.common.caching import cached_property
from qpsvm.kernels.low_rank import factor, rank_of
from qpsvm.numerics import costs
from qpsvm.problems.answers import Answer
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
        least = max(10 * self.probing, costs.low_rank_solve(len(self.dual), 0))
        return work > least and work > self.cost

    @cached_property
    def remainder(self) -> float:
        """What may be left out of the diagonal."""
        length = float(np.linalg.norm(self.problem.upper)) / self.dual.scale
        return SLACK * self.dual.request.tol / length

    @cached_property
    def rank(self) -> float:
        """An estimate, which is infinite if it is not clearly below the sample's size."""
        problem = self.problem
        if problem.linear or problem.convexity != "known":
            return math.inf
        if not FINEST < self.remainder / problem.gram.magnitudes[problem.rows].max() ** 2 < 1:
            return math.inf
        sample = np.random.default_rng(0).choice(problem.rows, self.sample_size, replace=False)
        rank = rank_of(problem.gram, sample, self.remainder)
        return GROWTH * rank if rank < 0.8 * len(sample) else math.inf

    @cached_property
    def cost(self) -> float:
        n = len(self.problem.rows)
        fits = 32 * self.problem.n * self.rank <= cache_size(self.dual.request) * 2**20
        return costs.low_rank_solve(n, self.rank) if fits else math.inf

    def solve(self) -> Answer | None:
        """An answer, if the rank is as low as it seemed. The verifier has the true kernel."""
        problem, rows, request = self.problem, self.problem.rows, self.dual.request
        if not self.cost < request.seconds_left * 1e9 / 3:  # the factor cannot stop halfway
            return None
        most = min(len(rows), int(2 * self.rank) + 8)
        if (L := factor(problem.gram, rows, self.remainder, most)) is None:
            return None
        features = np.zeros((problem.n, L.shape[1]))
        features[rows] = L
        request = replace(request, tol=request.tol / 3, start=None, every_iterate=False)
        answer = next(newton.solve(problem.with_features(features), request))
        steps = self.dual.steps + (answer.iterations or 0)
        settings = {"solver": "smo", "rank": L.shape[1]}
        return replace(answer, b=None, w=None, iterations=steps, settings=settings)
