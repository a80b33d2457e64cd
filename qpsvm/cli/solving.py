"""The options that say how to solve."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from qpsvm.cli.problem import Setup, positive

if TYPE_CHECKING:
    from qpsvm.data.dataset import Dataset
    from qpsvm.models.settings import Settings

FORMULATIONS = "hard_margin, soft_margin, hinge_loss or kernel_dual."
Tolerance = Annotated[float, Option(metavar="T", help="The relative duality gap to verify.")]


@dataclass
class Limits:
    tol: Tolerance = 1e-6
    memory_limit: Annotated[
        float, Option(metavar="MIB", help="The most that a QP backend's matrices may take.")
    ] = 2048
    threads: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Of the built-in solvers. By default all cores."),
    ] = None

    def __post_init__(self) -> None:
        positive(self.tol, "--tol")
        positive(self.memory_limit, "--memory-limit", infinite=True)


@dataclass
class Training(Limits):
    """One solver, for every pair of classes."""

    backend: Annotated[str, Option(metavar="NAME", help="See 'qpsvm backends'.")] = "auto"
    formulation: Annotated[str, Option(metavar="NAME", help=FORMULATIONS)] = "kernel_dual"
    time_limit: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Stop after this long, and keep the best model."),
    ] = None
    cache_size: Annotated[float, Option(metavar="MIB", help="For SMO's kernel values.")] = 1024
    one_vs_rest: Annotated[
        bool,
        Option("--one-vs-rest", help="Set each class against the rest, not against each other."),
    ] = False
    probability: Annotated[
        bool, Option("--probability", help="Also fit probabilities, on five folds.")
    ] = False
    seed: Annotated[
        int | None,
        Option(metavar="N", min=0, max=2**32 - 1, help="Shuffles folds. By default 0."),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_solvers([self.formulation], [self.backend], self.time_limit)
        positive(self.cache_size, "--cache-size")

    def settings(self, setup: Setup, data: "Dataset", **point: Any) -> "Settings":
        from qpsvm.models.settings import Settings

        own = {name: value for name, value in vars(self).items() if name != "threads"}
        own["against_rest"] = own.pop("one_vs_rest")
        own["seed"] = self.seed or 0
        own |= {"scale": setup.scale, "span": setup.span, "one_hot": data.schema.one_hot}
        own["impute"] = setup.impute
        return Settings(**point, **setup.arguments(data), **own)


def check_solvers(formulations: list[str], backends: list[str], time_limit: float | None) -> None:
    """Find a mistake before a large file is read."""
    from qpsvm.backends.registry import find_backend
    from qpsvm.common import inputs
    from qpsvm.formulations import names

    for name in formulations:
        inputs.choice(name, names.ALL_FORMULATIONS, "formulation")
    for name in backends:
        find_backend(name)
    if time_limit is not None:
        positive(time_limit, "--time-limit", infinite=True)
