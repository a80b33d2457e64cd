"""Another solver's answer, as a table with a column for each of its vectors."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from qpsvm.common.arrays import Floats
from qpsvm.data.delimited import read_delimited
from qpsvm.data.features import numbers_in
from qpsvm.data.options import Options
from qpsvm.data.source import as_utf8, blamed_on, read_bytes
from qpsvm.data.table import Field
from qpsvm.data.words import listing, quote


def read_answer(path: Path, wanted: tuple[str, ...]) -> dict[str, Floats]:
    """Those of the wanted columns that the file has. A column may end before the others."""
    with blamed_on(path):
        sheet = read_delimited(as_utf8(read_bytes(path), Options()))
        names = [name.lower() for row in sheet[:1].records() for name in row]
        enough = [name for name in wanted if name in ("alpha", "x")]
        if not set(enough) & set(names):
            raise ValueError(
                f"an answer needs a column named {' or '.join(enough)}, "
                f"but its first row has {listing(map(quote, names)) or 'nothing'}"
            )
        if any(column[0].as_py() is None and any(column.to_pylist()) for column in sheet.columns):
            raise ValueError("a row has more cells than the first; is a comma a decimal mark?")
        for name in [name for name in wanted if names.count(name) > 1]:
            raise ValueError(f"more than one column is named {name}")
        fields = [f for f in replace(sheet[1:], header=names).fields if f.name in wanted]
        columns = zip(fields, numbers_in(fields, len(sheet) - 1), strict=True)
        return {field.name: _up_to_last(field, values) for field, values in columns}


def _up_to_last(field: Field, values: Floats) -> Floats:
    cells = [cell or "" for cell in field.cells.to_pylist()]
    values = values[: np.flatnonzero([bool(cell.strip()) for cell in cells]).max(initial=-1) + 1]
    for i in np.flatnonzero(~np.isfinite(values))[:1]:
        found = f"{field.name} is {quote(cells[i])} in row {field.rows[i]}"
        raise ValueError(f"{found}, which is not a finite number")
    return values
