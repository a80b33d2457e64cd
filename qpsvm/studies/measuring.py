"""Carrying out one run, whatever becomes of its solver."""

import math
from collections.abc import Callable
from functools import partial

from qpsvm.backends.registry import find_backend, register_backend
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import QP
from qpsvm.problems.status import Status
from qpsvm.reports.environment import installed, machine
from qpsvm.runs.compare import COLUMNS, row_of, solutions, warm_up
from qpsvm.runs.trace import trace
from qpsvm.studies.content import Content
from qpsvm.studies.run import Task
from qpsvm.studies.sandbox import Crashed, Hung, Sandbox, on_the_clock
from qpsvm.studies.store import Row

LOST = "lost"  # the solver_status of a run that the cluster gave up, which is not saved
WARM_UP = 60.0  # seconds that a backend's first call may take, as when it imports a library
QUICK = 0.1  # seconds under which one timing is mostly noise, and more cost little
TRACE_PATIENCE = 3  # how many times longer a trace may take, as it verifies every point


def perform(task: Task, content: Content, sandbox: Sandbox) -> Row:
    """The task's row of `compare`, with the machine and perhaps a trace."""
    _check_versions(task)
    patience = 1.5 * task.time_limit + task.grace

    def call(step: Callable[[Task, Problem | QP], Row], limit: float = patience) -> Row:
        try:
            return sandbox.call(_guarded, step, task, content, limit=limit, threads=task.threads)
        except Hung:
            message = f"It did not stop at its time limit, and was killed after {limit:g} s."
            return ended_early(task, Status.time_limit, "killed", message)
        except Crashed as crash:
            return ended_early(task, Status.failed, "crashed", str(crash))

    row = call(_warm_up, patience + WARM_UP) or call(_measure)
    if Status(row["status"]).verified and row["seconds"] + row["verify_seconds"] < QUICK:
        row = call(partial(_measure, repeats=None))
    if task.traces and not math.isnan(row["seconds"]):
        traced = call(_trace, TRACE_PATIENCE * patience)
        row["trace"] = traced.get("trace", [])
        if "message" in traced:
            row["note"] = f"{row['note']} There is no trace. {traced['message']}".strip()
    return row | {"machine": machine()}


def ended_early(task: Task, status: Status, solver_status: str, message: str) -> Row:
    return dict.fromkeys(COLUMNS, math.nan) | {
        "formulation": task.formulation,
        "backend": task.backend,
        "status": status.value,
        "solver_status": solver_status,
        "message": message,
        "claimed": False,
        "settings": {},
        "threads": task.threads,
        "structure": "",
        "note": "",
    }


def _check_versions(task: Task) -> None:
    """A result is saved under the client's versions, so a cluster's worker must have the same."""
    for package, version in task.versions.items():
        if installed(package) != version:
            raise ValueError(
                f"A worker has {package} {installed(package) or 'missing'}, but the study was "
                f"started with {version}. Install the same versions on both."
            )


# The rest runs inside the sandbox.


def _guarded(step: Callable[[Task, Problem | QP], Row], task: Task, content: Content) -> Row:
    try:
        if own := task.registered:
            register_backend(
                own.name,
                own.load(),
                own.formulations,
                package=own.package,
                gives_iterates=own.gives_iterates,
                general=own.families is None,
            )
        problem = content.problem(task.problem)
        find_backend(task.backend, problem).load()
        with on_the_clock():
            return step(task, problem)
    except ValueError as error:  # such as a nu at which there is no classifier
        return ended_early(task, Status.failed, "refused", str(error))
    except BaseException as error:  # such as a library's sys.exit, or a panic in Rust
        return ended_early(task, Status.failed, "crashed", f"{type(error).__name__}: {error}")


def _warm_up(task: Task, problem: Problem | QP) -> Row:
    warm_up(
        problem,
        task.formulation,
        task.backend,
        tol=task.tol,
        options=task.options,
        threads=task.threads,
    )
    return {}


def _measure(task: Task, problem: Problem | QP, repeats: int | None = 1) -> Row:
    (solution,) = solutions(
        problem,
        task.formulation,
        task.backend,
        task.tol,
        task.time_limit,
        options={task.backend: task.options},
        repeats=repeats,
        threads=task.threads,
        factory_defaults=task.factory_defaults,
        memory_limit=task.memory_limit,
    )
    return row_of(solution)


def _trace(task: Task, problem: Problem | QP) -> Row:
    points = trace(
        problem,
        task.formulation,
        task.backend,
        task.tol,
        task.time_limit,
        threads=task.threads,
        options=task.options,
        factory_defaults=task.factory_defaults,
        memory_limit=task.memory_limit,
    )
    return {"trace": points.to_dict("records")}
