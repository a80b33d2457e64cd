"""From a table's cells to X and y."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from qpsvm.data import numbers
from qpsvm.data.categories import Coded, match, settle_spellings
from qpsvm.data.dataset import Column, Dataset, Schema
from qpsvm.data.gaps import rows_to_use
from qpsvm.data.grid import Grid
from qpsvm.data.labels import read_labels, with_gaps
from qpsvm.data.matrices import Features, fitted_to
from qpsvm.data.options import Options, option
from qpsvm.data.placement import identifiers_in, prediction_roles
from qpsvm.data.roles import Roles, training_roles
from qpsvm.data.words import column_named, count, listing, quote

_MOST_DENSE_CELLS = 25_000_000
_UNSEEN = "not seen in training, so all zeros"
_AS_TEXT = option("categorical", "[...]")


def read_table(grid: Grid, options: Options, notes: list[str]) -> Dataset:
    if options.schema is None:
        return _for_training(grid, options, notes)
    return _for_prediction(grid, options.schema, options, notes)


def _for_training(grid: Grid, options: Options, notes: list[str]) -> Dataset:
    roles, names = training_roles(grid, options, notes), grid.names
    coded = {j: grid.coded(j) for j in roles.text}
    numeric, coded, rows, weights = _values(grid, roles, coded, options, notes)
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
        label=None if roles.label is None else Column(names[roles.label], roles.label + 1),
        n_columns=len(names),
        named=grid.header is not None,
        identifiers=tuple(names[j] for j in roles.identifiers),
        task=options.task,
    )
    y, schema = _y(roles.label, numeric, coded, rows, schema, options, notes)
    return Dataset(X, y, schema, rows, weights=weights)


def features_for(grid: Grid, trained: Schema, options: Options, notes: list[str]) -> Features:
    """X alone, whatever the other columns hold. The only note is on unseen categories."""
    roles, schema = prediction_roles(grid, trained, options, [])
    remarks: list[str] = []
    X = _placed(grid, replace(roles, label=None), schema, options, remarks).X
    notes += [remark for remark in remarks if remark.startswith(_UNSEEN)]
    return X


def _for_prediction(grid: Grid, trained: Schema, options: Options, notes: list[str]) -> Dataset:
    roles, schema = prediction_roles(grid, trained, options, notes)
    data = _placed(grid, roles, schema, options, notes)
    used = np.isin(grid.rows, data.rows)
    identifiers = {
        name: cells.to_numpy()[used]
        if numbers.is_text(cells)
        else np.array(cells.to_pylist())[used]
        for name, cells in identifiers_in(grid, roles, trained, options).items()
    }
    X = fitted_to(trained, data.X, False, notes)
    return replace(data, X=X, schema=trained, identifiers=identifiers)


def _placed(
    grid: Grid, roles: Roles, schema: Schema, options: Options, notes: list[str]
) -> Dataset:
    """The data, with the columns in these `roles` read as the schema's were."""
    known = {j: column.categories for j, column in zip(roles.features, schema.columns, strict=True)}
    coded = {j: grid.coded(j, known[j]) for j in roles.text}
    numeric, coded, rows, weights = _values(grid, roles, coded, options, notes)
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
        notes.append(f"{_UNSEEN}: {listing(map(quote, unseen), most=5)}")
    y, _ = _y(roles.label, numeric, coded, rows, schema, options, notes)
    return Dataset(_matrix(list(schema.columns), blocks), y, schema, rows, weights=weights)


def _y(
    label: int | None,
    numeric: dict[int, np.ndarray],
    coded: dict[int, Coded],
    rows: np.ndarray,
    schema: Schema,
    options: Options,
    notes: list[str],
) -> tuple[np.ndarray | None, Schema]:
    if label is None:
        return None, schema
    if schema.task == "regression":
        return with_gaps(numeric[label], np.isnan(numeric[label])), schema
    return read_labels(coded[label], rows, schema, options, notes)


def _values(
    grid: Grid, roles: Roles, coded: dict[int, Coded], options: Options, notes: list[str]
) -> tuple[dict[int, np.ndarray], dict[int, Coded], np.ndarray, np.ndarray | None]:
    """The numeric columns, the coded ones, the places and the weights of the complete rows."""
    names, label = grid.names, roles.label
    plain = [j for j in roles.features if j not in roles.text]
    target = label if options.task == "regression" else None
    numeric = _numeric_columns(grid, plain, target, options)
    missing = {j: np.isnan(numeric[j]) for j in plain}
    missing |= {j: grid.columns[j].is_null().to_numpy() for j in roles.text}
    if label is not None and target is None:
        coded = coded | {label: grid.coded(label, options.known_labels)}
    unlabelled = {}
    if label is not None and options.needs_labels:
        mask = coded[label].missing if target is None else np.isnan(numeric[label])
        unlabelled[column_named(names[label])] = mask
    masks = {column_named(names[j]): missing[j] for j in sorted(missing)}
    used = rows_to_use(masks, unlabelled, grid.rows, options, notes)
    if not used.all():
        numeric = {j: values[used] for j, values in numeric.items()}
        coded = {j: cells.take(used) for j, cells in coded.items()}
    return numeric, coded, grid.rows[used], None if grid.weights is None else grid.weights[used]


def _numeric_columns(
    grid: Grid, features: list[int], target: int | None, options: Options
) -> dict[int, np.ndarray]:
    indices = features if target is None else [*features, target]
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
            advice = "correct it"
            if j == target:
                advice += f", or name another target with {option('label', '...')}"
            elif options.schema is None:  # a trained model needs the column, and as numbers
                advice += f", or leave the column out with {option('drop', '[...]')}"
                if len(grid.columns[j].unique()) <= min(20, len(values) / 3):
                    advice += f", or if it holds categories, name it with {_AS_TEXT}"
            raise ValueError(
                f"row {grid.rows[i]}, {column_named(names[j])}: "
                f"{quote(grid.columns[j][i].as_py())} is not a finite number "
                f"({count(int(bad.sum()), 'such cell')}); {advice}"
            )
    return parsed


def _matrix(columns: list[Column], blocks: list[np.ndarray]) -> Features:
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
