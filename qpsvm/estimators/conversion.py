"""From fitted estimators to models, and from there to files.

scikit-learn is imported only for an object that could have come from it.
"""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import dense
from qpsvm.kernels.formulas import make_kernel
from qpsvm.models.libsvm_file import write_libsvm_model
from qpsvm.models.model import Model
from qpsvm.models.model_file import load_model, write_model
from qpsvm.models.pairs import from_layout, pair_weights
from qpsvm.models.scaling import Scaling


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model file, for `load_model`, with the labels, the scaling and the certificates.

    `model` is an SVC, an SVCCV, a Pipeline of a StandardScaler and one of those, or a Model.
    """
    write_model(model_of(model), path)


def write_libsvm(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model in LIBSVM's format, or raise a ValueError if that cannot hold it."""
    write_libsvm_model(model_of(model), path)


def model_of(source: Any) -> Model:
    """The Model in a fitted classifier, with the scaler before it if there is one."""
    steps, last = unwrapped(source)
    model = bare_model(last)
    if not steps:
        return model
    from sklearn.preprocessing import StandardScaler

    scaler, d = steps[0], model.n_features
    if len(steps) > 1 or type(scaler) is not StandardScaler or model.scaling:
        names = ", ".join(type(step).__name__ for step in steps)
        raise ValueError(f"The only preprocessing a model file holds is one scaling, not {names}.")
    scaling = Scaling(
        np.asarray(scaler.mean_ if scaler.with_mean else np.zeros(d), np.float64),
        np.asarray(scaler.scale_ if scaler.with_std else np.ones(d), np.float64),
    )
    return replace(model, scaling=scaling, feature_names=_feature_names(scaler))


def unwrapped(source: Any) -> tuple[list[Any], Any]:
    """The transformers and the final classifier inside any pipelines and searches."""
    if hasattr(source, "best_estimator_"):
        return unwrapped(source.best_estimator_)
    if not hasattr(source, "steps"):
        return [], source
    before = [step for _, step in source.steps[:-1] if step not in (None, "passthrough")]
    after, last = unwrapped(source.steps[-1][1])
    return before + after, last


def bare_model(source: Any) -> Model:
    if isinstance(source, Model):
        return source
    if isinstance(source, str | os.PathLike):
        return load_model(source)
    from sklearn import svm
    from sklearn.utils.validation import check_is_fitted

    from qpsvm.estimators.classifier import Classifier

    if not isinstance(source, Classifier | svm.SVC):
        raise ValueError(f"Expected a fitted SVC or a model file, not {type(source).__name__}.")
    check_is_fitted(source)
    if isinstance(source, Classifier):
        return replace(source.model_, break_ties=source.break_ties)
    return _from_scikit_learn(source)


def _from_scikit_learn(svc: Any) -> Model:
    count, support = len(svc.classes_), np.asarray(svc.support_, np.intp)
    if len(svc.n_support_) != count:
        raise ValueError("This SVC was fitted with a class of no weight, which corrupts it.")
    owners, sign = np.repeat(np.arange(count), svc.n_support_), 1 if count == 2 else -1
    alpha = from_layout(-sign * dense(svc.dual_coef_), owners)
    if callable(svc.kernel):
        vectors = inputs.matrix(svc._BaseLibSVM__Xfit)[support]
    elif svc.kernel == "precomputed":
        vectors = np.empty((len(support), 0))
    else:
        vectors = inputs.matrix(svc.support_vectors_)
    kernel = make_kernel(svc.kernel, svc._gamma or 1.0, svc.degree, svc.coef0, vectors)
    w = pair_weights(alpha, owners, vectors) if kernel.name == "linear" else None
    return Model(
        classes=svc.classes_,
        kernel=kernel,
        n_features=svc.shape_fit_[1],
        vectors=vectors,
        owners=owners,
        support=support,
        alpha=alpha,
        intercepts=sign * svc.intercept_,
        w=inputs.matrix(w) if sparse.issparse(w) else w,
        precedence=np.arange(count),
        C=float(svc.C),
        class_weights=svc.class_weight_,
        feature_names=_feature_names(svc),
        break_ties=svc.break_ties,
    )


def _feature_names(estimator: Any) -> tuple[str, ...] | None:
    return tuple(getattr(estimator, "feature_names_in_", ())) or None
