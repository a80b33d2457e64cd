"""A DataFrame's raw columns, encoded as those of a training file were."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from qpsvm.data.categories import match
from qpsvm.data.dataset import Schema
from qpsvm.data.grid import Grid
from qpsvm.data.options import Options
from qpsvm.data.tables import features_for
from qpsvm.data.words import tidy


def encoded(frame: Any, schema: Schema, gaps: bool) -> Any:
    """The features of a table's `schema`, with NaN for a missing number if `gaps` are allowed.

    A frame that already holds those features is taken as it is.
    """
    frame = frame if isinstance(frame, pd.DataFrame) else pa.table(frame).to_pandas()
    named = schema.named and not pd.api.types.is_integer_dtype(frame.columns)
    features = [name for column in schema.columns for name in column.feature_names]
    if named and schema.one_hot and set(features) <= set(frame.columns):
        return frame[features]
    if not named and frame.select_dtypes(["number", "bool"]).shape[1] == frame.shape[1] == len(
        features
    ):
        return frame
    if not len(frame):
        raise ValueError("X has no rows.")
    names = [tidy(str(name)) for name in frame.columns]
    numeric = set(match([c.name for c in schema.columns if not c.categories], names))
    columns = [_cells(frame.iloc[:, j], named and j in numeric) for j in range(len(names))]
    grid, notes = Grid(columns, np.arange(len(frame)), names if named else None), list[str]()
    try:
        X = features_for(grid, schema, Options(schema=schema, keep_missing=True), notes)
    except ValueError as error:
        raise ValueError(f"X: {str(error).replace('the file', 'X')}.") from error
    rows, places = (X != X).nonzero()  # only NaN differs from itself
    if len(rows) and not gaps:
        raise ValueError(
            f"X has no value at row {rows[0]}, column {features[places[0]]!r}, and the model was "
            "trained without --impute."
        )
    for note in notes:
        warnings.warn(f"X has categories {note}.", stacklevel=5)
    return X


def _cells(column: pd.Series, as_numbers: bool) -> pa.ChunkedArray:
    if column.dtype.kind == "f" or (as_numbers and column.dtype.kind in "biu"):
        return pa.chunked_array(
            [pa.array(column.to_numpy(float, na_value=np.nan), from_pandas=True)]
        )
    return pa.chunked_array([column.astype("string").fillna("").to_numpy(object)], pa.string())
