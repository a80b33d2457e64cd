"""Cells from a Parquet file."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qpsvm.data.options import Options
from qpsvm.data.source import check_size
from qpsvm.data.table import Table, check_width
from qpsvm.data.words import listing, quote, tidy


def read_parquet(content: bytes, options: Options) -> Table:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.py_buffer(content))
        check_width(file.metadata.num_columns)
        check_size(8 * file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    except (pa.ArrowException, OSError, json.JSONDecodeError) as error:
        raise ValueError(f"cannot read the Parquet file: {error}") from error
    index = {
        name: _numbers_or_text(table[name], name) for name in table.column_names if name in index
    }
    if index:
        options.notes.append(f"left out {listing(map(quote, index))} (saved index)")
        table = table.drop_columns(list(index))
    if not (table.num_rows and table.num_columns):
        raise ValueError("there are no rows of data")
    names = [tidy(name) for name in table.column_names]
    columns = list(map(_numbers_or_text, table.columns, names))
    return Table(columns, np.arange(1, table.num_rows + 1), names, index=index)


def _numbers_or_text(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    try:
        text = column.cast(pa.string())
    except pa.ArrowException as error:
        raise ValueError(
            f"column {quote(name)} holds {column.type}, not numbers or text"
        ) from error
    if pa.types.is_boolean(column.type):
        text = pc.utf8_capitalize(text)  # as pandas writes them to a CSV
    return text.fill_null("")
