"""Pictures of one solution: its decision boundary, and its KKT conditions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy import sparse

from qpsvm.common.arrays import Floats
from qpsvm.problems.problem import Problem
from qpsvm.reports.style import BLUE, GREY, INK, VERMILION, Style, axes, legend_beside, plain
from qpsvm.runs.solution import Solution
from qpsvm.verifier.certificate import Certificate

GRID = 200  # points along each side of the plane
MOST_SHAPES = 2000  # past this, points are drawn as pixels even in a vector format
CLASS_MARKS = ((-1, VERMILION, "s"), (1, BLUE, "o"))
TINTS = ("#F8E2D1", "#FCF3EC", "#EDF5FA", "#D1E6F1")
SUPPORT_MARKS = {
    "on": ("on the margin", "o"),
    "inside": ("inside the margin", "D"),
    "misclassified": ("misclassified", "X"),
}


def is_planar(problem: Problem) -> bool:
    return problem.X.shape[1] == 2 and problem.kernel.name != "precomputed"


def plot_boundary(
    solution: Solution, ax: Axes | None = None, *, feature_names: Sequence[str] = ("x1", "x2")
) -> Axes:
    """The decision boundary, the margins, and the support vectors by kind, for two features."""
    kinds, problem = support_kinds(solution), solution.problem
    if not is_planar(problem):
        has = "a Gram matrix" if problem.kernel.name == "precomputed" else problem.X.shape[1]
        raise ValueError(f"A boundary needs exactly 2 features, but this problem has {has}.")
    if len(feature_names) != 2:
        raise ValueError(f"feature_names must hold 2 names, not {len(feature_names)}.")
    X = sparse.csr_array(problem.X).toarray()
    ax = axes(ax)
    x1, x2 = np.meshgrid(_padded_range(X[:, 0]), _padded_range(X[:, 1]))
    f = solution.decision_function(np.column_stack([x1.ravel(), x2.ravel()])).reshape(x1.shape)
    top = np.abs(f).max() + 2
    ax.contourf(x1, x2, f, [-top, -1, 0, 1, top], colors=TINTS)
    ax.contour(x1, x2, f, [-1, 1], colors=INK, linestyles="--", linewidths=0.8, zorder=4)
    ax.contour(x1, x2, f, [0], colors=INK, linewidths=1.6, zorder=4)

    handles, labels = _scatter_classes(
        ax, _model_of(solution), np.asarray(problem.classes).tolist(), X[:, 0], X[:, 1]
    )
    fade = float(np.clip(150 / max(1, len(kinds)), 0.1, 1))  # a crowd of rings would be a blot
    for kind, (label, marker) in SUPPORT_MARKS.items():
        if len(rows := solution.support[kinds == kind]):
            ring: Style = {"marker": marker, "ls": "", "mfc": "none", "mec": INK, "mew": 0.7}
            size, many = 2 * _dot_size(problem.n) ** 0.5, len(rows) > MOST_SHAPES
            ax.plot(*X[rows].T, ms=size, alpha=fade, rasterized=many, **ring)
            handles.append(Line2D([], [], ms=8, **ring))
            labels.append(f"{label} ({len(rows):,})")
    handles += [Line2D([], [], color=INK, lw=1.6), Line2D([], [], color=INK, lw=0.8, ls="--")]
    legend_beside(ax, handles, [*labels, "boundary", "margins"])
    ax.set(xlabel=plain(feature_names[0]), ylabel=plain(feature_names[1]))
    if 1 / 3 < np.ptp(x1) / np.ptp(x2) < 3:  # then right angles can look right
        ax.set_aspect("equal")
    return ax


def plot_kkt(answer: Solution | Certificate, ax: Axes | None = None) -> Axes:
    """Each row's alpha against its margin. At the optimum, every row lies on the grey step."""
    if isinstance(answer, Certificate):
        certificate, classes = answer, getattr(answer, "classes", (-1, 1))
    else:
        certificate, classes = _model_of(answer), np.asarray(answer.problem.classes).tolist()
    upper = certificate.upper
    rows, hard = np.flatnonzero(upper), np.isinf(upper).any()
    ax = axes(ax)
    margins, alpha = certificate.margins, certificate.alpha
    low, high = min(margins[rows].min(), 0), max(margins[rows].max(), 2)
    if not hard:
        alpha = alpha / np.where(upper > 0, upper, 1)
    # Where no row belongs on it, the step's top would flatten all that there is to see.
    if hard or (alpha.max() < 0.5 and margins[rows].min() > 0.99):
        step = [1, 1, high], [1.05 * alpha.max(), 0, 0]
    else:
        step = [low, 1, 1, high], [1, 1, 0, 0]
    (line,) = ax.plot(*step, color=GREY, lw=7, alpha=0.3, solid_joinstyle="miter")
    handles, labels = _scatter_classes(ax, certificate, classes, margins, alpha)
    legend_beside(ax, [*handles, line], [*labels, "KKT holds"])
    if high - low > 12:
        ax.set_xscale("symlog", linthresh=2, linscale=2)
        ticks = [0, 1, 2, *(sign * 10.0**k for k in range(1, 16) for sign in (-1, 1)), -2]
        shown = [tick for tick in ticks if low <= tick <= high]
        ax.set_xticks(shown, [f"{tick:g}" for tick in shown])
    ax.set_xlabel(r"margin $y_i\,f(x_i)$")
    ax.set_ylabel(r"$\alpha_i$" if hard else r"$\alpha_i\,/\,C_i$")
    return ax


def support_kinds(solution: Solution) -> np.ndarray:
    """A key of SUPPORT_MARKS for each support vector."""
    kinds = _model_of(solution).table["kind"].to_numpy()[solution.support]
    return np.where(kinds == "outside", "on", kinds)  # it is clear only by the solver's error


def _model_of(solution: Solution) -> Certificate:
    if not isinstance(solution, Solution):
        raise ValueError(f"Expected a Solution from qpsvm.solve, not {type(solution).__name__}.")
    if not has_model(solution):
        raise ValueError(f"There is no model to plot, as the status is {solution.status}.")
    assert solution.certificate is not None
    return solution.certificate


def has_model(solution: Solution) -> bool:
    return bool(np.isfinite(solution.b))


def _padded_range(values: Floats) -> Floats:
    pad = 0.12 * (np.ptp(values) or max(1, abs(values[0])))
    return np.linspace(values.min() - pad, values.max() + pad, GRID)


def _dot_size(n: int) -> float:
    return float(np.clip(250 / np.sqrt(n), 4, 36))


def _scatter_classes(
    ax: Axes, certificate: Certificate, classes: Sequence[Any], x: Floats, y: Floats
) -> tuple[list, list[str]]:
    handles = []
    for sign, colour, marker in CLASS_MARKS:
        rows = np.flatnonzero((certificate.y == sign) & (certificate.upper > 0))
        marks: Style = {"color": colour, "marker": marker}
        size, many = _dot_size(len(x)), len(x) > MOST_SHAPES
        ax.scatter(x[rows], y[rows], size, lw=0, zorder=2.5, rasterized=many, **marks)
        handles.append(Line2D([], [], ms=4.5, ls="", **marks))
    return handles, [plain(f"class {label}") for label in classes]
