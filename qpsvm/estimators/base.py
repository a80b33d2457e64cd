"""What the scikit-learn estimators have in common.

They are dataclasses, so that a parameter which several take is declared once.
"""

import warnings
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats
from qpsvm.estimators.items import Items, reads_as_table
from qpsvm.models.certificates import PairCertificate
from qpsvm.models.ledger import Ledger
from qpsvm.models.model import Model
from qpsvm.models.settings import Settings
from qpsvm.models.training import train
from qpsvm.problems.families import FAMILIES

SETTINGS = [entry.name for entry in fields(Settings)]


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(BaseEstimator):
    """Checks data as scikit-learn does, and predicts by `model_`."""

    _family: ClassVar[str]

    tol: float = 1e-6
    formulation: str = "kernel_dual"
    backend: str = "auto"
    scale: bool = False

    def predict(self, X: Any) -> NDArray[Any]:
        return self._fitted.predict(self._new_rows(X))

    @property
    def certificates_(self) -> list[PairCertificate]:
        return list(self._fitted.certificates)

    @property
    def _fitted(self) -> Model:
        if not hasattr(self, "model_"):
            check_is_fitted(self, "model_")
        return self.model_

    def _settings(self) -> Settings:
        own = {name: getattr(self, name) for name in SETTINGS if name in vars(self)}
        return Settings(family=self._family, batch_from=1, **own)

    def _training_rows(self, X: Any, y: Any) -> tuple[Any, Any]:
        task = FAMILIES[self._family].task
        if _is_plain(X) and (task == "detection" or _is_plain_target(y, task)):
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
            return X, y
        checks = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}
        if task == "detection":
            return validate_data(self, X, **checks), None
        X, y = validate_data(self, X, y, y_numeric=task == "regression", **checks)
        if task == "classification":
            check_classification_targets(y)
        return X, y

    def _new_rows(self, X: Any) -> Any:
        model = self._fitted
        if _is_plain(X) and X.shape[1] == model.n_features and not model.feature_names:
            return X
        return validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)

    def _adopt(self, model: Model) -> Self:
        if (names := getattr(self, "feature_names_in_", None)) is not None:
            model = replace(model, feature_names=tuple(names))
        self.model_: Model = model
        self.n_features_in_ = model.n_features
        if len(model.classes):
            self.classes_ = model.classes.copy()  # scikit-learn's can be written to
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = getattr(self, "kernel", None) == "precomputed"
        tags.input_tags.sparse = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class WithKernel(Estimator):
    """The parameters of a kernel, other than gamma, which a search chooses."""

    kernel: Any = "rbf"
    degree: int = 3
    coef0: float = 0.0
    cache_size: float = 1024
    assume_psd: bool = False

    def kernel_input(self, X: Any) -> Any:
        """X as `model_` takes it. A model of samples that are not numbers is a precomputed one."""
        items = vars(self).get("_items")
        return items.against(X) if items else X

    def _training_rows(self, X: Any, y: Any) -> tuple[Any, Any]:
        as_given = callable(self.kernel) and not reads_as_table(self.kernel, X)
        self._items = Items(X, self.kernel) if as_given else None
        return super()._training_rows(self.kernel_input(X), y)

    def _new_rows(self, X: Any) -> Any:
        return super()._new_rows(self.kernel_input(X))

    def _settings(self) -> Settings:
        settings = super()._settings()
        return replace(settings, kernel="precomputed") if vars(self).get("_items") else settings

    def _adopt(self, model: Model) -> Self:
        super()._adopt(model)
        if vars(self).get("_items"):
            del self.n_features_in_
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class Voting(Estimator):
    """A classifier that sets its classes one against one."""

    class_weight: Any = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False

    def predict(self, X: Any) -> NDArray[Any]:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        return self._with_tie_rule(self._fitted).predict(self._new_rows(X))

    def decision_function(self, X: Any) -> Floats:
        X = self._new_rows(X)
        if self.decision_function_shape == "ovo" and len(self.classes_) > 2:
            return -self.model_.pair_values(X)
        return self.model_.decision_function(X)

    def _settings(self) -> Settings:
        inputs.choice(self.decision_function_shape, ("ovr", "ovo"), "decision_function_shape")
        return super()._settings()

    def _adopt(self, model: Model) -> Self:
        return super()._adopt(self._with_tie_rule(model))

    def _with_tie_rule(self, model: Model) -> Model:
        same = model.break_ties == self.break_ties
        return model if same else replace(model, break_ties=self.break_ties)


