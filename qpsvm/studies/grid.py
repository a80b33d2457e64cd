"""The keys that turn data into problems. A study sets them, and a data entry may set its own."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

from qpsvm.common import inputs
from qpsvm.formulations.names import ALL_FORMULATIONS
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.families.family import Parameters
from qpsvm.studies.values import axis, flag, number

# The families' parameters, but for C.
LOSS = ("epsilon", "nu", "quantile", "squared", "intercept", "intercept_scaling")
USUAL = {"family": "c_svc", "squared": False, "intercept": "free", "intercept_scaling": 1.0}


@dataclass(frozen=True)
class Grid:
    family: list[str]
    kernels: list[str]
    C: list[float]
    epsilon: list[float]
    nu: list[float]
    quantile: list[float]
    squared: list[bool]
    intercept: list[str]
    intercept_scaling: list[float]
    gamma: list[float | str]
    degree: int
    coef0: float
    formulations: list[str] | None
    scale: bool

    @property
    def task(self) -> str:
        return FAMILIES[self.family[0]].task

    def losses(self) -> Iterator[dict[str, Any]]:
        """Each family with each choice of the parameters that it reads, other than C."""
        for family in dict.fromkeys(self.family):
            names = [name for name in LOSS if name in FAMILIES[family].parameters]
            for values in product(*(dict.fromkeys(getattr(self, name)) for name in names)):
                loss = {"family": family, **dict(zip(names, values, strict=True))}
                if loss.get("intercept") == "penalised":
                    scalings = dict.fromkeys(self.intercept_scaling)
                    yield from (loss | {"intercept_scaling": each} for each in scalings)
                else:
                    yield loss


GRID_KEYS = [field.name for field in fields(Grid)]


def read_grid(given: Mapping[str, Any]) -> Grid:
    families, gammas = axis(given, "family", USUAL["family"]), axis(given, "gamma", "scale")
    grid = Grid(
        family=[inputs.choice(name, FAMILIES, "family") for name in families],
        **{
            key: [_parameter(key, value) for value in axis(given, key, getattr(Parameters, key))]
            for key in LOSS
        },
        kernels=axis(given, "kernels", "linear"),
        C=[number(C, "C", infinite=True) for C in axis(given, "C", 1.0)],
        gamma=[gamma if isinstance(gamma, str) else number(gamma, "gamma") for gamma in gammas],
        degree=given.get("degree", 3),
        coef0=given.get("coef0", 0.0),
        formulations=read_formulations(given),
        scale=flag(given.get("scale", False), "scale"),
    )
    if len(tasks := {FAMILIES[name].task for name in grid.family}) > 1:
        raise ValueError(
            f"A list of families shares its data, so it cannot mix {' and '.join(sorted(tasks))}. "
            "Give each data entry its own family."
        )
    return grid


def read_formulations(given: Mapping[str, Any]) -> list[str] | None:
    names = axis(given, "formulations")
    return names and [inputs.choice(name, ALL_FORMULATIONS, "formulation") for name in names]


def unread(grids: Iterable[Grid]) -> list[str]:
    """The parameters that none of these grids' problems has."""
    losses = [loss for grid in grids for loss in grid.losses()]
    read = {name for loss in losses for name in (*loss, *FAMILIES[loss["family"]].parameters)}
    return [name for name in ("C", *LOSS) if name not in read]


def refuse_unread(given: Mapping[str, Any], grids: Iterable[Grid], whose: str) -> None:
    for key in unread(grids):
        if key in given and axis(given, key) != [USUAL.get(key)]:
            if key == "intercept_scaling":
                raise ValueError('intercept_scaling needs intercept = "penalised".')
            readers = ", ".join(name for name, each in FAMILIES.items() if key in each.parameters)
            raise ValueError(f"No family of {whose} has {key}. Those that do are {readers}.")


def _parameter(name: str, value: Any) -> Any:
    if name == "squared":
        return flag(value, name)
    if isinstance(value, bool):
        raise ValueError(f"{name} cannot be {value!r}.")
    return getattr(Parameters(**{name: value}), name)
