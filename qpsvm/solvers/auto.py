"""Choosing among the built-in solvers, by counted work and observed progress.

With a linear kernel, `coordinate` is the quickest where it does well, but nothing tells that in
advance. The cost of the other two can be foreseen. So `coordinate` starts, and goes on only while
it is on course to cost less than they would.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from qpsvm.numerics import costs
from qpsvm.problems.answers import Answer, Request
from qpsvm.problems.problem import Problem
from qpsvm.solvers.dual import SMALL, cache_size, constant_answers
from qpsvm.solvers.linear import coordinate, newton
from qpsvm.solvers.linear.damping import Damped
from qpsvm.solvers.linear.rounds import converge
from qpsvm.solvers.linear.state import LinearState, variable_count
from qpsvm.solvers.smo import stages

TRIAL = 0.25  # the share of its rival's cost that `coordinate` may spend with nothing to show
WORTH_A_TRIAL = 2  # the least ratio of that cost to the best that `coordinate` could do
WITHOUT_RIDGE = 0.4  # the share of a regular block's cost that `smo` takes, as fewer rows are free

Solver = Callable[[Problem, Request], Iterator[Answer]]


def solve(problem: Problem, request: Request) -> Iterator[Answer]:
    """Run the likeliest solver and, if it falls short, the next."""
    steps = 0
    for solver in _solvers_for(problem):
        earlier = steps
        for answer in solver(problem, request):
            steps = earlier + (answer.iterations or 0)
            yield replace(answer, iterations=steps) if earlier else answer


def prepared(problem: Problem, request: Request) -> Problem:
    """The problem as `smo` should have it, if that is sure to run first."""
    small = not problem.linear or variable_count(problem.terms) <= SMALL
    first = small and _solvers_for(problem)[0] is stages.solve
    return stages.prepared(problem, request) if first else problem


def _solvers_for(problem: Problem) -> list[Solver]:
    if not problem.linear:
        return [stages.solve]
    by_smo, by_newton = _smo_cost(problem), newton.expected_cost(problem)
    order = [stages.solve, newton.solve] if by_smo < by_newton else [newton.solve, stages.solve]
    if min(by_smo, by_newton) > WORTH_A_TRIAL * coordinate.least_cost(problem):
        return [_try_coordinate, *order]
    return [*order, coordinate.solve]


def _smo_cost(problem: Problem) -> float:
    """It can be foreseen only where the whole Gram matrix is solved as one block."""
    terms, points = problem.terms, problem.centred.points
    if (size := variable_count(terms)) > SMALL:
        return math.inf
    products = len(problem.rows) ** 2 * costs.product_of_rows(points.entries_per_row) / 2
    return products + (1.0 if terms.squared else WITHOUT_RIDGE) * costs.exact_block(size)


def _try_coordinate(problem: Problem, request: Request) -> Iterator[Answer]:
    cache_size(request)
    yield from constant_answers(problem, coordinate.Coordinate.name)
    state, by_smo = LinearState(problem, request), _smo_cost(problem)

    def by_newton() -> float:
        free = int(np.count_nonzero(state.distances == 0))
        return newton.expected_cost(problem, free, state.dual.steps / (free or 1))

    def allowance() -> float:
        digits_gained = math.log1p(1 / max(state.gap, state.goal)) / math.log1p(1 / state.goal)
        return min(by_smo, by_newton()) * (TRIAL + digits_gained)

    yield from converge(coordinate.Coordinate(state, Damped(state), allowance))
    if by_newton() < by_smo:
        yield from converge(newton.Newton(state))
