"""LinearSVC's two problems that no certificate covers. scikit-learn fits them, so scripts run."""

import warnings
from dataclasses import fields
from typing import Any

from sklearn import svm

from qpsvm.common import inputs
from qpsvm.models.model import Model

OTHERS = {"penalty": ("l2", "l1"), "multi_class": ("ovr", "crammer_singer")}


def other_problem(estimator: Any) -> str:
    """The arguments that pose one, or nothing."""
    given = {name: inputs.choice(getattr(estimator, name), OTHERS[name], name) for name in OTHERS}
    return ", ".join(f"{n}={value!r}" for n, value in given.items() if value == OTHERS[n][1])


def fitted_by_sklearn(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Model, int]:
    """The model, and the iterations that it took."""
    from qpsvm.estimators.from_sklearn import model_in  # which imports the linear estimators

    theirs, cause = svm.LinearSVC(), other_problem(estimator)
    given = ((each, getattr(estimator, each.name)) for each in fields(estimator))
    changed = {each.name: value for each, value in given if value != each.default}
    if lacking := sorted(changed.keys() - theirs.get_params().keys()):
        raise ValueError(f"With {cause}, scikit-learn fits the model, and has no {lacking[0]}.")
    theirs.set_params(**changed).fit(X, y, sample_weight)
    warnings.warn(
        f"The fit is scikit-learn's, and is not verified: no certificate covers {cause}.",
        stacklevel=4,
    )
    return model_in(theirs), theirs.n_iter_
