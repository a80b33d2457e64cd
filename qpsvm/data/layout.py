"""Finding the table in a sheet of text: without title, totals, empty rows and margins."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qpsvm.data.headers import find_top, is_units
from qpsvm.data.numbers import is_number
from qpsvm.data.options import Options
from qpsvm.data.table import Table
from qpsvm.data.uses import why_no_label
from qpsvm.data.words import count, fold, listing, quote, tidy

_HEAD = 60
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|average|mean|合计|总计|合計|итого):?")


def find_table(sheet: Table, options: Options, blank: Callable[[], list[int]] = list) -> Table:
    """`blank` gives the rows that are blank lines of text, which have not even empty cells."""
    sheet = _without_rows(sheet, lambda j, cells: ~_filled(cells))
    if not (head := sheet[:_HEAD].records()):
        raise ValueError("there are no rows of data")
    top, has_header = find_top(head, sheet.rows, options)
    if top:
        options.notes.append(f"left out {count(top, 'row')} above the table")
    start, stop = top + has_header, _find_bottom(sheet)
    if has_header and start < stop and is_units(head[start], head[start + 1 :]):
        options.notes.append(f"left out row {sheet.rows[start]} (units)")
        start += 1
    if stop < len(sheet):
        options.notes.append(f"left out totals or remarks from row {sheet.rows[stop]} on")
    table = _needing_rows(sheet[start:stop])
    if options.schema:
        first = sheet.rows[start - 1] + 1 if has_header else table.rows[0]
        table = _with_empty_rows(table, first, blank, options)
    if has_header:
        table = _with_header(table, [column[top].as_py() for column in sheet.columns], options)
    return _without_margins(table)


def _needing_rows(table: Table) -> Table:
    if not len(table):
        raise ValueError("there is a header but no rows of data")
    return table


def _filled(cells: pa.ChunkedArray) -> np.ndarray:
    return pc.not_equal(pc.ascii_trim(cells, " \t\0\x1a"), "").fill_null(False).to_numpy()


def _without_rows(table: Table, test: Callable[[int, pa.ChunkedArray], np.ndarray]) -> Table:
    """Without the rows whose cells pass the test in every column."""
    found = np.arange(len(table))
    for j, column in enumerate(table.columns):
        found = found[test(j, column.take(found) if j else column)]
        if not len(found):
            return table
    return table[~np.isin(table.rows, table.rows[found])]


def _find_bottom(sheet: Table) -> int:
    """The index after the last row of data. Remarks below it follow an empty row."""
    stop, rows = len(sheet), sheet.rows
    for i in range(len(rows) - 1, max(len(rows) - 6, 1), -1):
        words = list(filter(None, sheet[i : i + 1].records()[0]))
        if len(words) > 1 or len(sheet.columns) < 3 or any(map(is_number, words)):
            break
        if rows[i] > rows[i - 1] + 1:
            stop = i
    last = [column[stop - 1].as_py() or "" for column in sheet.columns]
    j = next(j for j, cell in enumerate(last) if cell)
    if _TOTAL.fullmatch(fold(last[j])) and any(map(is_number, last)):
        # As a class or a category, the word would be in other rows too.
        return stop - (stop > 2 and sheet.columns[j].to_pylist().count(last[j]) == 1)
    return stop


def _with_empty_rows(
    table: Table, first: int, blank: Callable[[], list[int]], options: Options
) -> Table:
    """Where gaps are allowed, an empty row needs a prediction, or the next ones would shift."""
    if table.rows[-1] - first < len(table):
        return table
    empty = np.setdiff1d(np.arange(first, table.rows[-1]), [*table.rows, *blank()])
    if len(empty) and options.keep_missing:
        rows, cells = np.concatenate([table.rows, empty]), pa.array([""] * len(empty))
        order = rows.argsort()
        columns = [pa.chunked_array([*c.chunks, cells]).take(order) for c in table.columns]
        return Table(columns, rows[order])
    if len(empty):
        places = listing(map(str, empty), most=5)
        options.notes.append(f"left out {count(len(empty), 'empty row')} ({places})")
    return table


def _with_header(table: Table, names: list[str | None], options: Options) -> Table:
    """The table under its names, and without the copies of them that joining files leaves."""

    def is_name(j: int, cells: pa.ChunkedArray) -> np.ndarray:
        return pc.equal(cells, names[j] or "").fill_null(names[j] is None).to_numpy()

    if not any(is_number(name or "") for name in names):
        n, table = len(table), _needing_rows(_without_rows(table, is_name))
        if len(table) < n:
            options.notes.append(f"left out {count(n - len(table), 'repeated header')}")
    elif options.header is None:
        options.notes.append("the first row was read as names, although it holds numbers")
    header = [tidy(name or "") for name in names]
    if names[-1] is None and names.count(None) == 1 and _filled(table.columns[-1]).mean() >= 0.5:
        end = "first" if _first_is_unnamed(table, options) else "last"
        header = ["", *header[:-1]] if end == "first" else header
        options.notes.append(f"the header is a name short, taken to be the {end}")
    return replace(table, header=header)


def _first_is_unnamed(table: Table, options: Options) -> bool:
    """Whether a short header leaves out R's row names or a label in front, and not the last."""
    schema, first, last = options.schema, table.fields[0], table.fields[-1]
    if schema and schema.named:
        trained = {column.name for column in (*schema.columns, schema.label) if column}
        if trained & {first.name, last.name}:
            return first.name in trained
    if str(options.label) == "1" or (first.holds_text and not last.holds_text):
        return True
    if first.n_distinct == len(table) and (first.holds_text or first.holds_whole_numbers):
        return True
    return options.task != "regression" and why_no_label(last) is not None


def _without_margins(table: Table) -> Table:
    """Without the unnamed empty columns on either side. Stray cells there are refused."""
    columns, header = table.columns, table.header or [""] * len(table.columns)
    first, stop = 0, len(columns)
    while stop > 1 and not header[stop - 1] and (filled := _filled(columns[stop - 1])).mean() < 0.5:
        for i in np.flatnonzero(filled)[:1]:
            cells = listing((quote(column[i].as_py() or "") for column in columns[:stop]), most=6)
            raise ValueError(f"row {table.rows[i]} has more cells than the other rows: {cells}")
        stop -= 1
    while first + 1 < stop and not header[first] and not _filled(columns[first]).any():
        first += 1
    return Table(columns[first:stop], table.rows, table.header and header[first:stop])
