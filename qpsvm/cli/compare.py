"""`qpsvm compare`."""

import json
import shlex
import sys
import textwrap
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from qpsvm.cli import output
from qpsvm.cli.files import FORMATS, Reading, check_report_output
from qpsvm.cli.output import Format, conclude, say, show
from qpsvm.cli.posing import ClassChoice, Svm, qp_from, svm_on
from qpsvm.cli.problem import Point, Setup
from qpsvm.cli.progress import progress
from qpsvm.cli.scores import score_line
from qpsvm.cli.solving import FORMULATIONS, Limits, check_solvers
from qpsvm.cli.wording import reworded

if TYPE_CHECKING:
    from qpsvm.data.dataset import Dataset
    from qpsvm.models.scaling import Scaling
    from qpsvm.runs.solution import Solution

_THREAD = "compare"


@dataclass
class RowLimits(Limits):
    threads: Annotated[int, Option(metavar="N", min=1, help="For every row, BLAS included.")] = 1


def compare(
    *,
    file: Annotated[
        Path | None, Argument(metavar="DATA", help=f"{FORMATS} Or a QP: .mps, .qps, .mat, .npz.")
    ] = None,
    point: Point,
    setup: Setup,
    sides: ClassChoice,
    formulation: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"{FORMULATIONS} Repeatable.")
    ] = None,
    backend: Annotated[
        list[str] | None, Option(metavar="NAME", help="See 'qpsvm backends'. Repeatable.")
    ] = None,
    option: Annotated[
        list[str] | None,
        Option(metavar="BACKEND.NAME=VALUE", help="A solver's own setting. Repeatable."),
    ] = None,
    factory_defaults: Annotated[
        bool, Option("--factory-defaults", help="Run each solver once, at its own tolerances.")
    ] = False,
    time_limit: Annotated[float, Option(metavar="SECONDS", help="For each row, or inf.")] = 60,
    repeats: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Runs of each row. By default, quick rows get 3 or 5."),
    ] = None,
    limits: RowLimits,
    format: Format = "table",
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page with plots.")
    ] = None,
    reading: Reading,
) -> int:
    """Solve one SVM or QP with several backends, and verify every answer.

    Without DATA, it runs on scikit-learn's breast-cancer data, or for a regression its diabetes
    data, standardised. Rows appear as they finish, and Ctrl-C keeps those that have.

    \b
    Examples:
      qpsvm compare
      qpsvm compare --family epsilon_svr --epsilon 0.2
      qpsvm compare data.csv --scale --kernel linear -C 10 --report report.html
      qpsvm compare iris.csv --positive virginica --negative versicolor --hard-margin
      qpsvm compare data.csv --backend osqp --option osqp.max_iter=50 --format json
      qpsvm compare problem.mps
    """
    from qpsvm.numerics.threads import limit_threads
    from qpsvm.runs.compare import in_order, pairings, quickest_first, solutions

    options = _solver_options(option or [])
    check_solvers(formulation or [], backend or [], time_limit)
    if report:
        check_report_output(report, file)
    if qp := qp_from(file, point, setup, sides, reading):
        if report:
            raise ValueError(f"--report draws an SVM, and {file} holds a general QP.")
        svm = None
    else:
        chosen = point.arguments(setup)
        setup.refuse_classes(**vars(sides))
        setup = setup if file else replace(setup, scale=True)
        whole = reading.for_training(file, setup) if file else _demo(reading, setup.task)
        svm = svm_on(whole, chosen, setup, sides)
    problem: Any = svm.problem if svm else qp
    pairs = pairings(problem, formulation, backend)
    if svm:
        say(svm.summary)
        setup.hint_at_scaling(svm.data)

    settings: dict[str, Any] = {"time_limit": time_limit, "memory_limit": limits.memory_limit}
    settings |= {"options": options, "factory_defaults": factory_defaults}
    settings |= {"threads": limits.threads} | ({"repeats": repeats} if repeats else {})
    rows = solutions(problem, formulation, backend, limits.tol, **{"repeats": None} | settings)
    finished: list[Solution] = []
    show_row = _row_printer([name for _, name in pairs], format)
    with limit_threads(limits.threads):
        try:
            for form, by in quickest_first(pairs):
                with progress("comparing") as update:  # gone again before the row is printed
                    update(len(finished), len(pairs), f"{by} on {form}")
                    finished.append(_for_the_shell(_next_in_thread(rows), svm))
                show_row(finished[-1])
        except KeyboardInterrupt:
            say(f"Interrupted after {len(finished)} of {len(pairs)} rows.")
            _sum_up(in_order(finished, pairs), format)
            return output.INTERRUPTED
        finished = in_order(finished, pairs)
        verified = _sum_up(finished, format)
        if svm:
            _describe_model(finished, svm.data, svm.target)
        if svm and report:
            settings |= (
                {"range": setup.scale_range} if setup.span else {"standardised": setup.scale}
            )
            _write_report(report, finished, svm.data, settings | {"imputed": setup.impute})
    return output.VERIFIED if verified else output.UNVERIFIED


