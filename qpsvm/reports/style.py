"""What all plots share: colours, marks, and labels that stay text."""

import zlib
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from qpsvm.common.messages import printable

Style = dict[str, Any]  # keywords for Matplotlib

# Colours from the Okabe-Ito and Paul Tol palettes. No two backends share a marker either.
BLUE, VERMILION, INK, GREY = "#0072B2", "#D55E00", "#222222", "#888888"
BACKEND_MARKS = {
    "auto": ("#555555", "*"),
    "smo": (BLUE, "o"),
    "newton": ("#000000", "D"),
    "coordinate": ("#332288", "h"),
    "smo-platt": ("#56B4E9", "<"),
    "smo-simple": ("#999933", ">"),
    "cvxopt": (VERMILION, "s"),
    "osqp": ("#009E73", "^"),
    "clarabel": ("#CC79A7", "v"),
    "cvxpy": ("#882255", "P"),
    "sklearn": ("#E69F00", "X"),
    "cvxopt-plain": ("#8C3A00", "1"),
    "osqp-plain": ("#117733", "2"),
    "clarabel-plain": ("#AA4499", "3"),
}
SPARE_COLOURS = ("#44AA99", "#CC6677", "#8C6D31", "#6699CC", "#777777")
SPARE_MARKERS = "pdH8"
LONGEST_LABEL = 40
SOLVER = ["formulation", "backend"]  # the columns of a table that name a solver
FORMULATION_LINES = {
    "kernel_dual": "-",
    "soft_margin": "--",
    "hard_margin": "--",
    "hinge_loss": ":",
    "qp": "-",
}


def backend_marks(backend: str) -> tuple[str, str]:
    """A colour and a marker, which depend on nothing but the name."""
    if backend in BACKEND_MARKS:
        return BACKEND_MARKS[backend]
    code = zlib.crc32(backend.encode())
    return SPARE_COLOURS[code % len(SPARE_COLOURS)], SPARE_MARKERS[code % len(SPARE_MARKERS)]


def line_style(formulation: str, backend: str) -> Style:
    colour, marker = backend_marks(backend)
    return {"color": colour, "marker": marker, "ms": 4.5, "ls": FORMULATION_LINES[formulation]}


def solver_labels(solvers: list[tuple[str, str]]) -> list[str]:
    """A label for each (formulation, backend), which names the formulation only if they vary."""
    several = len({formulation for formulation, _ in solvers}) > 1
    return [plain(f"{backend}, {form}" if several else backend) for form, backend in solvers]


def plain(text: Any) -> str:
    """Text that Matplotlib draws as it is written, and not as mathematics."""
    shown = printable(str(text))
    if len(shown) > LONGEST_LABEL:
        shown = shown[: LONGEST_LABEL - 1] + "…"
    return shown.replace("$", r"\$")


def require_columns(table: Any, names: Iterable[str], source: str) -> None:
    if missing := [name for name in names if name not in getattr(table, "columns", ())]:
        raise ValueError(f"Expected a table from {source}, but there is no column {missing[0]!r}.")


def axes(ax: Axes | None, height: float = 4.2) -> Axes:
    """The caller's Axes or a new one, with a light frame."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(7, height), layout="compressed")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def legend_beside(ax: Axes, handles: list[Any], labels: list[str]) -> None:
    """A legend that hides no data."""
    if handles:
        place: Style = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
        ax.legend(handles, labels, frameon=False, fontsize="small", handlelength=2.6, **place)


def log_axis(ax: Axes, which: str) -> None:
    """Make "x" or "y" logarithmic, with short tick labels however narrow its range."""
    ax.set(**{f"{which}scale": "log"})
    axis = getattr(ax, f"{which}axis")

    def major(value: float, _: Any) -> str:
        low, high = sorted(axis.get_view_interval())
        if value == 1 or 1e-5 < low < high < 1e5:
            return f"{value:g}"
        return f"{Decimal(value):.0e}".replace("+", "")

    def minor(value: float, _: Any) -> str:
        low, high = sorted(axis.get_view_interval())
        digits = "23456789" if high < 5 * low else "25"
        return major(value, _) if high < 30 * low and f"{value:e}"[0] in digits else ""

    axis.set_major_formatter(FuncFormatter(major))
    axis.set_minor_formatter(FuncFormatter(minor))
    ax.grid(axis=which, color="0.92")  # type: ignore[arg-type]
