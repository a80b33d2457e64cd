"""The table of times by problem and solver, as Markdown and LaTeX."""

import unicodedata

import numpy as np
import pandas as pd

from qpsvm.common.messages import printable
from qpsvm.problems.status import Status
from qpsvm.reports.style import SOLVER
from qpsvm.reports.tables import format_table
from qpsvm.studies import labels, statistics

MARK = "*"  # as in the table of `compare`
NOT_RUN = "-"
ENDINGS = {
    Status.time_limit: ("time", "not verified within the time limit"),
    Status.iteration_limit: ("iter", "out of iterations"),
    Status.inaccurate: ("inacc", "stopped short of the tolerance"),
    Status.failed: ("fail", "no answer"),
}
# Private-use characters, which no name keeps, carry the type styles through the escaping.
BOLD, ITALIC = "\ue000{}\ue001", "\ue002{}\ue003"
STYLES = {
    "markdown": {0xE000: "**", 0xE001: "**", 0xE002: "_", 0xE003: "_"},
    "latex": {0xE000: r"\textbf{", 0xE001: "}", 0xE002: r"\textit{", 0xE003: "}"},
}


def times_table(results: pd.DataFrame, format: str) -> str:
    """The table, with the notes that its cells need, in "markdown" or "latex"."""
    table, notes = _cells(statistics.by_solver(results))
    text = format_table(table, format).translate(STYLES[format])
    if format == "markdown":
        head, _, *body = text.split("\n")
        rule = "| --- |" + " ---: |" * (len(table.columns) - 1)
        return "\n".join([head, rule, *body, "", " ".join(notes).replace(MARK, rf"\{MARK}")])
    _, *body, end = text.split("\n")
    begin = rf"\begin{{tabular}}{{l{'r' * (len(table.columns) - 1)}}}"
    feet = [rf"\multicolumn{{{len(table.columns)}}}{{l}}{{\footnotesize {n}}} \\" for n in notes]
    return "\n".join([begin, *body, *feet, end])


def _cells(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    numbers = statistics.problem_numbers(rows)
    times, best = statistics.times_to_verified(rows), statistics.best(rows)
    solvers = list(dict.fromkeys(rows[SOLVER].itertuples(index=False, name=None)))
    cells = np.full((numbers.max() + 1, len(solvers)), NOT_RUN, dtype=object)
    notes = [
        "Seconds to a verified answer. Bold is the best, and italic is within the spread of it."
    ]
    tried = rows[rows["status"] != Status.skipped]
    for (number, *names), repeats in tried.groupby([numbers, *SOLVER]):
        seconds = times.at[number, solver := tuple(names)]
        if np.isfinite(seconds):
            cell = digits(seconds)
            if best.at[number, solver]:
                cell = (BOLD if seconds == times.loc[number].min() else ITALIC).format(cell)
        else:
            cell, meaning = ENDINGS[repeats["status"][repeats["status"].isin(ENDINGS)].mode()[0]]
            notes.append(f"{cell}: {meaning}.")
        if statistics.uses_structure(repeats).any():
            cell += MARK
        cells[number, solvers.index(solver)] = cell
    if (cells == NOT_RUN).any():
        notes.append("A dash: not run, as it does not take the problem or is over its memory.")
    if statistics.uses_structure(tried).any():
        notes.append(f"{MARK}: with qpsvm's knowledge of the problem's structure.")
    sizes = rows.groupby(numbers)[["rows", "features"]].first().set_axis(["n", "d"], axis="columns")
    problems = labels.problem_labels(rows).map(_printable).rename("problem")
    columns = list(map(_printable, labels.solver_labels(solvers)))
    table = pd.concat([problems, sizes, pd.DataFrame(cells, columns=columns)], axis="columns")
    return table, list(dict.fromkeys(notes))


def digits(seconds: float) -> str:
    """Two digits, as a time seldom repeats to more, and never an exponent."""
    exponent = int(f"{seconds:.1e}".partition("e")[2])
    return f"{seconds:.{max(0, 1 - exponent)}f}"


def _printable(name: str) -> str:
    return printable(unicodedata.normalize("NFC", name))
