"""Where a model's columns are in a table for prediction."""

from dataclasses import replace

import numpy as np

from qpsvm.data.categories import as_number, match
from qpsvm.data.dataset import Column, Schema
from qpsvm.data.grid import Grid, check_width
from qpsvm.data.headers import LABEL_NAMES
from qpsvm.data.numbers import is_numeric
from qpsvm.data.options import Options, option
from qpsvm.data.roles import Roles, find_column, find_columns, why_no_feature
from qpsvm.data.words import column_named, count, fold, listing, quote


def prediction_roles(
    grid: Grid, schema: Schema, options: Options, notes: list[str]
) -> tuple[Roles, Schema]:
    """The roles, and the schema with a column for each feature of them."""
    names = grid.names
    label = None if options.label is None else find_column(grid, options.label)
    dropped = find_columns(grid, options.drop)
    present = [j for j in range(len(names)) if j not in dropped and j != label]
    if schema.named and grid.header and schema.label:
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


def _share_of_classes(grid: Grid, j: int, schema: Schema) -> float:
    """How many of a column's values are the model's classes. All are, if it is empty."""
    coded = grid.coded(j, schema.spellings)
    known = (np.array(match(coded.values, schema.classes)) >= 0)[coded.codes][~coded.missing]
    return float(known.mean()) if len(known) else 1.0


def _by_name(grid: Grid, schema: Schema) -> tuple[list[int], int | None]:
    assert schema.label is not None
    names = grid.names
    *features, found = match([c.name for c in (*schema.columns, schema.label)], names)
    if lost := [quote(c.name) for c, j in zip(schema.columns, features, strict=True) if j < 0]:
        raise ValueError(
            f"the model needs {count(len(lost), 'column')} that the file lacks: "
            f"{listing(lost)}; it has {listing(map(quote, names))}"
        )
    if schema.label.name:
        return features, found if found >= 0 else None
    # A model fitted on a DataFrame does not know the label's name.
    spare = (j for j in reversed(range(len(names))) if j not in features and not grid.is_empty(j))
    return features, next((j for j in spare if _share_of_classes(grid, j, schema) == 1), None)


def _by_position(
    grid: Grid, present: list[int], schema: Schema, may_have_label: bool
) -> tuple[list[int], int | None]:
    """Match a file laid out as in training, with or without the label and the unused columns."""
    assert schema.label is not None
    label, used = schema.label.position, [column.position for column in schema.columns]
    everything = list(range(1, schema.n_columns + 1))
    layouts = [everything, sorted([*used, label]), [p for p in everything if p != label], used]
    fitting = [
        dict(zip(layout, present, strict=True))
        for layout in layouts
        if len(layout) == len(present) and (may_have_label or label not in layout)
    ]
    for place in fitting:
        # Without the identifier or without the label, a file is equally wide.
        rival = label in place and label not in fitting[-1]
        if not rival or _share_of_classes(grid, place[label], schema) == 1:
            return [place[position] for position in used], place.get(label)
    raise ValueError(
        f"the file has {count(len(present), 'column')}, but the model needs {len(used):,}, "
        f"or {schema.n_columns:,} laid out as in training"
    )


def _in_order(
    grid: Grid, present: list[int], schema: Schema, options: Options
) -> tuple[list[int], int | None]:
    """Match a table to a model that was trained on a matrix, so has no columns to look for."""
    keep, d = find_columns(grid, options.keep), schema.n_features
    label = None
    if options.label is None and present and present[-1] not in keep:
        label = _label_among(grid, present, schema)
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


def _doubt(grid: Grid, j: int) -> ValueError:
    return ValueError(
        f"{column_named(grid.names[j])} may be the label or a feature; name the label with "
        f"{option('label', '...')}, or if there is none, name the last column with "
        f"{option('keep', '[...]')}"
    )


def _has_fractions(grid: Grid, j: int) -> bool:
    return any(isinstance(as_number(value), float) for value in grid.coded(j).values)
