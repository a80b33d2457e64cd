"""From fitted estimators to models, and from there to files.

scikit-learn is imported only for an object that could have come from it.
"""

import os
from dataclasses import replace
from typing import Any

from qpsvm.models.libsvm_writing import write_libsvm_model
from qpsvm.models.model import Model
from qpsvm.models.model_file import load_model, write_model


def save_model(model: Any, path: str | os.PathLike[str], *, all_rows: bool = False) -> None:
    """Write a model file, for `load_model`, with the labels, the scaling and the certificates.

    `model` is a fitted SVM or search, a Model, or a Pipeline that has any of SimpleImputer,
    StandardScaler, MinMaxScaler and MaxAbsScaler before one. With `all_rows`, the certificates also
    keep the rows that have no multiplier and no loss.
    """
    write_model(model_of(model), path, all_rows)


def write_libsvm(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model in LIBSVM's format, or raise a ValueError if that cannot hold it."""
    write_libsvm_model(model_of(model), path)


def model_of(source: Any) -> Model:
    """The Model in a fitted estimator, with the imputers and scalers before it."""
    steps, last = unwrapped(source)
    model = bare_model(last)
    if not steps:
        return model
    from qpsvm.estimators.preprocessing import with_steps

    return with_steps(steps, model)


def unwrapped(source: Any) -> tuple[list[Any], Any]:
    """The transformers and the final estimator inside any pipelines and searches."""
    *steps, last = _flattened(source) or [source]
    return steps, last


def _flattened(source: Any) -> list[Any]:
    if hasattr(source, "best_estimator_"):
        return _flattened(source.best_estimator_)
    if hasattr(source, "steps"):
        return [inner for _, step in source.steps for inner in _flattened(step)]
    return [] if source is None or source == "passthrough" else [source]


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
