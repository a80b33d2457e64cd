"""A study's grid, spelled out as runs."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from qpsvm.backends.registry import Backend, find_backend
from qpsvm.formulations.names import applies
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem
from qpsvm.reports.environment import versions
from qpsvm.runs.compare import pairings
from qpsvm.studies.run import Points, Run, Task
from qpsvm.studies.spec import USUAL, Study

MOST_RUNS = 1_000_000


def plan(study: Study, data: Mapping[str, Points]) -> list[Run]:
    """Every run, in the order of the results. A problem that cannot be posed raises here."""
    cells = [
        (name, loss, problem, pair)
        for name, points in data.items()
        for loss in study.losses()
        for problem in _problems(study, loss, name, points)
        for pair in _solvers(study, problem)
    ]
    if len(cells) * study.repeats > MOST_RUNS:
        raise ValueError(
            f"The study has {len(cells) * study.repeats:,} runs, and the limit is {MOST_RUNS:,}."
        )
    backends = {backend for *_, (_, backend) in cells}
    setup = {backend: (versions([backend]), _registered(backend)) for backend in backends}
    runs = []
    for (name, loss, problem, pair), repeat in product(cells, range(study.repeats)):
        kernel, (formulation, backend) = problem.kernel, pair
        task = Task(
            data[name].digest,
            kernel.name,
            None if kernel.name in ("linear", "precomputed") else kernel.gamma,
            kernel.degree,
            kernel.coef0,
            problem.C if _has_C(problem) else None,
            {key: value for key, value in loss.items() if value != USUAL.get(key)},
            formulation,
            backend,
            study.tol,
            study.time_limit,
            study.factory_defaults,
            repeat + 1,
            *setup[backend],
        )
        runs.append(Run(name, data[name], task))
    return runs


def _has_C(problem: Problem) -> bool:
    return "C" in FAMILIES[problem.family].parameters


def _problems(study: Study, loss: dict[str, Any], name: str, points: Points) -> Iterator[Problem]:
    """Each distinct problem once: a linear kernel, for one, is the same at every gamma."""
    seen = set()
    for kernel, gamma in product(study.kernels, study.gamma):
        try:
            if not isinstance(kernel, str):
                raise ValueError(f"A study's kernels are given by name, not as {kernel!r}.")
            problem = points.problem(1.0, kernel, gamma, study.degree, study.coef0, loss)
            if problem.kernel not in seen:
                seen.add(problem.kernel)
                yield from map(problem.with_C, dict.fromkeys(study.C if _has_C(problem) else [1.0]))
        except ValueError as error:
            raise ValueError(f"Data {name}: {error}") from error


def _solvers(study: Study, problem: Problem) -> list[tuple[str, str]]:
    """A grid may mix finite and infinite C, so each problem takes the formulations that fit."""
    fitting = [name for name in study.formulations or () if applies(name, problem)]
    return pairings(problem, fitting or study.formulations, study.backends)


def _registered(name: str) -> Backend | None:
    backend = find_backend(name)
    return backend if callable(backend.solver) and not name.startswith("cvxpy:") else None
