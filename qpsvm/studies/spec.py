"""A study's settings: read from TOML or a dict, and checked."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import Any

from qpsvm.backends.registry import find_backend
from qpsvm.common import inputs
from qpsvm.formulations.names import FORMULATIONS
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.families.family import Parameters

Source = str | os.PathLike[str] | Mapping[str, Any]

LOSS = ("epsilon", "nu", "quantile", "squared", "intercept")  # the families' parameters, but for C
USUAL = {"family": "c_svc", "squared": False, "intercept": "free"}


@dataclass(frozen=True)
class Study:
    """The fields are a study file's keys, and docs/studies.md describes them."""

    data: list[Any]
    family: list[str]
    kernels: list[str]
    C: list[float]
    epsilon: list[float]
    nu: list[float]
    quantile: list[float]
    squared: list[bool]
    intercept: list[str]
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

    @property
    def task(self) -> str:
        return FAMILIES[self.family[0]].task

    @property
    def unread(self) -> list[str]:
        """The parameters that none of its families has."""
        read = {name for family in self.family for name in FAMILIES[family].parameters}
        return [name for name in ("C", *LOSS) if name not in read]

    def losses(self) -> Iterator[dict[str, Any]]:
        """Each family with each choice of the parameters that it reads, other than C."""
        for family in dict.fromkeys(self.family):
            names = [name for name in LOSS if name in FAMILIES[family].parameters]
            for values in product(*(dict.fromkeys(getattr(self, name)) for name in names)):
                yield {"family": family, **dict(zip(names, values, strict=True))}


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
        value = given.get(key)
        if value is None:
            return None if default is None else [default]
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
    study = Study(
        data=axis("data"),
        family=[
            inputs.choice(name, FAMILIES, "family") for name in axis("family", USUAL["family"])
        ],
        **{key: [_parameter(key, v) for v in axis(key, getattr(Parameters, key))] for key in LOSS},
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
    if len(tasks := {FAMILIES[name].task for name in study.family}) > 1:
        raise ValueError(
            f"A study's families share its data, so they cannot mix {' and '.join(sorted(tasks))}."
        )
    for key in study.unread:
        if key in given and getattr(study, key) != [USUAL.get(key)]:
            readers = ", ".join(name for name, each in FAMILIES.items() if key in each.parameters)
            raise ValueError(f"No family of this study has {key}. Those that do are {readers}.")
    return study


def _parameter(name: str, value: Any) -> Any:
    if name == "squared":
        return flag(value, name)
    if isinstance(value, bool):
        raise ValueError(f"{name} cannot be {value!r}.")
    return getattr(Parameters(**{name: value}), name)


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
