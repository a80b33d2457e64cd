"""Another solver's answer, as a table with a column for each of its vectors."""

from pathlib import Path

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.data.source import as_utf8, read_bytes
from qpsvm.data.words import listing, quote, tidy


def is_answer(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv")


def read_answer(path: Path, wanted: tuple[str, ...]) -> dict[str, Floats]:
    """Those of the wanted columns that the file has. A column may end before the others."""
    try:
        return _columns(path, wanted)
    except ValueError as error:
        raise ValueError(f"{path}: {tidy(str(error))}") from error


def _columns(path: Path, wanted: tuple[str, ...]) -> dict[str, Floats]:
    from qpsvm.data import delimited, numbers

    columns = delimited.read_delimited(as_utf8(read_bytes(path), None, []))
    names = [(column[0].as_py() or "").strip().lower() for column in columns]
    enough = [name for name in wanted if name in ("alpha", "x")]
    if not set(enough) & set(names):
        raise ValueError(
            f"an answer needs a column named {' or '.join(enough)}"
            f", but its first row has {listing(map(quote, names)) or 'nothing'}"
        )
    for column in [column for column in columns if column[0].as_py() is None]:
        if any(column.to_pylist()):
            raise ValueError("a row has more cells than the first; is a comma a decimal mark?")
    present = [name for name in wanted if name in names]
    for name in present:
        if names.count(name) > 1:
            raise ValueError(f"more than one column is named {name}")
    cells, found = [columns[names.index(name)][1:].fill_null("") for name in present], {}
    for name, column, mark in zip(
        present, cells, numbers.decimal_marks(cells, present), strict=True
    ):
        values = numbers.parse(column, mark) if len(column) else np.empty(0)
        filled = [bool(cell.strip()) for cell in column.to_pylist()]
        values = values[: np.flatnonzero(filled).max(initial=-1) + 1]
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            cell = quote(column[row].as_py())
            raise ValueError(f"{name} is {cell} in row {row + 2}, which is not a finite number")
        found[name] = values
    return found
