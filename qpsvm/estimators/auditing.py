"""Auditing a model trained elsewhere."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from qpsvm.common.arrays import dense
from qpsvm.estimators.conversion import bare_model, unwrapped
from qpsvm.kernels.formulas import Kernel
from qpsvm.models.auditing import audit_model, audit_pair, labelled_like
from qpsvm.models.certificates import PairCertificate
from qpsvm.models.labelled import Labelled
from qpsvm.models.model import Model


def audit(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    C: float | None = None,
    *,
    class_weight: Any = None,
    tol: float = 1e-6,
) -> list[PairCertificate]:
    """Say how far a trained model is from the optimum on its training data.

    Parameters
    ----------
    model
        A fitted SVC or LinearSVC, perhaps inside a Pipeline or a search, one of qpsvm's own
        models, or the path of a qpsvm or LIBSVM model file.
    X, y, sample_weight
        As given to `fit`. A ValueError says so if the model's support vectors are not in them.
    C, class_weight
        The model's own by default. LIBSVM's files store neither.

    Returns
    -------
    A certificate for each pair of classes, or for each class of a one-against-the-rest LinearSVC.
    Its `primal` is the model's objective on the standard problem, and its `findings` say what is
    amiss.
    """
    steps, last = unwrapped(model)
    for step in steps:
        X = step.transform(X)
    if not isinstance(last, Model | str | os.PathLike):
        from sklearn.svm import LinearSVC

        if isinstance(last, LinearSVC):
            return _audit_linear_svc(last, X, y, sample_weight, C, class_weight, tol)
    return audit_model(bare_model(last), X, y, sample_weight, C, class_weight, tol)


def _audit_linear_svc(
    svc: Any, X: Any, y: Any, sample_weight: Any, C: float | None, class_weight: Any, tol: float
) -> list[PairCertificate]:
    from sklearn.utils.validation import check_is_fitted, validate_data

    check_is_fitted(svc)
    X = validate_data(svc, X, accept_sparse="csr", reset=False)
    data = labelled_like(svc.classes_, Labelled.of(X, y, sample_weight))
    weights = data.class_weights(svc.class_weight if class_weight is None else class_weight)
    labels, coefficients = svc.classes_.tolist(), dense(svc.coef_)
    intercepts = np.broadcast_to(svc.intercept_, len(coefficients))
    binary, certificates = len(labels) == 2, []
    for code, w, b in zip(
        [1] if binary else range(len(labels)), coefficients, intercepts, strict=True
    ):
        # Against the rest, LIBLINEAR weighs only the one class.
        weighted = data.weighted(np.where(binary | (data.codes == code), weights[data.codes], 1.0))
        rows = weighted.rows_of(*weighted.members)
        problem = weighted.problem(rows, code, Kernel("linear"), svc.C if C is None else C)
        classes = (labels[0] if binary else None, labels[code])
        remarks = (f"LinearSVC solved another problem: {', and '.join(_departures(svc))}.",)
        certificates.append(audit_pair(problem, rows, classes, None, b, w, tol, remarks))
    return certificates


def _departures(svc: Any) -> Iterator[str]:
    """How the problem of a LinearSVC differs from the standard one."""
    yield "it penalises the intercept" if svc.fit_intercept else "it has no intercept"
    if svc.multi_class == "crammer_singer":
        yield "its loss is Crammer and Singer's"
        return
    if svc.loss == "squared_hinge":
        yield "its loss is the squared hinge"
    if svc.penalty == "l1":
        yield "its penalty is the L1 norm"
