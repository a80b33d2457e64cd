"""Any DataFrame as text: for a terminal, or as CSV, JSON, Markdown or LaTeX."""

import io
import json
import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

from qpsvm.common import inputs
from qpsvm.formulations.names import AS_GIVEN
from qpsvm.reports import terminal
from qpsvm.reports.terminal import WIDTH, one_line

if TYPE_CHECKING:
    import pandas as pd
    from rich.table import Table

_TIMING = ("seconds", "spread", "cpu_seconds", "threads", "structure")
# A spreadsheet would run such text, unless it is a number or a bare sign.
_FORMULA, _SIGNED = re.compile(r"\s*[=+@-]|[\t\r]"), re.compile(r"[+-]([\d.]+([eE][+-]?\d+)?)?")
TEX_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"
_LATEX = {
    **{symbol: "\\" + symbol for symbol in "&%$#_{}"},
    **{symbol: f"{{{symbol}}}" for symbol in "[]*"},  # which would be read as arguments of \\
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def format_table(table: "pd.DataFrame", format: str = "table") -> str:
    """The table in one of FORMATS, without its index. CSV and JSON keep every digit."""
    return _WRITERS[inputs.choice(format, FORMATS, "format")](table)


def format_comparison(table: "pd.DataFrame", format: str = "table") -> str:
    """A table from `compare`. CSV and JSON have every column, and the others the main ones."""
    if format in ("markdown", "latex"):
        main = [*table.loc[:, :"iterations"].columns.drop("gap"), *_TIMING]
        if (table["formulation"] == AS_GIVEN).all():
            instead = {"primal": "objective", "dual": "dual_objective"}
            main = [instead.get(name, name) for name in main if name != "n_support"]
        return format_table(table[main], format)
    if format != "table":
        return format_table(table, format)
    lines = terminal.Lines(table["backend"])
    rows = [lines.of(row) for row in table.to_dict("records")]
    return "\n".join([lines.header(), *rows, terminal.footer(table)])


def _terminal(table: "pd.DataFrame") -> str:
    grid = _grid()
    for name, numeric in zip(table.columns, _numeric(table), strict=True):
        grid.add_column(one_line(name), justify="right" if numeric else "left", overflow="fold")
    for row in _cells(table)[1:]:
        grid.add_row(*row)
    return _drawn(grid, max(WIDTH, 16 * len(table.columns)))


def _grid() -> "Table":
    from rich.table import Table

    return Table(box=None, padding=(0, 1, 0, 0), pad_edge=False)


def _drawn(grid: "Table", width: int) -> str:
    from rich.console import Console

    page = io.StringIO()
    plain: dict[str, Any] = dict.fromkeys(("markup", "emoji", "highlight", "force_jupyter"), False)
    Console(file=page, width=width, color_system=None, **plain).print(grid)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def _csv(table: "pd.DataFrame") -> str:
    import pandas as pd

    def safe(value: Any) -> Any:
        if isinstance(value, Mapping):
            return json.dumps(_plain(value), default=str)
        runs = isinstance(value, str) and _FORMULA.match(value) and not _SIGNED.fullmatch(value)
        return "'" + value if runs else value

    table = table.copy()
    for j in (j for j, numeric in enumerate(_numeric(table)) if not numeric):
        table.isetitem(j, pd.Series(map(safe, table.iloc[:, j]), table.index, dtype=object))
    return table.rename(columns=safe).to_csv(index=False, lineterminator="\n")[:-1]


def _json(table: "pd.DataFrame") -> str:
    return json.dumps([_plain(row) for row in table.to_dict("records")], indent=2, default=str)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(name): _plain(part) for name, part in value.items()}
    return None if _is_missing(value) or (isinstance(value, float) and math.isinf(value)) else value


def _markdown(table: "pd.DataFrame") -> str:
    # An underscore between two letters or digits starts no emphasis, so names stay readable.
    special = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
    head, *body = ([special.sub(r"\\\g<0>", cell) for cell in row] for row in _cells(table))
    rule = ["---:" if numeric else "---" for numeric in _numeric(table)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))


def _latex(table: "pd.DataFrame") -> str:
    escapes = str.maketrans(_LATEX)
    head, *body = (
        " & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in _cells(table)
    )
    layout = "".join("r" if numeric else "l" for numeric in _numeric(table))
    lines = [rf"\begin{{tabular}}{{{layout}}}", r"\hline", head, r"\hline", *body, r"\hline"]
    # Callers may use private-use characters as marks, to be replaced afterwards.
    return re.sub(r"[^\0-\x7f\ue000-\uf8ff]", _for_any_tex, "\n".join([*lines, r"\end{tabular}"]))


def _for_any_tex(found: re.Match[str]) -> str:
    """pdfTeX stops at a character that its fonts lack, so it alone is given the code point."""
    letter = found[0]
    accents = unicodedata.normalize("NFD", letter)[1:]
    if letter in "ßæÆøØœŒłŁ" or (letter < "\u0180" and accents and accents in TEX_ACCENTS):
        return letter
    return rf"\ifdefined\Umathcode{{{letter}}}\else{{U+{ord(letter):04X}}}\fi{{}}"


def _numeric(table: "pd.DataFrame") -> list[bool]:
    return [dtype.kind in "iuf" for dtype in table.dtypes]


def _cells(table: "pd.DataFrame") -> list[list[str]]:
    """The header, then the rows."""
    rows = [table.columns, *table.itertuples(index=False, name=None)]
    return [[_cell(value) for value in row] for row in rows]


def _cell(value: Any) -> str:
    if _is_missing(value):
        return ""
    if isinstance(value, Real) and not isinstance(value, int):
        number = float(value)
        return f"{number:.3g}" if abs(number) < 1e-4 else f"{number:.8g}"
    return one_line(value)


def _is_missing(value: Any) -> bool:
    import pandas as pd

    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


_WRITERS: dict[str, Callable[["pd.DataFrame"], str]] = {
    "table": _terminal,
    "csv": _csv,
    "json": _json,
    "markdown": _markdown,
    "latex": _latex,
}
FORMATS = tuple(_WRITERS)
