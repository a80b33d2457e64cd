"""The two estimators that scikit-learn builds on LIBLINEAR, for exactly its problem."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Matrix, dense
from qpsvm.estimators.base import Machine
from qpsvm.estimators.delegating import fitted_by_sklearn, other_problem
from qpsvm.models.model import Model
from qpsvm.models.settings import Settings


@dataclass(eq=False, repr=False, kw_only=True)
class LinearMachine(Machine):
    C: float = 1.0
    fit_intercept: bool = True
    intercept_scaling: float = 1.0
    dual: bool | str = "auto"
    random_state: Any = None
    max_iter: int = 1000

    @property
    def coef_(self) -> Any:
        assert self._fitted.w is not None
        return self._shown(self._fitted.w)

    @coef_.setter
    def coef_(self, w: Any) -> None:
        self._change(w=inputs.matrix(w if sparse.issparse(w) else np.atleast_2d(w), "coef_"))

    @property
    def intercept_(self) -> Floats | float:
        absent = self._fitted.parameters["intercept"] == "none" and not self.model_.intercepts.any()
        return 0.0 if absent else self.model_.intercepts.copy()

    @intercept_.setter
    def intercept_(self, b: Any) -> None:
        count = len(self._fitted.intercepts)
        b = np.full(count, b) if np.ndim(b) == 0 else b
        self._change(intercepts=inputs.vector(b, count, "intercept_", "row of coef_"))

    def _change(self, **parts: Any) -> None:
        """The certificates were those of the model as it was fitted."""
        self.model_ = replace(self._fitted, certificates=(), **parts)

    def _shown(self, w: Matrix) -> Any:
        return dense(w).copy()

    def _settings(self) -> Settings:
        own = liblinear_parameters(self, self._family)
        return replace(super()._settings(), kernel="linear", against_rest=True, **own)


@dataclass(eq=False, repr=False, kw_only=True)
class LinearSVC(ClassifierMixin, LinearMachine):
    """scikit-learn's LinearSVC, with a certificate for two classes, or for each against the rest.

    Parameters
    ----------
    loss : "squared_hinge" or "hinge"
    fit_intercept, intercept_scaling
        The intercept adds (b / intercept_scaling)^2 / 2 to the objective.
    class_weight : dict or "balanced", optional
        Against the rest, only the one class is weighted.
    penalty, multi_class
        With "l1" or "crammer_singer", scikit-learn fits the model, and it has no certificates.
    dual, random_state
        Without effect, as they are on the optimum.

    The others are those of `qpsvm.SVC`.
    """

    _family = "c_svc"

    penalty: str = field(default="l2", kw_only=False)
    loss: str = field(default="squared_hinge", kw_only=False)
    multi_class: str = "ovr"
    class_weight: Any = None

    def decision_function(self, X: Any) -> Floats:
        return self._fitted.decision_function(self._new_rows(X))

    def sparsify(self) -> Self:
        """Give `coef_` as a sparse matrix, until the next fit."""
        check_is_fitted(self)
        self._sparse_coef = True
        return self

    def densify(self) -> Self:
        """Give `coef_` as an array."""
        check_is_fitted(self)
        self._sparse_coef = False
        return self

    def _shown(self, w: Matrix) -> Any:
        return sparse.csr_matrix(w, copy=True) if self._sparse_coef else super()._shown(w)

    def _adopt(self, model: Model) -> Self:
        self._sparse_coef = False
        return super()._adopt(model)

    def _train(self, X: Any, y: Any, sample_weight: Any, start: Model | None) -> Model:
        self._their_steps = None
        if not other_problem(self):
            return super()._train(X, y, sample_weight, start)
        model, self._their_steps = fitted_by_sklearn(self, X, y, sample_weight)
        return model

    @property
    def n_iter_(self) -> Any:
        steps = vars(self).get("_their_steps")
        return super().n_iter_ if steps is None else steps


@dataclass(eq=False, repr=False, kw_only=True)
class LinearSVR(RegressorMixin, LinearMachine):
    """scikit-learn's LinearSVR, with one certificate of optimality in `certificates_`.

    Parameters
    ----------
    loss : "epsilon_insensitive" or "squared_epsilon_insensitive"
    C, epsilon, scale
        As for `qpsvm.SVR`.

    The others are those of `qpsvm.LinearSVC`.
    """

    _family = "epsilon_svr"

    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"

    def _shown(self, w: Matrix) -> Any:
        return super()._shown(w)[0]


def liblinear_parameters(estimator: Any, family: str) -> dict[str, Any]:
    """The loss and the intercept of a linear estimator, ours or scikit-learn's, in our words."""
    plain = "hinge" if family == LinearSVC._family else "epsilon_insensitive"
    loss = inputs.choice(estimator.loss, (plain, f"squared_{plain}"), "loss")
    return {
        "squared": loss != plain,
        "intercept": "penalised" if estimator.fit_intercept else "none",
        "intercept_scaling": estimator.intercept_scaling if estimator.fit_intercept else 1.0,
    }
