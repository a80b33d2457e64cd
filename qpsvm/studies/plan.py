"""A study's grid, spelled out as runs."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from qpsvm.backends.registry import Backend, find_backend
from qpsvm.formulations.names import ALL_FORMULATIONS, applies
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import QP
from qpsvm.reports.environment import versions
from qpsvm.runs.compare import pairings, solve_tiny
from qpsvm.studies.content import Examples, Program
from qpsvm.studies.grid import USUAL, Grid
from qpsvm.studies.run import Run, Task
from qpsvm.studies.sources import Loaded
from qpsvm.studies.spec import CONDITIONS, Study, Variant

MOST_RUNS = 1_000_000

Keywords = dict[str, Any]  # of `Problem`


class Cell(NamedTuple):
    """One solver on one problem, before it is repeated."""

    data: str
    keywords: Keywords
    problem: Problem | QP
    conditions: dict[str, Any]
    formulation: str
    variant: Variant


def plan(study: Study, data: Mapping[str, Loaded]) -> list[Run]:
    """Every run, in the order of the results. A problem that cannot be posed raises here."""
    axes = (dict.fromkeys(getattr(study, name)) for name in CONDITIONS)
    conditions = [dict(zip(CONDITIONS, values, strict=True)) for values in product(*axes)]
    cells = [
        Cell(name, keywords, problem, condition, *solver)
        for name, loaded in data.items()
        for keywords, problem in _problems(name, loaded)
        for solvers in [_solvers(study, loaded.grid, problem)]
        for condition, solver in product(conditions, solvers)
    ]
    if len(cells) * study.repeats > MOST_RUNS:
        raise ValueError(
            f"The study has {len(cells) * study.repeats:,} runs, and the limit is {MOST_RUNS:,}."
        )
    _check_options(cells)
    backends = {variant.backend for *_, variant in cells}
    setup = {backend: (versions([backend]), _registered(backend)) for backend in backends}
    runs = []
    for cell, repeat in product(cells, range(1, study.repeats + 1)):
        name, keywords, _, condition, formulation, variant = cell
        own_defaults = variant.factory_defaults
        task = Task(
            data_digest=data[name].content.digest,
            problem=keywords,
            formulation=formulation,
            backend=variant.backend,
            options=variant.options,
            **condition,
            time_limit=study.time_limit,
            grace=study.grace,
            factory_defaults=study.factory_defaults if own_defaults is None else own_defaults,
            traces=study.traces and repeat == 1,
            repeat=repeat,
            versions=setup[variant.backend][0],
            registered=setup[variant.backend][1],
        )
        runs.append(Run(name, variant.name, data[name].content, task))
    return runs


def _problems(name: str, loaded: Loaded) -> Iterator[tuple[Keywords, Problem | QP]]:
    """Each distinct problem once: a linear kernel, for one, is the same at every gamma."""
    grid, content = loaded.grid, loaded.content
    if isinstance(content, Program):
        yield {"family": "qp"}, content.qp
        return
    try:
        for loss in grid.losses():
            unusual = {key: value for key, value in loss.items() if value != USUAL.get(key)}
            has_C = "C" in FAMILIES[loss["family"]].parameters
            for problem in _kernels(content, grid, loss):
                kernel = problem.kernel
                keywords = {
                    "kernel": kernel.name,
                    "gamma": kernel.parameters.get("gamma"),
                    "degree": kernel.degree,
                    "coef0": kernel.coef0,
                }
                for C in dict.fromkeys(grid.C if has_C else [None]):
                    yield keywords | {"C": C} | unusual, problem.with_C(C) if C else problem
    except ValueError as error:
        raise ValueError(f"Data {name}: {error}") from error


def _kernels(content: Examples, grid: Grid, loss: Keywords) -> list[Problem]:
    distinct = {}
    for kernel, gamma in product(grid.kernels, grid.gamma):
        if not isinstance(kernel, str):
            raise ValueError(f"A study's kernels are given by name, not as {kernel!r}.")
        shape = {"kernel": kernel, "gamma": gamma, "degree": grid.degree, "coef0": grid.coef0}
        problem = content.problem(shape | loss)
        distinct[problem.kernel] = problem
    return list(distinct.values())


def _solvers(study: Study, grid: Grid, problem: Problem | QP) -> list[tuple[str, Variant]]:
    """Each row's formulation and variant, in the order of `compare`."""

    def pairs(formulations: list[str] | None, backend: str | None) -> list[tuple[str, str]]:
        # A grid may mix finite and infinite C, so each problem takes the formulations that fit.
        fitting = [name for name in formulations or () if applies(name, problem)]
        chosen = None if isinstance(problem, QP) else fitting or formulations
        return pairings(problem, chosen, backend)

    if study.backends is None:
        return [(form, Variant(name, name)) for form, name in pairs(grid.formulations, None)]
    solvers = [
        (formulation, variant)
        for variant in study.backends
        for formulation, _ in pairs(variant.formulations or grid.formulations, variant.backend)
    ]
    order = [*(grid.formulations or ["kernel_dual"]), *ALL_FORMULATIONS]
    return sorted(solvers, key=lambda solver: order.index(solver[0]))


def _check_options(cells: list[Cell]) -> None:
    """Try each variant's options once. A user's own backend is left to the sandbox."""
    trials = {
        variant.name: (problem, formulation, variant.backend, variant.options)
        for _, _, problem, _, formulation, variant in cells
        if variant.options and not _registered(variant.backend)
        if not find_backend(variant.backend, problem).objection(problem, formulation)
    }
    for name, trial in trials.items():
        try:
            solve_tiny(*trial)
        except ValueError as error:
            raise ValueError(f"Backend {name}: {error}") from error


def _registered(name: str) -> Backend | None:
    backend = find_backend(name)
    return backend if backend.registered else None
