"""How plots of a model mark its rows: by class, and support vectors by kind."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from qpsvm.common.arrays import Floats, Indices
from qpsvm.problems.families import FAMILIES
from qpsvm.reports.style import BLUE, VERMILION, Style, plain
from qpsvm.runs.solution import Solution
from qpsvm.verifier.certificate import Certificate

Legend = list[tuple[Any, str]]  # each entry's handle and label

MOST_SHAPES = 2000  # past this, points are drawn as pixels even in a vector format
CLASS_MARKS = ((-1, VERMILION, "s"), (1, BLUE, "o"))
MARGIN = r"margin $y_i\,f(x_i)$"
RESIDUAL = r"residual $y_i - f(x_i)$"
DECISION = r"decision value $f(x_i)$"
MARGIN_KINDS = ("on the margin", "inside the margin", "misclassified")


def has_model(solution: Solution) -> bool:
    return bool(np.isfinite(solution.b))


def model_of(solution: Solution) -> Certificate:
    if not isinstance(solution, Solution):
        kind = type(solution).__name__
        raise ValueError(f"Expected a Solution from qpsvm.solve or a Certificate, not {kind}.")
    if not has_model(solution):
        raise ValueError(f"There is no model to plot, as the status is {solution.status}.")
    assert solution.certificate is not None
    return solution.certificate


def numbers_of(answer: Solution | Certificate) -> Certificate:
    """What to draw: a solution's model, or the numbers that a certificate was given."""
    return answer.as_given() if isinstance(answer, Certificate) else model_of(answer)


def classes_of(answer: Solution | Certificate) -> Iterable[Any] | None:
    """The labels of the negative and the positive class, if it is a classifier."""
    if FAMILIES[numbers_of(answer).family].task != "classification":
        return None
    return getattr(answer.problem or answer, "classes", (-1, 1))


def positions(found: Certificate) -> tuple[Floats, str]:
    """What each row's loss is a function of, and its name."""
    task = FAMILIES[found.family].task
    if task == "classification":
        return found.margins / found.divisor, MARGIN
    if task == "detection":
        return found.scores, DECISION
    return found.terms.target - found.scores, RESIDUAL


def support_by_kind(certificate: Certificate) -> dict[str, Indices]:
    """The support vectors, under the family's words for each kind that they can be."""
    family, rows = FAMILIES[certificate.family], certificate.support
    labels = MARGIN_KINDS if family.task == "classification" else family.kinds[1:]
    # One that is clear of its loss is so only by the solver's error.
    codes = certificate.table["kind"].cat.codes.to_numpy()[rows].clip(min=1)
    return {label: rows[codes == code] for code, label in enumerate(labels, start=1)}


def dot_size(n: int) -> float:
    return float(np.clip(250 / np.sqrt(n), 4, 36))


def scatter_rows(
    ax: Axes, certificate: Certificate, classes: Iterable[Any] | None, x: Floats, y: Floats
) -> Legend:
    """The rows that have weight, by class if there are classes."""
    legend, size, many = [], dot_size(len(x)), len(x) > MOST_SHAPES
    labels = ["rows"] if classes is None else [_class_name(label) for label in classes]
    for (sign, colour, marker), label in zip(CLASS_MARKS[-len(labels) :], labels, strict=True):
        rows = np.flatnonzero((certificate.y == sign) & (certificate.upper > 0))
        marks: Style = {"color": colour, "marker": marker}
        ax.scatter(x[rows], y[rows], size, lw=0, zorder=2.5, rasterized=many, **marks)
        legend.append((Line2D([], [], ms=4.5, ls="", **marks), label))
    return legend


def _class_name(label: Any) -> str:
    return "the rest" if label is None else plain(f"class {label}")
