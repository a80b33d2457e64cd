"""The five estimators that scikit-learn builds on LIBSVM."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, OutlierMixin, RegressorMixin

from qpsvm.common.arrays import Floats, Indices, read_only
from qpsvm.estimators.base import Machine, Voting, WithKernel
from qpsvm.estimators.probabilities import WithProbabilities
from qpsvm.models.model import Model
from qpsvm.models.pairs import to_layout
from qpsvm.models.training import train
from qpsvm.numerics.compiled import clock
from qpsvm.problems.status import Status

PRICES = (1e3, 1e6, 1e9)  # to try for an infinite C, in units of the targets' range


@dataclass(eq=False, repr=False, kw_only=True)
class KernelMachine(Machine, WithKernel):
    """The attributes of a model with support vectors, in scikit-learn's layout and signs."""

    gamma: float | str = "scale"
    shrinking: bool = True
    max_iter: int = -1

    @property
    def support_(self) -> Indices:
        return np.asarray(self._fitted.support, np.int32)

    @property
    def support_vectors_(self) -> Any:
        return self._as_input(self._fitted.vectors)

    @property
    def n_support_(self) -> Indices:
        return self._fitted.n_support.astype(np.int32)

    @property
    def dual_coef_(self) -> Any:
        return self._as_input(self._fitted.alpha)

    @property
    def intercept_(self) -> Floats:
        return self._sign * self.model_.intercepts

    @property
    def coef_(self) -> Any:
        if (w := self._fitted.weights) is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        w = self._sign * w
        return self._as_input(w if sparse.issparse(w) else read_only(w))  # a change would be lost

    @property
    def gamma_(self) -> float:
        return self._fitted.kernel.gamma

    _gamma = gamma_  # scripts read it, since scikit-learn has no public name for it

    @property
    def _sign(self) -> float:
        """With more than two classes, scikit-learn's positive side is a pair's earlier class."""
        return 1.0 if len(self._fitted.classes) <= 2 else -1.0

    def _as_input(self, matrix: Any) -> Any:
        return sparse.csr_matrix(matrix) if sparse.issparse(self.model_.vectors) else matrix


@dataclass(eq=False, repr=False, kw_only=True)
class KernelClassifier(ClassifierMixin, WithProbabilities, Voting, KernelMachine):
    @property
    def dual_coef_(self) -> Any:
        return self._as_input(-self._sign * to_layout(self.model_.alpha, self.model_.owners))

    @property
    def class_weight_(self) -> Floats | None:
        return self._fitted.class_weights

    @property
    def n_iter_(self) -> Indices:
        return np.maximum(1, self._ledger.numbers["iterations"])


@dataclass(eq=False, repr=False, kw_only=True)
class SVC(KernelClassifier):
    """scikit-learn's SVC, with a certificate of optimality for each pair of classes.

    Parameters
    ----------
    C, kernel, degree, gamma, coef0, class_weight, assume_psd
        As for `qpsvm.Problem`. `C=math.inf` is the hard margin.
    tol, formulation, backend, time_limit
        As for `qpsvm.solve`: `tol` is the verified relative gap. `time_limit` covers all pairs.
    max_iter : int
        The most iterations for each pair, or -1 for no limit.
    cache_size : float
        MiB of kernel values to keep, in total.
    scale : bool
        Standardise the columns. `support_vectors_` and `coef_` are then in those units.
    warm_start : bool
        Start from the multipliers of the last fit, row by row.
    decision_function_shape, break_ties, verbose
        As in scikit-learn.
    probability : bool
        Give `predict_proba`, by cross-validation on folds that `random_state` shuffles.
    shrinking
        Without effect, as it is on the solution in scikit-learn.

    Attributes
    ----------
    certificates_ : a `PairCertificate` for each pair of classes, in the order of `intercept_`
    gamma_ : the value used
    model_ : the `qpsvm.Model` that predicts

    The others are those of scikit-learn's SVC, with its layout and signs.
    """

    _family = "c_svc"

    C: float = field(default=1.0, kw_only=False)


@dataclass(eq=False, repr=False, kw_only=True)
class NuSVC(KernelClassifier):
    """scikit-learn's NuSVC, with a certificate of optimality for each pair of classes.

    Parameters
    ----------
    nu : float
        At most this share of a pair's weight is inside its margin, and at least this share is in
        support vectors. A ValueError says if it is too large or too small for the data.
    class_weight : dict or "balanced", optional
        It counts as repeated rows would. scikit-learn's NuSVC ignores it.

    The other parameters and the attributes are those of `qpsvm.SVC`.
    """

    _family = "nu_svc"

    nu: float = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class SVR(RegressorMixin, KernelMachine):
    """scikit-learn's SVR, with one certificate of optimality in `certificates_`.

    Parameters
    ----------
    C, epsilon : float
        The price of an error, and the size up to which one is free.
    scale : bool
        Standardise the columns and the targets. C, epsilon, the attributes and the certificate are
        then in those units, and predictions are in the targets' own.

    The other parameters and the attributes are as for `qpsvm.SVC`.
    """

    _family = "epsilon_svr"

    C: float = 1.0
    epsilon: float = 0.1

    def _train(self, X: Any, y: Any, sample_weight: Any, start: Model | None) -> Model:
        """Once no multiplier is at its bound, a larger C changes nothing, up to infinity."""
        if math.inf != self.C:
            return super()._train(X, y, sample_weight, start)
        unit = 1.0 if self.scale else float(np.ptp(y)) or 1.0
        settings, began = self._settings(), clock()
        for price in PRICES:
            if self.time_limit is not None and price > PRICES[0]:
                settings = replace(
                    settings, time_limit=max(began + self.time_limit - clock(), 1e-9)
                )
            model = train(X, y, replace(settings, C=price * unit), sample_weight)
            found = model.certificates[0]  # type: ignore[misc]
            if found.status is Status.time_limit or (np.abs(found.alpha) < found.upper / 2).all():
                return model
        raise ValueError(
            f"At C=inf every target must be met to within epsilon={self.epsilon:g}, and no such "
            "model was found. Use a finite C, or raise epsilon."
        )


@dataclass(eq=False, repr=False, kw_only=True)
class NuSVR(RegressorMixin, KernelMachine):
    """scikit-learn's NuSVR: `qpsvm.SVR` with the epsilon that leaves a share `nu` outside the tube.

    The epsilon that it chose is `certificates_[0].epsilon`.
    """

    _family = "nu_svr"

    nu: float = 0.5
    C: float = 1.0


@dataclass(eq=False, repr=False, kw_only=True)
class OneClassSVM(OutlierMixin, KernelMachine):
    """scikit-learn's OneClassSVM, with one certificate of optimality in `certificates_`.

    Parameters
    ----------
    nu : float
        At most this share of the training weight is outliers. Rows on the boundary are inside.

    The other parameters and the attributes are as for `qpsvm.SVC`.
    """

    _family = "one_class"

    nu: float = 0.5

    def decision_function(self, X: Any) -> Floats:
        """f(x), which is negative for an outlier."""
        return self._fitted.decision_function(self._new_rows(X))

    def score_samples(self, X: Any) -> Floats:
        return self.decision_function(X) + self.offset_

    @property
    def offset_(self) -> Floats:
        return -self.intercept_
