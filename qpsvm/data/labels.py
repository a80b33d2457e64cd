"""From a column of labels or targets to y, and from many classes to two."""

import math
from dataclasses import replace

import numpy as np

from qpsvm.data.categories import Coded, as_number, match, settle_spellings
from qpsvm.data.dataset import Dataset, Label, Schema
from qpsvm.data.options import AS_CLASSES, AS_TARGETS, Options, option
from qpsvm.data.words import count, listing, plain, quote


def read_labels(
    coded: Coded, rows: np.ndarray, schema: Schema, options: Options, notes: list[str]
) -> tuple[np.ndarray | None, Schema]:
    """y as the task wants it, and the schema with whatever a training file adds."""
    if schema.task == "regression":
        return with_gaps(_numbers(coded, rows), coded.missing), schema
    if schema.task == "classification" and options.schema is None:
        y, schema = _learn_labels(coded, rows, schema, options)
        if options.stated_task is None and not coded.declared and _may_be_measurements(y):
            notes.append(f"if the labels are amounts and not classes, use {AS_TARGETS}")
        return y, schema
    return _known_labels(coded, schema, notes), schema


def with_gaps(values: np.ndarray, missing: np.ndarray) -> np.ndarray | None:
    """The values with None where one is missing, or just None if all are."""
    if missing.all():
        return None
    return np.where(missing, np.array(None), values.astype(object)) if missing.any() else values


def _numbers(coded: Coded, rows: np.ndarray) -> np.ndarray:
    def number(text: str) -> float:
        try:
            value = float(plain(text) or 0)
        except ValueError:
            value = math.nan
        if "_" in text or not math.isfinite(value):
            row = rows[coded.first_row(text)]
            raise ValueError(f"row {row}: the target {quote(text)} is not a finite number")
        return value

    return np.array([number(text) for text in coded.values])[coded.codes]


def most_classes(n: int) -> float:
    """How many values a column of n rows can have, and still look like classes."""
    return max(10, 2 * n**0.5)


def _refuse_measurements(coded: Coded, options: Options) -> None:
    n, size = len(coded.codes), len(coded.values)
    if size <= max(20, most_classes(n)) or coded.declared:
        return
    found = f"the labels take {size:,} values in {n:,} rows"
    numbers = [number for value in coded.values if (number := as_number(value)) is not None]
    advice = f"; to predict a number, use {AS_TARGETS}" if 2 * len(numbers) > size else ""
    if size > n // 2:
        raise ValueError(f"{found}, so they are measurements or names and not classes{advice}")
    if len(numbers) == size and options.stated_task is None:
        # Codes of classes are whole, and either leave no gaps or have several rows each.
        ragged = max(numbers) - min(numbers) >= size and coded.sizes.min() == 1
        if ragged or any(isinstance(number, float) for number in numbers):
            raise ValueError(
                f"{found}, and look like measurements{advice}, or if they are classes, {AS_CLASSES}"
            )


def _may_be_measurements(y: np.ndarray) -> bool:
    """Whether they are numbers with fractions, or many numbers of which some are rare."""
    if y.dtype.kind not in "if":
        return False
    values, sizes = np.unique(y, return_counts=True)
    if (values % 1).any():
        return len(values) > 2
    return len(values) > 10 and sizes.min() <= max(1, sizes.max() / 20)


def _learn_labels(
    coded: Coded, rows: np.ndarray, schema: Schema, options: Options
) -> tuple[np.ndarray, Schema]:
    """The labels of a training file, and the schema with their classes and spellings."""
    _refuse_measurements(coded, options)
    words = [value for value in coded.values if as_number(value) is None]
    odd_one = len(words) == 1 and coded.sizes[coded.values.index(words[0])] == 1
    if odd_one and len(coded.values) > 2 and not coded.declared:
        row = rows[coded.first_row(words[0])]
        raise ValueError(f"row {row}: the label {quote(words[0])} is the only one not a number")
    distinct = len(set(map(as_number, coded.values))) == len(coded.values)
    if not words and (distinct or not coded.declared):
        coded = coded.merged(as_number)
        classes = np.array([as_number(value) for value in coded.values])
    else:
        coded = settle_spellings(coded, "the labels", rows, options)
        classes = np.array(coded.values)
    order = np.argsort(classes)
    spellings = tuple(coded.values[i] for i in order)
    schema = replace(schema, classes=tuple(classes[order].tolist()), spellings=spellings)
    return classes[coded.codes], schema


