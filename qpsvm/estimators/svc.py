"""The scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from qpsvm.common.arrays import Floats, Indices
from qpsvm.estimators.classifier import Classifier, warn_if_unverified
from qpsvm.models.model import Model
from qpsvm.models.pairs import to_layout
from qpsvm.models.training import train


class SVC(Classifier):
    """scikit-learn's SVC, with a certificate of optimality for each pair of classes.

    Parameters
    ----------
    C, kernel, degree, gamma, coef0, class_weight, assume_psd
        As for `qpsvm.Problem`. `C=math.inf` is the hard margin.
    tol, formulation, backend, time_limit
        As for `qpsvm.solve`: `tol` is the verified relative gap. `time_limit` covers all pairs.
    cache_size : float
        MiB of kernel values to keep, in total.
    scale : bool
        Standardise the columns. `support_vectors_` and `coef_` are then in those units.
    warm_start : bool
        Start from the multipliers of the last fit, row by row.
    decision_function_shape, break_ties, verbose
        As in scikit-learn.
    shrinking, random_state
        Without effect, as they are on the solution in scikit-learn.

    Attributes
    ----------
    certificates_ : a `PairCertificate` for each pair of classes, in the order of `intercept_`
    gamma_ : the value used
    model_ : the `qpsvm.Model` that predicts

    The others are those of scikit-learn's SVC, with its layout and signs.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-6,
        cache_size: float = 1024,
        class_weight: Any = None,
        verbose: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        formulation: str = "kernel_dual",
        backend: str = "auto",
        time_limit: float | None = None,
        warm_start: bool = False,
        scale: bool = False,
        assume_psd: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.formulation = formulation
        self.backend = backend
        self.time_limit = time_limit
        self.warm_start = warm_start
        self.scale = scale
        self.assume_psd = assume_psd

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._training_rows(X, y)
        start = getattr(self, "model_", None) if self.warm_start else None
        self._adopt(train(X, y, self._settings(), sample_weight, warm_start=start))
        self.shape_fit_ = X.shape
        for certificate in self.model_.certificates if self.verbose else ():
            print(certificate, end="\n\n")
        warn_if_unverified(self.model_)
        return self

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
        return self._as_input(-self._sign * to_layout(self.model_.alpha, self.model_.owners))

    @property
    def intercept_(self) -> Floats:
        return self._sign * self.model_.intercepts

    @property
    def coef_(self) -> Any:
        if (w := self._fitted.w) is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._as_input(self._sign * w)

    @property
    def class_weight_(self) -> Floats | None:
        return self._fitted.class_weights

    @property
    def gamma_(self) -> float:
        return self._fitted.kernel.gamma

    @property
    def n_iter_(self) -> Indices:
        return np.array([certificate.iterations for certificate in self.certificates_])

    @property
    def fit_status_(self) -> int:
        return int(not all(certificate.optimal for certificate in self.certificates_))

    @property
    def _fitted(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    @property
    def _sign(self) -> float:
        """With more than two classes, scikit-learn's positive side is a pair's earlier class."""
        return 1.0 if len(self._fitted.classes) == 2 else -1.0

    def _as_input(self, matrix: Any) -> Any:
        return sparse.csr_matrix(matrix) if sparse.issparse(self.model_.vectors) else matrix
