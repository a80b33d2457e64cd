"""Which column of a table is the label, which are features, and which are left out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from qpsvm.data.categories import as_number, match
from qpsvm.data.dataset import Column, Schema
from qpsvm.data.grid import Grid
from qpsvm.data.headers import LABEL_NAMES
from qpsvm.data.numbers import SAMPLE, is_numeric, sample
from qpsvm.data.options import Options, option
from qpsvm.data.words import count, fold, listing, quote, tidy

_INDEX_NAME = re.compile(r"(?i)unnamed: ?\d+(\.\d+)?|index|idx|level_0|row ?(names?|number)?|#")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|no\.?|nr\.?|uuid|identifier|code number)|id[\W_].*|(row|user|sample)id)"
    r"|.*[a-z]I[dD]|.*(编号|序号|学号|編號|番号)"
)
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?)([ T].*)?")


@dataclass(frozen=True)
class Roles:
    """Indices into a grid's columns."""

    features: list[int]
    text: set[int]
    label: int | None


def find_column(grid: Grid, wanted: str | int) -> int:
    """The index of a column, given its name or its position from 1 (or from -1 at the end)."""
    names = grid.names
    if isinstance(wanted, str) and (j := match([tidy(wanted)], names)[0]) >= 0:
        return j
    if re.fullmatch(r"-?\d+", str(wanted)) and 1 <= abs(position := int(wanted)) <= len(names):
        return position - 1 if position > 0 else len(names) + position
    named = f"the columns are {listing(map(quote, names), 20)}, and " if grid.header else ""
    raise ValueError(
        f"there is no column {quote(wanted)}; {named}positions run from 1 to {len(names)}"
    )


def _find_columns(grid: Grid, wanted: Iterable[str | int]) -> set[int]:
    return {find_column(grid, column) for column in wanted}


def training_roles(grid: Grid, options: Options, notes: list[str]) -> Roles:
    names = grid.names
    if len(names) < 2:
        raise ValueError(
            "found only one column; expected LIBSVM text, or a table separated by commas, "
            "semicolons, tabs or spaces"
        )
    keep, forced = _find_columns(grid, options.keep), _find_columns(grid, options.categorical)
    left_out = {j: "empty" for j in range(len(names)) if grid.is_empty(j)}
    left_out |= dict.fromkeys(_find_columns(grid, options.drop), "dropped")
    rest = [j for j in range(len(names)) if j not in left_out]
    if options.label is not None:
        label = find_column(grid, options.label)
        if label in left_out:
            raise ValueError(f"the label column {quote(names[label])} is {left_out[label]}")
    else:
        label = _default_label(grid, rest, left_out, notes)

    rest = [j for j in rest if j != label]
    forced |= grid.nominal
    keep |= forced
    text = {j for j in rest if j in forced or not is_numeric(grid.columns[j])}
    for j in rest:
        if j not in keep and (reason := _why_no_feature(grid, j, j in text)):
            left_out[j] = reason
    reasons = listing(f"{quote(names[j])} ({left_out[j]})" for j in sorted(left_out))
    if left_out:
        notes.append(f"left out {reasons}")
    features = [j for j in rest if j not in left_out]
    if not features:
        advice = f" after leaving out {reasons}; see {option('keep', '[...]')}" if left_out else ""
        raise ValueError(f"no column is left for features{advice}")
    return Roles(features, text - set(left_out), label)


def _default_label(grid: Grid, rest: list[int], left_out: dict[int, str], notes: list[str]) -> int:
    names, advice = grid.names, option("label", "...")
    if not rest:
        raise ValueError("every column is empty or dropped")
    last = rest[-1]
    reason = _why_no_label(grid, last)
    unfilled = [
        j for j, why in left_out.items() if why == "empty" and fold(names[j]) in LABEL_NAMES
    ]
    if unfilled and unfilled[-1] > last:
        last, reason = unfilled[-1], "is empty"
    if reason:
        others = listing(quote(names[j]) for j in rest if not _why_no_label(grid, j))
        remedy = (
            f"choose among {others} with {advice}" if others else "no other column looks like one"
        )
        raise ValueError(
            f"the last column, {quote(names[last])}, cannot be the label: it {reason}; {remedy}"
        )
    likelier = [names[j] for j in rest if fold(names[j]) in LABEL_NAMES - {"y", "category"}]
    if likelier and fold(names[last]) not in LABEL_NAMES:
        notes.append(f"to predict {quote(likelier[0])} instead, use {advice}")
    return last


