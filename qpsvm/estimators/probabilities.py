"""What a classifier has with `probability=True`."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from qpsvm.common.arrays import Floats
from qpsvm.estimators.base import Estimator
from qpsvm.models.settings import Settings

UNSET = "deprecated"  # scikit-learn's default, which comes with its `get_params()`


def _is_asked_for(estimator: "WithProbabilities") -> bool:
    if not estimator._calibrates:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


@dataclass(eq=False, repr=False, kw_only=True)
class WithProbabilities(Estimator):
    probability: Any = False
    random_state: Any = None

    @available_if(_is_asked_for)
    def predict_proba(self, X: Any) -> Floats:
        """For each row, the probability of each of `classes_`."""
        if self._fitted.sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self.model_.predict_proba(self._new_rows(X))

    @available_if(_is_asked_for)
    def predict_log_proba(self, X: Any) -> Floats:
        return np.log(self.predict_proba(X))

    @property
    def probA_(self) -> Floats:
        return -self._sigmoids[0]

    @property
    def probB_(self) -> Floats:
        return self._sigmoids[1].copy()

    @property
    def _sigmoids(self) -> Floats:
        sigmoids = self._fitted.sigmoids
        return np.empty((2, 0)) if sigmoids is None else sigmoids

    @property
    def _calibrates(self) -> bool:
        return self.probability != UNSET and bool(self.probability)

    def _settings(self) -> Settings:
        if self.probability not in (True, False, UNSET):
            raise ValueError(f"probability must be True or False, not {self.probability!r}.")
        settings = super()._settings()
        if not self._calibrates:
            return replace(settings, probability=False) if settings.probability else settings
        return replace(settings, seed=_seed(self.random_state))


def _seed(random_state: Any) -> int:
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)  # making a RandomState takes as long as a small fit
    return int(check_random_state(random_state).randint(2**31 - 1))
