"""One run of a study: what decides its result, and how it is carried out."""

import hashlib
import inspect
import math
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

import cloudpickle
import numpy as np
from scipy import sparse

from qpsvm.backends.registry import Backend, find_backend, register_backend
from qpsvm.common.arrays import Floats, Matrix
from qpsvm.common.caching import cached_property
from qpsvm.problems.problem import Problem
from qpsvm.problems.status import Status
from qpsvm.reports.environment import installed, machine
from qpsvm.runs.compare import COLUMNS, row_of, solutions
from qpsvm.runs.solution import Solution
from qpsvm.studies.sandbox import Crashed, Hung, Sandbox, on_the_clock
from qpsvm.studies.spec import LOSS, USUAL
from qpsvm.studies.store import Row

GRACE = 10.0  # seconds beyond 1.5 time limits, after which a run counts as hung
LOST = "lost"  # the solver_status of a run that the cluster gave up, which is not saved


@dataclass(frozen=True, eq=False)
class Points:
    """The data as the solvers get it: perhaps scaled, and with signs, targets or ones as y."""

    X: Matrix
    y: Floats
    weights: Floats | None = None

    @cached_property
    def digest(self) -> str:
        X = self.X
        parts = [X.data, X.indices, X.indptr] if sparse.issparse(X) else [X]  # type: ignore[union-attr]
        digest = hashlib.sha256(repr((X.shape, len(parts))).encode())
        for part in (*parts, self.y, *([] if self.weights is None else [self.weights])):
            digest.update(np.ascontiguousarray(part, dtype="<f8").data)
        return digest.hexdigest()

    def problem(
        self, C: float, kernel: str, gamma: Any, degree: int, coef0: float, loss: dict[str, Any]
    ) -> Problem:
        return Problem(self.X, self.y, C, kernel, gamma, degree, coef0, self.weights, **loss)


@dataclass(frozen=True)
class Task:
    """All that decides a run's result. Every field is part of the name it is saved under."""

    data_digest: str
    kernel: str
    gamma: float | None
    degree: int
    coef0: float
    C: float | None
    loss: dict[str, Any]  # the family and its other parameters, where they are not USUAL
    formulation: str
    backend: str
    tol: float
    time_limit: float
    factory_defaults: bool
    repeat: int
    versions: dict[str, str]
    registered: Backend | None  # a user's own backend, which workers do not know by name

    @cached_property
    def identity(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values |= values.pop("loss")  # which adds nothing to the name of a plain C-SVC's run
        return values | {"registered": self.registered and _fingerprint(self.registered)}


@dataclass(frozen=True, eq=False)
class Run:
    """A task with its data, and that data's name in the study."""

    data: str
    points: Points
    task: Task

    @property
    def problem(self) -> Row:
        """The leading columns of its row."""
        task, (rows, features) = self.task, self.points.X.shape
        return {
            "data": self.data,
            "rows": rows,
            "features": features,
            **dict.fromkeys(("family", *LOSS), math.nan) | USUAL | task.loss,
            "kernel": task.kernel,
            "gamma": math.nan if task.gamma is None else task.gamma,
            "C": math.nan if task.C is None else task.C,
            "repeat": task.repeat,
        }


def _fingerprint(backend: Backend) -> str:
    """A hash that changes when a user edits their solver."""
    digest = hashlib.sha256(cloudpickle.dumps(backend))
    with suppress(OSError, TypeError):  # a function from a module is pickled by name alone
        digest.update(inspect.getsource(backend.load()).encode())
    return digest.hexdigest()


def perform(task: Task, points: Points, sandbox: Sandbox) -> Row:
    """The task's row of `compare`, whatever becomes of the solver."""
    _check_versions(task)
    patience = 1.5 * task.time_limit + GRACE
    try:
        row = sandbox.call(_measure, task, points, limit=patience)
    except Hung:
        message = f"It did not stop at its time limit, and was killed after {patience:g} s."
        row = ended_early(task, Status.time_limit, "killed", message)
    except Crashed as crash:
        row = ended_early(task, Status.failed, "crashed", str(crash))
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
    }


def _check_versions(task: Task) -> None:
    """A result is saved under the client's versions, so a cluster's worker must have the same."""
    for package, version in task.versions.items():
        if installed(package) != version:
            raise ValueError(
                f"A worker has {package} {installed(package) or 'missing'}, but the study was "
                f"started with {version}. Install the same versions on both."
            )


def _measure(task: Task, points: Points) -> Row:
    try:
        return row_of(_solved(task, points))
    except ValueError as error:  # such as a nu at which there is no classifier
        return ended_early(task, Status.failed, "refused", str(error))
    except BaseException as error:  # such as a library's sys.exit, or a panic in Rust
        return ended_early(task, Status.failed, "crashed", f"{type(error).__name__}: {error}")


def _solved(task: Task, points: Points) -> Solution:
    if own := task.registered:
        register_backend(own.name, own.load(), own.formulations, package=own.package)
    find_backend(task.backend).load()
    gamma = task.gamma or "auto"  # None is for a kernel that has no gamma
    problem = points.problem(task.C or 1.0, task.kernel, gamma, task.degree, task.coef0, task.loss)
    limits: dict[str, Any] = {"factory_defaults": task.factory_defaults}
    with on_the_clock():
        return next(
            solutions(problem, task.formulation, task.backend, task.tol, task.time_limit, **limits)
        )
