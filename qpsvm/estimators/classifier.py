"""What the scikit-learn classifiers have in common."""

import warnings
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats
from qpsvm.models.certificates import PairCertificate
from qpsvm.models.model import Model
from qpsvm.models.training import Settings


class Classifier(ClassifierMixin, BaseEstimator):
    """What SVC and SVCCV share: checking data as scikit-learn does, and predicting by `model_`."""

    model_: Model
    kernel: Any
    decision_function_shape: str
    break_ties: bool

    def predict(self, X: Any) -> NDArray[Any]:
        X = self._new_rows(X)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        model = self.model_
        if model.break_ties != self.break_ties:
            model = replace(model, break_ties=self.break_ties)
        return model.predict(X)

    def decision_function(self, X: Any) -> Floats:
        X = self._new_rows(X)
        if self.decision_function_shape == "ovo" and len(self.classes_) > 2:
            return -self.model_.pair_values(X)
        return self.model_.decision_function(X)

    @property
    def certificates_(self) -> list[PairCertificate]:
        check_is_fitted(self, "model_")
        return list(self.model_.certificates)

    def _settings(self) -> Settings:
        inputs.choice(self.decision_function_shape, ("ovr", "ovo"), "decision_function_shape")
        names = [entry.name for entry in fields(Settings) if entry.name in vars(self)]
        return Settings(**{name: getattr(self, name) for name in names})

    def _training_rows(self, X: Any, y: Any) -> tuple[Any, NDArray[Any]]:
        if _is_plain(X) and type(y) is np.ndarray and y.ndim == 1 and _is_discrete(y):
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
            return X, y
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, order="C")
        check_classification_targets(y)
        return X, y

    def _new_rows(self, X: Any) -> Any:
        if not hasattr(self, "model_"):
            check_is_fitted(self, "model_")
        if _is_plain(X) and X.shape[1] == self.n_features_in_ and not self.model_.feature_names:
            return X
        return validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)

    def _adopt(self, model: Model) -> Self:
        names = getattr(self, "feature_names_in_", None)
        if names is not None or self.break_ties:
            names = None if names is None else tuple(names)
            model = replace(model, feature_names=names, break_ties=self.break_ties)
        self.model_, self.n_features_in_ = model, model.n_features
        self.classes_ = model.classes.copy()  # scikit-learn's can be written to
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = True
        return tags


def _is_plain(X: Any) -> bool:
    """Whether our own checks are enough. scikit-learn's take as long as a small fit."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and X.size > 0


def _is_discrete(y: NDArray[Any]) -> bool:
    if y.dtype.kind == "f":
        return bool(np.isfinite(y).all() and (y == np.rint(y)).all())
    return y.dtype.kind in "biuU"


def warn_if_unverified(model: Model) -> None:
    if short := [certificate for certificate in model.certificates if not certificate.optimal]:
        worst = max(short, key=lambda certificate: certificate.shortfall)
        warnings.warn(
            f"The fit is not verified at tol={worst.tol:g} for {len(short)} of "
            f"{len(model.certificates)} pairs of classes. The worst is {worst.title}, with a "
            f"relative gap of {worst.relative_gap:.1e}. {' '.join(worst.findings)}",
            ConvergenceWarning,
            stacklevel=3,
        )
