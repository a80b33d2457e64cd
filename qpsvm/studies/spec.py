"""A study's settings: read from TOML or a dict, and checked."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from pathlib import Path
from typing import Any

from qpsvm.backends.registry import find_backend
from qpsvm.common import inputs
from qpsvm.formulations.names import FORMULATIONS

Source = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Study:
    """The fields are a study file's keys, and docs/studies.md describes them."""

    data: list[Any]
    kernels: list[str]
    C: list[float]
    gamma: list[float | str]
    degree: int
    coef0: float
    formulations: list[str] | None
    backends: list[str] | None
    tol: float
    time_limit: float
    scale: bool
    factory_defaults: bool
    repeats: int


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
        inputs.choice(key, [field.name for field in fields(Study)], "key")
    if given.get("data") is None:
        raise ValueError('A study needs data, as in data = ["clinic.csv"].')

    def axis(key: str, default: Any = None) -> Any:
        value = given.get(key, default)
        if value is None:
            return default and [default]
        several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
        values = list(value) if several else [value]
        if not values:
            raise ValueError(f"{key} is empty, so there is nothing to run.")
        return values

    formulations, backends = axis("formulations"), axis("backends")
    for formulation in formulations or ():
        inputs.choice(formulation, FORMULATIONS, "formulation")
    for backend in backends or ():
        find_backend(backend)
    return Study(
        data=axis("data"),
        kernels=axis("kernels", "linear"),
        C=[_number(C, "C", infinite=True) for C in axis("C", 1.0)],
        gamma=[g if isinstance(g, str) else _number(g, "gamma") for g in axis("gamma", "scale")],
        degree=given.get("degree", 3),
        coef0=given.get("coef0", 0.0),
        formulations=formulations,
        backends=backends,
        tol=_number(given.get("tol", 1e-6), "tol"),
        time_limit=_number(given.get("time_limit", 60), "time_limit"),
        scale=flag(given.get("scale", False), "scale"),
        factory_defaults=flag(given.get("factory_defaults", False), "factory_defaults"),
        repeats=whole_number(given.get("repeats", 1), "repeats"),
    )


def _number(value: Any, name: str, *, infinite: bool = False) -> float:
    if isinstance(value, bool):
        raise ValueError(f"{name} must be a number, not {value!r}.")
    return inputs.positive(value, name, infinite=infinite)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{name} must be true or false, not {value!r}.")
    return value


def whole_number(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, not {value!r}.")
    return int(value)
