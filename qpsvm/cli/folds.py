"""How `tune` splits the rows into folds, and scores a model on those held out."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qpsvm.cli.family import Loss
from qpsvm.cli.output import say
from qpsvm.cli.scores import rmse, spread

if TYPE_CHECKING:
    import numpy as np

    from qpsvm.data.dataset import Dataset
    from qpsvm.models.model import Model
    from qpsvm.models.tuning import Fold

SCORINGS = {  # each task's default comes first
    "classification": ("accuracy", "balanced_accuracy"),
    "detection": ("balanced_accuracy", "accuracy"),
    "regression": ("r2", "rmse"),
}
ERRORS = ("rmse", "pinball")  # of which less is better


def check_scoring(scoring: str | None, loss: Loss) -> None:
    from qpsvm.common import inputs

    if scoring is not None:
        known = SCORINGS[loss.task] + ("pinball",) * loss.reads("quantile")
        inputs.choice(scoring, known, f"--scoring for {loss.name}")


@dataclass(frozen=True)
class Trial:
    """The folds, what a model should predict on them, and the `name` of the score."""

    data: "Dataset"
    truth: "np.ndarray"
    weights: "np.ndarray"
    folds: "list[Fold]"
    name: str
    quantile: float | None

    @classmethod
    def of(cls, data: "Dataset", count: int, name: str | None, quantile: float | None) -> "Trial":
        import numpy as np

        task = data.schema.task
        weights = np.ones(len(data.rows)) if data.weights is None else data.weights
        rows = np.flatnonzero(weights)
        truth = _normal_or_not(data) if task == "detection" else np.asarray(data.y)
        splits = _plain(rows, count) if task == "regression" else _by_class(data, rows, count)
        folds = [(rows[training], rows[held_out]) for training, held_out in splits]
        flat = task == "regression" and not all(np.ptp(truth[held]) for _, held in folds)
        if flat and name == "r2":
            raise ValueError(
                "A fold's targets are all equal, so it has no R^2. Use --scoring rmse."
            )
        usual = "pinball" if quantile else "rmse" if flat else SCORINGS[task][0]
        return cls(data, truth, weights, folds, name or usual, quantile)

    def score(self, model: "Model", rows: "np.ndarray") -> float:
        """For R^2 this is the RMSE, from which `measures` gets both."""
        import numpy as np

        predicted = model.predict(self.data.X[rows])
        truth, weights = self.truth[rows], self.weights[rows]
        if self.name in SCORINGS["regression"]:
            return rmse(predicted - truth, weights)
        if self.name == "pinball":
            above = truth - predicted
            return float(np.average(above * (self.quantile - (above < 0) * 1.0), weights=weights))
        right = predicted == truth
        if self.name == "accuracy":
            return float(np.average(right, weights=weights))
        codes = np.unique(truth, return_inverse=True)[1]
        return float(np.mean(np.bincount(codes, right * weights) / np.bincount(codes, weights)))

    def measures(self, scores: "np.ndarray") -> "dict[str, np.ndarray]":
        """What `score` gave for each point and fold, under its name, and what follows from it."""
        import numpy as np

        if self.name not in SCORINGS["regression"]:
            return {self.name: scores}
        spreads = [spread(self.truth[rows], self.weights[rows]) or np.nan for _, rows in self.folds]
        return {"rmse": scores, "r2": 1 - (scores / spreads) ** 2}


def _normal_or_not(data: "Dataset") -> "np.ndarray":
    """What a one-class model should predict: 1 for the commonest label, and -1 for the others."""
    import numpy as np

    if data.y is None or not data.labelled.all() or len(set(data.y.tolist())) < 2:
        raise ValueError(
            "Cross-validation cannot score a one-class model without known outliers. Give every "
            "row a label, or choose --nu yourself, as the share of outliers that you expect."
        )
    labels, sizes = np.unique(data.y, return_counts=True)
    normal, rows = labels.tolist()[sizes.argmax()], int(sizes.max())
    if 2 * rows <= len(data.y):
        raise ValueError("No label has most of the rows, so none can be taken for the normal one.")
    say(f"Scoring with {str(normal)!r} as normal, and the other labels as outliers.")
    return np.where(data.y == normal, 1, -1)


def _plain(rows: "np.ndarray", count: int) -> "list[Fold]":
    from sklearn.model_selection import KFold

    if len(rows) < count:
        raise ValueError(f"There are too few rows ({len(rows)}) for {count} folds.")
    return list(KFold(count).split(rows))


def _by_class(data: "Dataset", rows: "np.ndarray", count: int) -> "list[Fold]":
    """The folds that SVCCV and GridSearchCV make."""
    import numpy as np
    from sklearn.model_selection import StratifiedKFold

    assert data.y is not None
    classes, codes, sizes = np.unique(data.y[rows], return_inverse=True, return_counts=True)
    (rarest,) = data.schema.spell([classes[sizes.argmin()]])
    if data.schema.classes and len(sizes) > 1 and (sizes > 1).sum() < 2:
        raise ValueError(f"Cross-validation needs two classes of two rows, but {rarest!r} has 1.")
    if sizes.max() < count:
        raise ValueError(f"No class has rows for {count} folds. Use --folds {sizes.max()} or less.")
    if sizes.min() < count:
        say(f"Warning: {rarest!r} has too few rows ({sizes.min()}) to be in all {count} folds.")
    with warnings.catch_warnings(action="ignore"):  # scikit-learn's of the same names no class
        return list(StratifiedKFold(count).split(codes, codes))
