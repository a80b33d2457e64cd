"""The estimators that choose their own parameters by cross-validation."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn import get_config
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring, r2_score
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from qpsvm.common.arrays import Indices
from qpsvm.estimators.base import Estimator, Machine, Voting, WithKernel
from qpsvm.estimators.kernel_machines import SVC, SVR
from qpsvm.estimators.probabilities import WithProbabilities
from qpsvm.models.labelled import Labelled
from qpsvm.models.model import Model, Outputs
from qpsvm.models.parallel import Progress
from qpsvm.models.settings import Settings
from qpsvm.models.tuning import GridScores, Scorer, cross_validate
from qpsvm.numerics.threads import warning_filters_kept


@dataclass(eq=False, repr=False)
class SearchEstimator(WithKernel):
    """Scores a grid on folds, and fits a `_machine` at the best point to all the rows."""

    __metadata_request__fit: ClassVar = {"groups": True, "progress": UNUSED}
    _machine: ClassVar[type[Machine]]
    _searched: ClassVar[tuple[str, ...]]  # each has a list of values under its plural

    Cs: Sequence[float] | None = None
    gammas: Sequence[float | str] | None = None
    cv: Any = None
    scoring: str | Callable[..., float] | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        progress: Progress | None = None,
    ) -> Self:
        """`progress(done, total)` is called, from any thread, as each fold's run over C ends."""
        rows, labels = self._training_rows(X, y)
        data = Labelled.of(rows, labels, sample_weight, self._family)
        numbers = np.arange(len(labels))  # a fold may also be given as masks
        cv = check_cv(self.cv, labels, classifier=is_classifier(self))
        splits = cv.split(rows, labels, groups if _takes_groups(cv) else None)
        folds = [(numbers[training], numbers[held_out]) for training, held_out in splits]
        if not folds:
            raise ValueError("cv gave no folds. If it is a generator, it may have been used up.")
        scorer = self._scorer(data, labels)
        grid = {name: getattr(self, f"{name}s") for name in self._searched}
        search = cross_validate(data, self._fold_settings(), grid, folds, scorer, progress)

        self.cv_results_ = results = _results(search, self.tol)
        if np.isnan(results["mean_test_score"]).all():
            raise ValueError(
                "Every mean score is NaN. A fold may lack the rows that scoring needs."
            )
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
        for name in self._searched:
            setattr(self, f"{name}_", self.best_params_.get(name))
        self.best_estimator_ = self._at(**self.best_params_).fit(X, labels, sample_weight)
        return self._adopt(self.best_estimator_.model_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score that the search used: accuracy or R^2, unless `scoring` says otherwise."""
        if self.scoring is None:
            check_is_fitted(self)
            return self.best_estimator_.score(X, y, sample_weight)
        return self._scoring()(self, X, y, sample_weight)

    def _at(self, **chosen: Any) -> Any:
        parameters = self.get_params(deep=False).items()
        searching = ("cv", "scoring", *(f"{name}s" for name in self._searched))
        return self._machine(**{n: value for n, value in parameters if n not in searching} | chosen)

    def _fold_settings(self) -> Settings:
        """Probabilities take five more fits each, so folds have them only for a score's sake."""
        settings = self._settings()
        if self.scoring is None:
            return replace(settings, probability=False)
        methods = np.atleast_1d(getattr(self._checked_scorer(), "_response_method", ())).tolist()
        needed = methods[:1] in (["predict_proba"], ["predict_log_proba"])
        if needed and not settings.probability and len(methods) == 1:
            raise ValueError(f"scoring={self.scoring!r} needs a classifier with probability=True.")
        return replace(settings, probability=False) if methods and not needed else settings

    def _checked_scorer(self) -> Callable[..., float]:
        if not (isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be one name or function, not {self.scoring!r}.")
        return check_scoring(self, self.scoring)

    def _scoring(self) -> Callable[..., float]:
        scorer = self._checked_scorer()
        function = getattr(scorer, "_score_func", scorer)
        weighs = "sample_weight" in inspect.signature(function).parameters

        def score(estimator: Estimator, X: Any, y: Any, weights: Any) -> float:
            extra = {"sample_weight": weights} if weighs and weights is not None else {}
            return scorer(estimator, X, y, **extra)

        return score

    def _scorer(self, data: Labelled, y: NDArray[Any]) -> Scorer:
        scoring = None if self.scoring is None else self._scoring()

        def score(model: Model, rows: Indices, outputs: Outputs) -> float:
            weights = None if data.weights is None else data.weights[rows]
            if scoring:
                point = {**model.parameters, "gamma": model.kernel.gamma}
                fitted = self._at(**{name: point[name] for name in self._searched})._adopt(model)
                with warning_filters_kept:
                    return scoring(fitted, data.X[rows], y[rows], weights)
            if data.targets is None:
                return float(np.average(outputs.predictions == y[rows], weights=weights))
            with warning_filters_kept:
                return r2_score(data.targets[rows], outputs.predictions, sample_weight=weights)

        return score


@dataclass(eq=False, repr=False)
class SVCCV(ClassifierMixin, WithProbabilities, Voting, SearchEstimator):
    """`SVC` with C and gamma chosen by cross-validation, and then fitted on all the rows.

    Parameters
    ----------
    Cs : list, optional
        By default the powers of ten from 0.01 to 1000.
    gammas : list, optional
        By default 1/64, 1/16, 1/4, 1 and 4 times gamma="scale", which is settled on all the rows.
        A kernel without a gamma ignores them.
    cv, scoring
        As for GridSearchCV, with a single score. One of probabilities needs `probability=True`.
    scale : bool
        Standardise the columns, within each fold.

    The other parameters mean what they do in `SVC`. Each fold's model is verified to `tol`.

    Attributes
    ----------
    C_, gamma_ : the best values. Among equal scores, the first in the order of `cv_results_`.
    best_estimator_, best_index_, best_params_, best_score_, n_splits_ : as for GridSearchCV
    cv_results_ : as for GridSearchCV, without timings, and with whether all folds were `verified`
    certificates_ : those of the final model
    """

    _machine, _family, _searched = SVC, SVC._family, ("C", "gamma")

    score = SearchEstimator.score  # and not the mixin's


@dataclass(eq=False, repr=False, kw_only=True)
class SVRCV(RegressorMixin, SearchEstimator):
    """`SVR` with C, gamma and epsilon chosen by cross-validation, and then fitted on all the rows.

    Parameters
    ----------
    Cs : list, optional
        By default the powers of ten from 0.01 to 1000, times the targets' standard deviation.
    epsilons : list, optional
        By default 0.03, 0.1 and 0.3 times the targets' standard deviation.
    scale : bool
        Standardise the columns and the targets, within each fold. That deviation is then 1.

    The other parameters and the attributes are as for `SVCCV`, with `epsilon_` added.
    """

    _machine, _family, _searched = SVR, SVR._family, ("C", "gamma", "epsilon")

    epsilons: Sequence[float] | None = None

    score = SearchEstimator.score  # and not the mixin's


def _takes_groups(cv: Any) -> bool:
    """Routed groups may be meant for an outer splitter, and this one would warn of them."""
    if not (get_config()["enable_metadata_routing"] and hasattr(cv, "get_metadata_routing")):
        return True
    return bool(cv.get_metadata_routing().consumes("split", ["groups"]))


def _results(search: GridScores, tol: float) -> dict[str, Any]:
    params, scores = search.points, search.scores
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
