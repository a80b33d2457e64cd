"""Pictures of solvers side by side on one problem."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from qpsvm.problems.status import Status
from qpsvm.reports.style import (
    GREY,
    SOLVER,
    Style,
    axes,
    backend_marks,
    legend_beside,
    line_style,
    log_axis,
    require_columns,
    solver_labels,
)

LEAST_GAP = 1e-16  # where a gap of zero is drawn
MOST_MARKERS = 12


def plot_trace(
    trace: pd.DataFrame, ax: Axes | None = None, *, x: str = "seconds", tol: float | None = None
) -> Axes:
    """The verified gap against `x`, "seconds" or "iterations", with a line at `tol` if given.

    Hollow markers are separate solves, of a backend that gives no iterates.
    """
    if x not in ("seconds", "iterations"):
        raise ValueError(f"x must be 'seconds' or 'iterations', not {x!r}.")
    require_columns(trace, [*SOLVER, x, "relative_gap", "method"], "qpsvm.trace")
    ax = axes(ax)
    drawable = trace[(trace[x] > 0) & np.isfinite(trace["relative_gap"].astype(float))]
    solvers, lines, structures = [], [], []
    for solver, points in drawable.groupby(SOLVER, sort=False):
        style: Style = line_style(*solver) | {"markevery": _spread(points[x].to_numpy(float))}
        if (points["method"] == "re-solves").all():
            style["mfc"] = "white"
        lines += ax.plot(points[x], points["relative_gap"].clip(lower=LEAST_GAP), lw=1.4, **style)
        solvers.append(solver)
        structures.append(points.iloc[-1].get("structure"))
    labels = _starred(solver_labels(solvers), structures)
    if tol is not None:
        lines.append(ax.axhline(tol, color=GREY, lw=0.8, ls="--", zorder=1))
        labels.append("tol")
    log_axis(ax, "x")
    log_axis(ax, "y")
    ax.set(xlabel=x, ylabel="verified relative gap")
    legend_beside(ax, lines, labels)
    return ax


def _starred(labels: list[str], structures: list[Any]) -> list[str]:
    """Mark the solvers to which qpsvm lent its knowledge of the structure."""
    return [
        f"{label} *" if isinstance(used, str) and used else label
        for label, used in zip(labels, structures, strict=True)
    ]


def _spread(x: np.ndarray) -> list[int]:
    """A few points, evenly spaced on a log axis, with the first and the last among them."""
    if len(x) <= MOST_MARKERS:
        return list(range(len(x)))
    targets = np.geomspace(x.min(), x.max(), MOST_MARKERS)
    return sorted({len(x) - 1, *np.abs(x[:, None] - targets).argmin(axis=0).tolist()})


def plot_times(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The seconds of each row of `compare`. A row that is not verified is hollow, and says so."""
    return _dots(table, "seconds", "seconds", ax)


def plot_gaps(table: pd.DataFrame, ax: Axes | None = None, *, tol: float | None = None) -> Axes:
    """The verified gap of each row of `compare`, with a line at `tol` if given."""
    ax = _dots(table, "relative_gap", "verified relative gap", ax)
    if tol is not None:
        ax.axvline(tol, color=GREY, lw=0.8, ls="--", zorder=1)
        ax.annotate("tol", (tol, 1), xycoords=ax.get_xaxis_transform(), ha="center", va="bottom")
    return ax


def dots_height(table: pd.DataFrame) -> float:
    return 1.1 + 0.26 * len(table)


def _dots(table: pd.DataFrame, column: str, label: str, ax: Axes | None) -> Axes:
    """Dots and not bars, since a bar's length means nothing on a log axis."""
    require_columns(table, [*SOLVER, "status", column], "qpsvm.compare")
    ax = axes(ax, dots_height(table))
    for place, row in enumerate(table.to_dict("records")):
        colour, marker = backend_marks(row["backend"])
        status = Status(row["status"])
        if math.isfinite(row[column]):
            face = colour if status.verified else "white"
            ax.plot(max(row[column], LEAST_GAP), place, marker, color=colour, mfc=face, ms=7)
        if status is not Status.optimal:
            edge = ax.get_yaxis_transform()
            ax.text(1.01, place, status.value, transform=edge, va="center", size="small")
    solvers = list(table[SOLVER].itertuples(index=False, name=None))
    structures = [row.get("structure") for row in table.to_dict("records")]
    ax.set_yticks(range(len(table)), _starred(solver_labels(solvers), structures))
    ax.set(xlabel=label, ylim=(len(table) - 0.4, -0.6))
    ax.grid(axis="y", color="0.92")
    log_axis(ax, "x")
    return ax
