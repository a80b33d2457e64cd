"""Pictures of one solution: its model over the data, and its KKT conditions."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from qpsvm.common.arrays import Floats, dense
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem
from qpsvm.reports.marks import (
    MOST_SHAPES,
    Legend,
    classes_of,
    dot_size,
    model_of,
    numbers_of,
    positions,
    scatter_rows,
    support_by_kind,
)
from qpsvm.reports.style import GREY, INK, Style, axes, legend_beside, plain
from qpsvm.runs.solution import Solution, solution_of
from qpsvm.verifier.certificate import Certificate

Curve = tuple[list[float], list[float]]

GRID = 200  # points along each side of the plane
TINTS = ("#F8E2D1", "#FCF3EC", "#EDF5FA", "#D1E6F1")
SOLID: Style = {"color": INK, "lw": 1.6, "zorder": 4}
DASHED: Style = {"color": INK, "lw": 0.8, "ls": "--", "zorder": 4}


def can_be_drawn(problem: Problem) -> bool:
    widths = (1, 2) if _task(problem) == "regression" else (2,)
    return problem.X.shape[1] in widths and problem.kernel.name != "precomputed"


def _task(problem: Problem) -> str:
    return FAMILIES[problem.family].task


def plot_boundary(
    solution: Solution | Certificate,
    ax: Axes | None = None,
    *,
    feature_names: Sequence[str] | None = None,
    target_name: str = "y",
) -> Axes:
    """The model over two features, with its support vectors by kind.

    That is a classifier's boundary and margins, a one-class model's region, or a regression's
    level sets. A regression on one feature shows its curve and its tube.
    """
    odd_row = _odd_row(solution)
    solution = solution_of(solution) if isinstance(solution, Certificate) else solution
    certificate, problem = model_of(solution), solution.problem
    task, d = _task(problem), problem.X.shape[1]
    if not can_be_drawn(problem):
        has = "a Gram matrix" if problem.kernel.name == "precomputed" else d
        needs = (
            "A regression's plot needs 1 or" if task == "regression" else "A boundary needs exactly"
        )
        raise ValueError(f"{needs} 2 features, but this problem has {has}.")
    names = ["x1", "x2"][:d] if feature_names is None else list(feature_names)
    if len(names) != d:
        raise ValueError(f"feature_names must hold {d} name{'s' * (d > 1)}, not {len(names)}.")
    X, ax = dense(problem.X), axes(ax)
    x, y = X[:, 0], X[:, 1] if d == 2 else problem.y
    if d == 1:
        lines = _tube(ax, solution, _padded_range(x, 4 * GRID))
    else:
        x1, x2 = np.meshgrid(_padded_range(x), _padded_range(y))
        f = solution.decision_function(np.column_stack([x1.ravel(), x2.ravel()])).reshape(x1.shape)
        if task == "regression":
            lines = _levels(ax, x1, x2, f, X[problem.rows], problem.y[problem.rows], target_name)
        else:
            lines = (_margins if task == "classification" else _region)(ax, x1, x2, f)
        if 1 / 3 < np.ptp(x1) / np.ptp(x2) < 3:  # then right angles can look right
            ax.set_aspect("equal")
    coloured = task == "regression" and d == 2
    rows = [] if coloured else scatter_rows(ax, certificate, problem.classes, x, y)
    rings = *_rings(ax, certificate, x, y), *_flag(ax, odd_row, x, y)
    handles, labels = zip(*rows, *rings, *lines, strict=True)
    legend_beside(ax, list(handles), list(labels))
    ax.set(xlabel=plain(names[0]), ylabel=plain([*names, target_name][1]))
    return ax


def _margins(ax: Axes, x1: Floats, x2: Floats, f: Floats) -> Legend:
    top = np.abs(f).max() + 2
    ax.contourf(x1, x2, f, [-top, -1, 0, 1, top], colors=TINTS)
    ax.contour(x1, x2, f, [-1, 1], colors=INK, linestyles="--", linewidths=0.8, zorder=4)
    ax.contour(x1, x2, f, [0], colors=INK, linewidths=1.6, zorder=4)
    return [(Line2D([], [], **SOLID), "boundary"), (Line2D([], [], **DASHED), "margins")]


def _region(ax: Axes, x1: Floats, x2: Floats, f: Floats) -> Legend:
    f = np.where(f == 0, np.finfo(float).tiny, f)  # which counts as inside
    ax.contourf(x1, x2, f, [0, 2 * np.abs(f).max()], colors=TINTS[-1:])
    ax.contour(x1, x2, f, [0], colors=INK, linewidths=1.6, zorder=4)
    return [(Line2D([], [], **SOLID), "boundary"), (Patch(color=TINTS[-1]), "inside")]


def _tube(ax: Axes, solution: Solution, x: Floats) -> Legend:
    f, epsilon = solution.decision_function(x[:, None]), model_of(solution).epsilon
    legend: Legend = [(ax.plot(x, f, **SOLID)[0], "prediction")]
    if epsilon > 0:
        band = ax.fill_between(x, f - epsilon, f + epsilon, color=TINTS[-1], lw=0)
        edge, _ = ax.plot(x, f - epsilon, x, f + epsilon, **DASHED)
        legend.append(((band, edge), f"tube, ±{epsilon:.3g}"))
    return legend


def _levels(
    ax: Axes, x1: Floats, x2: Floats, f: Floats, X: Floats, y: Floats, target_name: str
) -> Legend:
    """The prediction behind the targets, on one colour scale, so that a miss stands out."""
    pad = 0 if np.ptp(y) else max(1, abs(y[0]))
    colours: Style = {"cmap": "coolwarm", "norm": Normalize(y.min() - pad, y.max() + pad)}
    ax.pcolormesh(x1, x2, f, rasterized=True, **colours)
    ax.contour(x1, x2, f, 8, colors="white", linewidths=0.5, linestyles="-")
    size, many = dot_size(len(y)), len(y) > MOST_SHAPES
    dots = ax.scatter(
        X[:, 0], X[:, 1], size, y, ec=INK, lw=0.3, zorder=2.5, rasterized=many, **colours
    )
    ax.figure.colorbar(dots, ax.inset_axes((1.05, 0.02, 0.04, 0.6)), label=plain(target_name))
    dot = Line2D([], [], marker="o", ls="", ms=4.5, mfc="white", mec=INK, mew=0.3)
    return [(dot, "target"), (Line2D([], [], color="0.8", lw=0.8), "level of the prediction")]


def _rings(ax: Axes, certificate: Certificate, x: Floats, y: Floats) -> Legend:
    legend, size = [], 2 * dot_size(len(x)) ** 0.5
    fade = float(np.clip(150 / max(1, len(certificate.support)), 0.1, 1))  # or a crowd is a blot
    for (label, rows), marker in zip(support_by_kind(certificate).items(), "oDX", strict=False):
        if len(rows):
            ring: Style = {"marker": marker, "ls": "", "mfc": "none", "mec": INK, "mew": 0.7}
            many = len(rows) > MOST_SHAPES
            ax.plot(x[rows], y[rows], ms=size, alpha=fade, rasterized=many, **ring)
            legend.append((Line2D([], [], ms=8, **ring), f"{label} ({len(rows):,})"))
    return legend


def _odd_row(answer: Solution | Certificate) -> int | None:
    """The row of a multiplier that `verify` has named as wrong."""
    if not isinstance(answer, Certificate) or not answer.given:
        return None
    return answer.given.odd_row if any(slip.row is not None for slip in answer.slips) else None


def _flag(ax: Axes, row: int | None, x: Floats, y: Floats) -> Legend:
    if row is None:
        return []
    mark: Style = {"marker": "*", "ms": 17, "ls": "", "mfc": "none", "mec": INK, "zorder": 5}
    return [(ax.plot(x[row], y[row], **mark)[0], "the wrong multiplier")]


def _padded_range(values: Floats, count: int = GRID) -> Floats:
    pad = 0.12 * (np.ptp(values) or max(1, abs(values[0])))
    return np.linspace(values.min() - pad, values.max() + pad, count)


def plot_kkt(answer: Solution | Certificate, ax: Axes | None = None) -> Axes:
    """Each row's alpha against its margin, its residual or its decision value.

    At the optimum, every row lies on the grey line.
    """
    certificate = numbers_of(answer)
    terms, family, rows = certificate.terms, FAMILIES[certificate.family], certificate.terms.rows
    ax, alpha, (x, label) = axes(ax), certificate.alpha, positions(certificate)
    if not terms.hard:
        alpha = alpha / np.where(terms.prices > 0, terms.prices, 1)
    if family.task == "classification":
        low, high = min(x[rows].min(), 0), max(x[rows].max(), 2)
        curve = _one_bend(certificate, low, 1, high, alpha, lossless=x[rows].min() > 0.99)
        _shrink_far_margins(ax, low, high)
    elif family.task == "detection":
        reach = np.abs(x[rows]).max() / 10 or 1.0
        low, high = min(x[rows].min(), -reach), max(x[rows].max(), reach)
        curve = _one_bend(certificate, low, 0, high, alpha, lossless=x[rows].min() >= 0)
    else:
        curve = _two_bends(certificate, x[rows])
    (line,) = ax.plot(*curve, color=GREY, lw=7, alpha=0.3, solid_joinstyle="miter")
    dots = scatter_rows(ax, certificate, classes_of(answer), x, alpha)
    handles, labels = zip(*dots, *_flag(ax, _odd_row(answer), x, alpha), strict=True)
    legend_beside(ax, [*handles, line], [*labels, "KKT holds"])
    even = not terms.two_sided or np.array_equal(terms.upper, -terms.lower)
    price = "C_i" if "C" in family.parameters and even else r"\mathrm{bound}_i"
    ax.set(xlabel=label, ylabel=r"$\alpha_i$" if terms.hard else rf"$\alpha_i\,/\,{price}$")
    return ax


def _one_bend(
    certificate: Certificate, low: float, bend: float, high: float, alpha: Floats, lossless: bool
) -> Curve:
    if certificate.terms.squared:
        return [low, bend, high], [2 * (bend - low), 0, 0]
    # Where no row belongs on it, the step's top would flatten all that there is to see.
    if certificate.terms.hard or (lossless and alpha.max() < 0.5):
        return [bend, bend, high], [1.05 * alpha.max(), 0, 0]
    return [low, bend, bend, high], [1, 1, 0, 0]


def _two_bends(certificate: Certificate, residuals: Floats) -> Curve:
    terms, epsilon = certificate.terms, certificate.epsilon
    reach = 1.2 * max(np.abs(residuals).max(), epsilon) or 1.0
    bottom, top = (
        side[terms.rows[0]] / terms.prices[terms.rows[0]] for side in (terms.lower, terms.upper)
    )
    if terms.squared:
        slope = 2 * (reach - epsilon)
        return [-reach, -epsilon, epsilon, reach], [slope * bottom, 0, 0, slope * top]
    return [-reach, -epsilon, -epsilon, epsilon, epsilon, reach], [bottom, bottom, 0, 0, top, top]


def _shrink_far_margins(ax: Axes, low: float, high: float) -> None:
    if high - low > 12:
        ax.set_xscale("symlog", linthresh=2, linscale=2)
        ticks = [0, 1, 2, *(sign * 10.0**k for k in range(1, 16) for sign in (-1, 1)), -2]
        shown = [tick for tick in ticks if low <= tick <= high]
        ax.set_xticks(shown, [f"{tick:g}" for tick in shown])
