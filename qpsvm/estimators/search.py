"""The classifier that chooses its own C and gamma."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import UNUSED

from qpsvm.common.arrays import Indices
from qpsvm.estimators.classifier import Classifier
from qpsvm.estimators.svc import SVC
from qpsvm.models.labelled import Labelled
from qpsvm.models.model import Model
from qpsvm.models.parallel import Progress
from qpsvm.models.tuning import Scorer, Search, cross_validate
from qpsvm.numerics.threads import warning_filters_kept


class SVCCV(Classifier):
    """`SVC` with C and gamma chosen by cross-validation, and then fitted on all the rows.

    Parameters
    ----------
    Cs : list, optional
        By default the powers of ten from 0.01 to 1000.
    gammas : list, optional
        By default 1/64, 1/16, 1/4, 1 and 4 times gamma="scale", which is settled on all the rows.
        A kernel without a gamma ignores them.
    cv, scoring
        As for GridSearchCV, with a single score.
    scale : bool
        Standardise the columns, within each fold.

    The others are those of `SVC`. Each fold's model is verified to `tol`.

    Attributes
    ----------
    C_, gamma_ : the best values. Among equal scores, the first in the order of `cv_results_`.
    best_estimator_, best_index_, best_params_, best_score_, n_splits_ : as for GridSearchCV
    cv_results_ : as for GridSearchCV, without timings, and with whether all folds were `verified`
    certificates_ : those of the final model
    """

    __metadata_request__fit: ClassVar = {"groups": True, "progress": UNUSED}

    def __init__(
        self,
        Cs: Sequence[float] | None = None,
        gammas: Sequence[float | str] | None = None,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-6,
        cache_size: float = 1024,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        formulation: str = "kernel_dual",
        backend: str = "auto",
        scale: bool = False,
        assume_psd: bool = False,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.scoring = scoring
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.formulation = formulation
        self.backend = backend
        self.scale = scale
        self.assume_psd = assume_psd

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        progress: Progress | None = None,
    ) -> Self:
        """`progress(done, total)` is called, from any thread, as each fold and gamma is done."""
        rows, labels = self._training_rows(X, y)
        data = Labelled.of(rows, labels, sample_weight)
        numbers = np.arange(len(labels))  # a fold may also be given as masks
        cv = check_cv(self.cv, labels, classifier=True)
        splits = cv.split(rows, labels, groups if _takes_groups(cv) else None)
        folds = [(numbers[training], numbers[held_out]) for training, held_out in splits]
        if not folds:
            raise ValueError("cv gave no folds. If it is a generator, it may have been used up.")
        scorer = self._scorer(data, labels)
        search = cross_validate(
            data, self._settings(), self.Cs, self.gammas, folds, scorer, progress
        )

        self.cv_results_ = results = _results(search, self.tol)
        if np.isnan(results["mean_test_score"]).all():
            raise ValueError("Every mean score is NaN. A fold may lack a class that scoring needs.")
        if not results["verified"].all():
            warnings.warn(
                f"{(search.shortfalls > self.tol).sum()} of {search.shortfalls.size} fits on folds "
                f"are not verified at tol={self.tol:g}. The worst has a relative gap of "
                f"{search.shortfalls.max():.1e}. See cv_results_['verified'].",
                ConvergenceWarning,
                stacklevel=2,
            )
        self.n_splits_, self.best_index_ = len(folds), int(results["rank_test_score"].argmin())
        self.best_score_ = float(results["mean_test_score"][self.best_index_])
        self.best_params_ = results["params"][self.best_index_]
        self.C_, self.gamma_ = self.best_params_["C"], self.best_params_.get("gamma")
        self.best_estimator_ = self._svc(**self.best_params_).fit(X, labels, sample_weight)
        return self._adopt(self.best_estimator_.model_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score that the search used: accuracy, unless `scoring` says otherwise."""
        if self.scoring is None:
            return super().score(X, y, sample_weight)
        return self._scoring()(self, X, y, sample_weight)

    def _svc(self, **chosen: Any) -> SVC:
        parameters = self.get_params(deep=False).items()
        searching = ("Cs", "gammas", "cv", "scoring")
        return SVC(**{name: value for name, value in parameters if name not in searching} | chosen)

    def _scoring(self) -> Callable[..., float]:
        if not (isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be one name or function, not {self.scoring!r}.")
        scorer = check_scoring(self, self.scoring)
        function = getattr(scorer, "_score_func", scorer)
        weighs = "sample_weight" in inspect.signature(function).parameters

        def score(estimator: Classifier, X: Any, y: Any, weights: Any) -> float:
            extra = {"sample_weight": weights} if weighs and weights is not None else {}
            return scorer(estimator, X, y, **extra)

        return score

    def _scorer(self, data: Labelled, y: NDArray[Any]) -> Scorer:
        scoring = None if self.scoring is None else self._scoring()

        def score(model: Model, rows: Indices) -> float:
            weights = None if data.weights is None else data.weights[rows]
            svc = self._svc(C=model.C or 1.0, gamma=model.kernel.gamma)._adopt(model)
            if scoring:
                with warning_filters_kept:
                    return scoring(svc, data.X[rows], y[rows], weights)
            return float(np.average(svc.model_.predict(data.X[rows]) == y[rows], weights=weights))

        return score


def _takes_groups(cv: Any) -> bool:
    """Routed groups may be meant for an outer splitter, and this one would warn of them."""
    if not (get_config()["enable_metadata_routing"] and hasattr(cv, "get_metadata_routing")):
        return True
    return bool(cv.get_metadata_routing().consumes("split", ["groups"]))


def _results(search: Search, tol: float) -> dict[str, Any]:
    params = search.points
    scores = search.scores.reshape(len(params), -1)
    means = scores.mean(axis=1)
    return {
        **{f"param_{name}": np.array([point[name] for point in params]) for name in params[0]},
        "params": params,
        **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
        "mean_test_score": means,
        "std_test_score": scores.std(axis=1),
        "rank_test_score": rankdata(-np.nan_to_num(means, nan=-np.inf), "min").astype(np.int32),
        "verified": search.verified(tol),
    }
