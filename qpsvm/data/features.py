"""From a table's columns, in their roles, to X and y."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from qpsvm.common.messages import argument
from qpsvm.data import numbers
from qpsvm.data.categories import Coded, settle_spellings
from qpsvm.data.dataset import Column, Dataset, Schema
from qpsvm.data.gaps import rows_to_use
from qpsvm.data.labels import Labels, read_labels
from qpsvm.data.matrices import Features, fitted_to
from qpsvm.data.options import DROP, LABEL, Options
from qpsvm.data.roles import Roles
from qpsvm.data.table import Field, Table, names_of
from qpsvm.data.words import count, listing, match, quote

UNSEEN = "not seen in training, so all zeros"
_MOST_DENSE_CELLS = 25_000_000


def table_dataset(table: Table, roles: Roles, options: Options) -> Dataset:
    numeric = [field for field in roles.features if field not in roles.text]
    values, labels = _parsed(numeric, roles.label, len(table), options)
    gaps = dict(zip(numeric, np.isnan(values), strict=True))
    gaps |= {field: field.cells.is_null().to_numpy() for field in roles.text}
    named_gaps = {str(field): gaps[field] for field in roles.features}
    used = rows_to_use(named_gaps, str(roles.label), labels, table.rows, options)

    coded = {field: field.coded(known)[used] for field, known in roles.text.items()}
    if schema := options.schema:
        _note_unseen(coded, schema, options)
    else:
        coded = {f: settle_spellings(cells, f"in {f},", options) for f, cells in coded.items()}
        schema = _learnt_schema(table, roles, coded, options)
    X: Features = values.T if used.all() else values[:, used].T
    if coded:
        X = _encoded(X, [coded.get(field) for field in roles.features], schema)
    y, schema = read_labels(labels, used, schema, options)
    weights = None if table.weights is None else table.weights[used]
    data = Dataset(X, y, schema, table.rows[used], weights=weights)
    if options.schema is None:
        return data
    naming = table.index | {field.name: field.cells for field in roles.identifiers}
    identifiers = {name: _as_written(cells)[used] for name, cells in naming.items()}
    return replace(data, X=fitted_to(schema, X, False, options), identifiers=identifiers)


def _as_written(cells: pa.ChunkedArray) -> np.ndarray:
    return cells.to_numpy() if numbers.is_text(cells) else np.array(cells.to_pylist())


def _learnt_schema(
    table: Table, roles: Roles, coded: dict[Field, Coded], options: Options
) -> Schema:
    if coded:
        options.notes.append(f"one-hot encoded {names_of(coded, most=5)}")
    categories = {field: tuple(sorted(cells.values)) for field, cells in coded.items()}
    columns = tuple(Column(f.name, f.position, categories.get(f, ())) for f in roles.features)
    return Schema(
        n_features=sum(len(column.categories) or 1 for column in columns),
        columns=columns,
        label=Column(roles.label.name, roles.label.position) if roles.label else None,
        n_columns=len(table.fields),
        named=table.header is not None,
        identifiers=tuple(field.name for field in roles.identifiers),
        task=options.task,
    )


def _parsed(
    numeric: list[Field], label: Field | None, n: int, options: Options
) -> tuple[np.ndarray, Labels | None]:
    """A row of doubles for each numeric column, and the labels."""
    target = label if options.task == "regression" else None
    fields = [*numeric, target] if target else numeric
    values = numbers_in(fields, n, options.decimal)
    for field, column in zip(fields, values, strict=True):
        if (bad := np.isinf(column)).any():
            raise _no_number(field, bad, field is target, options)
    if target:
        return values[:-1], values[-1]
    return values, label.coded(options.known_labels) if label else None


def numbers_in(fields: list[Field], n: int, decimal: str | None = None) -> np.ndarray:
    """A row of n doubles for each column: NaN for a missing value, infinite for any other text."""
    marks = [decimal] * len(fields) if decimal else _decimal_marks(fields)
    values = np.empty((len(fields), n))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(numbers.parse, (field.cells for field in fields), marks, values))
    return values


def _decimal_marks(fields: list[Field]) -> list[str]:
    """Each column's decimal mark, by its own values or, where they read both ways, the table's."""
    if not any(field.has_commas for field in fields):
        return ["."] * len(fields)
    own = [numbers.decimal_mark(f.sample) if numbers.is_text(f.cells) else None for f in fields]
    seen = set(own) - {None}
    common = seen.pop() if len(seen) == 1 else None
    for field in [f for f, mark in zip(fields, own, strict=True) if not (mark or common)]:
        if cell := next(filter(numbers.TWO_WAYS.fullmatch, field.sample), None):
            doubt = f"{field}: the comma in {quote(cell)} may mark decimals or thousands; "
            raise ValueError(doubt + "name the decimal mark with " + argument("decimal", ...))
    return [mark or common or "." for mark in own]


def _no_number(field: Field, bad: np.ndarray, is_target: bool, options: Options) -> ValueError:
    i = int(np.argmax(bad))
    message = (
        f"row {field.rows[i]}, {field}: {quote(field.cells[i].as_py())} is not a finite number "
        f"({count(int(bad.sum()), 'such cell')}); correct it"
    )
    if is_target:
        message += ", or name another target with " + LABEL
    elif options.schema is None:  # a trained model needs the column, and as numbers
        message += ", or leave the column out with " + DROP
        if field.n_distinct <= min(20, len(bad) / 3):
            message += ", or if it holds categories, name it with " + argument("categorical", ...)
    return ValueError(message)


def _encoded(numeric: np.ndarray, coded: list[Coded | None], schema: Schema) -> Features:
    """The numbers and the one-hot codes side by side. An unknown category sets nothing."""
    n, width, d = len(numeric), len(coded), schema.n_features
    starts = np.cumsum([0, *(len(column.categories) or 1 for column in schema.columns)])
    values, indices = np.empty((n, width)), np.tile(starts[:-1], (n, 1))
    values[:, [cells is None for cells in coded]] = numeric
    for k, cells in enumerate(coded):
        if cells is not None:
            places = np.array(match(cells.values, schema.columns[k].categories))[cells.codes]
            values[:, k] = places >= 0
            indices[:, k] += np.maximum(places, 0)
    X = sparse.csr_matrix((values.ravel(), indices.ravel(), np.arange(n + 1) * width), (n, d))
    X.eliminate_zeros()
    return X if n * d > _MOST_DENSE_CELLS and d > 4 * width else X.toarray()


def _note_unseen(coded: dict[Field, Coded], schema: Schema, options: Options) -> None:
    columns = [column for column in schema.columns if column.categories]
    unseen = [
        quote(column.feature_name(value))
        for column, cells in zip(columns, coded.values(), strict=True)
        for value, i in zip(cells.values, match(cells.values, column.categories), strict=True)
        if i < 0
    ]
    if unseen:
        options.notes.append(f"{UNSEEN}: {listing(unseen, most=5)}")
