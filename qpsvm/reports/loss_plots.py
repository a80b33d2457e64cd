"""The loss that a problem charges, beside the others that might stand in its place."""

import numpy as np
from matplotlib.axes import Axes

from qpsvm.common.arrays import Floats
from qpsvm.problems.families import FAMILIES
from qpsvm.reports.marks import (
    MARGIN,
    RESIDUAL,
    Legend,
    classes_of,
    numbers_of,
    positions,
    scatter_rows,
)
from qpsvm.reports.style import INK, Style, axes, legend_beside
from qpsvm.runs.solution import Solution
from qpsvm.verifier.certificate import Certificate

OWN: Style = {"color": INK, "lw": 1.8, "zorder": 2.2}
OTHERS = (("#009E73", "--"), ("#CC79A7", "-."), ("#888888", ":"))


def plot_losses(answer: Solution | Certificate | None = None, ax: Axes | None = None) -> Axes:
    """A row's loss against its margin, its residual or its decision value, before its price.

    The answer's own loss is the bold line, and its rows lie on it. Without an answer, it shows a
    classifier's losses alone.
    """
    found = None if answer is None else numbers_of(answer)
    x, label = positions(found) if found else (np.empty(0), MARGIN)
    weighted, epsilon = (x[found.terms.rows], found.epsilon) if found else (x, 0.0)
    if label == MARGIN:
        low, high = weighted.min(initial=-1.5), weighted.max(initial=2.5)
    else:
        reach = max(np.abs(weighted).max(), 2 * epsilon) or 1.0
        reach /= 1 if label == RESIDUAL else 10
        low, high = weighted.min(initial=-reach), weighted.max(initial=reach)
    bends = np.clip([0, 1e-12, 1, -epsilon, epsilon], low, high)
    grid = np.union1d(np.linspace(low, high, 400), bends)
    (own, loss), *others = _losses(grid, found).items()
    ax = axes(ax, 3.4)
    legend: Legend = [(ax.plot(grid, loss, **OWN)[0], own)]
    for (name, values), (colour, dashes) in zip(others, OTHERS, strict=False):
        legend.append((ax.plot(grid, values, color=colour, ls=dashes, lw=1.3)[0], name))
    if found and answer:
        legend += scatter_rows(ax, found, classes_of(answer), x, _losses(x, found)[own])
    top = 1.15 * loss.max() or 1.0
    ax.set(xlabel=label, ylabel="loss", ylim=(-0.04 * top, top))
    handles, labels = zip(*legend, strict=True)
    legend_beside(ax, list(handles), list(labels))
    return ax


def _losses(x: Floats, found: Certificate | None) -> dict[str, Floats]:
    """Each loss at x, by name. The problem's own comes first."""
    if found and FAMILIES[found.family].task == "detection":
        return {"hinge": np.maximum(0, -x)}
    if found and found.terms.two_sided:
        terms, slack = found.terms, np.maximum(0, np.abs(x) - found.epsilon)
        above, below = terms.upper[terms.rows[0]], -terms.lower[terms.rows[0]]
        if "quantile" in FAMILIES[found.family].parameters:
            own = {"pinball": slack * np.where(x > 0, above, below) / (above + below)}
        elif terms.squared:
            own = {"squared epsilon-insensitive": slack**2}
        else:
            own = {"epsilon-insensitive": slack}
        return own | {"absolute": np.abs(x), "least squares": x**2}
    hinge = np.maximum(0, 1 - x)
    hinges = {"hinge": hinge, "squared hinge": hinge**2}
    if found and found.terms.squared:
        hinges = dict(reversed(hinges.items()))
    return hinges | {"logistic": np.logaddexp(0, -x) / np.log(2), "zero-one": 1.0 * (x <= 0)}
