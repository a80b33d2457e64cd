"""Choosing among the built-in solvers, by the shape of the data."""

from collections.abc import Iterator
from dataclasses import replace
from types import ModuleType

from qpsvm.core.exchange import Answer, Request
from qpsvm.core.points import sample_of
from qpsvm.core.problem import Problem
from qpsvm.solvers import coordinate, newton, smo
from qpsvm.solvers.dual import SMALL

FEW_FEATURES = 400
STIFF = 50  # C |x|^2 beyond which coordinate descent crawls, where rows outnumber features


def solve(problem: Problem, request: Request) -> Iterator[Answer]:
    """Run the likeliest solver and, if it falls short, the next."""
    steps = 0
    for solver in _solvers_for(problem):
        earlier = steps
        for answer in solver.solve(problem, request):
            steps = earlier + (answer.iterations or 0)
            yield replace(answer, iterations=steps) if earlier else answer


def _solvers_for(problem: Problem) -> list[ModuleType]:
    n, d = len(problem.rows), problem.X.shape[1]
    if not problem.linear:
        return [smo]
    if d > newton.FEATURE_LIMIT:
        return [smo] if n <= SMALL else [coordinate, smo]
    if n <= SMALL:
        return [smo, newton]
    if d <= FEW_FEATURES:
        return [newton, smo]
    sample = sample_of(problem.centred.X)
    stiff = n > 2 * d and problem.C * (sample * sample).sum() > STIFF * sample.shape[0]
    return [newton, smo] if stiff else [coordinate, newton, smo]
