"""Where a model's columns are in a table for prediction."""

import numpy as np

from qpsvm.data.dataset import Column, Schema
from qpsvm.data.options import DROP, KEEP, LABEL, Options
from qpsvm.data.roles import Roles
from qpsvm.data.table import Field, Table, names_of
from qpsvm.data.uses import NAMING_ROWS, named_as_identifier, why_no_feature, why_no_target
from qpsvm.data.words import LABEL_NAMES, count, listing, match, quote

Placed = tuple[list[Field], Field | None]  # the features and the label


def prediction_roles(table: Table, schema: Schema, options: Options) -> Roles:
    dropped = set(map(table.find, options.drop))
    features, label = _placed(table, dropped, schema, options)
    if label and (label in dropped or label.is_empty):
        label = None
    used, known = {*features, label}, table.named(schema.identifiers)
    if unused := [field for field in table.fields if field not in used]:
        options.notes.append(f"left out {names_of(unused)}")
    identifiers = [f for f in unused if f not in dropped and (f in known or _names_rows(f))]
    text = {f: c.categories for f, c in zip(features, schema.columns, strict=False) if c.categories}
    return Roles(features, text, label, identifiers)


def _placed(table: Table, dropped: set[Field], schema: Schema, options: Options) -> Placed:
    label = None if options.label is None else table.find(options.label)
    present = [field for field in table.fields if field not in dropped and field is not label]
    if schema.named and table.header:
        features, found = _by_name(table, schema)
    elif schema.columns:
        features, found = _by_position(present, schema, label is None)
    else:
        kept = set(map(table.find, options.keep))
        settled = label or not present or present[-1] in kept
        found = None if settled else _label_among(present, schema)
        features = _in_order(present, found, kept, schema)
    return features, label or found


def _names_rows(field: Field) -> bool:
    return named_as_identifier(field) or why_no_feature(field) in NAMING_ROWS


def _share_of_classes(field: Field, schema: Schema) -> float:
    """How many of a column's values are the model's classes. All are, if it is empty."""
    coded = field.coded(schema.spellings)
    known = (np.array(match(coded.values, schema.classes)) >= 0)[coded.codes][~coded.missing]
    return float(known.mean()) if len(known) else 1.0


def _by_name(table: Table, schema: Schema) -> Placed:
    found = table.named(names := [column.name for column in schema.columns])
    if lost := [quote(name) for name, field in zip(names, found, strict=True) if not field]:
        raise ValueError(
            f"the model needs {count(len(lost), 'column')} that the file lacks: "
            f"{listing(lost)}; it has {names_of(table.fields)}"
        )
    features = list(filter(None, found))
    if schema.label and schema.label.name:
        return features, table.named([schema.label.name])[0]
    used = set(features)
    spare = [field for field in reversed(table.fields) if not (field in used or field.is_empty)]
    return features, _unnamed_label(spare, schema)


def _unnamed_label(spare: list[Field], schema: Schema) -> Field | None:
    """A model that was fitted on a DataFrame, or without labels, does not know the label's name."""
    if schema.task == "classification":
        return next((field for field in spare if _share_of_classes(field, schema) == 1), None)
    if schema.task == "regression":
        spare = [field for field in spare if not why_no_target(field)]
        if len(spare) == 1:
            return spare[0]
    return next((field for field in spare if field.word in LABEL_NAMES), None)


def _by_position(present: list[Field], schema: Schema, may_have_label: bool) -> Placed:
    """Match a file laid out as in training, with or without the label and the unused columns."""
    label = schema.label.position if schema.label else 0
    used = [column.position for column in schema.columns]
    everything = set(range(1, schema.n_columns + 1))
    fitting = [
        dict(zip(sorted(layout), present, strict=True))
        for layout in (everything, everything & {*used, label}, everything - {label}, set(used))
        if len(layout) == len(present) and (may_have_label or label not in layout)
    ]
    if not fitting:
        needed = f"{len(used):,}, or {schema.n_columns:,} laid out as in training"
        raise _wrong_width(present, needed)
    # Without the identifier or without the label, a file is equally wide.
    place = fitting[-1] if fitting[0] == fitting[-1] else _likelier(fitting, label, schema)
    return [place[position] for position in used], place.get(label)


