"""A study's pictures: performance profiles, and the PDF files of those and of its traces."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from qpsvm.common.atomic import atomic_write
from qpsvm.reports.pages import save_drawing
from qpsvm.reports.solver_plots import plot_trace
from qpsvm.reports.style import (
    BACKEND_MARKS,
    SPARE_COLOURS,
    SPARE_MARKERS,
    Style,
    axes,
    legend_beside,
    line_style,
    log_axis,
    plain,
)
from qpsvm.studies import labels, statistics
from qpsvm.studies.table import MARK

LONGEST_NAME = 200


def plot_profile(results: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The Dolan-Moré performance profile of each solver in a study's results.

    A curve's height is the share of problems verified within that factor of the fastest time. It
    leaves out the problems that its solver skipped, and its label then says how many are left.
    """
    rows = statistics.by_solver(results)
    ratios = statistics.performance_ratios(statistics.times_to_verified(rows))
    structure = statistics.reliability(rows)["structure"]
    ax = axes(ax)
    every = ratios.to_numpy(float)
    end = 1.5 * every.max(initial=1.0, where=np.isfinite(every))
    lines, names, own_marks = [], [], _distinct_marks(rows["backend"].unique())
    for solver, name in zip(ratios, labels.solver_labels(ratios.columns), strict=True):
        ratio = ratios[solver].dropna()
        steps = np.unique([1.0, *ratio[np.isfinite(ratio)], end])
        shares = np.searchsorted(np.sort(ratio), steps, side="right") / len(ratio)
        marks: Style = {"markevery": max(1, len(steps) // 6), "clip_on": False}
        marks |= line_style(*solver) | own_marks[solver[1]]
        lines += ax.step(steps, shares, where="post", lw=1.4, **marks)
        part = f" ({len(ratio)} of {len(ratios)})" if len(ratio) < len(ratios) else ""
        names.append(plain(name) + MARK * bool(structure[solver]) + part)
    log_axis(ax, "x")
    ax.set(xlim=(1, end), ylim=(-0.02, 1.02), ylabel="problems verified")
    ax.set_xlabel("within this factor of the fastest time")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend_beside(ax, lines, names)
    return ax


def _distinct_marks(names: Iterable[str]) -> dict[str, Style]:
    """A study has many names without marks of their own, so they take the spare ones in turn."""
    spares = zip(cycle(SPARE_COLOURS), cycle(SPARE_MARKERS))
    marks = {name: BACKEND_MARKS.get(name) or next(spares) for name in names}
    return {name: {"color": colour, "marker": marker} for name, (colour, marker) in marks.items()}


def legend_height(rows: pd.DataFrame) -> float:
    """Inches in which the legend of these rows' solvers fits."""
    return max(4.0, 0.5 + 0.2 * len(statistics.reliability(statistics.by_solver(rows))))


def write_figures(folder: Path, results: pd.DataFrame, traces: pd.DataFrame | None) -> None:
    folder.mkdir(exist_ok=True)
    for name, rows in dict([*labels.by_conditions(results), *labels.groups(results)]).items():
        path = folder / _file_name("profile", name)
        save_figure(path, partial(plot_profile, rows), legend_height(rows))
    if traces is not None:
        names = labels.problem_labels(results)
        for number, points in statistics.by_variant(traces).groupby("problem"):
            draw = partial(plot_trace, points, tol=points["tol"].iloc[0])
            path = folder / _file_name(f"trace {number}", names[number - 1])
            save_figure(path, draw, legend_height(results))


def _file_name(*parts: str) -> str:
    r"""One that `\includegraphics` takes, and that no name of the user's can lead elsewhere."""
    return "-".join(re.findall("[A-Za-z0-9]+", " ".join(parts)))[:LONGEST_NAME] + ".pdf"


def save_figure(path: Path, draw: Callable[[Axes], Any], height: float) -> None:
    """What `draw` puts on an Axes, as PDF or PNG."""
    with atomic_write(path, "wb") as file:
        save_drawing(file, draw, height, format=path.suffix[1:])
