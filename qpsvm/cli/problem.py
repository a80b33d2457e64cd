"""The options that pose an SVM."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from qpsvm.cli.family import Epsilon, Loss, Nu
from qpsvm.cli.output import say
from qpsvm.cli.scores import spread

if TYPE_CHECKING:
    from qpsvm.data.dataset import Dataset, Label

UNEVEN = 100  # the ratio of two columns' ranges from which scaling is worth a hint

ClassWeights = Annotated[
    list[str] | None,
    Option(metavar="LABEL=W|balanced|none", help="Multiply C for a class. Repeatable."),
]


@dataclass
class Setup(Loss):
    """All but C, gamma, epsilon and nu, of which `tune` takes many."""

    kernel: Annotated[
        str, Option(metavar="NAME", help="linear, poly, rbf, laplacian, sigmoid or precomputed.")
    ] = "rbf"
    degree: Annotated[
        int | None, Option("--degree", "-d", metavar="N", help="Of the poly kernel. By default 3.")
    ] = None
    coef0: Annotated[
        float | None,
        Option("--coef0", "-r", metavar="R", help="Of the poly and sigmoid kernels. By default 0."),
    ] = None
    hard_margin: Annotated[
        bool, Option("--hard-margin", help="Allow no row inside the margin, as -C inf does.")
    ] = False
    class_weight: ClassWeights = None
    scale: Annotated[
        bool, Option("--scale", help="Standardise the columns of numbers, and a target.")
    ] = False
    scale_range: Annotated[
        str | None,
        Option(
            metavar="LOW,HIGH", help="Like --scale, but map each column to a range, as in -1,1."
        ),
    ] = None
    impute: Annotated[
        bool, Option("--impute", help="Fill in a missing number with its column's mean.")
    ] = False
    assume_psd: Annotated[
        bool, Option("--assume-psd", help="Skip the check that the kernel is a valid one.")
    ] = False

    def __post_init__(self) -> None:
        self.refuse_classes(class_weight=self.class_weight, hard_margin=self.hard_margin)
        if self.hard_margin and not self.reads("C"):
            raise ValueError(f"--hard-margin is -C inf, and the {self.name} family has no C.")
        self.scale |= self.span is not None

    @property
    def span(self) -> tuple[float, float] | None:
        """The range to scale to."""
        if self.scale_range is None:
            return None
        with suppress(ValueError):
            low, high = map(float, self.scale_range.split(","))
            if 0 < high - low < math.inf:
                return low, high
        raise ValueError(
            f"--scale-range takes two rising numbers, such as 0,1, not {self.scale_range!r}."
        )

    def parse_C(self, text: str) -> float:
        C = positive(text, "-C", infinite=self.task == "classification")
        if self.hard_margin and math.inf > C:
            raise ValueError(f"--hard-margin contradicts -C {text}.")
        return C

    def check_kernel(self, gamma: object) -> None:
        """Refuse bad options, and name those that were given but that the kernel does not have."""
        import numpy as np

        from qpsvm.kernels.formulas import make_kernel

        kernel = make_kernel(self.kernel, 1.0, X=np.empty((0, 1)), **self._parameters)
        if (self.scale or self.impute) and kernel.name == "precomputed":
            flag = "--scale" if self.scale else "--impute"
            raise ValueError(f"{flag} cannot apply to a precomputed kernel.")
        for name, value in {"gamma": gamma, "degree": self.degree, "coef0": self.coef0}.items():
            if value is not None and name not in kernel.parameters:
                say(f"Warning: --{name} is ignored, as the {kernel.name} kernel has no {name}.")

    @property
    def _parameters(self) -> dict[str, Any]:
        return {"degree": 3 if self.degree is None else self.degree, "coef0": self.coef0 or 0.0}

    def arguments(self, data: "Dataset") -> dict[str, Any]:
        """The keywords that `Problem` and `Settings` share."""
        weights = class_weights(self.class_weight, data)
        same = {"family": self.name, "kernel": self.kernel, "assume_psd": self.assume_psd}
        return same | self._parameters | {"class_weight": weights}

    def hint_at_scaling(self, data: "Dataset") -> None:
        if self.scale or self.kernel == "precomputed":
            return
        if (ratio := _unevenness(data)) >= UNEVEN:
            say(f"Hint: the columns' scales differ {ratio:,.0f}-fold. {_remedy(data)}")
        if data.y is not None and self.task == "regression":
            deviation = spread(data.y, data.weights)
            if deviation and not 1 / UNEVEN < deviation < UNEVEN:
                say(
                    f"Hint: the target's standard deviation is {deviation:.3g}, and C and epsilon "
                    "are in its units. --scale standardises it."
                )


@dataclass
class Point:
    """One value of each parameter that `tune` searches."""

    C: Annotated[
        str | None,
        Option("-C", "--C", "-c", metavar="C", help="The cost of slack, or inf. By default 1."),
    ] = None
    gamma: Annotated[
        str | None,
        Option(
            "--gamma",
            "-g",
            metavar="G",
            help="A number, auto or by default scale, as in scikit-learn.",
        ),
    ] = None
    epsilon: Epsilon = None
    nu: Nu = None

    def arguments(self, setup: Setup) -> dict[str, Any]:
        setup.check_kernel(self.gamma)
        text = "inf" if self.C is None and setup.hard_margin else self.C
        C = None if text is None else setup.parse_C(text)
        gamma = parse_gamma("scale" if self.gamma is None else self.gamma)
        return setup.parameters(C=C, epsilon=self.epsilon, nu=self.nu) | {"gamma": gamma}


def positive(given: str | float, flag: str, infinite: bool = False) -> float:
    from qpsvm.common import inputs

    try:
        number: Any = float(given)
    except ValueError:
        number = given
    return inputs.positive(number, flag, infinite=infinite)


def parse_gamma(text: str) -> float | str:
    return text if text in ("scale", "auto") else positive(text, "--gamma")


def class_weights(given: list[str] | None, data: "Dataset") -> "dict[Label, float] | str | None":
    """Weights by class, from labels as the file spells them."""
    from qpsvm.data.words import listing, match, quote

    if not given or given == ["none"]:
        return None
    if given == ["balanced"]:
        return "balanced"
    classes, weights = data.schema.classes, {}
    spelled = data.schema.spell(classes)
    for entry in given:
        label, equals, weight = entry.rpartition("=")
        if not equals:
            raise ValueError(
                f"--class-weight takes LABEL=WEIGHT, or balanced or none alone, not {entry!r}."
            )
        if (place := match([label], spelled)[0]) < 0:
            known = listing(map(quote, spelled), most=30)
            raise ValueError(f"--class-weight names {quote(label)}, but the classes are {known}.")
        weights[classes[place]] = positive(weight, f"The weight of {quote(label)}")
    return weights


def _remedy(data: "Dataset") -> str:
    import numpy as np

    filled = np.delete(np.ravel((data.X != 0).sum(axis=0)), data.schema.one_hot)
    if ((filled > 0) & (filled < len(data.rows) / 10)).any():
        return (
            "Scale the wide ones yourself: --scale would also magnify the columns that are "
            "mostly zero, which can cost accuracy."
        )
    return "--scale standardises them."


def _unevenness(data: "Dataset") -> float:
    """The widest column's range over a narrow one's. A few all but empty columns do not count."""
    import numpy as np

    if isinstance(data.X, np.ndarray):
        ranges = np.fmax.reduce(data.X) - np.fmin.reduce(data.X)  # which pass over NaN
    else:
        ranges = np.zeros(data.X.shape[1])
        np.fmax.at(ranges, data.X.indices, np.abs(data.X.data))
    ranges = np.sort(ranges[ranges > 0])
    return float(ranges[-1]) / float(ranges[len(ranges) // 10]) if len(ranges) else 1.0
