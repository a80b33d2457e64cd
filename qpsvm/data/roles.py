"""Which column of a training table is the label, which are features, and which are left out."""

import re
from typing import NamedTuple

from qpsvm.data import uses
from qpsvm.data.options import AS_TARGETS, KEEP, LABEL, Options
from qpsvm.data.table import Field, Table, names_of
from qpsvm.data.words import LABEL_NAMES, listing, quote

_LABEL = "class|labels?|target|outcome|diagnosis|species"
_LABEL_WORD = re.compile(rf"y|(.*[\W_])?({_LABEL})")
_SURE_MARK = re.compile(rf"{_LABEL}|(is[\W_]?)?(anomaly|outlier|fraud)")
_LIKELY_MARK = re.compile(rf"y|(.*[\W_])?({_LABEL}|anomal\w*|outliers?|fraud|attack)([\W_].*)?")


class Roles(NamedTuple):
    features: list[Field]
    text: dict[Field, tuple[str, ...]]  # those to one-hot encode, with a model's categories
    label: Field | None
    identifiers: list[Field]


def training_roles(table: Table, options: Options) -> Roles:
    if len(table.fields) < 2 and options.needs_labels:
        raise ValueError(
            "found only one column; expected LIBSVM text, or a table separated by commas, "
            "semicolons, tabs or spaces"
        )
    forced = set(map(table.find, options.categorical))
    kept = set(map(table.find, options.keep)) | forced
    left_out = {field: "empty" for field in table.fields if field.is_empty}
    left_out |= dict.fromkeys(map(table.find, options.drop), "dropped")
    label = _label(table, left_out, kept, options)
    rest = [field for field in table.fields if field not in left_out and field is not label]
    left_out |= {f: why for f in rest if f not in kept and (why := uses.why_no_feature(f))}
    left_out = {field: left_out[field] for field in table.fields if field in left_out}
    if not (features := [field for field in rest if field not in left_out]):
        raise _no_features(rest, left_out)
    if left_out:
        options.notes.append(f"left out {_with_reasons(left_out)}")
    text = [field for field in features if field in forced or field.holds_text]
    return Roles(features, dict.fromkeys(text, ()), label, _identifiers(left_out))


def _with_reasons(left_out: dict[Field, str]) -> str:
    return listing(f"{quote(field.name)} ({reason})" for field, reason in left_out.items())


def _identifiers(left_out: dict[Field, str]) -> list[Field]:
    unused = [field for field, why in left_out.items() if why in (*uses.NAMING_ROWS, "dropped")]
    return [f for f in unused if uses.named_as_identifier(f) or uses.tells_rows_apart(f)]


def _no_features(candidates: list[Field], left_out: dict[Field, str]) -> ValueError:
    cause = f" after leaving out {_with_reasons(left_out)}" if left_out else ""
    if "free text" in left_out.values():
        cause += "; free text is not supported, so turn it into numbers such as word counts"
    elif any(not field.holds_text and left_out[field] != "dates" for field in candidates):
        cause += "; if one of them is a measurement, name it with " + KEEP
    return ValueError("no column is left for features" + cause)


def _label(
    table: Table, left_out: dict[Field, str], kept: set[Field], options: Options
) -> Field | None:
    if options.label is not None:
        if (label := table.find(options.label)) in left_out:
            raise ValueError(f"the label column {quote(label.name)} is {left_out[label]}")
        return label
    if not (rest := [field for field in table.fields if field not in left_out]):
        raise ValueError("every column is empty or dropped")
    if options.task == "detection":
        return _label_to_set_aside(rest, kept)
    after = table.fields[rest[-1].position :]
    unfilled = [f for f in after if left_out[f] == "empty" and f.word in LABEL_NAMES]
    return _last_as_label((rest + unfilled)[-1], rest, options)


def _last_as_label(last: Field, fields: list[Field], options: Options) -> Field:
    """The last column, if it can be what the task predicts."""
    regression = options.task == "regression"
    noun, why_not = ("target", uses.why_no_target) if regression else ("label", uses.why_no_label)
    if not (reason := "is empty" if last.is_empty else why_not(last)):
        if rival := next((f for f in _rivals(fields, regression) if not why_not(f)), None):
            options.notes.append(f"to predict {quote(rival.name)} instead, use " + LABEL)
        return last
    others = names_of((field for field in fields if not why_not(field)), most=20)
    remedy = f"choose among {others} with " + LABEL if others else "no other column looks like one"
    if "different" in reason and 2 * last.n_distinct <= len(last.rows):
        remedy += "; if its values are classes and not measurements, name it with " + LABEL
    if "different" in reason and not uses.why_no_target(last):
        remedy += "; to predict it as a number, use " + AS_TARGETS
    raise ValueError(
        f"the last column, {quote(last.name)}, cannot be the {noun}: it {reason}; " + remedy
    )


def _rivals(fields: list[Field], regression: bool) -> list[Field]:
    """The columns that look more like the label than the last does, by name or by their text."""
    *others, last = fields
    if last.word in LABEL_NAMES or _LABEL_WORD.fullmatch(last.word):
        return []
    named = [field for field in others if _LABEL_WORD.fullmatch(field.word)]
    if regression or last.holds_text:
        return named
    text = [field for field in others if field.holds_text and not uses.why_no_feature(field)]
    stands_out = len(text) == 1 and (text[0] is others[0] or len(last.coded().values) > 2)
    return named + text if stands_out else named


def _label_to_set_aside(fields: list[Field], kept: set[Field]) -> Field | None:
    """For detection, the column whose name says that it is a label. Doubt is an error.

    A label among the features would give the outliers away, and a feature taken for one is lost.
    """
    sure = [field for field in fields if _SURE_MARK.fullmatch(field.word) and field not in kept]
    suspects = [field for field in fields if _LIKELY_MARK.fullmatch(field.word)]
    if not sure and len(fields) > 1:
        suspects.append(fields[-1])
        if fields[0].heading is None and not _has_few_values(fields[1]):
            suspects.append(fields[0])
    suspects = [f for f in suspects if f not in kept and f not in sure and _has_few_values(f)]
    if doubtful := sure[:-1] + suspects:
        doubt = f"{doubtful[0]} may be a label, which a one-class model must not train on; "
        raise ValueError(
            doubt + "if it is, name it with " + LABEL + ", and if it is a feature, with " + KEEP
        )
    return sure[-1] if sure else None


def _has_few_values(field: Field) -> bool:
    """Whether it holds words that repeat, or up to ten whole numbers that do."""
    codes = field.holds_text or (field.n_distinct <= 10 and field.holds_whole_numbers)
    return codes and 2 * field.n_distinct <= len(field.rows) and not uses.why_no_feature(field)
