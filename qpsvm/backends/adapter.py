"""What all adapters share: solve, let the verifier look, tighten, and resume."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from qpsvm.backends.interrupts import passing_on_interrupts
from qpsvm.backends.stdout import stdout_diverted
from qpsvm.formulations.features import check_size
from qpsvm.formulations.forms import Posed, unit_of
from qpsvm.formulations.names import module_of
from qpsvm.numerics.compiled import clock
from qpsvm.numerics.threads import serial_blas
from qpsvm.problems.answers import Answer, Request
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import QP, Iterate, QPAnswer
from qpsvm.problems.status import Status

NativeSettings = Mapping[str, Any]  # a library's settings, under its own names
LOW_RANK = "low rank"
UNTIGHTENED = (
    "qpsvm does not know this solver's tolerances, so it could not tighten them. "
    "Set them in options."
)


class Adapter(ABC):
    """One library at work on one problem. The time taken to construct it counts as building."""

    tightening: ClassVar[float] = 100  # how many times stricter each round is
    finest: ClassVar[float] = 1e-13
    paused = False  # set by `run` when it is to be called again with the same settings
    limit: Status | None = None  # set by `run` when it has used all its iterations or its time
    prints = False  # whether the library may write to `sys.stdout` though told to be quiet
    counts = True  # whether the library tells its iterations
    structure = ""  # as in `Answer`

    def __init__(self, problem: Problem | QP, request: Request) -> None:
        self.request, self.iterations, self.unit = request, 0, unit_of(problem)
        self.options = self.without_aliases(
            {name: _python_value(value) for name, value in request.options.items()}
        )
        if self.options:
            with self._off_stdout():
                self.check_options()

    def without_aliases(self, options: NativeSettings) -> NativeSettings:
        """The user's options under the names that `settings_for` uses, so that they prevail."""
        return options

    @abstractmethod
    def check_options(self) -> None:
        """Raise an OptionError if the library would refuse or ignore any of `options`."""

    def in_units(self, defaults: Mapping[str, float]) -> NativeSettings:
        """A library's absolute settings, made smaller for a problem whose numbers are."""
        return {name: value * self.unit for name, value in defaults.items() if self.unit < 0.1}

    def first_accuracy(self, tol: float) -> float:
        return tol / 100

    @abstractmethod
    def settings_for(self, accuracy: float) -> NativeSettings:
        """The library's own settings that ask for this accuracy."""

    @abstractmethod
    def run(self, settings: NativeSettings) -> Answer:
        """Solve, going on from the last run if the library can, and add to `iterations`."""

    @classmethod
    def set_up(cls, problem: Any, request: Request, **variant: Any) -> "Adapter":
        return cls(problem, request, **variant)

    @classmethod
    def solve(cls, problem: Problem | QP, request: Request, **variant: Any) -> Iterator[Answer]:
        began = clock()
        with _blas(request):
            adapter = cls.set_up(problem, request, **variant)
        facts: dict[str, Any] = {
            "build_seconds": clock() - began,
            "structure": adapter.structure_used(),
        }
        if not request.factory_defaults and adapter.settings_for(1e-3) == adapter.settings_for(
            1e-6
        ):
            facts["note"] = UNTIGHTENED
        for answer in adapter._answers():
            yield replace(
                answer, iterations=adapter.iterations if adapter.counts else None, **facts
            )

    def structure_used(self) -> str:
        return self.structure

    def _answers(self) -> Iterator[Answer]:
        for settings in self._rounds():
            while True:
                answer = passing_on_interrupts(partial(self._run, settings))
                success = answer.claim in (Status.optimal, Status.infeasible, None)
                if success or not self.limit:
                    yield answer
                if self.limit:  # whatever the library calls the point at which it had to stop
                    yield replace(answer, claim=self.limit)
                    return
                if not self.paused:
                    break
            if not success:
                return  # it stalled, and a stricter tolerance is no cure

    def _run(self, settings: NativeSettings) -> Answer:
        with self._off_stdout(), _blas(self.request):
            answer = self.run(settings)
        return replace(answer, settings={**answer.settings, **settings})

    def _rounds(self) -> Iterator[NativeSettings]:
        if self.request.factory_defaults:
            yield self.options
            return
        accuracy, last = self.first_accuracy(self.request.tol), None
        while True:
            settings = {
                **self.settings_for(max(accuracy, self.finest * self.unit**2)),
                **self.options,
            }
            if settings == last:
                return
            yield settings
            accuracy, last = float(f"{accuracy / self.tightening:.3g}"), settings

    def _off_stdout(self) -> AbstractContextManager[None]:
        logs = any(self.options.get(name) for name in ("verbose", "show_progress"))
        return stdout_diverted(to_stderr=logs) if logs or self.prints else nullcontext()


def _blas(request: Request) -> AbstractContextManager[None]:
    """One thread, as idle ones spin, unless the caller has said how many the solver gets."""
    return nullcontext() if request.threads else serial_blas


def _python_value(value: Any) -> Any:
    """Most libraries refuse a NumPy scalar, such as a grid of settings yields."""
    return value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value


def only_the_ray(answer: Answer) -> Answer:
    """Under a claim of infeasibility, an SVM's b and w mean nothing."""
    return answer if isinstance(answer, QPAnswer) else Answer(answer.alpha)


class QPAdapter(Adapter):
    """For a library that takes a QP. A `plain` one makes no use of its structure."""

    copies: float  # the library's peak memory, in copies of the problem's matrices

    def __init__(self, qp: Posed, request: Request, plain: bool = False) -> None:
        super().__init__(qp, request)
        self.qp, self.plain, self._variables = qp, plain, len(qp.q)

    @classmethod
    def copies_needed(cls, dual: bool, plain: bool) -> float:
        return cls.copies

    @classmethod
    def set_up(cls, problem: Any, request: Request, **variant: Any) -> Adapter:
        """Make the formulation's QP, which is all that the adapter sees."""
        dual, plain = request.formulation == "kernel_dual", variant.get("plain", False)
        check_size(problem, request.memory_limit, cls.copies_needed(dual, plain), dual and plain)
        return cls(module_of(request.formulation).matrices(problem), request, **variant)

    def structure_used(self) -> str:
        return LOW_RANK if len(self.qp.q) > self._variables else self.structure  # if `lifted`

    def upper_triangle(self) -> sparse.csc_matrix:
        """P, as the libraries that read half of it take it."""
        return sparse.triu(sparse.coo_matrix(self.qp.P), format="csc")

    def answer(self, point: Iterate, claim: Status, solver_status: str) -> Answer:
        answer = self.qp.recover(*point)
        answer = only_the_ray(answer) if claim is Status.infeasible else answer
        return replace(answer, claim=claim, solver_status=solver_status)
