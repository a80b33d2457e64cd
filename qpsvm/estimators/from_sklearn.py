"""The models in scikit-learn's own estimators."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm

from qpsvm.common import inputs
from qpsvm.common.arrays import Matrix, dense
from qpsvm.estimators.linear import LinearSVC, liblinear_parameters
from qpsvm.kernels.formulas import Kernel, make_kernel
from qpsvm.models.model import Model, read_by
from qpsvm.models.pairs import from_layout, pair_weights, usual_precedence
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.families.family import Parameters

FAMILY_OF = {
    svm.SVC: "c_svc",
    svm.NuSVC: "nu_svc",
    svm.OneClassSVM: "one_class",
    svm.SVR: "epsilon_svr",
    svm.NuSVR: "nu_svr",
    svm.LinearSVC: "c_svc",
    svm.LinearSVR: "epsilon_svr",
}


def model_in(fitted: Any) -> Model:
    family = next(name for kind, name in FAMILY_OF.items() if isinstance(fitted, kind))
    linear = isinstance(fitted, svm.LinearSVC | svm.LinearSVR)
    own = FAMILIES[family].parameters
    given: dict[str, Any]
    given = {name: getattr(fitted, name) for name in ("C", "epsilon", "nu") if name in own}
    given |= liblinear_parameters(fitted, family) if linear else {}
    classes, parameters = (
        getattr(fitted, "classes_", np.empty(0)),
        read_by(family, vars(Parameters(**given))),
    )
    if linear and getattr(fitted, "class_weight", None) == "balanced":
        del parameters["C"]  # the weights are not kept, and C alone would pose another problem
    return Model(
        classes=classes,
        precedence=usual_precedence(len(classes), given.get("intercept", "free")),
        family=family,
        parameters=parameters,
        feature_names=feature_names(fitted),
        **(_from_liblinear if linear else _from_libsvm)(fitted, classes.tolist()),
    )


def _from_libsvm(fitted: Any, labels: list[Any]) -> dict[str, Any]:
    count, support = len(labels), np.asarray(fitted.support_, np.intp)
    if count and len(fitted.n_support_) != count:
        raise ValueError("This model was fitted with a class of no weight, which corrupts it.")
    sign, alpha = 1 if count <= 2 else -1, np.empty((max(count - 1, 1), 0))
    alpha = dense(fitted.dual_coef_) if len(support) else alpha
    owners = np.repeat(np.arange(count or 1), fitted.n_support_ if count else len(support))
    alpha = from_layout(-sign * alpha, owners) if count else alpha
    vectors: Matrix
    if fitted.kernel == "precomputed" or not len(support):
        vectors = np.empty((len(support), fitted.shape_fit_[1] * (fitted.kernel != "precomputed")))
    elif callable(fitted.kernel):
        vectors = inputs.matrix(fitted._BaseLibSVM__Xfit)[support]
    else:
        vectors = inputs.matrix(fitted.support_vectors_)
    kernel = make_kernel(fitted.kernel, fitted._gamma or 1.0, fitted.degree, fitted.coef0, vectors)
    w = pair_weights(alpha, owners, vectors) if kernel.name == "linear" and count <= 2 else None
    A, B = (getattr(fitted, name, np.empty(0)) for name in ("_probA", "_probB"))  # probA_ warns
    return {
        "kernel": kernel,
        "n_features": fitted.shape_fit_[1],
        "vectors": vectors,
        "owners": owners,
        "support": support,
        "alpha": alpha,
        "intercepts": sign * fitted.intercept_,
        "w": inputs.matrix(w) if sparse.issparse(w) else w,
        "class_weights": fitted.class_weight_ if count else None,
        "sigmoids": np.array([-A, B]) if count and len(A) else None,
        "break_ties": bool(count) and fitted.break_ties,
    }


def _from_liblinear(fitted: Any, labels: list[Any]) -> dict[str, Any]:
    w, given = np.atleast_2d(dense(fitted.coef_)), getattr(fitted, "class_weight", None) or {}
    known = bool(labels) and given != "balanced"  # those weights depend on the data
    return {
        "kernel": Kernel("linear"),
        "n_features": w.shape[1],
        "vectors": w[:0],
        "owners": np.empty(0, np.intp),
        "support": None,
        "alpha": np.empty((len(labels) or 1, 0)),
        "intercepts": np.broadcast_to(fitted.intercept_, len(w)),
        "w": w,
        "against_rest": len(labels) > 2,
        "class_weights": np.array([given.get(label, 1.0) for label in labels]) if known else None,
    }


def departures(fitted: Any) -> Iterator[str]:
    """How the problem that an estimator solved differs from the one that it is audited on."""
    if isinstance(fitted, svm.NuSVC) and np.ptp(fitted.class_weight_):
        yield "scikit-learn's NuSVC ignores class_weight. To do so too, pass class_weight={}."
    if isinstance(fitted, svm.LinearSVC | LinearSVC) and fitted.multi_class == "crammer_singer":
        yield "LinearSVC solved another problem: its loss is Crammer and Singer's."
    elif isinstance(fitted, svm.LinearSVC | LinearSVC) and fitted.penalty == "l1":
        yield "LinearSVC solved another problem: its penalty is the L1 norm."


def feature_names(estimator: Any) -> tuple[str, ...] | None:
    return tuple(getattr(estimator, "feature_names_in_", ())) or None
