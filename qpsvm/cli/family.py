"""The options that choose a family of SVM, and which of them each family reads."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from qpsvm.cli.output import say
from qpsvm.cli.wording import flag_of

NAMES = "c_svc (the default), nu_svc, one_class, epsilon_svr, nu_svr or quantile."
Epsilon = Annotated[
    float | None,
    Option("--epsilon", "-p", metavar="E", help="Half the width of the tube. By default 0.1."),
]
Nu = Annotated[
    float | None,
    Option(
        "--nu", "-n", metavar="NU", help="The largest share of rows with a loss. By default 0.5."
    ),
]


@dataclass
class Loss:
    """The family, with those of its parameters that `tune` does not search."""

    family: Annotated[str | None, Option(metavar="NAME", help=NAMES)] = None
    quantile: Annotated[
        float | None, Option(metavar="Q", help="The quantile to predict. By default 0.5.")
    ] = None
    squared: Annotated[bool, Option("--squared", help="Square the loss.")] = False
    intercept: Annotated[
        str | None, Option(metavar="KIND", help="free (the default), penalised or none.")
    ] = None
    intercept_scaling: Annotated[
        float | None, Option(metavar="S", help="A larger one penalises less. By default 1.")
    ] = None

    @property
    def name(self) -> str:
        from qpsvm.common import inputs
        from qpsvm.problems.families import FAMILIES

        return inputs.choice("c_svc" if self.family is None else self.family, FAMILIES, "family")

    @property
    def task(self) -> str:
        from qpsvm.problems.families import FAMILIES

        return FAMILIES[self.name].task

    def reads(self, parameter: str) -> bool:
        from qpsvm.problems.families import FAMILIES

        return parameter in FAMILIES[self.name].parameters

    def takes(self, parameter: str) -> bool:
        """Whether the family reads a parameter that was given. If not, the user is told."""
        from qpsvm.problems.families import FAMILIES

        if self.reads(parameter):
            return True
        flag = flag_of(parameter)
        if self.family is None or parameter in ("squared", "intercept"):  # another model was meant
            readers = [name for name, family in FAMILIES.items() if parameter in family.parameters]
            raise ValueError(
                f"The {self.name} family has no {flag}. "
                f"It goes with these values of --family: {', '.join(readers)}."
            )
        say(f"Warning: {flag} is ignored, as the {self.name} family has no {parameter}.")
        return False

    def parameters(self, **numbers: float | None) -> dict[str, Any]:
        """Those that were given and that the family reads, checked, as `Problem` takes them."""
        from qpsvm.problems.families.family import Parameters

        own: dict[str, Any] = {"quantile": self.quantile, "squared": self.squared or None}
        if self.intercept != "free" or self.reads("intercept"):
            own["intercept"] = self.intercept
        given: dict[str, Any] = numbers | own
        given = {name: v for name, v in given.items() if v is not None and self.takes(name)}
        if self.intercept_scaling is not None:
            if Parameters(**given).intercept != "penalised":
                raise ValueError("--intercept-scaling needs --intercept penalised.")
            given["intercept_scaling"] = self.intercept_scaling
        checked = Parameters(**given)
        return {name: getattr(checked, name) for name in given}

    def refuse_classes(self, **options: object) -> None:
        """Refuse the options that name classes, if the family has none."""
        for name, value in options.items():
            if value and self.task != "classification":
                raise ValueError(f"{flag_of(name)} needs classes, and {self.name} has none.")
