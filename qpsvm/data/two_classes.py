"""From many classes to two."""

from dataclasses import replace

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.messages import argument
from qpsvm.data.dataset import Dataset, Label
from qpsvm.data.labels import TO_REGRESS, most_classes
from qpsvm.data.words import count, listing, match, quote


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
    inputs.refuse_one_class(np.array(spelled), data.name)
    if positive is None and negative is None:
        if len(classes) == 2:
            return data
        numeric = data.y.dtype.kind in "iuf" and len(classes) > most_classes(0)
        raise ValueError(
            f"{data.name} has {count(len(classes), 'class')} ({choices}): "
            + ("set one against the rest with " + argument("positive", ...))
            + (", or against another by adding " + argument("negative", ...))
            + (TO_REGRESS if numeric else "")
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
