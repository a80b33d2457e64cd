"""A comparison for a terminal. The columns have fixed widths, so rows can print as they finish."""

import math
import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from qpsvm.formulations.names import AS_GIVEN

if TYPE_CHECKING:
    import pandas as pd

WIDTH = 100
LONGEST_NAME = 16  # past which a backend's name has a line to itself
_SMALL = {
    "gap": "relative_gap",
    "stat": "stationarity",
    "pfeas": "primal_feasibility",
    "dfeas": "dual_feasibility",
    "compl": "complementarity",
}
_NUMBERS = {"primal": 9, "dual": 9, **dict.fromkeys((*_SMALL, "SVs", "iter", "secs"), 5)}
_STATUS = len("inaccurate")
_LEGEND = "gap is relative. KKT: stationarity, primal and dual feasibility, complementarity."
_STAR = "* uses qpsvm's knowledge of the structure, as named below."
_GENERAL = "For a general QP, primal and dual are the objectives at the answer, and not bounds."

Row = Mapping[Any, Any]


class Lines:
    """The header and the rows, each under its formulation."""

    def __init__(self, backends: Iterable[str]) -> None:
        longest = max([len("kernel_dual"), *(len(f" {name}*") for name in backends)])
        self.name = min(longest, LONGEST_NAME)
        self.word = WIDTH - self.name - _STATUS - sum(_NUMBERS.values()) - len(_NUMBERS) - 2
        self.formulation = None

    def header(self) -> str:
        return self._laid_out("backend", "status", "solver", list(_NUMBERS))

    def of(self, row: Row) -> str:
        above = [] if row["formulation"] == self.formulation else [one_line(row["formulation"])]
        self.formulation = row["formulation"]
        name = f" {one_line(row['backend'])}{'*' * bool(_text(row['structure']))}"
        if len(name) > self.name:
            above, name = [*above, name], ""
        status = one_line(row["status"]).replace("iteration", "iter")
        numbers = [
            *(_fitted(row[bound], 9) for bound in _values(row)),
            *(_shown(row[column], ".0e") for column in _SMALL.values()),
            *(_count(row[column]) for column in ("n_support", "iterations")),
            _seconds(row["seconds"]),
        ]
        line = self._laid_out(name, status, _text(row["solver_status"]) or "-", numbers)
        return "\n".join([*above, line])

    def _laid_out(self, name: str, status: str, word: str, numbers: list[str]) -> str:
        right = " ".join(map(str.rjust, numbers, _NUMBERS.values()))
        room = max(self.word + sum(_NUMBERS.values()) + len(_NUMBERS) - 1 - len(right), 1)
        word = word if len(word) <= room else word[: room - 1] + "…"
        return f"{name:{self.name}} {status:{_STATUS}} {word:{room}} {right}"


def footer(table: "pd.DataFrame") -> str:
    """What follows the last row: the legend, the reasons, and the times in order."""
    starred = any(map(_text, table["structure"]))
    general = (table["formulation"] == AS_GIVEN).any()
    return "\n".join(
        [_LEGEND, *[_GENERAL] * bool(general), *[_STAR] * starred, *reasons(table), *_times(table)]
    )


def reasons(table: "pd.DataFrame") -> list[str]:
    """Why rows are not optimal, and any notes, each once. One proof of infeasibility will do."""
    status, lines = table["status"], []
    repeated = (status == "infeasible") & status.duplicated()
    remarks = table["message"].where(~status.isin(["optimal", "kkt"]), table["note"]).map(_text)
    wrapper = textwrap.TextWrapper(WIDTH, subsequent_indent="    ", break_on_hyphens=False)
    for remark, rows in table[~repeated].groupby(remarks[~repeated], sort=False):
        if remark:
            who = ", ".join(rows["backend"] + " on " + rows["formulation"])
            lines += wrapper.wrap(one_line(f"{who}: {remark}"))
    return lines


def _values(row: Row) -> tuple[str, str]:
    """A general QP has no bounds, so its objectives stand in their place."""
    return ("objective", "dual_objective") if row["formulation"] == AS_GIVEN else ("primal", "dual")


def _times(table: "pd.DataFrame") -> list[str]:
    rows = table[table["seconds"].notna()].sort_values("seconds", kind="stable")
    if rows.empty:
        return []
    header = ("quickest first", "status", "median s", "spread", "cpu s", "runs", "threads", "")
    body = [
        (
            one_line(f" {row['backend']} on {row['formulation']}"),
            one_line(row["status"]),
            *(_shown(row[column], ".4f") for column in ("seconds", "spread", "cpu_seconds")),
            *(_shown(row[column], ".0f") for column in ("repeats", "threads")),
            _text(row["structure"]),
        )
        for row in rows.to_dict("records")
    ]
    cells = [header, *body]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    styles = [f"{side}{width}" for side, width in zip("<<>>>>><", widths, strict=True)]
    return ["", *(" ".join(map(format, row, styles)).rstrip() for row in cells)]


def _shown(value: float, style: str) -> str:
    return "-" if math.isnan(value) else format(value, style) if value else "0"


def _fitted(value: float, width: int) -> str:
    texts = (_shown(value, f"#.{digits}g") for digits in range(8, 0, -1))
    return next(text for text in texts if len(text) <= width).rstrip(".")


def _count(value: float) -> str:
    if value >= 1e7:
        return f"{value / 1e6:.0f}M"
    return f"{value / 1e3:.0f}k" if value >= 1e5 else _shown(value, ".0f")


def _seconds(value: float) -> str:
    return _shown(value, ".0f" if value >= 999 else ".1f" if value >= 9.99 else ".3f")


def _text(value: Any) -> str:
    """A table read from CSV has NaN for empty text."""
    return one_line(value) if isinstance(value, str) else ""


def one_line(value: Any) -> str:
    """Text on one line, without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", str(value))
