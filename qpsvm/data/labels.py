"""From a column of labels or targets to y."""

from dataclasses import replace

import numpy as np

from qpsvm.data.categories import Coded, settle_spellings
from qpsvm.data.dataset import Label, Schema
from qpsvm.data.options import AS_CLASSES, AS_TARGETS, Options
from qpsvm.data.words import as_number, listing, match, quote

Labels = Coded | np.ndarray  # or a regression's targets, with NaN for a missing one
TO_REGRESS = "; to predict a number, use " + AS_TARGETS


def unlabelled(labels: Labels) -> np.ndarray:
    return labels.missing if isinstance(labels, Coded) else np.isnan(labels)


def read_labels(
    labels: Labels | None, used: np.ndarray, schema: Schema, options: Options
) -> tuple[np.ndarray | None, Schema]:
    """y for the mask of rows that are `used`, and the schema with a training file's classes."""
    if labels is None or (missing := unlabelled(labels := labels[used])).all():
        return None, schema
    if not isinstance(labels, Coded):
        given = labels[~missing]
    elif schema.task == "classification" and options.schema is None:
        return _learn_labels(labels, schema, options)
    else:
        given = _known_labels(labels[~missing], schema, options)
    y = np.full(len(missing), None) if missing.any() else given
    y[~missing] = given
    return y, schema


def most_classes(n: int) -> float:
    """How many values a column of n rows can have, and still look like classes."""
    return max(10, 2 * n**0.5)


def _refuse_measurements(coded: Coded, options: Options) -> None:
    n, size = len(coded.codes), len(coded.values)
    if size <= max(20, most_classes(n)):
        return
    found = f"the labels take {size:,} values in {n:,} rows"
    numbers = [number for value in coded.values if (number := as_number(value)) is not None]
    advice = TO_REGRESS if 2 * len(numbers) > size else ""
    if size > n // 2:
        raise ValueError(f"{found}, so they are measurements or names and not classes" + advice)
    if len(numbers) == size and options.stated_task is None:
        # Codes of classes are whole, and either leave no gaps or have several rows each.
        ragged = max(numbers) - min(numbers) >= size and coded.sizes.min() == 1
        if ragged or any(isinstance(number, float) for number in numbers):
            advice += ", or if they are classes, " + AS_CLASSES
            raise ValueError(f"{found}, and look like measurements" + advice)


def _may_be_measurements(classes: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether they are numbers with fractions, or many numbers of which some are rare."""
    if (classes % 1).any():
        return len(classes) > 2
    return len(classes) > 10 and sizes.min() <= max(1, sizes.max() / 20)


def _learn_labels(coded: Coded, schema: Schema, options: Options) -> tuple[np.ndarray, Schema]:
    """The labels of a training file, and the schema with their classes and spellings."""
    words = [value for value in coded.values if as_number(value) is None]
    if not coded.declared:
        _refuse_measurements(coded, options)
        _refuse_typo(words, coded)
    numbers = coded.merged(as_number)
    if words or (coded.declared and numbers.values != coded.values):
        coded = settle_spellings(coded, "the labels", options)
        classes = np.array(coded.values)
    else:
        coded, classes = numbers, np.array(list(map(as_number, numbers.values)))
        guessed = not (options.stated_task or coded.declared)
        if guessed and _may_be_measurements(classes, coded.sizes):
            options.notes.append("if the labels are amounts and not classes, use " + AS_TARGETS)
    order = np.argsort(classes)
    spellings = tuple(coded.values[i] for i in order)
    schema = replace(schema, classes=tuple(classes[order].tolist()), spellings=spellings)
    return classes[coded.codes], schema


def _refuse_typo(words: list[str], coded: Coded) -> None:
    if len(words) == 1 and len(coded.values) > 2 and coded.sizes[coded.values.index(words[0])] == 1:
        row = coded.first_row(words[0])
        raise ValueError(f"row {row}: the label {quote(words[0])} is the only one not a number")


def _known_labels(coded: Coded, schema: Schema, options: Options) -> np.ndarray:
    """The labels of a file for prediction, as the training file's classes where they match."""
    numeric = not any(isinstance(label, str) for label in schema.classes)

    def new_class(value: str) -> Label:
        number = as_number(value) if numeric else None
        if numeric and number is None and schema.classes:
            raise ValueError(f"the label {quote(value)} is text, but the model's are numbers")
        return value if number is None else number

    places = dict(zip(coded.values, match(coded.values, schema.classes), strict=True))
    classes = [schema.classes[i] if i >= 0 else new_class(value) for value, i in places.items()]
    if schema.classes and (unseen := [quote(value) for value, i in places.items() if i < 0]):
        options.notes.append(f"labels not seen in training: {listing(unseen)}")
    return np.array(classes)[coded.codes]
