"""Telling titles, names and units from data, in the first rows of a table."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from qpsvm.data.dataset import Schema
from qpsvm.data.numbers import is_missing, is_number
from qpsvm.data.options import Options
from qpsvm.data.words import LABEL_NAMES, MISSING, as_number, fold

Row = list[str]


def find_top(head: list[Row], places: np.ndarray, options: Options) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row is a header."""
    body = head[len(head) // 2 :]
    usual = [j for j in range(len(head[0])) if 2 * sum(bool(row[j]) for row in body) > len(body)]

    def is_header(i: int) -> bool:
        return options.header is not False and _is_header(head[i], head[i + 1 :], options)

    def is_title(i: int) -> bool:
        words = [j for j, cell in enumerate(head[i]) if cell]
        short = 2 * len(words) <= len(usual) and words[:1] <= usual[:1]
        return short and not any(map(is_number, head[i])) and _is_header(head[i], body, options)

    # The first column does not count, since a saved index has no name.
    full = [i for i, row in enumerate(head) if all(row[j] for j in usual[1:] or usual)]
    if full and is_header(full[0]):
        top = _last_header(head, places, full[:4], usual)
        if not any(sum(map(is_number, row)) > 1 for row in head[:top]):
            return top, True
    top = next((i for i in range(len(head) - 1) if not is_title(i)), len(head) - 1)
    return top, options.header or is_header(top)


def _last_header(head: list[Row], places: np.ndarray, full: list[int], usual: list[int]) -> int:
    """A title can have as many words as the table has columns. Then a second header follows."""
    top = full[0]
    for i in full[1:]:
        row, below, apart = head[i], head[i + 1 :], places[i] > places[i - 1] + 1
        if _count_names(row, below) < (1 if apart else 2):  # one, under a header, is a bad cell
            break
        if apart or any(head[top][usual[-1] + 1 :]) or not is_units(row, below):
            top = i
    return top


def is_units(row: Row, below: list[Row]) -> bool:
    """Whether the row holds nothing but dashes, and words above numbers."""
    words = [j for j, cell in enumerate(row) if cell.strip("-:")]
    if not below or any(is_number(row[j]) or row[j] in MISSING for j in words):
        return False
    return all(is_number(other[j]) for j in words for other in below if other[j])


def _count_names(row: Row, below: list[Row]) -> int:
    """How many words stand above numbers, if the row holds only words that no later row repeats."""
    words = [j for j, cell in enumerate(row) if not is_missing(cell)]
    if any(is_number(row[j]) or any(other[j] == row[j] for other in below) for j in words):
        return 0
    return sum(is_number(other[j]) for other in below[-1:] for j in words)


def _is_header(row: Row, below: list[Row], options: Options) -> bool:
    """Words above numbers are names, and words that come again in their column are values."""
    if options.schema and (known := _known_as_header(row, options.schema)) is not None:
        return known
    below = [other for other in below if other != row] or below
    n_numbers = sum(map(is_number, row))
    above_numbers = (cells for _, cells in _under_words(row, below) if _mostly_numbers(cells))
    if any(islice(above_numbers, n_numbers, None)):  # there are more of those than numbers
        return True
    under = dict(_under_words(row, below))
    text = {j: cells for j, cells in under.items() if not _mostly_numbers(cells)}
    recurring = sum(fold(row[j]) in map(fold, cells) for j, cells in text.items())
    if recurring and (n_numbers or 2 * recurring >= len(text)):
        return False
    return not n_numbers or _names_the_label(row, options) or _numbers_are_names(row, below, under)


def _under_words(row: Row, below: list[Row]) -> Iterator[tuple[int, list[str]]]:
    """Each word's place in the row, with the values below it if there are any."""
    for j, cell in enumerate(row):
        is_word = not (is_missing(cell) or is_number(cell))
        if is_word and (cells := [other[j] for other in below if not is_missing(other[j])]):
            yield j, cells


def _mostly_numbers(cells: list[str]) -> bool:
    return 2 * sum(map(is_number, cells)) >= len(cells)


def _names_the_label(row: Row, options: Options) -> bool:
    words = {fold(cell) for cell in row if cell and not is_number(cell)}
    return bool(words & {*LABEL_NAMES - {"y"}, fold(str(options.label or ""))})


def _numbers_are_names(row: Row, below: list[Row], under: dict[int, list[str]]) -> bool:
    """Whether they are the 0, 1, 2 of a saved DataFrame, or years or wavelengths by a label."""
    numbers = [j for j, cell in enumerate(row) if is_number(cell)]
    values = np.array([as_number(row[j]) or 0 for j in numbers])
    unlike_data = _unlike_data(values, [other[j] for other in below for j in numbers[:2]])
    steps = np.diff(values)
    if (steps == 1).all() and (values[0] == 0 or (values[0] == 1 and len(values) >= 10)):
        return unlike_data or not row[0]
    ends = [under[j] for j in (0, len(row) - 1) if j in under]
    return unlike_data and any(map(_may_be_labels, ends)) and set(np.sign(steps)) in ({1}, {-1})


def _unlike_data(values: np.ndarray, below: list[str]) -> bool:
    """Whether they are too many to be in order by chance, or are whole and above fractions."""
    fractions = any(isinstance(as_number(cell), float) for cell in below)
    return len(values) > 4 or (len(values) > 1 and fractions and values.dtype.kind == "i")


def _may_be_labels(cells: list[str]) -> bool:
    return _mostly_numbers(cells) or len(cells) >= 5 * len(set(map(fold, cells)))


def _known_as_header(row: Row, schema: Schema) -> bool | None:
    """Whether the row holds the training file's names or its values. None if neither."""
    words = {fold(cell) for cell in row if cell}
    found = sum(fold(column.name) in words for column in schema.columns)
    # Names that are numbers could be a row of data, unless all of them are there.
    enough = len(schema.columns) if any(map(is_number, words)) else len(schema.columns) // 2 + 1
    if schema.named and found >= enough:
        return True
    values = [value for column in schema.columns for value in column.categories]
    known = {fold(value) for value in (*values, *schema.spellings) if not is_number(value)}
    return False if words & known else None
