"""How a classifier treats each class, which its accuracy can hide."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from qpsvm.cli.output import say

if TYPE_CHECKING:
    import numpy as np

    from qpsvm.data.dataset import Dataset
    from qpsvm.models.model import Model
    from qpsvm.models.settings import Settings

MOST_CLASSES = 30  # that a table lists
SKEWED = 2  # the largest class's size over the smallest's, above which weights are worth a try
SAMPLE = 32  # rows of each class, which usually show that every class is predicted


def is_skewed(data: "Dataset") -> bool:
    import numpy as np

    assert data.y is not None
    sizes = np.bincount(np.unique(data.y, return_inverse=True)[1], data.weights)
    return bool(sizes.max() > SKEWED * sizes[sizes > 0].min())


def class_report(predicted: "np.ndarray", data: "Dataset") -> list[str]:
    """Lines of recall and precision by class, and the confusion matrix, if there are labels."""
    if data.schema.task != "classification" or data.y is None or not data.labelled.any():
        return []
    import numpy as np
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    spell, labelled = data.schema.spell, data.labelled
    both = spell(data.y[labelled].tolist()), spell(predicted[labelled].tolist())
    names = list(dict.fromkeys([*spell(data.schema.classes), *both[0]]))
    code_of = {name: code for code, name in enumerate(names)}
    truth, guess = (np.array([code_of[name] for name in side]) for side in both)
    codes = np.arange(len(names))
    precision, recall, _, sizes = precision_recall_fscore_support(
        truth, guess, labels=codes, zero_division=np.nan
    )
    lines = [f"Balanced accuracy: {100 * np.nanmean(recall):.6g}%"]
    shown = codes
    if len(names) > MOST_CLASSES:
        shown = np.argsort(recall, kind="stable")[:MOST_CLASSES]
        lines.append(f"The {MOST_CLASSES} classes of least recall:")
    rates = [[names[c], sizes[c], _percent(recall[c]), _percent(precision[c])] for c in shown]
    lines += _aligned([["class", "rows", "recall", "precision"], *rates])
    return [*lines, *_confusions(confusion_matrix(truth, guess, labels=codes), names)]


def _percent(share: float) -> str:
    return f"{share:.1%}" if share == share else "-"


def _confusions(matrix: "np.ndarray", names: list[str]) -> Iterator[str]:
    import numpy as np

    if len(names) <= MOST_CLASSES:
        yield "Confusion matrix, with a line for each true class and a column for each predicted:"
        rows = [[name, *counts] for name, counts in zip(names, matrix.tolist(), strict=True)]
        yield from _aligned([["", *names], *rows])
        return
    wrong = [(matrix[i, j], i, j) for i, j in np.argwhere(matrix) if i != j]
    if worst := sorted(wrong, key=lambda entry: -entry[0])[:10]:
        yield "The largest entries of the confusion matrix, off its diagonal:"
        rows = [[names[i], names[j], size] for size, i, j in worst]
        yield from _aligned([["true", "predicted", "rows"], *rows])


def _aligned(rows: list[list[Any]]) -> list[str]:
    import pandas as pd

    return pd.DataFrame(rows[1:], columns=rows[0]).to_string(index=False).split("\n")


def say_unpredicted(model: "Model", data: "Dataset", settings: "Settings") -> None:
    """Warn of the classes that the model gives to no training row, and say what to try."""
    from qpsvm.data.words import listing, quote

    if not (never := _unpredicted(model, data)):
        return
    given = [label for label in model.classes.tolist() if label not in never]
    named = listing(map(quote, data.schema.spell(never)))
    finding = f"never predicts {named} on the training rows"
    if len(given) == 1:
        only = quote(data.schema.spell(given)[0])
        finding = f"predicts only one class, {only}, and {finding}"
    remedies = ["--class-weight balanced"] * (settings.class_weight is None and is_skewed(data))
    remedies += ["--scale"] * (not settings.scale and model.kernel.name != "precomputed")
    remedies += ["a larger -C" if "C" in model.parameters else "another --nu"]
    say(f"Warning: the model {finding}. Try {', '.join(remedies)}, or 'qpsvm tune'.")


def _unpredicted(model: "Model", data: "Dataset") -> list[Any]:
    import numpy as np

    members = (np.flatnonzero(data.y == label) for label in model.classes)
    sample = np.concatenate([rows[:: len(rows) // SAMPLE + 1] for rows in members])
    never = np.setdiff1d(model.classes, model.predict(data.X[sample]))
    return np.setdiff1d(never, model.predict(data.X)).tolist() if len(never) else []
