"""Which column of a table is the label, which are features, and which are left out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from qpsvm.data.categories import as_number, match
from qpsvm.data.dates import holds_dates
from qpsvm.data.grid import Grid
from qpsvm.data.headers import LABEL_NAMES
from qpsvm.data.numbers import SAMPLE, is_numeric, sample
from qpsvm.data.options import Options, option
from qpsvm.data.words import fold, listing, quote, tidy

_INDEX_NAME = re.compile(r"(?i)unnamed: ?\d+(\.\d+)?|index|idx|level_0|row ?(names?|number)?|#")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|no\.?|nr\.?|uuid|identifier|code number)|id[\W_].*|(row|user|sample)id)"
    r"|.*[a-z]I[dD]|.*(编号|序号|学号|編號|番号)"
)
_LABEL_WORD = re.compile(r"(.*[\W_])?(class|labels?|target|outcome|diagnosis|species)")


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


def find_columns(grid: Grid, wanted: Iterable[str | int]) -> set[int]:
    return {find_column(grid, column) for column in wanted}


def training_roles(grid: Grid, options: Options, notes: list[str]) -> Roles:
    names = grid.names
    if len(names) < 2:
        raise ValueError(
            "found only one column; expected LIBSVM text, or a table separated by commas, "
            "semicolons, tabs or spaces"
        )
    keep, forced = find_columns(grid, options.keep), find_columns(grid, options.categorical)
    left_out = {j: "empty" for j in range(len(names)) if grid.is_empty(j)}
    left_out |= dict.fromkeys(find_columns(grid, options.drop), "dropped")
    rest = [j for j in range(len(names)) if j not in left_out]
    if options.label is not None:
        label = find_column(grid, options.label)
        if label in left_out:
            raise ValueError(f"the label column {quote(names[label])} is {left_out[label]}")
    else:
        label = _default_label(grid, rest, left_out, notes)

    rest = [j for j in rest if j != label]
    text = {j for j in rest if j in forced or _is_text(grid, j)}
    for j in rest:
        if j not in keep | forced and (reason := why_no_feature(grid, j, j in text)):
            left_out[j] = reason
    reasons = listing(f"{quote(names[j])} ({left_out[j]})" for j in sorted(left_out))
    if left_out:
        notes.append(f"left out {reasons}")
    features = [j for j in rest if j not in left_out]
    if not features:
        cause = f" after leaving out {reasons}" if left_out else ""
        if "free text" in left_out.values():
            cause += "; free text is not supported, so turn it into numbers such as word counts"
        elif any(left_out[j] != "dates" for j in rest if j not in text):
            cause += f"; if one of them is a measurement, name it with {option('keep', '[...]')}"
        raise ValueError(f"no column is left for features{cause}")
    return Roles(features, text - set(left_out), label)


def _is_text(grid: Grid, j: int) -> bool:
    kind = grid.kinds.get(j)
    return kind == "nominal" or (kind != "numeric" and not is_numeric(grid.columns[j]))


def _default_label(grid: Grid, rest: list[int], left_out: dict[int, str], notes: list[str]) -> int:
    names, advice = grid.names, option("label", "...")
    if not rest:
        raise ValueError("every column is empty or dropped")
    last = rest[-1]
    reason = why_no_label(grid, last)
    unfilled = [
        j for j, why in left_out.items() if why == "empty" and fold(names[j]) in LABEL_NAMES
    ]
    if unfilled and unfilled[-1] > last:
        last, reason = unfilled[-1], "is empty"
    if reason:
        others = listing(quote(names[j]) for j in rest if not why_no_label(grid, j))
        remedy = (
            f"choose among {others} with {advice}" if others else "no other column looks like one"
        )
        if "different" in reason and 2 * len(grid.columns[last].unique()) <= len(grid.rows):
            remedy += f"; if its values are classes and not measurements, name it with {advice}"
        raise ValueError(
            f"the last column, {quote(names[last])}, cannot be the label: it {reason}; {remedy}"
        )
    if (likelier := _likelier_label(grid, rest)) is not None:
        notes.append(f"to predict {quote(names[likelier])} instead, use {advice}")
    return last


def _likelier_label(grid: Grid, columns: list[int]) -> int | None:
    """A column that looks more like the label than the last does, by its name or its text."""
    *others, last = columns
    names = [fold(name) for name in grid.names]
    if names[last] in LABEL_NAMES or _LABEL_WORD.fullmatch(names[last]):
        return None
    rivals = [j for j in others if names[j] == "y" or _LABEL_WORD.fullmatch(names[j])]
    if not _is_text(grid, last):
        text = [j for j in others if _is_text(grid, j) and not why_no_feature(grid, j, True)]
        if len(text) == 1 and (text[0] == others[0] or len(grid.coded(last).values) > 2):
            rivals += text
    return next((j for j in rivals if not why_no_label(grid, j)), None)


def why_no_label(grid: Grid, j: int) -> str | None:
    n, declared = len(grid.rows), grid.kinds.get(j) == "nominal"
    most = n if declared else max(10, 2 * n**0.5)
    if len(grid.columns[j][: int(8 * most)].unique()) > 4 * most:  # spare the full count
        return f"has more than {int(most):,} different values"
    values = [value for value in grid.coded(j).values if value]
    if len(values) < 2:
        return "has only one value"
    if len(values) > most:
        return f"has {len(values):,} different values"
    if _is_dates(grid, j):
        return "holds dates"
    as_classes = fold(grid.names[j]) in ("class", "label", "labels") and 2 * len(values) <= n
    fractions = any(isinstance(as_number(value), float) for value in values)
    if len(values) > 2 and fractions and not (declared or as_classes):
        return f"has {len(values):,} different values, with fractions"
    return None


def _is_dates(grid: Grid, j: int) -> bool:
    kind = grid.kinds.get(j, "string")
    return kind == "date" or (kind == "string" and holds_dates(grid.columns[j]))


def why_no_feature(grid: Grid, j: int, is_text: bool = False) -> str | None:
    column, n = grid.columns[j], len(grid.rows)
    name = grid.header[j] if grid.header else None
    if grid.kinds.get(j) == "nominal":
        return None
    if _is_dates(grid, j):
        return "dates"
    if is_text:
        cells = [cell for cell in sample(column) if cell]
        wordy = 2 * sum(len(cell.split()) > 3 for cell in cells) > len(cells)
        if wordy and len(column.unique()) > max(n / 2, 3):
            return "free text"
    as_index = name is not None and (bool(_INDEX_NAME.fullmatch(name)) or (j == 0 and not name))
    as_identifier = name is not None and bool(_ID_NAME.fullmatch(name))
    if as_index or as_identifier or (is_text and n >= 10):
        whole = is_text or is_whole(column)
        if whole and (fold(name or "") == "id" or len(column.unique()) > 0.9 * n):
            return "saved index" if as_index else "identifier"
    if name is None and j == 0 and n >= 10:
        first = as_number(str(column[0].as_py()))
        if first in (0, 1) and as_number(str(column[-1].as_py())) == first + n - 1:
            cells = column.to_pylist()
            if all(as_number(str(cell)) == first + i for i, cell in enumerate(cells)):
                return "saved index"
    return None


def is_whole(column: pa.ChunkedArray) -> bool:
    start = column[:SAMPLE].cast("string").to_pylist()
    return all(isinstance(as_number(cell or "0"), int) for cell in start)