@dataclass(eq=False, repr=False, kw_only=True)
class Machine(Estimator):
    """An estimator that trains one model, at the parameters that it is given."""

    verbose: int = False
    time_limit: float | None = None
    warm_start: bool = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        X, y = self._training_rows(X, y)
        start = getattr(self, "model_", None) if self.warm_start else None
        self._adopt(self._train(X, y, sample_weight, start))
        self.shape_fit_ = X.shape
        for certificate in self.model_.certificates if self.verbose else ():
            print(certificate, end="\n\n")
        if self.model_.certificates:
            _warn_of_findings(self.model_.certificates)
        return self

    def _train(self, X: Any, y: Any, sample_weight: Any, start: Model | None) -> Model:
        return train(X, y, self._settings(), sample_weight, warm_start=start)

    @property
    def _ledger(self) -> Ledger:
        if not isinstance(ledger := self._fitted.certificates, Ledger):
            raise AttributeError("A model changed or fitted elsewhere has no certificates.")
        return ledger

    @property
    def n_iter_(self) -> Any:
        """The most that any part took. Finding the start optimal counts as a step."""
        return max(1, int(self._ledger.numbers["iterations"].max()))

    @property
    def fit_status_(self) -> int:
        return int(not self._ledger.verified.all())


def _is_plain(X: Any) -> bool:
    """Whether our own checks are enough. scikit-learn's take as long as a small fit."""
    plain = type(X) in (np.ndarray, sparse.csr_array, sparse.csr_matrix)
    return plain and X.ndim == 2 and X.dtype.kind == "f" and X.size > 0


def _is_plain_target(y: Any, task: str) -> bool:
    if type(y) is not np.ndarray or y.ndim != 1:
        return False
    if y.dtype.kind == "f":
        return bool(np.isfinite(y).all() and (task == "regression" or (y == np.rint(y)).all()))
    return y.dtype.kind in "biuU"


def _warn_of_findings(certificates: Ledger) -> None:
    def among(some: list[int], which: str, one: PairCertificate) -> str:
        parts = "classes" if None in one.classes else "pairs of classes"
        many = f" for {len(some)} of {len(certificates)} {parts}. {which} is {one.title}"
        return many if len(certificates) > 1 else ""

    if not certificates.findings:  # a part that is not optimal has one
        return
    verified, has_bounds = certificates.verified, certificates.has_bounds
    if short := np.flatnonzero(~verified).tolist():
        worst = certificates[certificates.shortfalls.argmax()]
        warnings.warn(
            f"The fit is not verified at tol={worst.tol:g}{among(short, 'The worst', worst)}, with "
            f"{worst.standing}. {' '.join(worst.findings)}",
            ConvergenceWarning,
            stacklevel=3,
        )
    elif local := np.flatnonzero(~has_bounds).tolist():
        warnings.warn(  # without numbers, so that Python shows it once for a whole search
            f"The fit has the status kkt. {' '.join(certificates.findings[local[0]])}",
            UserWarning,
            stacklevel=3,
        )
    if flat := [place for place in certificates.findings if verified[place] and has_bounds[place]]:
        one = certificates[min(flat)]
        warnings.warn(
            f"The fit is optimal but says little{among(flat, 'One', one)}. "
            + " ".join(one.findings),
            UserWarning,
            stacklevel=3,
        )
