"""A comparison as one HTML page."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from qpsvm.common import inputs
from qpsvm.data.dataset import Dataset
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import QP
from qpsvm.reports.certificate import (
    check_data,
    described,
    model_figure,
    worst_rows,
    write_certificate,
)
from qpsvm.reports.environment import machine, versions
from qpsvm.reports.marks import has_model
from qpsvm.reports.model_plots import can_be_drawn, plot_kkt
from qpsvm.reports.pages import picture, write_page
from qpsvm.reports.solver_plots import dots_height, plot_gaps, plot_times, plot_trace
from qpsvm.runs.compare import RESIDUALS, compare, in_order, pairings, solutions, table_of
from qpsvm.runs.ranking import verdict
from qpsvm.runs.solution import Solution
from qpsvm.runs.trace import trace
from qpsvm.verifier.certificate import Certificate

TRACE_LIMIT = 5.0  # seconds for each backend, so that a report costs little beside its comparison


def write_report(
    path: str | os.PathLike[str],
    comparison: Problem | Iterable[Solution] | Certificate,
    *,
    data: Dataset | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Write a self-contained page on a comparison or a certificate, and return its table.

    Parameters
    ----------
    comparison : a Problem to compare solvers on, Solutions of one problem, or a Certificate
    data : Dataset, optional
        Where the problem came from, for its name, its features' names and its rows' numbers.
    settings : dict, optional
        More to record on how to repeat it, such as a command.
    options
        For a Problem, the keywords of `compare`.
    """
    if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
        raise ValueError(f"The report needs a file's name in a folder that exists, not {path}.")
    if isinstance(comparison, QP):
        raise ValueError("A report draws an SVM. For a QP, use compare, plot_times and plot_trace.")
    if isinstance(comparison, Problem):
        inputs.refuse_unknown(options, compare)
        options = {"tol": 1e-6, "time_limit": 60, "threads": 1} | options
        pairs = pairings(comparison, options.get("formulations"), options.get("backends"))
        given: dict[str, Any] = {"repeats": None} | options
        comparison = in_order(solutions(comparison, **given), pairs)
    elif options:
        raise ValueError(f"The solutions are finished, so {', '.join(options)} cannot apply.")
    if isinstance(comparison, Certificate):
        write_certificate(path, comparison, data, settings or {})
        return comparison.table
    finished = _of_one_problem(comparison)
    problem, table = finished[0].problem, table_of(finished)
    check_data(data, problem)
    tol = next((each.certificate.tol for each in finished if each.certificate), None)
    models = sorted(filter(has_model, finished), key=_gap)
    write_page(
        path,
        "reports/comparison.html.jinja",
        title=f"Solvers compared on {data.name}" if data else "Solvers compared",
        summary=data.summary if data else "{:,} rows, {:,} features".format(*problem.X.shape),
        verdict=verdict(table),
        rows=table.to_dict("records"),
        residuals=RESIDUALS,
        figures=list(_figures(table, models, tol, data)),
        widest=_title(models[-1]) if models else None,
        worst=worst_rows(models[-1], data) if models else None,
        settings=described(problem)
        | ({"tol": tol} if tol else {})
        | options
        | {**(settings or {})},
        environment={"machine": machine()} | versions(table["backend"]),
    )
    return table


def _of_one_problem(comparison: Iterable[Solution]) -> list[Solution]:
    finished = list(comparison) if isinstance(comparison, Iterable) else [comparison]
    if not finished or not all(isinstance(each, Solution) for each in finished):
        raise ValueError(
            "A report needs a Problem, a list of Solutions or a Certificate. A table is not enough."
        )
    # `compare` gives each row a shallow copy of the problem, and the copies share this array.
    if any(each.problem.upper is not finished[0].problem.upper for each in finished):
        raise ValueError("A report's solutions must all be of the same Problem.")
    return finished


def _gap(solution: Solution) -> float:
    return solution.certificate.relative_gap if solution.certificate else math.inf


def _figures(
    table: pd.DataFrame, models: list[Solution], tol: float | None, data: Dataset | None
) -> Iterator[tuple[str, str]]:
    """Each picture with its caption. `models` go from the least gap to the greatest."""
    height = dots_height(table)
    caption = (
        "Time to build and solve, without checking. * uses qpsvm's knowledge of the structure."
    )
    yield picture(partial(plot_times, table), height), caption
    if not models or tol is None:
        return
    best, worst, bounded = models[0], models[-1], table[table["primal"].notna()]
    if len(bounded):  # an indefinite kernel has no gap to draw
        caption = "The gap that the verifier found."
        yield picture(partial(plot_gaps, table, tol=tol), height), caption
    if can_be_drawn(best.problem):
        yield model_figure(best, data), f"The model of {_title(best)}."
    if len(bounded):
        yield _trace_figure(bounded, best, tol)
    yield picture(partial(plot_kkt, best)), f"KKT conditions at the least gap: {_title(best)}."
    if not worst.status.verified and worst is not best:
        yield picture(partial(plot_kkt, worst)), f"KKT conditions at the widest: {_title(worst)}."


def _trace_figure(bounded: pd.DataFrame, best: Solution, tol: float) -> tuple[str, str]:
    """On the formulation for which most backends gave bounds."""
    answered = bounded.groupby("formulation", sort=False)["backend"]
    formulation = str(answered.size().idxmax())
    backends = answered.get_group(formulation)
    points = trace(best.problem, formulation, backends, tol, TRACE_LIMIT, threads=best.threads)
    caption = (
        f"Fresh runs on {formulation}, of at most {TRACE_LIMIT:g} s each and with no options. "
        "Hollow markers are separate solves."
    )
    return picture(partial(plot_trace, points, tol=tol)), caption


def _title(solution: Solution) -> str:
    return f"{solution.backend} on {solution.formulation}"
