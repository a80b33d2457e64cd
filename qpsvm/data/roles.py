"""Which column of a table is the label, which are features, and which are left out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from qpsvm.data.categories import match
from qpsvm.data.grid import Grid
from qpsvm.data.label_column import label_to_set_aside, last_as_label
from qpsvm.data.options import Options, option
from qpsvm.data.uses import NAMING_ROWS, holds_text, identifies_rows, why_no_feature
from qpsvm.data.words import listing, quote, tidy


@dataclass(frozen=True)
class Roles:
    """Indices into a grid's columns."""

    features: list[int]
    text: set[int]
    label: int | None
    identifiers: tuple[int, ...] = ()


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
    if len(names) < 2 and options.needs_labels:
        raise ValueError(
            "found only one column; expected LIBSVM text, or a table separated by commas, "
            "semicolons, tabs or spaces"
        )
    keep, forced = find_columns(grid, options.keep), find_columns(grid, options.categorical)
    left_out = {j: "empty" for j in range(len(names)) if grid.is_empty(j)}
    left_out |= dict.fromkeys(find_columns(grid, options.drop), "dropped")
    rest = [j for j in range(len(names)) if j not in left_out]
    label: int | None
    if options.label is not None:
        label = find_column(grid, options.label)
        if label in left_out:
            raise ValueError(f"the label column {quote(names[label])} is {left_out[label]}")
    elif not rest:
        raise ValueError("every column is empty or dropped")
    elif options.task == "detection":
        label = label_to_set_aside(grid, rest, keep | forced)
    else:
        empty = [j for j, why in left_out.items() if why == "empty"]
        label = last_as_label(grid, rest, empty, options.task, notes)

    rest = [j for j in rest if j != label]
    text = {j for j in rest if j in forced or holds_text(grid, j)}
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
    unused = [j for j in sorted(left_out) if left_out[j] in (*NAMING_ROWS, "dropped")]
    identifiers = tuple(j for j in unused if identifies_rows(grid, j))
    return Roles(features, text - set(left_out), label, identifiers)
