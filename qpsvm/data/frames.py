"""A DataFrame's raw columns, encoded as those of a training file were."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from qpsvm.data.dataset import Schema
from qpsvm.data.features import UNSEEN, table_dataset
from qpsvm.data.options import Options
from qpsvm.data.placement import prediction_roles
from qpsvm.data.table import Table
from qpsvm.data.words import match, tidy


def encoded(frame: Any, schema: Schema, gaps: bool) -> Any:
    """The features of a table's `schema`, with NaN for a missing number if `gaps` are allowed.

    A frame that already holds those features is taken as it is.
    """
    frame = frame if isinstance(frame, pd.DataFrame) else pa.table(frame).to_pandas()
    named = schema.named and not pd.api.types.is_integer_dtype(frame.columns)
    features = [name for column in schema.columns for name in column.feature_names]
    if named and schema.one_hot and set(features) <= set(frame.columns):
        return frame[features]
    numeric = frame.select_dtypes(["number", "bool"])
    if not named and numeric.shape[1] == frame.shape[1] == len(features):
        return frame
    X = _features(_table(frame, schema, named), schema)
    rows, places = (X != X).nonzero()  # only NaN differs from itself
    if len(rows) and not gaps:
        raise ValueError(
            f"X has no value at row {rows[0]}, column {features[places[0]]!r}, and the model was "
            "trained without --impute."
        )
    return X


def _features(table: Table, schema: Schema) -> Any:
    options = Options(schema=schema, keep_missing=True)
    try:
        roles = prediction_roles(table, schema, options)._replace(label=None, identifiers=[])
        X = table_dataset(table, roles, options).X
    except ValueError as error:
        raise ValueError(f"X: {str(error).replace('the file', 'X')}.") from error
    for note in options.notes:
        if note.startswith(UNSEEN):
            warnings.warn(f"X has categories {note}.", stacklevel=6)
    return X


def _table(frame: pd.DataFrame, schema: Schema, named: bool) -> Table:
    if not len(frame):
        raise ValueError("X has no rows.")
    names = [tidy(str(name)) for name in frame.columns]
    numeric = set(match([c.name for c in schema.columns if not c.categories], names))
    columns = [_cells(frame.iloc[:, j], named and j in numeric) for j in range(len(names))]
    return Table(columns, np.arange(len(frame)), names if named else None)


def _cells(column: pd.Series, as_numbers: bool) -> pa.ChunkedArray:
    if column.dtype.kind == "f" or (as_numbers and column.dtype.kind in "biu"):
        return pa.chunked_array(
            [pa.array(column.to_numpy(float, na_value=np.nan), from_pandas=True)]
        )
    return pa.chunked_array([column.astype("string").fillna("").to_numpy(object)], pa.string())
