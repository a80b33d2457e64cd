"""The loop that all adapters share: solve, let the verifier look, tighten, and resume."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from qpsvm.backends.manners import stdout_diverted
from qpsvm.core.compiled import clock
from qpsvm.core.exchange import Answer, Request
from qpsvm.core.problem import Problem
from qpsvm.core.status import Status
from qpsvm.core.threads import serial_blas
from qpsvm.formulations.forms import QP, Point
from qpsvm.formulations.names import module_of
from qpsvm.formulations.space import check_size

Settings = Mapping[str, Any]


class Adapter(ABC):
    """One library at work on one problem. The time taken to construct it counts as building."""

    tightening: ClassVar[float] = 100  # how many times stricter each round is
    finest: ClassVar[float] = 1e-13
    paused = False  # set by `run` when it is to be called again with the same settings
    spent = False  # set by `run` when it has used all the iterations that it may

    def __init__(self, problem: Problem, request: Request) -> None:
        self.request, self.iterations = request, 0

    def first_accuracy(self, tol: float) -> float:
        return tol / 100

    @abstractmethod
    def settings_for(self, accuracy: float) -> Settings:
        """The library's own settings that ask for this accuracy."""

    @abstractmethod
    def run(self, settings: Settings) -> Answer:
        """Solve, going on from the last run if the library can, and add to `iterations`."""

    @classmethod
    def solve(cls, problem: Problem, request: Request, **variant: Any) -> Iterator[Answer]:
        began = clock()
        with serial_blas:
            adapter = cls(problem, request, **variant)
        built = clock() - began
        verbose = any(request.options.get(name) for name in ("verbose", "show_progress"))
        for settings in adapter._rounds():
            while True:
                with stdout_diverted(verbose), serial_blas:
                    answer = adapter.run(settings)
                yield replace(
                    answer,
                    iterations=adapter.iterations,
                    settings={**answer.settings, **settings},
                    build_seconds=built,
                )
                if not adapter.paused:
                    break
            if adapter.spent or answer.claim not in (Status.optimal, Status.infeasible):
                return  # it stalled or met a limit, and a stricter tolerance cures neither

    def _rounds(self) -> Iterator[Settings]:
        request = self.request
        if request.factory_defaults:
            yield request.options
            return
        accuracy, last = self.first_accuracy(request.tol), None
        while True:
            settings = {**self.settings_for(max(accuracy, self.finest)), **request.options}
            if settings == last:
                return
            yield settings
            accuracy, last = float(f"{accuracy / self.tightening:.3g}"), settings


class QPAdapter(Adapter):
    """For a library that takes matrices. A `plain` one makes no use of their structure."""

    copies: float  # the library's peak memory, in copies of the problem's matrices

    def __init__(self, problem: Problem, request: Request, plain: bool = False) -> None:
        super().__init__(problem, request)
        dense_dual = plain and request.formulation == "kernel_dual"
        check_size(problem, request.memory_limit, self.copies, dense_dual)
        self.plain = plain
        self.qp: QP = module_of(request.formulation).matrices(problem)

    def answer(self, point: Point, claim: Status, solver_status: str) -> Answer:
        answer = self.qp.recover(*point)
        if claim is Status.infeasible:  # only the ray means anything
            answer = Answer(answer.alpha)
        return replace(answer, claim=claim, solver_status=solver_status)
