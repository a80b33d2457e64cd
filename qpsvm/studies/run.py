"""One run of a study: what decides its result, and what it is called."""

import hashlib
import inspect
import math
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

import cloudpickle

from qpsvm.backends.registry import Backend
from qpsvm.common.caching import cached_property
from qpsvm.studies.content import Content
from qpsvm.studies.grid import LOSS, USUAL
from qpsvm.studies.spec import IMPLIED
from qpsvm.studies.store import Row, as_saved


@dataclass(frozen=True)
class Task:
    """All that decides a run's result. Every field is part of the name it is saved under."""

    data_digest: str
    problem: dict[str, Any]  # keywords of `Problem`, less those of the loss that are USUAL
    formulation: str
    backend: str
    options: dict[str, Any]
    tol: float
    threads: int
    memory_limit: float
    time_limit: float
    grace: float  # seconds beyond 1.5 time limits, after which the run counts as hung
    factory_defaults: bool
    traces: bool
    repeat: int
    versions: dict[str, str]
    registered: Backend | None  # a user's own backend, which workers do not know by name

    @cached_property
    def identity(self) -> dict[str, Any]:
        """It leaves out what is IMPLIED, so that the runs of release 0.1.0 keep their names."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values |= values.pop("problem")
        values["registered"] = self.registered and _fingerprint(self.registered)
        saved = as_saved(values).items()
        return {key: value for key, value in saved if (key, value) not in IMPLIED.items()}


@dataclass(frozen=True, eq=False)
class Run:
    """A task with its data, and the study's names for that data and for the solver."""

    data: str
    variant: str
    content: Content
    task: Task

    @property
    def heading(self) -> Row:
        """The leading columns of its row."""
        task, (rows, features) = self.task, self.content.shape
        posed = USUAL | {key: value for key, value in task.problem.items() if value is not None}
        return {
            "data": self.data,
            "rows": rows,
            "features": features,
            **{key: posed.get(key, math.nan) for key in ("family", *LOSS, "kernel", "gamma", "C")},
            **{key: getattr(task, key) for key in ("tol", "memory_limit", "repeat")},
            "variant": self.variant,
        }


def _fingerprint(backend: Backend) -> str:
    """A hash that changes when a user edits their solver."""
    digest = hashlib.sha256(cloudpickle.dumps(backend))
    with suppress(OSError, TypeError):  # a function from a module is pickled by name alone
        digest.update(inspect.getsource(backend.load()).encode())
    return digest.hexdigest()
