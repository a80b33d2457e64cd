"""What a solver is asked, and what it answers.

A solver is a generator function of a problem and a `Request`. It yields an `Answer` whenever it
thinks that it is done. The caller verifies it, and resumes the solver only if it falls short, so
the code after a `yield` tightens and tries again. It returns when it can do no better.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats
from qpsvm.numerics import costs
from qpsvm.numerics.compiled import clock
from qpsvm.problems.status import Status


class OptionError(ValueError):
    """Raised by a backend for a bad option. Any other error becomes the status `failed`."""


def check_option_names(options: Mapping[str, Any], known: Collection[str], solver: str) -> None:
    try:
        for name in options:
            inputs.choice(name, known, f"{solver} option")
    except ValueError as error:
        raise OptionError(error) from None


class Skipped(Exception):
    """Raised by a backend that will not try a problem. The message says why, and what to use."""


class OutOfTime(Exception):
    """Raised by work that cannot be done by its deadline."""


@dataclass(frozen=True)
class Answer:
    """A solver's numbers in the user's coordinates, with one multiplier per input row.

    `claim` is what the solver said of them, if anything, and `solver_status` is its own word for
    that. With the claim `infeasible`, alpha holds its ray. `b` may be None, to let the verifier
    choose the best.
    """

    alpha: Floats | None
    b: float | None = None
    w: Floats | None = None
    iterations: int | None = None
    claim: Status | None = None
    solver_status: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    build_seconds: float = 0.0  # of the time taken so far, what went into posing the problem
    structure: str = ""  # the knowledge of the problem's structure that qpsvm lent the solver
    note: str = ""  # what a reader of its row must know, whatever the verdict


@dataclass
class Effort:
    """The iterations that a built-in solver has spent, over all its stages, and may spend.

    One is about the work of an iteration of LIBSVM or LIBLINEAR: see docs/scikit-learn.md.
    """

    limit: float = math.inf
    spent: float = 0.0

    @property
    def left(self) -> float:
        return self.limit - self.spent

    @property
    def exhausted(self) -> bool:
        return self.left < 1e-9


@dataclass
class Request:
    """What a backend is asked to do, beside the problem itself.

    Attributes
    ----------
    formulation, tol, options, factory_defaults
        As in `solve`.
    start : Answer or None
        A point to start from.
    deadline : float
        A reading of qpsvm's clock. Use `seconds_left` or `out_of_time`.
    every_iterate : bool
        Whether to yield unfinished answers too, for a trace.
    """

    formulation: str = "kernel_dual"
    tol: float = 1e-6
    deadline: float = math.inf
    start: Answer | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    factory_defaults: bool = False
    memory_limit: float = 2.0**31  # bytes of matrices that a QP backend may build
    every_iterate: bool = False
    threads: int | None = None  # if given, BLAS and OpenMP are already held to this many
    effort: Effort = field(default_factory=Effort)

    @property
    def seconds_left(self) -> float:
        """Until the time limit. It is infinite if there is none."""
        return self.deadline - clock()

    @property
    def out_of_time(self) -> bool:
        """Whether to yield the best point now, with the claim "time_limit"."""
        return self.seconds_left <= 0

    @property
    def must_stop(self) -> bool:
        return self.effort.exhausted or self.out_of_time

    def reserve(self, nanoseconds: float) -> None:
        """Raise `OutOfTime` if a step of this cost, which cannot be stopped, would end too late."""
        if self.seconds_left * 1e9 <= max(nanoseconds - costs.OVERRUN, 0):
            raise OutOfTime


_watcher: ContextVar[Callable[[float], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def watch_gap(watcher: Callable[[float], None]) -> Iterator[None]:
    """Call `watcher` with the relative gap, or a solver's estimate of it, as work goes on."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def report_gap(relative_gap: float) -> None:
    if watcher := _watcher.get():
        watcher(relative_gap)
