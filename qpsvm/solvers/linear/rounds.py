"""The loop that both linear solvers run in: a round, a look at all the rows, perhaps an answer."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from qpsvm.numerics.threads import serial_blas
from qpsvm.problems.answers import Answer
from qpsvm.solvers.linear.state import LinearState

REFUSALS = 4  # answers that the verifier may refuse
RAY_GROWTH = 1e3  # of the multipliers, before a ray is offered again


class Method(Protocol):
    name: str
    state: LinearState

    @property
    def stalled(self) -> bool:
        """Whether more rounds are of no use."""

    @property
    def outbid(self) -> bool:
        """Whether another method should go on from here."""

    def improve(self) -> None:
        """Make one round, and leave the state measured."""


def converge(method: Method) -> Iterator[Answer]:
    state, request = method.state, method.state.dual.request
    refusals, ray_size = 0, 0.0
    while refusals < REFUSALS and not (method.stalled or method.outbid):
        with serial_blas:
            method.improve()
        if state.is_done() or method.stalled or request.must_stop:
            yield state.answer("converged" if state.gap <= request.tol else "stalled", method.name)
            refusals += 1
            state.tighten()
        elif state.dual.terms.hard and state.total > RAY_GROWTH * ray_size and _is_ray(state):
            ray_size = state.total
            yield state.answer("unbounded", method.name)
        elif request.every_iterate:
            yield state.answer("running", method.name)


def _is_ray(state: LinearState) -> bool:
    """Whether the multipliers have grown far beyond w, as they do when no separator exists."""
    uncancelled = (np.abs(state.dual.c) * np.sqrt(state.squares)).sum()
    return bool(np.square(state.v).sum() <= 1e-12 * uncancelled**2)
