"""Telling titles, names and units from data, in the first rows of a table."""

from collections import Counter

import numpy as np

from qpsvm.data.categories import as_number
from qpsvm.data.dataset import Schema
from qpsvm.data.numbers import is_missing, is_number
from qpsvm.data.options import Options
from qpsvm.data.words import MISSING, fold

LABEL_NAMES = frozenset({"class", "label", "labels", "target", "y", "outcome", "category"})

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
        top = full[0]
        # A title can have as many words as the table has columns. Then a second header follows.
        for i in full[1:4]:
            row, below = head[i], head[i + 1 :]
            apart = places[i] > places[i - 1] + 1
            # One word above numbers, right under a header, is a bad cell.
            if _count_names(row, below) < (1 if apart else 2):
                break
            if apart or any(head[top][usual[-1] + 1 :]) or not is_units(row, below):
                top = i
        if not any(sum(map(is_number, row)) > 1 for row in head[:top]):
            return top, True
    top = 0
    while top + 1 < len(head) and is_title(top):
        top += 1
    return top, options.header or is_header(top)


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
    if options.schema and (known := _known_as_header(row, options.schema)) is not None:
        return known
    below = [other for other in below if other != row] or below
    numbers = [j for j, cell in enumerate(row) if is_number(cell)]
    above_numbers, recurs, lone = [], [], []
    for j, cell in enumerate(row):
        if is_missing(cell) or is_number(cell):
            continue
        cells = [other[j] for other in below if not is_missing(other[j])]
        if cells and 2 * sum(map(is_number, cells)) >= len(cells):
            above_numbers.append(j)
        elif cells:
            sizes = Counter(map(fold, cells))
            recurs.append(fold(cell) in sizes)
            if len(cells) >= 5 * len(sizes):
                lone.append(j)
    if len(above_numbers) > len(numbers):
        return True
    if any(recurs) and (numbers or 2 * sum(recurs) >= len(recurs)):
        return False
    if not numbers:
        return True

    # Some names are numbers: wavelengths, years, or the 0, 1, 2 of a saved DataFrame.
    words = {fold(cell) for cell in row if cell and not is_number(cell)}
    if words & {*LABEL_NAMES - {"y"}, fold(str(options.label or ""))}:
        return True
    values = np.array([as_number(row[j]) or 0 for j in numbers])
    fractions = any(isinstance(as_number(other[j]), float) for other in below for j in numbers[:2])
    unlike_data = len(values) > 4 or (len(values) > 1 and fractions and values.dtype.kind == "i")
    steps = np.diff(values)
    if (steps == 1).all() and (values[0] == 0 or (values[0] == 1 and len(values) >= 10)):
        return unlike_data or not row[0]
    names_label = bool({0, len(row) - 1} & {*above_numbers, *lone})
    return names_label and unlike_data and bool((steps > 0).all() or (steps < 0).all())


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
