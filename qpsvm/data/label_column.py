"""Which column of a training table is the label, where the user has named none."""

import re

from qpsvm.data.grid import Grid
from qpsvm.data.headers import LABEL_NAMES
from qpsvm.data.options import AS_TARGETS, option
from qpsvm.data.uses import holds_text, is_whole, why_no_feature, why_no_label, why_no_target
from qpsvm.data.words import column_named, fold, listing, quote

_LABEL = "class|labels?|target|outcome|diagnosis|species"
_LABEL_WORD = re.compile(rf"(.*[\W_])?({_LABEL})")
_SURE_MARK = re.compile(rf"{_LABEL}|(is[\W_]?)?(anomaly|outlier|fraud)")
_LIKELY_MARK = re.compile(rf"y|(.*[\W_])?({_LABEL}|anomal\w*|outliers?|fraud|attack)([\W_].*)?")
_ADVICE = option("label", "...")


def last_as_label(
    grid: Grid, rest: list[int], empty: list[int], task: str, notes: list[str]
) -> int:
    """The last of the columns `rest`, if it can be what the task predicts."""
    names, last = grid.names, rest[-1]
    noun, why_not = ("target", why_no_target) if task == "regression" else ("label", why_no_label)
    reason = why_not(grid, last)
    unfilled = [j for j in empty if fold(names[j]) in LABEL_NAMES]
    if unfilled and unfilled[-1] > last:
        last, reason = unfilled[-1], "is empty"
    if reason:
        others = listing((quote(names[j]) for j in rest if not why_not(grid, j)), most=20)
        remedy = (
            f"choose among {others} with {_ADVICE}" if others else "no other column looks like one"
        )
        if "different" in reason and 2 * len(grid.columns[last].unique()) <= len(grid.rows):
            remedy += f"; if its values are classes and not measurements, name it with {_ADVICE}"
        if "different" in reason and not why_no_target(grid, last):
            remedy += f"; to predict it as a number, use {AS_TARGETS}"
        raise ValueError(
            f"the last column, {quote(names[last])}, cannot be the {noun}: it {reason}; {remedy}"
        )
    likelier = (j for j in _rivals(grid, rest, task) if not why_not(grid, j))
    if (rival := next(likelier, None)) is not None:
        notes.append(f"to predict {quote(names[rival])} instead, use {_ADVICE}")
    return last


def _rivals(grid: Grid, columns: list[int], task: str) -> list[int]:
    """The columns that look more like the label than the last does, by name or by their text."""
    *others, last = columns
    names = [fold(name) for name in grid.names]
    if names[last] in LABEL_NAMES or _LABEL_WORD.fullmatch(names[last]):
        return []
    rivals = [j for j in others if names[j] == "y" or _LABEL_WORD.fullmatch(names[j])]
    if task == "classification" and not holds_text(grid, last):
        text = [j for j in others if holds_text(grid, j) and not why_no_feature(grid, j, True)]
        if len(text) == 1 and (text[0] == others[0] or len(grid.coded(last).values) > 2):
            rivals += text
    return rivals


def label_to_set_aside(grid: Grid, rest: list[int], features: set[int]) -> int | None:
    """For detection, the column whose name says that it is a label. Doubt is an error.

    A label among the features would give the outliers away, and a feature taken for one is lost.
    `features` are the columns that the user has called so.
    """
    names = {j: fold(grid.names[j]) for j in rest if j not in features}
    sure = [j for j, name in names.items() if _SURE_MARK.fullmatch(name)]
    suspects = [j for j, name in names.items() if _LIKELY_MARK.fullmatch(name)]
    if not sure and len(rest) > 1:
        suspects.append(rest[-1])
        if not grid.header and not _has_few_values(grid, rest[1]):
            suspects.append(rest[0])
    suspects = [j for j in suspects if j in names and j not in sure and _has_few_values(grid, j)]
    for j in [*sure[:-1], *suspects][:1]:
        raise ValueError(
            f"{column_named(grid.names[j])} may be a label, which a one-class model must not "
            f"train on; if it is, name it with {_ADVICE}, and if it is a feature, with "
            f"{option('keep', '[...]')}"
        )
    return sure[-1] if sure else None


def _has_few_values(grid: Grid, j: int) -> bool:
    """Whether it holds words that repeat, or up to ten whole numbers that do."""
    size = len(grid.columns[j].unique())
    codes = holds_text(grid, j) or (size <= 10 and is_whole(grid.columns[j]))
    return codes and 2 * size <= len(grid.rows) and not why_no_feature(grid, j, holds_text(grid, j))
