"""From a file and the options to one problem: an SVM on two classes, or a QP."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

from qpsvm.cli.files import Reading
from qpsvm.cli.output import say
from qpsvm.cli.problem import Point, Setup
from qpsvm.cli.wording import flag_of

if TYPE_CHECKING:
    from qpsvm.data.dataset import Dataset
    from qpsvm.models.scaling import Scaling
    from qpsvm.problems.problem import Problem
    from qpsvm.problems.qp import QP


@dataclass
class ClassChoice:
    """Which two classes to take."""

    positive: Annotated[
        str | None, Option(metavar="LABEL", help="The class to set against the rest.")
    ] = None
    negative: Annotated[
        str | None, Option(metavar="LABEL", help="The class to set it against instead.")
    ] = None


class Svm(NamedTuple):
    problem: "Problem"
    data: "Dataset"
    target: "Scaling | None"  # how the targets were standardised, if they were
    summary: str


def svm_from(file: Path, point: Point, setup: Setup, sides: ClassChoice, reading: Reading) -> Svm:
    chosen = point.arguments(setup)
    setup.refuse_classes(**vars(sides))
    svm = svm_on(reading.for_training(file, setup), chosen, setup, sides)
    say(svm.summary)
    return svm


def svm_on(whole: "Dataset", chosen: dict[str, Any], setup: Setup, sides: ClassChoice) -> Svm:
    """The problem on data that have been read."""
    import numpy as np

    from qpsvm.data.two_classes import two_classes
    from qpsvm.models.imputing import fill_values, filled
    from qpsvm.models.scaling import Scaling
    from qpsvm.problems.problem import Problem

    data = two_classes(whole, **vars(sides)) if setup.task == "classification" else whole
    summary = whole.summary if data is whole else whole.summary + f"; {_sides(data)}"
    if setup.impute:
        data = replace(data, X=filled(data.X, fill_values(data.X, data.weights)))
    X, y, target = data.X, data.y, None
    if setup.scale:
        X = Scaling.of_columns(X, data.weights, data.schema.one_hot, setup.span).apply(X)
    if setup.scale and y is not None and setup.task == "regression":
        target = Scaling.fit(y[:, None], data.weights)
        y = np.ravel(target.apply(y[:, None]))
    problem = Problem(X, y, sample_weight=data.weights, **chosen, **setup.arguments(data))
    return Svm(problem, data, target, summary)


def _sides(data: "Dataset") -> str:
    negative, positive = data.schema.spellings
    return f"setting {positive!r} against {negative!r} on {len(data.rows):,} rows"


def qp_from(file: Path | None, *svm_options: Any) -> "QP | None":
    """The QP that the file holds, unless it holds data. No option of an SVM may be given then."""
    from qpsvm.data.qp_files import holds_qp, read_qp

    if file is None or not holds_qp(file):
        return None
    for name in given_options(*svm_options):
        raise ValueError(f"{file} holds a QP, and {flag_of(name)} is for the data of an SVM.")
    qp = read_qp(file)
    say(f"{file.name}: {qp.summary}")
    return qp


def given_options(*groups: Any) -> list[str]:
    return [
        field.name
        for group in groups
        for field in fields(group)
        if getattr(group, field.name) != field.default
    ]
