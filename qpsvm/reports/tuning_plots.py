"""Pictures of a choice of C and gamma."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from qpsvm.common import inputs
from qpsvm.reports.marks import has_model, model_of, support_by_kind
from qpsvm.reports.style import (
    BLUE,
    INK,
    VERMILION,
    axes,
    legend_beside,
    log_axis,
    plain,
    require_columns,
)
from qpsvm.runs.solution import Solution

QUANTITIES = ("support", "objective", "margin")
MOST_ANNOTATED = 12  # cells along a side, past which their numbers would not fit


def plot_path(path: pd.DataFrame, ax: Axes | None = None, *, y: str = "support") -> Axes:
    """Against C: the "support" vectors by kind, the "objective" by term, or the "margin" width.

    Hollow markers are solutions that were not verified. The hard margin has no place on the axis.
    """
    inputs.choice(y, QUANTITIES, "quantity")
    require_columns(path, ["solution"], "qpsvm.solve_path")
    solutions = [
        each for each in path["solution"] if has_model(each) and not each.problem.hard_margin
    ]
    if not solutions:
        raise ValueError("The path has no model at a finite C, so there is nothing to plot.")
    if y == "margin" and solutions[0].problem.classes is None:
        raise ValueError("Only a classifier has a margin. Plot the 'support' or the 'objective'.")
    solutions.sort(key=lambda each: each.problem.C)
    C = np.array([each.problem.C for each in solutions])
    doubtful = np.array([not each.status.verified for each in solutions])
    curves = pd.DataFrame([_quantities(each, y) for each in solutions])
    ax, lines = axes(ax), []
    marks = zip((INK, BLUE, "#009E73", VERMILION), "soDX", strict=True)
    for (_, curve), (colour, marker) in zip(curves.items(), marks, strict=False):
        lines += ax.plot(C, curve, color=colour, marker=marker, ms=4.5, lw=1.4)
        if doubtful.any():
            ax.plot(C[doubtful], curve[doubtful], marker, color=colour, mfc="white", ms=6)
    log_axis(ax, "x")
    if y == "support":
        ax.set_ylim(bottom=0)
        ax.locator_params(axis="y", integer=True)
    else:
        log_axis(ax, "y")
    names = {"support": "support vectors", "margin": r"margin width $2\,/\,\|w\|$"}
    ax.set(xlabel="C", ylabel=names.get(y, y))
    if len(lines) > 1:
        legend_beside(ax, lines, list(curves.columns))
    return ax


def _quantities(solution: Solution, y: str) -> dict[str, float]:
    certificate, terms = model_of(solution), solution.problem.terms
    if y == "margin":
        return {"margin": certificate.margin_width}
    if y == "support":
        by_kind = {label: len(rows) for label, rows in support_by_kind(certificate).items()}
        return {"all": len(certificate.support), **by_kind}
    norm = certificate.w_norm**2 / 2
    loss = certificate.primal - norm
    more = terms.budget is not None or 0 < terms.looseness < np.inf  # epsilon or b has a price
    rest = "other terms" if more else "loss" if terms.two_sided or terms.squared else "hinge loss"
    return {
        "total": certificate.primal,
        r"$\frac{1}{2}\,\|w\|^2$": norm,
        rest: loss if loss > certificate.gap else np.nan,  # zero, as far as is known
    }


def plot_grid(search: Any, ax: Axes | None = None) -> Axes:
    """The mean cross-validated score at each C and gamma, with a frame around the best.

    `search` is a fitted `SVCCV`, `SVRCV` or `GridSearchCV`, or its `cv_results_`. Of several
    epsilons, the best one's scores are shown.
    """
    results = _scores(search)
    best, several = results.loc[results["rank"].idxmin()], results["epsilon"].nunique() > 1
    results = results[results["epsilon"] == best["epsilon"]]
    scores = results.pivot(index="gamma", columns="C", values="score")
    ax = axes(ax, 4.2 if len(scores) > 1 else 1.8)
    image = ax.imshow(scores, cmap="viridis", origin="lower", aspect="auto")
    if max(scores.shape) <= MOST_ANNOTATED:
        for (row, column), score in np.ndenumerate(scores):
            colour = "white" if score < np.mean(image.get_clim()) else "black"
            ax.text(column, row, f"{score:.3f}", c=colour, ha="center", va="center", size="small")
    corner = scores.columns.get_loc(best["C"]) - 0.5, scores.index.get_loc(best["gamma"]) - 0.5
    ax.add_patch(Rectangle(corner, 1, 1, fill=False, ec=VERMILION, lw=2.5, clip_on=False, zorder=3))
    for axis, values in ((ax.xaxis, scores.columns), (ax.yaxis, scores.index)):
        step = -(-len(values) // MOST_ANNOTATED)
        labels = [f"{v:.4g}" if isinstance(v, Real) else plain(v) for v in values[::step]]
        axis.set_ticks(range(0, len(values), step), labels)
    ax.set(xlabel="C", ylabel="gamma")
    if list(scores.index) == [""]:
        ax.set(yticks=[], ylabel="")
    ax.figure.colorbar(image, ax=ax, label="mean score")
    if several:
        ax.set_title(f"at epsilon = {best['epsilon']:.4g}", size="medium")
    return ax


def _scores(search: Any) -> pd.DataFrame:
    """C, gamma, epsilon, score and rank for each candidate. A pipeline's prefixes are dropped."""
    results = getattr(search, "cv_results_", search)
    try:
        candidates = [{k.rpartition("__")[2]: v for k, v in p.items()} for p in results["params"]]
        table = pd.DataFrame(
            {
                "C": [each["C"] for each in candidates],
                "gamma": [each.get("gamma") or "" for each in candidates],
                "epsilon": [each.get("epsilon", 0.0) for each in candidates],
                "score": results["mean_test_score"],
                "rank": results["rank_test_score"],
            }
        )
    except (KeyError, TypeError, IndexError) as error:
        raise ValueError("Expected a fitted search over C, or its cv_results_.") from error
    if table.duplicated(["C", "gamma", "epsilon"]).any():
        raise ValueError("The search has several results at one C and gamma, so it is not a grid.")
    return table
