"""One certificate as an HTML page, and the parts that a comparison's page shares with it."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

from qpsvm.data.dataset import Dataset
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem
from qpsvm.reports.environment import machine, versions
from qpsvm.reports.loss_plots import plot_losses
from qpsvm.reports.marks import classes_of, model_of
from qpsvm.reports.model_plots import can_be_drawn, plot_boundary, plot_kkt
from qpsvm.reports.pages import picture, write_page
from qpsvm.runs.solution import Solution
from qpsvm.verifier.certificate import Certificate


def write_certificate(
    path: str | os.PathLike[str],
    found: Certificate,
    data: Dataset | None,
    settings: Mapping[str, Any],
) -> None:
    problem, figures = found.problem, []
    if problem:
        check_data(data, problem)
    elif data and found.table.index.max() >= len(data.rows):
        raise ValueError(f"data has {len(data.rows):,} rows, too few for this certificate.")
    if not found.infeasible:
        if problem and can_be_drawn(problem):
            figures.append((model_figure(found, data), "The model that the numbers give."))
        figures.append((picture(partial(plot_kkt, found)), "The KKT conditions, row by row."))
        figures.append((picture(partial(plot_losses, found)), "Each row's loss."))
    findings = (found.renumbered(data.rows) if data else found).summary()
    write_page(
        path,
        "reports/certificate.html.jinja",
        title=f"Certificate of an answer for {data.name}" if data else "Certificate of an answer",
        summary=data.summary if data else f"{len(found.y):,} rows",
        verified=found.verified,
        verdict=f"Verdict: {findings.pop('verdict')}.",
        findings=findings,
        figures=figures,
        worst=worst_rows(found, data),
        settings=(described(problem) if problem else {"family": found.family}) | {**settings},
        environment={"machine": machine()} | versions([]),
    )


def check_data(data: Dataset | None, problem: Problem) -> None:
    if data is not None and data.X.shape != problem.X.shape:
        raise ValueError(f"data has shape {data.X.shape}, but the problem has {problem.X.shape}.")


def model_figure(answer: Solution | Certificate, data: Dataset | None) -> str:
    names = data.feature_names if data else None
    target = data.schema.label.name if data and data.schema.label else "y"
    return picture(partial(plot_boundary, answer, feature_names=names, target_name=target))


def worst_rows(answer: Solution | Certificate, data: Dataset | None) -> dict[str, Any]:
    """What the macro of this name shows."""
    rows = (answer if isinstance(answer, Certificate) else model_of(answer)).worst_rows()
    classes, labels, places = classes_of(answer), None, rows.index.to_numpy()
    if classes is not None:
        negative, positive = ("the rest" if label is None else label for label in classes)
        labels = [positive if sign > 0 else negative for sign in rows.pop("y")]
        if data and data.y is not None:
            labels = data.schema.spell(data.y[places])
    return {
        "numbering": f"Rows are numbered {'as in the file' if data else 'from 0'}.",
        "labelled": classes is not None,
        "numbers": [name for name in rows if name not in ("gap_share", "kind")],
        "rows": rows.assign(row=data.rows[places] if data else places, label=labels).to_dict(
            "records"
        ),
    }


def described(problem: Problem) -> dict[str, Any]:
    settings: dict[str, Any] = {"family": problem.family}
    settings |= {n: getattr(problem.parameters, n) for n in FAMILIES[problem.family].parameters}
    if problem.parameters.intercept == "penalised":
        settings["intercept_scaling"] = problem.parameters.intercept_scaling
    settings |= {"kernel": problem.kernel.name, **problem.kernel.parameters}
    if (problem.weights != 1).any():
        settings["row weights"] = f"from {problem.weights.min():g} to {problem.weights.max():g}"
    return settings
