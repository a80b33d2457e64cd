"""The cells of a table, and where in them the header and the data are."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qpsvm.data.categories import Coded, as_number
from qpsvm.data.numbers import is_missing, is_number, is_text
from qpsvm.data.options import Options
from qpsvm.data.words import MISSING, count, fold, listing, quote, tidy

MAX_COLUMNS = 200_000
LABEL_NAMES = frozenset({"class", "label", "labels", "target", "y", "outcome", "category"})
_HEAD = 60
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|average|mean|合计|总计|合計|итого):?")


@dataclass(frozen=True)
class Grid:
    """Columns of text or numbers. In text, null is a cell that a short row lacks."""

    columns: list[pa.ChunkedArray]
    rows: np.ndarray
    header: list[str] | None = None
    nominal: frozenset[int] = frozenset()  # columns that the file declares to be categories
    _coded: dict[int, Coded] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """A distinct name for every column."""
        header = self.header or [""] * len(self.columns)
        seen: Counter[str] = Counter()
        names = []
        for position, name in enumerate(header, 1):
            name = name or f"column {position}"
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return names

    def coded(self, j: int) -> Coded:
        if j not in self._coded:
            cells = pc.dictionary_encode(self.columns[j], null_encoding="encode").combine_chunks()
            values = cells.dictionary.cast(pa.string()).fill_null("").to_pylist()
            self._coded[j] = Coded(values, cells.indices.to_numpy()).tidied()
        return self._coded[j]

    def is_empty(self, j: int) -> bool:
        column = self.columns[j]
        if not is_text(column):
            return bool(pc.all(column.is_null(nan_is_null=True)).as_py())
        return is_missing(column[0].as_py() or "") and self.coded(j).values == [""]


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"the table has {n_columns:,} columns, past the limit of {MAX_COLUMNS:,}")


def columns_of(records: Sequence[Sequence[str]]) -> list[pa.ChunkedArray]:
    check_width(max(map(len, records), default=0))
    return [pa.chunked_array([cells], pa.string()) for cells in zip_longest(*records)]


def find_table(columns: list[pa.ChunkedArray], options: Options, notes: list[str]) -> Grid:
    """The table in a sheet of text: without title, totals, empty rows and empty margins."""
    columns, rows = _without_blanks(columns)
    cells = [[(cell or "").strip() for cell in column[:_HEAD].to_pylist()] for column in columns]
    head = [list(record) for record in zip(*cells, strict=True)]
    top, has_header = _find_top(head, rows, options)
    if top:
        notes.append(f"left out {count(top, 'row')} above the table")
    start, stop = top + has_header, len(rows)
    if has_header and len(head) > start + 1 and _is_units(head[start], head[start + 1 :]):
        notes.append(f"left out row {rows[start]} (units)")
        start += 1
    if start == stop:
        raise ValueError("there is a header but no rows of data")
    header = [column[top].as_py() for column in columns] if has_header else None
    if _ends_in_totals(columns):
        stop -= 1
        notes.append(f"left out row {rows[-1]} (totals)")
    columns, rows = [column[start:stop] for column in columns], rows[start:stop]
    if header and header[-1] is None and _has_row_names(header, columns):
        header = ["", *header[:-1]]
    return _without_margins(Grid(columns, rows, header and [tidy(name or "") for name in header]))


def _filled(column: pa.ChunkedArray) -> np.ndarray:
    return pc.not_equal(pc.utf8_trim(column, " \t\0\x1a\xa0"), "").fill_null(False).to_numpy()


def _without_blanks(columns: list[pa.ChunkedArray]) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    blank = np.arange(len(columns[0]) if columns else 0)
    used = np.ones(len(blank), dtype=bool)
    for column in columns:
        if len(blank):
            blank = blank[~_filled(column if len(blank) == len(used) else column.take(blank))]
    used[blank] = False
    if not used.any():
        raise ValueError("there are no rows of data")
    return [c.filter(used) for c in columns] if len(blank) else columns, np.flatnonzero(used) + 1


def _find_top(head: list[list[str]], rows: np.ndarray, options: Options) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row is a header."""
    body = head[len(head) // 2 :]
    usual = [j for j in range(len(head[0])) if 2 * sum(bool(row[j]) for row in body) > len(body)]

    def is_header(i: int) -> bool:
        return options.header is not False and _is_header(head[i], head[i + 1 :], options)

    # The first column does not count, since a saved index has no name.
    full = [i for i, row in enumerate(head) if all(row[j] for j in usual[1:] or usual)]
    if full and is_header(top := full[0]):
        # Words above an empty row are a title, however many they are, if a header follows.
        for i in full[1:4]:
            if rows[i] > rows[i - 1] + 1 and not any(map(is_number, head[i])) and is_header(i):
                return i, True
        if top == 0 or not any(sum(map(is_number, row)) > 1 for row in head[:top]):
            return top, True
    top = 0
    while top + 1 < len(head) and len(usual) > 1 and _is_title(head[top], usual[0]):
        top += 1
    return top, options.header or is_header(top)


def _is_title(row: list[str], first_column: int) -> bool:
    words = [j for j, cell in enumerate(row) if cell]
    return len(words) == 1 and words[0] <= first_column and not is_number(row[words[0]])


def _is_header(row: list[str], below: list[list[str]], options: Options) -> bool:
    if (schema := options.schema) and schema.label:
        words = {fold(cell) for cell in row}
        found = sum(fold(column.name) in words for column in schema.columns)
        values = {fold(value) for column in schema.columns for value in column.categories}
        if schema.named and 2 * found > len(schema.columns):
            return True
        if words & (values | set(map(fold, schema.spellings))) - {""}:
            return False
    if not below:
        return not any(map(is_number, row))

    names, numbers, recurs, alone = [], [], [], []
    for j, cell in enumerate(row):
        if is_missing(cell):
            continue
        if is_number(cell):
            numbers.append(j)
            continue
        cells = [other[j] for other in below if not is_missing(other[j])]
        if cells and 2 * sum(map(is_number, cells)) >= len(cells):
            names.append(j)
        elif cells:
            sizes = Counter(map(fold, cells))
            recurs.append(fold(cell) in sizes)
            alone.append(not recurs[-1] and len(cells) >= 10 and min(sizes.values()) > 2)
    if len(names) > len(numbers):
        return True
    if any(recurs) and (numbers or 2 * sum(recurs) >= len(recurs)):
        return False
    if not numbers:
        return True

    # Some names are numbers: wavelengths, years, or the 0, 1, 2 of a saved DataFrame.
    words = {fold(cell) for cell in row if not is_number(cell)}
    if isinstance(options.label, str) and fold(options.label) in words:
        return True
    if [row[j] for j in numbers] == [str(j) for j in range(len(numbers))] and len(numbers) > 1:
        first_two = (as_number(other[j]) for other in below for j in numbers[:2])
        if not row[0] or any(isinstance(value, float) for value in first_two):
            return True
    steps = np.diff([as_number(row[j]) or 0 for j in numbers])
    in_order = bool((steps > 0).all() or (steps < 0).all())
    label_like = {fold(row[j]) for j in range(len(row))} & LABEL_NAMES
    return bool(label_like) or (in_order and len(numbers) > 3 and bool(names or any(alone)))


def _is_units(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row holds nothing but dashes, and words above numbers."""
    words = [j for j, cell in enumerate(row) if cell.strip("-:")]
    misplaced = all(is_number(other[j]) for j in words for other in below if other[j])
    return misplaced and not any(is_number(row[j]) or row[j] in MISSING for j in words)


def _ends_in_totals(columns: list[pa.ChunkedArray]) -> bool:
    for column in columns:
        if word := (column[-1].as_py() or "").strip():
            return bool(_TOTAL.fullmatch(fold(word))) and column.to_pylist().count(word) <= 1
    return False


def _has_row_names(header: list[str | None], columns: list[pa.ChunkedArray]) -> bool:
    """Whether the header is one name short because R wrote row names, which have none."""
    distinct = len(columns[0].unique()) == len(columns[0])
    return header.count(None) == 1 and distinct and bool(_filled(columns[-1]).all())


def _without_margins(grid: Grid) -> Grid:
    """Without the unnamed empty columns on either side. Stray cells there are refused."""
    columns, header = grid.columns, grid.header or [""] * len(grid.columns)
    first, stop = 0, len(columns)
    while stop > 1 and not header[stop - 1]:
        filled = _filled(columns[stop - 1])
        if 2 * filled.sum() >= len(filled):
            break
        if filled.any():
            i = int(np.argmax(filled))
            cells = listing((quote(column[i].as_py() or "") for column in columns[:stop]), most=6)
            raise ValueError(f"row {grid.rows[i]} has more cells than the other rows: {cells}")
        stop -= 1
    while first + 1 < stop and not header[first] and not _filled(columns[first]).any():
        first += 1
    return Grid(columns[first:stop], grid.rows, grid.header and header[first:stop])