def _demo(reading: Reading, task: str) -> "Dataset":
    from qpsvm.data.bundled import bundled

    if reading != Reading():
        raise ValueError("Options for reading a file were given, but no file.")
    name = "diabetes" if task == "regression" else "breast-cancer"
    say(f"No file given, so this is the demo: scikit-learn's {name} data, standardised.")
    data = bundled(name.replace("-", "_"))
    return replace(data, schema=replace(data.schema, task=task))


def _describe_model(finished: "list[Solution]", data: "Dataset", target: "Scaling | None") -> None:
    """What the best verified answer does on the training rows."""
    from qpsvm.models.certificates import constancy

    optimal = [row.certificate for row in finished if row.certificate and row.certificate.optimal]
    if not optimal:
        return
    best = min(optimal, key=lambda certificate: certificate.shortfall)
    if data.schema.task != "classification":
        f = best.scores if target is None else target.undo(best.scores)
        say(f"On the training rows: {score_line(f, data, data.weights)}")
    for finding in constancy(best):
        say(finding)


def _solver_options(given: list[str]) -> dict[str, dict[str, Any]]:
    options: dict[str, dict[str, Any]] = {}
    for entry in given:
        key, _, text = entry.partition("=")
        backend, _, name = key.partition(".")
        if not (backend and name and text):
            raise ValueError(f"--option takes the form osqp.max_iter=500, not {entry!r}.")
        options.setdefault(backend, {})[name] = _value(text)
    return options


def _value(text: str) -> Any:
    """A whole number, true or false, any other number, or else text."""
    for parse in (json.loads, float):
        try:
            return parse(text.lower())
        except ValueError:
            continue
    return text


def _next_in_thread(rows: "Iterator[Solution]") -> "Solution":
    """Leave this thread free to hear Ctrl-C, which LIBSVM would hold back until it is done."""
    pool = ThreadPoolExecutor(1, _THREAD)
    row = pool.submit(copy_context().run, rows.__next__)
    pool.shutdown(wait=False)
    return row.result()


def still_solving() -> bool:
    return any(thread.name.startswith(_THREAD) for thread in threading.enumerate())


def _for_the_shell(solution: "Solution", svm: Svm | None) -> "Solution":
    message = reworded(solution.message)
    if svm and solution.certificate and (hull := solution.certificate.hull):
        message = message.replace(str(hull), str(replace(hull, rows=svm.data.rows[hull.rows])))
    return replace(solution, message=message)


def _row_printer(backends: list[str], format: str) -> "Callable[[Solution], None]":
    """What prints each row at once, in the formats that can be read a line at a time."""
    from qpsvm.reports.tables import format_table
    from qpsvm.reports.terminal import Lines
    from qpsvm.runs.compare import row_of, table_of

    lines, started = Lines(backends), False

    def show_row(solution: "Solution") -> None:
        nonlocal started
        if format == "csv":
            header, row = format_table(table_of([solution]), "csv").split("\n", 1)
        elif format == "table":
            header, row = lines.header(), lines.of(row_of(solution))
        else:
            return
        show(row if started else f"{header}\n{row}")
        started = True

    return show_row


def _sum_up(finished: "list[Solution]", format: str) -> bool:
    """Print what is left of the table, and the verdict. Return whether that is good."""
    from qpsvm.reports.tables import format_comparison
    from qpsvm.reports.terminal import footer, reasons
    from qpsvm.runs.compare import table_of
    from qpsvm.runs.ranking import verdict

    table = table_of(finished)
    if not finished or format not in ("table", "csv"):
        show(format_comparison(table, format))
    elif format == "table":
        show(footer(table))
    if not finished:
        return False
    if format in ("markdown", "latex"):  # which have no column for them
        for line in reasons(table):
            say(line)
    found = verdict(table)
    conclude(textwrap.fill(found.text, 100), format)  # a tie can name many rows
    return found.ok


def _write_report(
    path: Path, finished: "list[Solution]", data: "Dataset", settings: dict[str, Any]
) -> None:
    command = shlex.join(["qpsvm", *sys.argv[1:]])
    with progress("tracing and drawing"):
        from qpsvm.reports.comparison import write_report

        write_report(path, finished, data=data, settings={"command": command} | settings)
    say(f"Wrote {path}.")
