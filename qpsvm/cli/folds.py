"""How `tune` splits the rows into folds, and scores a model on those held out."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from qpsvm.cli.family import Loss
from qpsvm.cli.output import say
from qpsvm.cli.scores import rmse, spread

if TYPE_CHECKING:
    import numpy as np

    from qpsvm.data.dataset import Dataset
    from qpsvm.models.model import Model, Outputs
    from qpsvm.models.tuning import Fold

ERRORS = ("rmse", "pinball")  # of which less is better
FROM_RMSE = ("r2", "rmse")


@dataclass
class Folding:
    """The options that say how to cross-validate."""

    folds: Annotated[int, Option(metavar="K", min=2, help="How many, stratified by class.")] = 5
    shuffle: Annotated[bool, Option("--shuffle", help="Shuffle the rows first.")] = False
    scoring: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="By default balanced_accuracy or r2. Or rmse, pinball, or any of scikit-learn's.",
        ),
    ] = None

    def check(self, loss: Loss) -> None:
        from qpsvm.cli import scorers
        from qpsvm.common import inputs

        if self.scoring is None:
            return
        if scorers.needs_probabilities(self.scoring) and loss.task != "classification":
            raise ValueError(
                f"--scoring {self.scoring} needs probabilities, and {loss.name} has none."
            )
        own = ["rmse"] * (loss.task == "regression") + ["pinball"] * loss.reads("quantile")
        inputs.choice(
            self.scoring, own + scorers.names_for(loss.task), f"--scoring for {loss.name}"
        )

    def splitting(self, seed: int | None) -> dict[str, Any]:
        """The arguments of scikit-learn's splitters."""
        shuffled = self.shuffle or seed is not None
        order = {"shuffle": True, "random_state": seed or 0} if shuffled else {}
        return {"n_splits": self.folds, **order}


@dataclass(frozen=True)
class Trial:
    """The folds, what a model should predict on them, and the `name` of the score.

    Where there are `classes`, the truth is a position among them. Of two, the second is positive.
    """

    data: "Dataset"
    truth: "np.ndarray"
    classes: "np.ndarray | None"
    folds: "list[Fold]"
    name: str
    quantile: float | None = None

    @classmethod
    def of(
        cls, data: "Dataset", folding: Folding, seed: int | None, quantile: float | None
    ) -> "Trial":
        import numpy as np

        name, regression = folding.scoring, data.schema.task == "regression"
        rows = np.arange(len(data.rows)) if data.weights is None else np.flatnonzero(data.weights)
        truth = _normal_or_not(data) if data.schema.task == "detection" else np.asarray(data.y)
        splitting = folding.splitting(seed)
        splits = _plain(rows, splitting) if regression else _by_class(data, rows, splitting)
        folds = [(rows[training], rows[held_out]) for training, held_out in splits]
        if not regression:
            name = name or "balanced_accuracy"
            classes = _classes_for(name, truth, data)
            return cls(data, _positions(truth, classes), classes, folds, name)
        flat = not all(np.ptp(truth[held]) for _, held in folds)
        if flat and name == "r2":
            raise ValueError(
                "A fold's targets are all equal, so it has no R^2. Use --scoring rmse."
            )
        usual = "pinball" if quantile else "rmse" if flat else "r2"
        return cls(data, truth, None, folds, name or usual, quantile)

    @property
    def needs_probabilities(self) -> bool:
        from qpsvm.cli.scorers import needs_probabilities

        return needs_probabilities(self.name)

    def score(self, model: "Model", rows: "np.ndarray", outputs: "Outputs") -> float:
        """For R^2 this is the RMSE, from which `measures` gets both."""
        from qpsvm.cli.scorers import Classifier, Regressor

        (predicted, scores, shares), classes = outputs, self.classes
        if self.name in FROM_RMSE:
            return rmse(predicted - self.truth[rows], self._weights(rows))
        if classes is None:
            return self._scored(Regressor(predicted), rows)
        sign = 1 if classes[0] < classes[1] else -1  # a model's f is positive for the larger
        if shares is not None:  # the model may lack some classes
            shares = shares @ (model.classes[:, None] == classes)
        numbers = _positions(classes, classes), _positions(predicted, classes)
        return self._scored(Classifier(*numbers, sign * scores, shares), rows)

    def constant_score(self) -> float | None:
        """What always predicting the commonest class would score, if there are classes."""
        import numpy as np

        from qpsvm.cli.scorers import Classifier

        if self.classes is None:
            return None
        sizes = np.bincount(self.truth, self.data.weights, len(self.classes))
        k, commonest = len(sizes), sizes.argmax()

        def score(rows: "np.ndarray") -> float:
            guesses, f = np.full(len(rows), commonest), np.zeros((len(rows), k)[: 1 + (k > 2)])
            shares = np.tile(sizes / sizes.sum(), (len(rows), 1))
            fitted = Classifier(np.arange(k), guesses, f, shares)
            return self._scored(fitted, rows)

        return float(np.mean([score(rows) for _, rows in self.folds]))

    def measures(self, scores: "np.ndarray") -> "dict[str, np.ndarray]":
        """What `score` gave for each point and fold, under its name, and what follows from it."""
        import numpy as np

        if self.name not in FROM_RMSE:
            return {self.name: scores}
        spreads = [
            spread(self.truth[rows], self._weights(rows)) or np.nan for _, rows in self.folds
        ]
        return {"rmse": scores, "r2": 1 - (scores / spreads) ** 2}

    def _weights(self, rows: "np.ndarray") -> "np.ndarray | None":
        return None if self.data.weights is None else self.data.weights[rows]

    def _scored(self, fitted: Any, rows: "np.ndarray") -> float:
        from qpsvm.cli.scorers import score

        return score(self.name, fitted, self.truth[rows], self._weights(rows), self.quantile)


