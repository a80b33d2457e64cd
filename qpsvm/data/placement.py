"""Where a model's columns are in a table for prediction."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from qpsvm.data.categories import as_number, match
from qpsvm.data.dataset import Column, Schema
from qpsvm.data.grid import Grid, check_width
from qpsvm.data.headers import LABEL_NAMES
from qpsvm.data.numbers import is_numeric
from qpsvm.data.options import Options, option
from qpsvm.data.roles import Roles, find_column, find_columns
from qpsvm.data.uses import (
    NAMING_ROWS,
    holds_text,
    named_as_identifier,
    why_no_feature,
    why_no_target,
)
from qpsvm.data.words import column_named, count, fold, listing, quote


def prediction_roles(
    grid: Grid, schema: Schema, options: Options, notes: list[str]
) -> tuple[Roles, Schema]:
    """The roles, and the schema with a column for each feature of them."""
    names = grid.names
    label = None if options.label is None else find_column(grid, options.label)
    dropped = find_columns(grid, options.drop)
    present = [j for j in range(len(names)) if j not in dropped and j != label]
    if schema.named and grid.header:
        features, found = _by_name(grid, schema)
    elif schema.columns:
        features, found = _by_position(grid, present, schema, label is None)
    else:
        features, found = _in_order(grid, present, schema, options)
        check_width(len(features))
        schema = replace(schema, columns=tuple(Column(names[j], j + 1) for j in features))
    label = found if label is None else label
    if label is not None and (label in dropped or grid.is_empty(label)):
        label = None
    if unused := sorted(set(range(len(names))) - {*features, label}):
        notes.append(f"left out {listing(quote(names[j]) for j in unused)}")
    text = {j for j, column in zip(features, schema.columns, strict=True) if column.categories}
    return Roles(features, text, label), schema


def identifiers_in(
    grid: Grid, roles: Roles, schema: Schema, options: Options
) -> dict[str, pa.ChunkedArray]:
    """The unused columns that name the rows: those that did in training, and any that look it."""
    used = {*roles.features, roles.label, *find_columns(grid, options.drop)}
    known = match(schema.identifiers, grid.names)

    def names_rows(j: int) -> bool:
        if j in known or named_as_identifier(grid, j):
            return True
        return why_no_feature(grid, j, holds_text(grid, j)) in NAMING_ROWS

    unused = [j for j in range(len(grid.columns)) if j not in used]
    return grid.index | {grid.names[j]: grid.columns[j] for j in unused if names_rows(j)}


def _share_of_classes(grid: Grid, j: int, schema: Schema) -> float:
    """How many of a column's values are the model's classes. All are, if it is empty."""
    coded = grid.coded(j, schema.spellings)
    known = (np.array(match(coded.values, schema.classes)) >= 0)[coded.codes][~coded.missing]
    return float(known.mean()) if len(known) else 1.0


def _by_name(grid: Grid, schema: Schema) -> tuple[list[int], int | None]:
    names = grid.names
    features = match([column.name for column in schema.columns], names)
    if lost := [quote(c.name) for c, j in zip(schema.columns, features, strict=True) if j < 0]:
        raise ValueError(
            f"the model needs {count(len(lost), 'column')} that the file lacks: "
            f"{listing(lost)}; it has {listing(map(quote, names))}"
        )
    if schema.label and schema.label.name:
        (found,) = match([schema.label.name], names)
        return features, found if found >= 0 else None
    # A model that was fitted on a DataFrame, or without labels, does not know the label's name.
    spare = [j for j in reversed(range(len(names))) if j not in features and not grid.is_empty(j)]
    if schema.task == "classification":
        return features, next((j for j in spare if _share_of_classes(grid, j, schema) == 1), None)
    if schema.task == "regression":
        spare = [j for j in spare if not why_no_target(grid, j)]
        if len(spare) == 1:
            return features, spare[0]
    return features, next((j for j in spare if fold(names[j]) in LABEL_NAMES), None)


def _by_position(
    grid: Grid, present: list[int], schema: Schema, may_have_label: bool
) -> tuple[list[int], int | None]:
    """Match a file laid out as in training, with or without the label and the unused columns."""
    label = schema.label.position if schema.label else 0
    used = [column.position for column in schema.columns]
    everything = list(range(1, schema.n_columns + 1))
    labelled = [p for p in everything if p == label or p in used]
    layouts = [everything, labelled, [p for p in everything if p != label], used]
    fitting = [
        dict(zip(layout, present, strict=True))
        for layout in layouts
        if len(layout) == len(present) and (may_have_label or label not in layout)
    ]
    if schema.task != "classification" and fitting and fitting[0] != fitting[-1]:
        fitting = [_by_content(grid, fitting, schema)]
    for place in fitting:
        # Without the identifier or without the label, a file is equally wide.
        rival = label in place and label not in fitting[-1]
        if not rival or _share_of_classes(grid, place[label], schema) == 1:
            return [place[position] for position in used], place.get(label)
    raise ValueError(
        f"the file has {count(len(present), 'column')}, but the model needs {len(used):,}, "
        f"or {schema.n_columns:,} laid out as in training"
    )


def _by_content(grid: Grid, places: list[dict[int, int]], schema: Schema) -> dict[int, int]:
    """The one layout in which every feature looks like one, where no classes can tell."""

    def suits(j: int, column: Column) -> bool:
        if column.categories:
            return max(match(grid.coded(j).values, column.categories)) >= 0
        return not why_no_target(grid, j)

    suited = [p for p in places if all(suits(p[c.position], c) for c in schema.columns)]
    if len(suited) != 1:
        raise ValueError(
            "the file lacks either the label or a column that training left out; name the label "
            f"with {option('label', '...')}, or the other with {option('drop', '[...]')}"
        )
    return suited[0]


def _in_order(
    grid: Grid, present: list[int], schema: Schema, options: Options
) -> tuple[list[int], int | None]:
    """Match a table to a model that was trained on a matrix, so has no columns to look for."""
    keep, d = find_columns(grid, options.keep), schema.n_features
    label = None
    if options.label is None and present and present[-1] not in keep:
        find = _label_among if schema.task == "classification" else _spare_among
        label = find(grid, present, schema)
    features = [j for j in present if j != label]
    if len(features) != d:
        features = [j for j in features if j in keep or not why_no_feature(grid, j)]
    if not features or (len(features) != d and schema.index_base is None):
        raise ValueError(
            f"the file has {count(len(present), 'column')}, but the model needs {d:,}, "
            "with or without a last one of labels"
        )
    return features, label


def _label_among(grid: Grid, present: list[int], schema: Schema) -> int | None:
    """The label's column, if any. The count settles little: LIBSVM text has no set width."""
    first, last, spare = present[0], present[-1], len(present) - schema.n_features
    any_width = schema.index_base is not None
    if spare == 0 and not any_width:
        return None
    for j in last, first:
        name = fold(grid.names[j])
        if name in LABEL_NAMES and (_share_of_classes(grid, j, schema) or (spare and name != "y")):
            return j
    if not is_numeric(grid.columns[last]) or (spare == 1 and not schema.classes):
        return last
    share = _share_of_classes(grid, last, schema)
    if spare == 0:
        if share == 1 and len(grid.coded(last).values) > 1:
            raise _doubt(grid, last)
        return None
    if share > 0.5:
        return last
    if spare == 1 and _share_of_classes(grid, first, schema) == 1:
        raise _doubt(grid, first)
    if spare < 0 or why_no_feature(grid, first) or _has_fractions(grid, last):
        return None
    if any_width:
        raise _doubt(grid, last)
    return last