def _likelier(places: list[dict[int, Field]], label: int, schema: Schema) -> dict[int, Field]:
    """The layout in which the label holds classes, or else every feature looks like one."""
    if schema.task == "classification":
        return next(p for p in places if label not in p or _share_of_classes(p[label], schema) == 1)
    suited = [p for p in places if all(_suits(p[c.position], c) for c in schema.columns)]
    if len(suited) != 1:
        doubt = "the file lacks either the label or a column that training left out; "
        raise ValueError(doubt + "name the label with " + LABEL + ", or the other with " + DROP)
    return suited[0]


def _suits(field: Field, column: Column) -> bool:
    if column.categories:
        return max(match(field.coded().values, column.categories)) >= 0
    return not why_no_target(field)


def _in_order(
    present: list[Field], label: Field | None, kept: set[Field], schema: Schema
) -> list[Field]:
    """The features for a model that was trained on a matrix."""
    features, d = [field for field in present if field is not label], schema.n_features
    if len(features) != d:
        features = [field for field in features if field in kept or not why_no_feature(field)]
    if not features or (len(features) != d and not schema.any_width):
        raise _wrong_width(present, f"{d:,}, with or without a last one of labels")
    return features


def _label_among(present: list[Field], schema: Schema) -> Field | None:
    """The label for a model that was trained on a matrix, so has no columns to look for."""
    spare = len(present) - schema.n_features
    if spare == 0 and not schema.any_width:
        return None
    for end in present[-1], present[0]:
        if end.word in LABEL_NAMES and _is_as_named(end, spare, schema):
            return end
    find = _label_by_classes if schema.task == "classification" else _label_by_count
    return find(present, spare, schema)


def _is_as_named(field: Field, spare: int, schema: Schema) -> bool:
    """A column with a label's name may still be a feature, above all if the name is y."""
    if schema.task == "classification":
        return _share_of_classes(field, schema) > 0 or (spare != 0 and field.word != "y")
    return spare > 0 or field.word != "y"


def _label_by_classes(present: list[Field], spare: int, schema: Schema) -> Field | None:
    first, last = present[0], present[-1]
    if last.holds_text or (spare == 1 and not schema.classes):
        return last
    share = _share_of_classes(last, schema)
    if spare and share > 0.5:
        return last
    if spare == 0 and share == 1 and len(last.coded().values) > 1:
        raise _doubt(last)
    if spare == 1 and _share_of_classes(first, schema) == 1:
        raise _doubt(first)
    if spare <= 0 or why_no_feature(first) or last.holds_fractions:
        return None
    if schema.any_width:
        raise _doubt(last)
    return last


def _label_by_count(present: list[Field], spare: int, schema: Schema) -> Field | None:
    """Where there are no classes to know it by, the label is the one column too many."""
    first, last = present[0], present[-1]
    if spare <= 0:
        return None
    usable = [field for field in present if not why_no_feature(field)]
    if (extra := len(usable) - schema.n_features) == 1:
        return usable[-1]
    # Without a name, a column that counts the rows may be a feature, such as the time.
    counts = first.heading is None and first not in usable and not first.holds_text
    if (extra == 0 and counts) or (extra > 0 and schema.any_width):
        raise _doubt(last)
    return None


def _doubt(field: Field) -> ValueError:
    doubt = f"{field} may be the label or a feature; name the label with " + LABEL
    return ValueError(doubt + ", or if there is none, name the last column with " + KEEP)


def _wrong_width(present: list[Field], needed: str) -> ValueError:
    return ValueError(f"the file has {count(len(present), 'column')}, but the model needs {needed}")