def _why_no_label(grid: Grid, j: int) -> str | None:
    most = max(10, 2 * len(grid.rows) ** 0.5)
    if len(grid.columns[j][: int(8 * most)].unique()) > 4 * most:  # spare the full count
        return f"has more than {int(most):,} different values"
    values = [value for value in grid.coded(j).values if value]
    fractions = any(isinstance(as_number(value), float) for value in values)
    if len(values) < 2:
        return "has only one value"
    if len(values) > most or (len(values) > 2 and fractions):
        return f"has {len(values):,} different values"
    return None


def _why_no_feature(grid: Grid, j: int, is_text: bool) -> str | None:
    column, n = grid.columns[j], len(grid.rows)
    name = grid.header[j] if grid.header else None
    if is_text and 2 * sum(bool(_DATE.fullmatch(c.strip())) for c in sample(column)) > min(
        n, SAMPLE
    ):
        return "dates"
    as_index = name is not None and (bool(_INDEX_NAME.fullmatch(name)) or (j == 0 and not name))
    as_identifier = name is not None and bool(_ID_NAME.fullmatch(name))
    if as_index or as_identifier or (is_text and n >= 10):
        start = column[:SAMPLE].cast("string").to_pylist()
        whole = is_text or all(isinstance(as_number(cell or "0"), int) for cell in start)
        if whole and (fold(name or "") == "id" or len(column.unique()) > 0.9 * n):
            return "saved index" if as_index else "identifier"
    if name is None and j == 0 and n >= 10:
        first = as_number(str(column[0].as_py()))
        if first in (0, 1) and as_number(str(column[-1].as_py())) == first + n - 1:
            cells = column.to_pylist()
            if all(as_number(str(cell)) == first + i for i, cell in enumerate(cells)):
                return "saved index"
    return None


def as_table(schema: Schema) -> Schema:
    """The schema itself, or for one that describes no table, numeric columns and then a label."""
    if schema.columns:
        return schema
    d = schema.n_features
    columns = tuple(Column(f"x{position}", position) for position in range(1, d + 1))
    return replace(schema, columns=columns, label=Column("label", d + 1), n_columns=d + 1)


def prediction_roles(grid: Grid, schema: Schema, options: Options, notes: list[str]) -> Roles:
    """Where the training file's columns are in another file."""
    names = grid.names
    label = None if options.label is None else find_column(grid, options.label)
    dropped = _find_columns(grid, options.drop)
    if schema.named and grid.header and schema.label:
        *features, found = match([c.name for c in (*schema.columns, schema.label)], names)
        if lost := [quote(c.name) for c, j in zip(schema.columns, features, strict=True) if j < 0]:
            raise ValueError(
                f"the model needs {count(len(lost), 'column')} that the file lacks: "
                f"{listing(lost)}; it has {listing(map(quote, names))}"
            )
        if not schema.label.name:  # a model fitted on a DataFrame does not know it
            spare = (j for j in reversed(range(len(names))) if j not in features)
            found = next((j for j in spare if _holds_classes(grid, j, schema)), -1)
        label = found if label is None and found >= 0 else label
    else:
        present = [j for j in range(len(names)) if j not in dropped and j != label]
        features, found_label = _by_position(grid, present, schema, label is None)
        label = found_label if label is None else label
    if label is not None and (label in dropped or grid.is_empty(label)):
        label = None
    if unused := sorted(set(range(len(names))) - {*features, label}):
        notes.append(f"left out {listing(quote(names[j]) for j in unused)}")
    text = {j for j, column in zip(features, schema.columns, strict=True) if column.categories}
    return Roles(features, text, label)


def _holds_classes(grid: Grid, j: int, schema: Schema) -> bool:
    return min(match(grid.coded(j).values, schema.classes)) >= 0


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
        if not rival or _holds_classes(grid, place[label], schema):
            return [place[position] for position in used], place.get(label)
    raise ValueError(
        f"the file has {count(len(present), 'column')}, but the model needs {len(used):,}, "
        f"or {schema.n_columns:,} laid out as in training"
    )