def _known_labels(coded: Coded, schema: Schema, notes: list[str]) -> np.ndarray | None:
    """The labels of a file for prediction, as the training file's classes where they match."""
    if coded.values == [""]:
        return None
    numeric = not any(isinstance(label, str) for label in schema.classes)
    missing = coded.missing
    coded = coded.take(~missing)
    classes: list[Label] = []
    unseen = []
    for value, i in zip(coded.values, match(coded.values, schema.classes), strict=True):
        number = as_number(value) if numeric else None
        if i < 0 and numeric and number is None and schema.classes:
            raise ValueError(f"the label {quote(value)} is text, but the model's are numbers")
        if i < 0:
            unseen.append(quote(value))
        classes.append(schema.classes[i] if i >= 0 else value if number is None else number)
    if unseen and schema.classes:
        notes.append(f"labels not seen in training: {listing(unseen)}")
    given = np.array(classes)[coded.codes]
    y = np.zeros(len(missing), given.dtype)
    y[~missing] = given
    return with_gaps(y, missing)


def two_classes(
    data: Dataset, positive: Label | None = None, negative: Label | None = None
) -> Dataset:
    """One class against another, or against the rest if only one is named.

    Classes are named as the file spells them. The result's y is +1 and -1, and its schema spells
    those as the two sides. With neither named, data of two classes come back unchanged.
    """
    if data.schema.task == "regression":
        raise ValueError(f"{data.name} has targets, and no classes to set against each other")
    if data.y is None or not data.labelled.all():
        raise ValueError(f"{data.name} has rows without a label")
    classes = np.unique(data.y).tolist()
    spelled = data.schema.spell(classes)
    choices = listing(map(quote, spelled), most=30)
    if len(classes) == 1:
        raise ValueError(f"{data.name} has only one class, {choices}, and an SVM needs two")
    if positive is None and negative is None:
        if len(classes) == 2:
            return data
        numeric = data.y.dtype.kind in "iuf" and len(classes) > most_classes(0)
        raise ValueError(
            f"{data.name} has {count(len(classes), 'class')} ({choices}): set one against the "
            f"rest with {option('positive', '...')}, or against another by adding "
            f"{option('negative', '...')}"
            + (f"; to predict a number, use {AS_TARGETS}" if numeric else "")
        )

    def side(label: Label | None, other: Label | None) -> tuple[np.ndarray, str]:
        if label is None:
            mask, name = side(other, None)
            rest = [spelling for spelling in spelled if spelling != name]
            return ~mask, rest[0] if len(rest) == 1 else f"not {name}"
        (i,) = match([str(label)], spelled)
        if i < 0:
            raise ValueError(f"{data.name} has no class {quote(label)}; it has {choices}")
        return data.y == classes[i], spelled[i]

    (plus, plus_name), (minus, minus_name) = side(positive, negative), side(negative, positive)
    if (plus & minus).any() or not (plus.any() and minus.any()):
        raise ValueError("the positive and the negative class must be two different classes")
    used = np.flatnonzero(plus | minus)
    schema = replace(data.schema, classes=(-1, 1), spellings=(minus_name, plus_name))
    schema = replace(schema, task="classification")
    if schema.precomputed and data.X.shape[0] == data.X.shape[1] > len(used):
        serials = tuple(schema.column_serials[used].tolist())
        schema = replace(schema, n_features=len(used), serials=serials)
        schema = replace(schema, columns=schema.columns and tuple(schema.columns[j] for j in used))
        data = replace(data, X=data.X[:, used])
    return replace(data, y=np.where(plus, 1, -1), schema=schema).take(used)
