"""A study's settings: read from TOML or a dict, and checked."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from qpsvm.backends.registry import find_backend
from qpsvm.common import inputs
from qpsvm.problems.qp import QP
from qpsvm.studies.grid import GRID_KEYS, Grid, read_formulations, read_grid, refuse_unread
from qpsvm.studies.values import axis, flag, number

Source = str | os.PathLike[str] | Mapping[str, Any]

CONDITIONS = ("tol", "threads", "memory_limit")  # every solver meets every combination of these
# Keys that release 0.1.0 lacked, at the values that its runs had. These are the defaults still.
IMPLIED = {"threads": 1, "memory_limit": 2048.0, "grace": 10.0, "traces": False, "options": {}}


class Entry(NamedTuple):
    """Where some data comes from, and the problems to pose on it."""

    source: Mapping[str, Any]
    grid: Grid


@dataclass(frozen=True)
class Variant:
    """A backend under a name of the study's choosing, with settings of its own."""

    name: str
    backend: str
    options: dict[str, Any] = field(default_factory=dict)
    formulations: list[str] | None = None
    factory_defaults: bool | None = None


@dataclass(frozen=True)
class Study:
    """With those of `Grid`, the fields are a study file's keys. docs/studies.md describes them."""

    data: list[Entry]
    backends: list[Variant] | None
    tol: list[float]
    threads: list[int]
    memory_limit: list[float]
    time_limit: float
    grace: float
    factory_defaults: bool
    repeats: int
    traces: bool

    @property
    def grids(self) -> list[Grid]:
        return [entry.grid for entry in self.data]


def read_study(source: Source) -> tuple[Study, Path]:
    """The study, and the folder that its paths are relative to."""
    if isinstance(source, Mapping):
        return _checked(source), Path()
    path = Path(source)
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ValueError(f"The study file cannot be read: {error.strerror}.") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise ValueError(f"The study file is not TOML in UTF-8: {error}.") from error
    return _checked(content), path.parent


def _checked(given: Mapping[str, Any]) -> Study:
    for key in given:
        inputs.choice(key, [*(each.name for each in fields(Study)), *GRID_KEYS], "key")
    if given.get("data") is None:
        raise ValueError('A study needs data, as in data = ["clinic.csv"].')
    given = {**IMPLIED, **given}
    backends, limits = axis(given, "backends"), axis(given, "memory_limit", IMPLIED["memory_limit"])
    study = Study(
        data=[_entry(entry, given) for entry in axis(given, "data")],
        backends=backends and _variants(backends),
        tol=[number(tol, "tol") for tol in axis(given, "tol", 1e-6)],
        threads=[inputs.whole_number(count, "threads") for count in axis(given, "threads", 1)],
        memory_limit=[number(limit, "memory_limit", infinite=True) for limit in limits],
        time_limit=number(given.get("time_limit", 60), "time_limit"),
        grace=number(given["grace"], "grace"),
        factory_defaults=flag(given.get("factory_defaults", False), "factory_defaults"),
        repeats=inputs.whole_number(given.get("repeats", 1), "repeats"),
        traces=flag(given["traces"], "traces"),
    )
    refuse_unread(given, study.grids, "this study")
    return study


def _entry(given: Any, study: Mapping[str, Any]) -> Entry:
    source = {"path": given} if isinstance(given, str | os.PathLike) else given
    source = {"qp": given} if isinstance(given, QP) else source
    if not isinstance(source, Mapping):
        raise ValueError(f"A data entry is a path or a table, not {type(source).__name__}.")
    grid = read_grid({**study, **source})
    refuse_unread(source, [grid], "its data entry")
    return Entry(source, grid)


def _variants(entries: list[Any]) -> list[Variant]:
    named: dict[str, Variant] = {}
    for variant in map(_variant, entries):
        if named.setdefault(variant.name, variant) != variant:
            raise ValueError(f"Two backends are called {variant.name!r}. Give each its own name.")
    return list(named.values())


def _variant(entry: Any) -> Variant:
    given = entry if isinstance(entry, Mapping) else {"backend": entry}
    for key in given:
        inputs.choice(key, [each.name for each in fields(Variant)], "key of a variant")
    if "backend" not in given:
        raise ValueError('A variant needs a backend, as in { name = "mine", backend = "osqp" }.')
    backend, options = find_backend(given["backend"]).name, given.get("options", {})
    name, defaults = str(given.get("name") or backend), given.get("factory_defaults")
    if not isinstance(options, Mapping):
        raise ValueError(f"The options of {name} must be a table of settings, not {options!r}.")
    own_defaults = None if defaults is None else flag(defaults, "factory_defaults")
    return Variant(name, backend, dict(options), read_formulations(given), own_defaults)
