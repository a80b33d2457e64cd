"""Auditing a model trained elsewhere."""

from typing import Any

from qpsvm.estimators.conversion import bare_model, is_model_or_path, unwrapped
from qpsvm.models.auditing import audit_pair, pair_answers
from qpsvm.models.certificates import PairCertificate


def audit(
    model: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    C: float | None = None,
    *,
    class_weight: Any = None,
    tol: float = 1e-6,
    **parameters: Any,
) -> list[PairCertificate]:
    """Say how far a trained model is from the optimum on its training data.

    Parameters
    ----------
    model
        A fitted SVM of scikit-learn's or of ours, perhaps inside a Pipeline or a search, a
        `qpsvm.Model`, or the path of a qpsvm or LIBSVM model file.
    X, y, sample_weight
        As given to `fit`. A ValueError says so if the model's support vectors are not in them.
    C, class_weight, nu, epsilon, quantile, squared, intercept, intercept_scaling
        As for `qpsvm.Problem`, and by default the model's own. LIBSVM's files store none.

    Returns
    -------
    A certificate for each pair of classes, for each class against the rest, or for the whole of a
    model without classes. Its `primal` is the model's objective, and its `findings` say what is
    amiss.
    """
    steps, last = unwrapped(model)
    for step in steps:
        X = step.transform(X)
    bare = bare_model(last)
    X = last.kernel_input(X) if hasattr(last, "kernel_input") else X
    remarks: tuple[str, ...] = ()
    if not is_model_or_path(last):
        from qpsvm.estimators.from_sklearn import departures

        remarks = tuple(departures(last))
        if len(bare.classes) and bare.class_weights is None:  # they depend on the data
            C = last.C if C is None else C
            class_weight = last.class_weight if class_weight is None else class_weight
    answers = pair_answers(bare, X, y, sample_weight, C, class_weight, **parameters)
    return [audit_pair(*answer, tol, remarks) for answer in answers]
