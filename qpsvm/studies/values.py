"""Checks of the values in a study's file."""

from collections.abc import Iterable, Mapping
from typing import Any

from qpsvm.common import inputs


def axis(given: Mapping[str, Any], key: str, default: Any = None) -> Any:
    """A key's list of values, in which one value stands for a list of one."""
    value = given.get(key)
    if value is None:
        return None if default is None else [default]
    several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    values = list(value) if several else [value]
    if not values:
        raise ValueError(f"{key} is empty, so there is nothing to run.")
    return values


def number(value: Any, name: str, *, infinite: bool = False) -> float:
    if isinstance(value, bool):
        raise ValueError(f"{name} must be a number, not {value!r}.")
    return inputs.positive(value, name, infinite=infinite)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{name} must be true or false, not {value!r}.")
    return value
