"""Finding the table in a sheet of text: without title, totals, empty rows and margins."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qpsvm.data.grid import Grid
from qpsvm.data.headers import find_top, is_units
from qpsvm.data.numbers import is_number, is_numeric
from qpsvm.data.options import Options
from qpsvm.data.uses import is_whole, why_no_label
from qpsvm.data.words import count, fold, listing, quote, tidy

_HEAD = 60
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|average|mean|合计|总计|合計|итого):?")

Columns = list[pa.ChunkedArray]


def find_table(
    columns: Columns, options: Options, notes: list[str], blank: Callable[[], list[int]] = list
) -> Grid:
    """`blank` gives the rows that are blank lines of text, which have not even empty cells."""
    rows = np.arange(1, 1 + (len(columns[0]) if columns else 0))
    columns, rows = _without_rows(columns, rows, lambda j, cells: ~_filled(cells))
    if not len(rows):
        raise ValueError("there are no rows of data")
    head = _cells(columns, 0, _HEAD)
    top, has_header = find_top(head, rows, options)
    if top:
        notes.append(f"left out {count(top, 'row')} above the table")
    start, stop = top + has_header, _find_bottom(columns, rows)
    if start >= stop:
        raise ValueError("there is a header but no rows of data")
    if has_header and is_units(head[start], head[start + 1 :]):
        notes.append(f"left out row {rows[start]} (units)")
        start += 1
    if stop < len(rows):
        notes.append(f"left out totals or remarks from row {rows[stop]} on")
    names = [column[top].as_py() for column in columns]
    begin = rows[start - 1] + 1 if has_header else rows[start]
    columns, rows = [column[start:stop] for column in columns], rows[start:stop]
    if options.schema and rows[-1] - begin >= len(rows):
        empty = np.setdiff1d(np.arange(begin, rows[-1]), [*rows, *blank()])
        columns, rows = _with_empty_rows(columns, rows, empty, options, notes)
    if not has_header:
        return _without_margins(Grid(columns, rows))

    if not any(map(is_number, head[top])):
        columns, rows = _without_repeats(names, columns, rows, notes)
    elif options.header is None:
        notes.append("the first row was read as names, although it holds numbers")
    if not len(rows):
        raise ValueError("there is a header but no rows of data")
    if names[-1] is None and names.count(None) == 1 and _mostly_filled(columns[-1]):
        first = _first_is_unnamed(Grid(columns, rows), options)
        names = ["", *names[:-1]] if first else names
        notes.append(f"the header is a name short, taken to be the {'first' if first else 'last'}")
    return _without_margins(Grid(columns, rows, [tidy(name or "") for name in names]))


def _cells(columns: Columns, start: int, stop: int) -> list[list[str]]:
    cells = [[(cell or "").strip() for cell in c[start:stop].to_pylist()] for c in columns]
    return [list(row) for row in zip(*cells, strict=True)]


def _filled(cells: pa.ChunkedArray) -> np.ndarray:
    return pc.not_equal(pc.ascii_trim(cells, " \t\0\x1a"), "").fill_null(False).to_numpy()


def _without_rows(
    columns: Columns, rows: np.ndarray, test: Callable[[int, pa.ChunkedArray], np.ndarray]
) -> tuple[Columns, np.ndarray]:
    """Without the rows whose cells pass the test in every column."""
    found = np.flatnonzero(test(0, columns[0])) if columns else rows
    for j, column in enumerate(columns):
        if not len(found):
            return columns, rows
        found = found[test(j, column.take(found))]
    used = np.ones(len(rows), dtype=bool)
    used[found] = False
    return [column.filter(used) for column in columns], rows[used]


def _with_empty_rows(
    columns: Columns, rows: np.ndarray, empty: np.ndarray, options: Options, notes: list[str]
) -> tuple[Columns, np.ndarray]:
    """Where gaps are allowed, an empty row needs a prediction, or the next ones would shift."""
    if len(empty) and not options.keep_missing:
        notes.append(f"left out {count(len(empty), 'empty row')} ({listing(map(str, empty), 5)})")
    if not (len(empty) and options.keep_missing):
        return columns, rows
    rows, cells = np.concatenate([rows, empty]), pa.array([""] * len(empty))
    order = rows.argsort()
    return [pa.chunked_array([*c.chunks, cells]).take(order) for c in columns], rows[order]


def _without_repeats(
    names: list[str | None], columns: Columns, rows: np.ndarray, notes: list[str]
) -> tuple[Columns, np.ndarray]:
    """Without the copies of the header that joining files leaves."""

    def is_name(j: int, cells: pa.ChunkedArray) -> np.ndarray:
        return pc.equal(cells, names[j] or "").fill_null(names[j] is None).to_numpy()

    columns, rest = _without_rows(columns, rows, is_name)
    if len(rest) < len(rows):
        notes.append(f"left out {count(len(rows) - len(rest), 'repeated header')}")
    return columns, rest


def _find_bottom(columns: Columns, rows: np.ndarray) -> int:
    """The index after the last row of data. Remarks below it follow an empty row."""
    stop = len(rows)
    for i in range(len(rows) - 1, max(len(rows) - 6, 1), -1):
        words = list(filter(None, _cells(columns, i, i + 1)[0]))
        if len(words) > 1 or len(columns) < 3 or any(map(is_number, words)):
            break
        if rows[i] > rows[i - 1] + 1:
            stop = i
    last = [column[stop - 1].as_py() or "" for column in columns]
    j = next(j for j, cell in enumerate(last) if cell)
    if _TOTAL.fullmatch(fold(last[j])) and any(map(is_number, last)):
        # As a class or a category, the word would be in other rows too.
        return stop - (stop > 2 and columns[j].to_pylist().count(last[j]) == 1)
    return stop


def _mostly_filled(cells: pa.ChunkedArray) -> bool:
    return bool(2 * _filled(cells).sum() >= len(cells))


def _first_is_unnamed(grid: Grid, options: Options) -> bool:
    """Whether a short header leaves out R's row names or a label in front, and not the last."""
    schema, last = options.schema, len(grid.columns) - 1
    if schema and schema.named:
        trained = {column.name for column in (*schema.columns, schema.label) if column}
        if trained & {grid.names[0], grid.names[last]}:
            return grid.names[0] in trained
    front, back = grid.columns[0], grid.columns[last]
    is_text = not is_numeric(front)
    if str(options.label) == "1" or (is_text and is_numeric(back)):
        return True
    if len(front.unique()) == len(front) and (is_text or is_whole(front)):
        return True
    return options.task != "regression" and why_no_label(grid, last) is not None


def _without_margins(grid: Grid) -> Grid:
    """Without the unnamed empty columns on either side. Stray cells there are refused."""
    columns, header = grid.columns, grid.header or [""] * len(grid.columns)
    first, stop = 0, len(columns)
    while stop > 1 and not header[stop - 1]:
        if _mostly_filled(columns[stop - 1]):
            break
        if (filled := _filled(columns[stop - 1])).any():
            i = int(np.argmax(filled))
            cells = listing((quote(column[i].as_py() or "") for column in columns[:stop]), most=6)
            raise ValueError(f"row {grid.rows[i]} has more cells than the other rows: {cells}")
        stop -= 1
    while first + 1 < stop and not header[first] and not _filled(columns[first]).any():
        first += 1
    return Grid(columns[first:stop], grid.rows, grid.header and header[first:stop])
