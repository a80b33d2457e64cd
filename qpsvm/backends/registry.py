"""The table of backends."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module

from qpsvm.core import inputs
from qpsvm.core.exchange import Answer, Request
from qpsvm.core.problem import Problem

Solver = Callable[[Problem, Request], Iterator[Answer]]

FORMULATIONS = ("hard_margin", "soft_margin", "hinge_loss", "kernel_dual")
DUAL = ("kernel_dual",)


@dataclass(frozen=True)
class Backend:
    """A solver under a name. `solver` may be "module:function", to import it when first used."""

    name: str
    solver: Solver | str
    formulations: tuple[str, ...] = DUAL
    package: str = "qpsvm"  # the distribution whose version is reported
    linear_only: bool = False
    by_default: bool = True  # whether `compare` runs it without being told to

    def load(self) -> Solver:
        if not isinstance(self.solver, str):
            return self.solver
        module, function = self.solver.split(":")
        return getattr(import_module(module), function)


_backends = {
    backend.name: backend
    for backend in (
        Backend("auto", "qpsvm.solvers.auto:solve", FORMULATIONS, by_default=False),
        Backend("smo", "qpsvm.solvers.smo:solve"),
        Backend("newton", "qpsvm.solvers.newton:solve", linear_only=True),
        Backend("coordinate", "qpsvm.solvers.coordinate:solve", linear_only=True),
    )
}


def find_backend(name: str) -> Backend:
    return _backends[inputs.choice(name, _backends, "backend")]


def check_pairing(problem: Problem, formulation: str, backend: Backend) -> None:
    """Raise a ValueError unless the formulation poses this problem and the backend takes it."""
    inputs.choice(formulation, FORMULATIONS, "formulation")
    if formulation != "kernel_dual" and (formulation == "hard_margin") != problem.hard_margin:
        needed = "C=inf" if formulation == "hard_margin" else "a finite C"
        raise ValueError(f"The {formulation} formulation needs {needed}, but C is {problem.C:g}.")
    if formulation not in backend.formulations:
        raise ValueError(
            f"{backend.name} accepts {', '.join(backend.formulations)}, not {formulation}."
        )
    if backend.linear_only and not problem.linear:
        raise ValueError(f"{backend.name} is for the linear kernel only. Use smo or auto.")
