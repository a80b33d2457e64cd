"""Choosing among the built-in solvers."""

from collections.abc import Iterator

from qpsvm.core.exchange import Answer, Request
from qpsvm.core.problem import Problem
from qpsvm.solvers import smo


def solve(problem: Problem, request: Request) -> Iterator[Answer]:
    yield from smo.solve(problem, request)
