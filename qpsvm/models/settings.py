"""How a model is to be trained."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from qpsvm.problems.families.family import Parameters


@dataclass(frozen=True)
class Settings(Parameters):
    """What `Problem` and `solve` take, and what lies between many classes or raw data and those.

    Attributes
    ----------
    against_rest : set each of many classes against the rest, and not against each other one
    impute : fill in each NaN with its column's mean, before any scaling
    scale : standardise the columns, but for those in `one_hot`, and a regression's targets. C and
        epsilon then apply to the standardised targets.
    span : with `scale`, the range to map each column to, in place of standardising it
    max_iter : for each part
    time_limit, cache_size : in seconds and in MiB, as totals over all the model's parts
    probability, seed : fit the sigmoids that give probabilities, on folds shuffled by this seed
    batch_from : the fewest pairs to solve together. A lone fit of fewer would not repay compiling.
    """

    kernel: Any = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    class_weight: Mapping[Any, float] | str | None = None
    family: str = "c_svc"
    against_rest: bool = False
    impute: bool = False
    scale: bool = False
    span: tuple[float, float] | None = None
    one_hot: tuple[int, ...] = ()
    assume_psd: bool = False
    formulation: str = "kernel_dual"
    backend: str = "auto"
    tol: float = 1e-6
    time_limit: float | None = None
    max_iter: int = -1
    cache_size: float = 1024
    memory_limit: float = 2048
    probability: bool = False
    seed: int = 0
    batch_from: int = 200

    @property
    def parameters(self) -> Parameters:
        """Those that shape the loss."""
        return Parameters(**{entry.name: getattr(self, entry.name) for entry in fields(Parameters)})
