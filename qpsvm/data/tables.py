"""From a table's cells to X and y."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from qpsvm.data import numbers
from qpsvm.data.categories import Coded, match, settle_spellings
from qpsvm.data.dataset import Column, Dataset, Schema
from qpsvm.data.grid import Grid, check_width
from qpsvm.data.labels import complete_rows, known_labels, learn_labels
from qpsvm.data.options import Options, option
from qpsvm.data.roles import Roles, as_table, prediction_roles, training_roles
from qpsvm.data.words import column_named, count, listing, quote

_MOST_DENSE_CELLS = 25_000_000


def read_table(grid: Grid, options: Options, notes: list[str]) -> Dataset:
    if options.schema is None:
        return _for_training(grid, options, notes)
    return _for_prediction(grid, options.schema, options, notes)


def _for_training(grid: Grid, options: Options, notes: list[str]) -> Dataset:
    roles, names = training_roles(grid, options, notes), grid.names
    assert roles.label is not None
    numeric, coded, rows = _values(grid, roles, options, notes)
    columns, blocks = [], []
    for j in roles.features:
        categories: tuple[str, ...] = ()
        if j in roles.text:
            cells = settle_spellings(coded[j], f"in {column_named(names[j])},", rows, options)
            categories = tuple(sorted(cells.values))
            blocks.append(np.array(match(cells.values, categories))[cells.codes])
        else:
            blocks.append(numeric[j])
        columns.append(Column(names[j], j + 1, categories))
    if text := [quote(column.name) for column in columns if column.categories]:
        notes.append(f"one-hot encoded {listing(text, most=5)}")
    X = _matrix(columns, blocks)
    schema = Schema(
        n_features=X.shape[1],
        columns=tuple(columns),
        label=Column(names[roles.label], roles.label + 1),
        n_columns=len(names),
        named=grid.header is not None,
    )
    y, schema = learn_labels(coded[roles.label], rows, schema, options)
    return Dataset(X, y, schema, rows)


def _for_prediction(grid: Grid, trained: Schema, options: Options, notes: list[str]) -> Dataset:
    check_width(len(trained.columns) or trained.n_features)
    schema = as_table(trained)
    roles = prediction_roles(grid, schema, options, notes)
    numeric, coded, rows = _values(grid, roles, options, notes)
    blocks, unseen = [], []
    for j, column in zip(roles.features, schema.columns, strict=True):
        if column.categories:
            found = match(coded[j].values, column.categories)
            blocks.append(np.array(found)[coded[j].codes])
            new = tuple(value for value, i in zip(coded[j].values, found, strict=True) if i < 0)
            unseen += replace(column, categories=new).feature_names if new else []
        else:
            blocks.append(numeric[j])
    if unseen:
        notes.append(f"not seen in training, so all zeros: {listing(map(quote, unseen), most=5)}")
    y = None if roles.label is None else known_labels(coded[roles.label], schema, notes)
    return Dataset(_matrix(list(schema.columns), blocks), y, trained, rows)


def _values(
    grid: Grid, roles: Roles, options: Options, notes: list[str]
) -> tuple[dict[int, np.ndarray], dict[int, Coded], np.ndarray]:
    """The numeric columns, the text and label columns, and the places of the complete rows."""
    names = grid.names
    numeric = _numeric_columns(grid, [j for j in roles.features if j not in roles.text], options)
    coded = {j: grid.coded(j) for j in roles.text}
    missing = {j: np.isnan(values) for j, values in numeric.items()}
    missing |= {j: grid.columns[j].is_null().to_numpy() for j in roles.text}
    if roles.label is not None:
        coded[roles.label] = grid.coded(roles.label)
        missing[roles.label] = coded[roles.label].missing
    masks = {column_named(names[j]): missing[j] for j in sorted(missing)}
    used = complete_rows(masks, grid.rows, options, notes)
    if not used.all():
        numeric = {j: values[used] for j, values in numeric.items()}
        coded = {j: cells.take(used) for j, cells in coded.items()}
    return numeric, coded, grid.rows[used]


def _numeric_columns(grid: Grid, indices: list[int], options: Options) -> dict[int, np.ndarray]:
    names, columns = grid.names, [grid.columns[j] for j in indices]
    if options.decimal:
        marks = [options.decimal] * len(indices)
    else:
        marks = numbers.decimal_marks(columns, [names[j] for j in indices])
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        parsed = dict(zip(indices, pool.map(numbers.parse, columns, marks), strict=True))
    for j, values in parsed.items():
        if (bad := np.isinf(values)).any():
            i = int(np.argmax(bad))
            advice = f"correct it, or leave the column out with {option('drop', '[...]')}"
            if options.schema is None:
                advice += f", or read it as text with {option('categorical', '[...]')}"
            raise ValueError(
                f"row {grid.rows[i]}, {column_named(names[j])}: "
                f"{quote(grid.columns[j][i].as_py())} is not a finite number "
                f"({count(int(bad.sum()), 'such cell')}); {advice}"
            )
    return parsed


def _matrix(columns: list[Column], blocks: list[np.ndarray]) -> np.ndarray | sparse.csr_matrix:
    """Numbers and one-hot codes side by side. A code of -1 sets nothing."""
    starts = np.cumsum([0, *(len(column.categories) or 1 for column in columns)])
    n, d = len(blocks[0]), int(starts[-1])
    if not any(column.categories for column in columns):
        return np.array(blocks).T
    values, indices = np.empty((n, len(columns))), np.tile(starts[:-1], (n, 1))
    for k, (column, block) in enumerate(zip(columns, blocks, strict=True)):
        values[:, k] = block >= 0 if column.categories else block
        if column.categories:
            indices[:, k] += np.maximum(block, 0)
    row_starts = np.arange(n + 1) * len(columns)
    X = sparse.csr_matrix((values.ravel(), indices.ravel(), row_starts), shape=(n, d))
    X.eliminate_zeros()
    return X if n * d > _MOST_DENSE_CELLS and d > 4 * len(columns) else X.toarray()
