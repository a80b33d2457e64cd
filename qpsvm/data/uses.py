"""What a column of a table could be: a feature, a label of classes, or a numeric target."""

import re

import pyarrow as pa

from qpsvm.data.categories import as_number
from qpsvm.data.dates import holds_dates
from qpsvm.data.grid import Grid
from qpsvm.data.labels import most_classes
from qpsvm.data.numbers import SAMPLE, is_numeric, sample
from qpsvm.data.words import fold

NAMING_ROWS = ("identifier", "saved index")  # among the reasons of `why_no_feature`
_INDEX_NAME = re.compile(r"(?i)unnamed: ?\d+(\.\d+)?|index|idx|level_0|row ?(names?|number)?|#")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|no\.?|nr\.?|uuid|identifier|code number)|id[\W_].*|(row|user|sample)id)"
    r"|.*[a-z]I[dD]|.*(编号|序号|学号|編號|番号)"
)


def holds_text(grid: Grid, j: int) -> bool:
    kind = grid.kinds.get(j)
    return kind == "nominal" or (kind != "numeric" and not is_numeric(grid.columns[j]))


def why_no_target(grid: Grid, j: int) -> str | None:
    if _is_dates(grid, j):
        return "holds dates"
    if holds_text(grid, j):
        return "holds categories or text"
    return "numbers the rows" if why_no_feature(grid, j) else None


def why_no_label(grid: Grid, j: int) -> str | None:
    n, declared = len(grid.rows), grid.kinds.get(j) == "nominal"
    most = n if declared else most_classes(n)
    if len(grid.columns[j][: int(8 * most)].unique()) > 4 * most:  # spare the full count
        return f"has more than {int(most):,} different values"
    values = [value for value in grid.coded(j).values if value]
    if len(values) < 2:
        return "has only one value"
    if len(values) > most:
        return f"has {len(values):,} different values"
    if _is_dates(grid, j):
        return "holds dates"
    as_classes = fold(grid.names[j]) in ("class", "label", "labels") and 2 * len(values) <= n
    fractions = any(isinstance(as_number(value), float) for value in values)
    if len(values) > 2 and fractions and not (declared or as_classes):
        return f"has {len(values):,} different values, with fractions"
    return None


def _is_dates(grid: Grid, j: int) -> bool:
    kind = grid.kinds.get(j, "string")
    return kind == "date" or (kind == "string" and holds_dates(grid.columns[j]))


def why_no_feature(grid: Grid, j: int, is_text: bool = False) -> str | None:
    column, n = grid.columns[j], len(grid.rows)
    name = grid.header[j] if grid.header else None
    if grid.kinds.get(j) == "nominal":
        return None
    if _is_dates(grid, j):
        return "dates"
    if is_text:
        cells = [cell for cell in sample(column) if cell]
        wordy = 2 * sum(len(cell.split()) > 3 for cell in cells) > len(cells)
        if wordy and len(column.unique()) > max(n / 2, 3):
            return "free text"
    as_index = name is not None and (bool(_INDEX_NAME.fullmatch(name)) or (j == 0 and not name))
    as_identifier = name is not None and bool(_ID_NAME.fullmatch(name))
    if as_index or as_identifier or (is_text and n >= 10):
        whole = is_text or is_whole(column)
        if whole and (fold(name or "") == "id" or len(column.unique()) > 0.9 * n):
            return "saved index" if as_index else "identifier"
    if name is None and j == 0 and n >= 10:
        first = as_number(str(column[0].as_py()))
        if first in (0, 1) and as_number(str(column[-1].as_py())) == first + n - 1:
            cells = column.to_pylist()
            if all(as_number(str(cell)) == first + i for i, cell in enumerate(cells)):
                return "saved index"
    return None


def named_as_identifier(grid: Grid, j: int) -> bool:
    name = grid.header[j] if grid.header else ""
    return bool(_INDEX_NAME.fullmatch(name) or _ID_NAME.fullmatch(name))


def identifies_rows(grid: Grid, j: int) -> bool:
    """Whether a column that is no feature can tell its rows apart, whatever it is called."""
    column = grid.columns[j]
    distinct = len(column.unique()) > 0.9 * len(column)
    return named_as_identifier(grid, j) or (distinct and (holds_text(grid, j) or is_whole(column)))


def is_whole(column: pa.ChunkedArray) -> bool:
    start = column[:SAMPLE].cast("string").to_pylist()
    return all(isinstance(as_number(cell or "0"), int) for cell in start)
