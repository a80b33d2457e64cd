"""Choosing among the built-in solvers, by the shape of the data."""

from collections.abc import Iterator
from dataclasses import replace

from qpsvm.core.exchange import Answer, Request
from qpsvm.core.problem import Problem
from qpsvm.solvers import coordinate, newton, smo
from qpsvm.solvers.dual import SMALL

FEW_FEATURES = 400


def solve(problem: Problem, request: Request) -> Iterator[Answer]:
    """Run the likeliest solver and, if it falls short, the next."""
    n, d = len(problem.rows), problem.X.shape[1]
    if not problem.linear:
        solvers = [smo]
    elif n <= SMALL:
        solvers = [smo, newton]
    elif d <= FEW_FEATURES:
        solvers = [newton, smo]
    else:
        solvers = [coordinate, newton, smo]
    steps = 0
    for solver in solvers:
        if solver is newton and d > newton.FEATURE_LIMIT:
            continue
        earlier = steps
        for answer in solver.solve(problem, request):
            steps = earlier + (answer.iterations or 0)
            yield replace(answer, iterations=steps) if earlier else answer
