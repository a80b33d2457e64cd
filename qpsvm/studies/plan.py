"""A study's grid, spelled out as runs."""

from collections.abc import Iterator, Mapping
from itertools import product

from qpsvm.backends.registry import Backend, find_backend
from qpsvm.formulations.names import applies
from qpsvm.problems.problem import Problem
from qpsvm.reports.environment import versions
from qpsvm.runs.compare import pairings
from qpsvm.studies.run import Points, Run, Task
from qpsvm.studies.spec import Study

MOST_RUNS = 1_000_000


def plan(study: Study, data: Mapping[str, Points]) -> list[Run]:
    """Every run, in the order of the results. A problem that cannot be posed raises here."""
    cells = [
        (name, problem, pair)
        for name, points in data.items()
        for problem in _problems(study, name, points)
        for pair in _solvers(study, problem)
    ]
    if len(cells) * study.repeats > MOST_RUNS:
        raise ValueError(
            f"The study has {len(cells) * study.repeats:,} runs, and the limit is {MOST_RUNS:,}."
        )
    backends = {backend for _, _, (_, backend) in cells}
    setup = {backend: (versions([backend]), _registered(backend)) for backend in backends}
    runs = []
    for (name, problem, (formulation, backend)), repeat in product(cells, range(study.repeats)):
        kernel = problem.kernel
        task = Task(
            data[name].digest,
            kernel.name,
            None if kernel.name in ("linear", "precomputed") else kernel.gamma,
            kernel.degree,
            kernel.coef0,
            problem.C,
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


def _problems(study: Study, name: str, points: Points) -> Iterator[Problem]:
    """Each distinct problem once: a linear kernel, for one, is the same at every gamma."""
    seen = set()
    for kernel, gamma in product(study.kernels, study.gamma):
        try:
            if not isinstance(kernel, str):
                raise ValueError(f"A study's kernels are given by name, not as {kernel!r}.")
            problem = points.problem(1.0, kernel, gamma, study.degree, study.coef0)
            if problem.kernel not in seen:
                seen.add(problem.kernel)
                yield from (problem.with_C(C) for C in dict.fromkeys(study.C))
        except ValueError as error:
            raise ValueError(f"Data {name}: {error}") from error


def _solvers(study: Study, problem: Problem) -> list[tuple[str, str]]:
    """A grid may mix finite and infinite C, so each problem takes the formulations that fit."""
    fitting = [name for name in study.formulations or () if applies(name, problem)]
    return pairings(problem, fitting or study.formulations, study.backends)


def _registered(name: str) -> Backend | None:
    backend = find_backend(name)
    return backend if callable(backend.solver) and not name.startswith("cvxpy:") else None
