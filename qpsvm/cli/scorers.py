"""scikit-learn's scorers, applied to a model's predictions."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer, mean_pinball_loss

from qpsvm.numerics.threads import warning_filters_kept

_OF_TARGETS = re.compile(r"r2|explained_variance|error|deviance")
_OF_PROBABILITIES = re.compile(r"log_loss|brier|roc_auc_ov")
OF_POSITIVES = re.compile(r"f1|precision|recall|jaccard|average_precision|\w+_likelihood_ratio")


def needs_probabilities(name: str) -> bool:
    return name in get_scorer_names() and bool(_OF_PROBABILITIES.search(name))


def names_for(task: str) -> list[str]:
    regression = task == "regression"
    return [name for name in get_scorer_names() if bool(_OF_TARGETS.search(name)) == regression]


@dataclass(eq=False, repr=False)
class Regressor(RegressorMixin, BaseEstimator):
    """What a scorer asks of an estimator, for rows that are already chosen."""

    predictions: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        return self.predictions


@dataclass(eq=False, repr=False)
class Classifier(ClassifierMixin, BaseEstimator):
    """Likewise, with the classes numbered from 0."""

    classes_: np.ndarray
    predictions: np.ndarray
    scores: np.ndarray
    probabilities: np.ndarray | None

    def predict(self, X: Any) -> np.ndarray:
        return self.predictions

    def decision_function(self, X: Any) -> np.ndarray:
        return self.scores

    def predict_proba(self, X: Any) -> np.ndarray | None:
        return self.probabilities


def score(
    name: str,
    estimator: Regressor | Classifier,
    truth: np.ndarray,
    weights: np.ndarray | None,
    quantile: float | None = None,
) -> float:
    pinball = name == "pinball"
    scorer = make_scorer(mean_pinball_loss, alpha=quantile) if pinball else get_scorer(name)
    if isinstance(estimator, Classifier) and needs_probabilities(name):
        scorer._kwargs["labels"] = estimator.classes_  # a fold may lack some. The scorer is a copy.
    weighted = {} if weights is None else {"sample_weight": weights}
    try:
        with warning_filters_kept:
            return float(scorer(estimator, None, truth, **weighted))
    except (TypeError, ValueError) as error:
        raise ValueError(f"--scoring {name} does not suit these data: {error}") from error
