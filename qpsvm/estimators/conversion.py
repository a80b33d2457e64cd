"""From fitted estimators to models, and from there to files.

scikit-learn is imported only for an object that could have come from it.
"""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from qpsvm.models.libsvm_writing import write_libsvm_model
from qpsvm.models.model import Model
from qpsvm.models.model_file import load_model, write_model
from qpsvm.models.scaling import Scaling


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model file, for `load_model`, with the labels, the scaling and the certificates.

    `model` is a fitted SVM or search, a Pipeline of a StandardScaler and one, or a Model.
    """
    write_model(model_of(model), path)


def write_libsvm(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model in LIBSVM's format, or raise a ValueError if that cannot hold it."""
    write_libsvm_model(model_of(model), path)


def model_of(source: Any) -> Model:
    """The Model in a fitted estimator, with the scaler before it if there is one."""
    steps, last = unwrapped(source)
    model = bare_model(last)
    if not steps:
        return model
    from sklearn.preprocessing import StandardScaler

    from qpsvm.estimators.from_sklearn import feature_names

    scaler, d = steps[0], model.n_features
    if len(steps) > 1 or type(scaler) is not StandardScaler or model.scaling:
        names = ", ".join(type(step).__name__ for step in steps)
        raise ValueError(f"The only preprocessing a model file holds is one scaling, not {names}.")
    scaling = Scaling(
        np.asarray(scaler.mean_ if scaler.with_mean else np.zeros(d), np.float64),
        np.asarray(scaler.scale_ if scaler.with_std else np.ones(d), np.float64),
    )
    return replace(model, scaling=scaling, feature_names=feature_names(scaler))


def unwrapped(source: Any) -> tuple[list[Any], Any]:
    """The transformers and the final estimator inside any pipelines and searches."""
    if hasattr(source, "best_estimator_"):
        return unwrapped(source.best_estimator_)
    if not hasattr(source, "steps"):
        return [], source
    before = [step for _, step in source.steps[:-1] if step not in (None, "passthrough")]
    after, last = unwrapped(source.steps[-1][1])
    return before + after, last


def is_model_or_path(source: Any) -> bool:
    return isinstance(source, Model | str | os.PathLike)


def bare_model(source: Any) -> Model:
    if is_model_or_path(source):
        return source if isinstance(source, Model) else load_model(source)
    from sklearn.utils.validation import check_is_fitted

    from qpsvm.estimators.base import Estimator
    from qpsvm.estimators.from_sklearn import FAMILY_OF, model_in

    if not isinstance(source, (Estimator, *FAMILY_OF)):
        raise ValueError(f"Expected a fitted SVM or a model file, not {type(source).__name__}.")
    check_is_fitted(source)
    if isinstance(source, Estimator):
        return replace(source.model_, break_ties=getattr(source, "break_ties", False))
    return model_in(source)