def _classes_for(scoring: str, truth: "np.ndarray", data: "Dataset") -> "np.ndarray":
    """The classes, with the positive one last if the score is about it alone."""
    import numpy as np

    from qpsvm.cli.scorers import OF_POSITIVES

    classes, sizes = np.unique(truth, return_counts=True)
    if not OF_POSITIVES.fullmatch(scoring) or (len(classes) > 2 and scoring == "average_precision"):
        return classes
    if len(classes) > 2:
        other = "balanced_accuracy" if scoring.endswith("ratio") else f"{scoring}_macro"
        raise ValueError(f"--scoring {scoring} is for two classes. Try {other}.")
    if data.schema.task == "detection":
        say("The outliers count as positive.")
        return classes[::-1]
    first = classes[0] == 1 if 1 in classes.tolist() else sizes[0] < sizes[1]
    classes = classes[::-1] if first else classes
    say(f"The class {data.schema.spell(classes.tolist())[1]!r} counts as positive.")
    return classes


def _positions(labels: "np.ndarray", classes: "np.ndarray") -> "np.ndarray":
    order = classes.argsort()
    return order[classes.searchsorted(labels, sorter=order)]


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


def _plain(rows: "np.ndarray", splitting: dict[str, Any]) -> "list[Fold]":
    from sklearn.model_selection import KFold

    if len(rows) < (count := splitting["n_splits"]):
        raise ValueError(f"There are too few rows ({len(rows)}) for {count} folds.")
    return list(KFold(**splitting).split(rows))


def _by_class(data: "Dataset", rows: "np.ndarray", splitting: dict[str, Any]) -> "list[Fold]":
    """The folds that SVCCV and GridSearchCV make."""
    import numpy as np
    from sklearn.model_selection import StratifiedKFold

    assert data.y is not None
    classes, codes, sizes = np.unique(data.y[rows], return_inverse=True, return_counts=True)
    (rarest,) = data.schema.spell([classes[sizes.argmin()]])
    if data.schema.classes and len(sizes) > 1 and (sizes > 1).sum() < 2:
        raise ValueError(f"Cross-validation needs two classes of two rows, but {rarest!r} has 1.")
    if sizes.max() < (count := splitting["n_splits"]):
        raise ValueError(f"No class has rows for {count} folds. Use --folds {sizes.max()} or less.")
    if sizes.min() < count:
        say(f"Warning: {rarest!r} has too few rows ({sizes.min()}) to be in all {count} folds.")
    with warnings.catch_warnings(action="ignore"):  # scikit-learn's of the same names no class
        return list(StratifiedKFold(**splitting).split(codes, codes))