def _spare_among(grid: Grid, present: list[int], schema: Schema) -> int | None:
    """The label's column, if any, where there are no classes to know it by."""
    first, last, spare = present[0], present[-1], len(present) - schema.n_features
    if spare == 0 and schema.index_base is None:
        return None
    for j in last, first:
        name = fold(grid.names[j])
        if name in LABEL_NAMES and (name != "y" or spare > 0):
            return j
    if spare <= 0:
        return None
    unused = [j for j in present if why_no_feature(grid, j, not is_numeric(grid.columns[j]))]
    if spare == len(unused) + 1:
        return next(j for j in reversed(present) if j not in unused)
    # Without a name, a column that counts the rows may be a feature, such as the time.
    counts = not grid.header and first in unused and is_numeric(grid.columns[first])
    if (counts and spare == len(unused)) or (spare > len(unused) and schema.index_base is not None):
        raise _doubt(grid, last)
    return None


def _doubt(grid: Grid, j: int) -> ValueError:
    return ValueError(
        f"{column_named(grid.names[j])} may be the label or a feature; name the label with "
        f"{option('label', '...')}, or if there is none, name the last column with "
        f"{option('keep', '[...]')}"
    )


def _has_fractions(grid: Grid, j: int) -> bool:
    return any(isinstance(as_number(value), float) for value in grid.coded(j).values)
