"""Choosing among the built-in solvers, by the shape of the data."""

from collections.abc import Iterator
from dataclasses import replace
from types import ModuleType

from qpsvm.kernels.points import sample_of
from qpsvm.problems.answers import Answer, Request
from qpsvm.problems.problem import Problem
from qpsvm.solvers.dual import SMALL
from qpsvm.solvers.linear import coordinate, newton
from qpsvm.solvers.smo import stages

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


def prepared(problem: Problem, request: Request) -> Problem:
    return stages.prepared(problem, request) if _solvers_for(problem)[0] is stages else problem


def _solvers_for(problem: Problem) -> list[ModuleType]:
    """Every solver that applies, the likeliest first."""
    if not problem.linear:
        return [stages]
    n, d = len(problem.rows), problem.centred.X.shape[1]
    if n <= SMALL:
        order = [stages, newton, coordinate]
    elif d <= FEW_FEATURES or (2 * d < n and d <= newton.FEATURE_LIMIT and _is_stiff(problem)):
        order = [newton, stages, coordinate]
    else:
        order = [coordinate, newton, stages]
    return [solver for solver in order if solver is not newton or d <= newton.FEATURE_LIMIT]


def _is_stiff(problem: Problem) -> bool:
    sample, terms = sample_of(problem.centred.X), problem.terms
    size = STIFF * (1 if terms.squared else terms.spread)
    return terms.homogeneous or bool(problem.C * (sample * sample).sum() > size * sample.shape[0])
