"""What a family is given, and what it must provide."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats
from qpsvm.common.messages import argument
from qpsvm.problems.terms import Terms

if TYPE_CHECKING:
    from qpsvm.verifier.certificate import Certificate

INTERCEPTS = ("free", "penalised", "none")


@dataclass(frozen=True)
class Parameters:
    """The arguments of `Problem` that shape the loss. A family reads those that it names."""

    C: float = 1.0
    epsilon: float = 0.1
    nu: float = 0.5
    quantile: float = 0.5
    squared: bool = False
    intercept: str = "free"
    intercept_scaling: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.squared, bool | np.bool_):
            raise ValueError(f"squared must be True or False, not {self.squared!r}.")
        spelled = "penalised" if str(self.intercept) == "penalized" else self.intercept
        vars(self).update(
            C=inputs.positive(self.C, "C", infinite=True),
            epsilon=inputs.within(self.epsilon, "epsilon", "[", 0, inputs.LARGEST_VALUE, ")"),
            nu=inputs.within(self.nu, "nu", "(", 0, 1, "]"),
            quantile=inputs.within(self.quantile, "quantile", "(", 0, 1, ")"),
            squared=bool(self.squared),
            intercept=inputs.choice(spelled, INTERCEPTS, "intercept"),
            intercept_scaling=inputs.within(
                self.intercept_scaling, "intercept_scaling", "[", 1e-50, 1e50, "]"
            ),
        )

    @property
    def looseness(self) -> float:
        return {"free": math.inf, "none": 0.0}.get(self.intercept, self.intercept_scaling**2)

    def prices(self, weights: Floats, may_be_hard: bool = False) -> Floats:
        """C times each row's weight."""
        prices = np.where(weights > 0, self.C, 0.0) * weights
        if not (prices.max() < inputs.LARGEST_VALUE or (may_be_hard and math.isinf(self.C))):
            hint = " For the hard margin, pass " + argument("C", math.inf) + "."
            raise ValueError(
                f"C times a row's weight must be below {inputs.LARGEST_VALUE:g}."
                + (hint if may_be_hard else "")
            )
        return prices


@dataclass(frozen=True)
class Family:
    """
    Attributes
    ----------
    task : what y holds and `predict` gives: two labels, numbers, or nothing and +1 or -1
    parameters : the fields of `Parameters` that it takes
    pose : from y (signs, targets or ones), the rows' weights and the parameters to the problem
    kinds : its words for a row that is clear of its loss, at its bend, and past it
    columns : what a certificate's table shows beside alpha, the gap's share and the kind
    headlines : what a certificate's summary adds
    why_constant : what to tell a user whose optimal model is constant, or nearly so
    needs_direction : whether a constant model is no model, so that `why_constant` is an error
    """

    name: str
    task: Literal["classification", "regression", "detection"]
    parameters: tuple[str, ...]
    pose: Callable[[Floats, Floats, Parameters], Terms]
    kinds: tuple[str, str, str]
    columns: Callable[["Certificate"], dict[str, Any]]
    headlines: Callable[["Certificate"], dict[str, str]]
    why_constant: Callable[["Certificate"], str]
    needs_direction: bool = False


def sum_from_below(values: Floats) -> float:
    """A double that is not above the exact sum, so that a share of it can really be reached."""
    total = math.fsum(listed := values.tolist())
    return total if math.fsum([*listed, -total]) >= 0 else math.nextafter(total, 0)
