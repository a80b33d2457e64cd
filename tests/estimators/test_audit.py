import numpy as np
import pytest
from libsvm import svmutil
from scipy import sparse
from sklearn import svm
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

import qpsvm


def hinge_objective(w, b, X, signs, upper):
    return w @ w / 2 + (upper * np.maximum(0, 1 - signs * (X @ w + b))).sum()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_primal_is_the_objective_of_a_weighted_svc(blobs, classes, container):
    X, y = blobs(classes)
    weights = np.arange(len(y)) % 3 * 0.7  # with zeros, which shift SVC's row numbers
    svc = svm.SVC(kernel="linear", C=2, class_weight={7: 3}, tol=0.3).fit(container(X), y, weights)
    certificates = qpsvm.audit(svc, container(X), y, weights)
    coefficients, sign = sparse.csr_array(svc.coef_).toarray(), 1 if classes == 2 else -1
    for certificate, w, b in zip(certificates, coefficients, svc.intercept_, strict=True):
        upper = 2 * weights * np.where(y == 7, 3, 1) * np.isin(y, certificate.classes)
        signs = np.where(y == certificate.classes[1], sign, -sign)
        assert certificate.primal == pytest.approx(hinge_objective(w, b, X, signs, upper))
    worst = max(certificates, key=lambda certificate: certificate.relative_gap)
    assert not worst.optimal
    assert f"Rows [{worst.worst_rows().index[0]}," in worst.findings[-1]


@pytest.mark.parametrize("kernel", ["rbf", "poly", "precomputed", rbf_kernel])
def test_a_tightly_solved_svc_is_optimal(blobs, kernel):
    X, y = blobs(3)
    X = rbf_kernel(X) if kernel == "precomputed" else X
    certificates = qpsvm.audit(svm.SVC(kernel=kernel, tol=1e-9).fit(X, y), X, y, tol=1e-5)
    assert [(c.classes, c.optimal, c.findings) for c in certificates] == [
        (pair, True, ()) for pair in [(-2, 7), (-2, 30), (7, 30)]
    ]


def test_a_pipeline_and_shuffled_rows(blobs):
    X, y = blobs(3)
    pipeline = make_pipeline(PCA(3), svm.SVC(tol=1e-9)).fit(X, y)
    assert all(c.optimal for c in qpsvm.audit(pipeline, X, y))
    assert all(c.optimal for c in qpsvm.audit(pipeline[-1].fit(X, y), X[::-1], y[::-1]))


def test_a_row_that_the_model_never_saw_gets_the_blame(blobs):
    X, y = blobs(3)
    model = qpsvm.SVC().fit(X, y)
    deep = model.decision_function(X)[:, 2].argmax()  # well inside class 30
    certificates = qpsvm.audit(model, np.vstack([X, X[deep]]), np.append(y, 7))
    assert certificates[1].optimal
    assert certificates[2].worst_rows(1).index.tolist() == [len(y)]


@pytest.mark.parametrize("change", ["scale", "labels", "classes", "rows"])
def test_other_data_is_refused(blobs, change):
    X, y = blobs()
    other = {
        "scale": (X * 1.001, y),
        "labels": (X, 5 - y),
        "classes": (X, y + 1),
        "rows": (X[:60], y[:60]),
    }
    with pytest.raises(ValueError, match="does not belong to this data"):
        qpsvm.audit(svm.SVC().fit(X, y), *other[change])


@pytest.mark.parametrize(("C", "finding"), [(0.5, "exceed their bound"), (10, "stop at C=2,")])
def test_the_wrong_C_is_recognised(blobs, C, finding):
    X, y = blobs()
    [certificate] = qpsvm.audit(svm.SVC(C=2).fit(X, y), X, y, C=C)
    assert not certificate.optimal
    assert finding in certificate.findings[0]


@pytest.mark.parametrize("classes", [2, 3])
def test_linear_svc_against_the_standard_problem(blobs, classes):
    X, y = blobs(classes)
    model = svm.LinearSVC(C=0.5).fit(X + 3, y)
    certificates = qpsvm.audit(model, X + 3, y, squared=False, intercept="free")
    for certificate, w, b in zip(certificates, model.coef_, model.intercept_, strict=True):
        signs = np.where(y == certificate.classes[1], 1, -1)
        best = svm.SVC(kernel="linear", C=0.5, tol=1e-9).fit(X + 3, signs)
        optimum = hinge_objective(best.coef_[0], best.intercept_[0], X + 3, signs, 0.5)
        assert certificate.primal == pytest.approx(hinge_objective(w, b, X + 3, signs, 0.5))
        assert certificate.dual == pytest.approx(optimum, rel=1e-4)
        assert not certificate.optimal


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kernel", [0, 2])
def test_a_libsvm_file_with_repeated_rows_and_class_weights(blobs, tmp_path, classes, kernel):
    X, y = blobs(classes)
    X, y, path = np.vstack([X, X[:40]]), np.append(y, y[:40]), tmp_path / "model"
    trained = svmutil.svm_train(y.tolist(), X.tolist(), f"-t {kernel} -c 2 -w7 3 -e 1e-9 -q")
    svmutil.svm_save_model(str(path), trained)
    assert all(c.optimal for c in qpsvm.audit(path, X, y, C=2, class_weight={7: 3}, tol=1e-5))
    assert not qpsvm.audit(path, X, y, C=2)[0].optimal
    with pytest.raises(ValueError, match="does not store C"):
        qpsvm.audit(path, X, y)


def test_libsvm_on_unscaled_svmguide1(public_data):
    data = qpsvm.read_data(public_data / "svmguide1")
    X, y = data.X.toarray(), data.y
    [certificate] = qpsvm.audit(svm.SVC(kernel="linear").fit(X, y), X, y)
    assert certificate.dual < 376.37653 < certificate.primal
    assert not certificate.optimal


def test_other_estimators_are_refused(blobs):
    with pytest.raises(ValueError, match="not PCA"):
        qpsvm.audit(PCA().fit(*blobs()), *blobs())
    with pytest.raises(ValueError, match="not fitted"):
        qpsvm.audit(svm.SVC(), *blobs())


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
@pytest.mark.parametrize("name", ["NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_each_of_scikit_learns_kernel_machines(sample, name, kernel):
    X, y = sample(name)
    X, weights = rbf_kernel(X) if kernel == "precomputed" else X, 1.0 + np.arange(len(y)) % 3
    options = {"kernel": kernel, "gamma": 0.3} | ({} if name == "SVR" else {"nu": 0.7})
    best = getattr(qpsvm, name)(**options, tol=1e-10).fit(X, y, weights).certificates_
    for tol, optimal in (1e-9, True), (1e9 if name == "OneClassSVM" else 1.0, False):
        theirs = getattr(svm, name)(**options, tol=tol).fit(X, y, weights)
        found = qpsvm.audit(theirs, X, y, weights, tol=1e-5)
        assert all(each.optimal for each in found) == optimal
        for each, reference in zip(found, best, strict=True):
            assert each.dual <= reference.primal
            assert reference.dual <= each.primal
            assert len(each.findings) == (not each.optimal)


def test_primal_is_the_objective_of_an_svr_and_of_a_linear_svr(sample):
    X, y = sample("SVR")
    for model in svm.SVR(kernel="linear", C=2, tol=0.3), svm.LinearSVR(C=2, epsilon=0.1, tol=0.3):
        w, b = model.fit(X, y).coef_.ravel(), model.intercept_[0]
        loss = np.maximum(0, abs(y - model.predict(X)) - 0.1).sum()
        expected = (w @ w + b * b * isinstance(model, svm.LinearSVR)) / 2 + 2 * loss
        assert qpsvm.audit(model, X, y)[0].primal == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "flags", "given"),
    [
        ("NuSVC", "-s 1 -n 0.6", {"nu": 0.6}),
        ("OneClassSVM", "-s 2 -n 0.2", {"nu": 0.2}),
        ("SVR", "-s 3 -c 2 -p 0.25", {"C": 2, "epsilon": 0.25}),
        ("NuSVR", "-s 4 -c 2 -n 0.3", {"C": 2, "nu": 0.3}),
    ],
)
@pytest.mark.parametrize("kernel", [0, 2])
def test_each_type_of_libsvm_file(sample, tmp_path, name, flags, given, kernel):
    X, y = sample(name)
    noise = 0 if name == "NuSVC" else np.linspace(-1, 1, 80)  # equal rows with other targets
    X, y = np.vstack([X, X[:40], X[:40]]), np.append(y, np.tile(y[:40], 2) + noise)
    trained = svmutil.svm_train(y.tolist(), X.tolist(), f"{flags} -t {kernel} -e 1e-9 -q")
    svmutil.svm_save_model(str(path := tmp_path / "model"), trained)
    assert all(each.optimal for each in qpsvm.audit(path, X[::-1], y[::-1], **given, tol=1e-4))
    with pytest.raises(ValueError, match=f"does not store {' and '.join(given)},"):
        qpsvm.audit(path, X, y)
    with pytest.raises(ValueError, match="does not belong to this data"):
        qpsvm.audit(path, X + 0.01, y, **given)


@pytest.mark.parametrize(
    ("name", "given", "finding"),
    [
        ("SVR", {"C": 0.5}, "exceed their bound at C=0.5"),
        ("SVR", {"C": 3}, "stop at C=1, not 3"),
        ("NuSVR", {"nu": 0.3}, "as at nu=0.5, not 0.3"),
        ("OneClassSVM", {"nu": 0.7}, "as at nu=0.5, not 0.7"),
        ("NuSVC", {"nu": 0.7}, "Give the nu and the weights"),
    ],
)
def test_a_wrong_parameter_is_recognised(sample, name, given, finding):
    X, y = sample(name, 2)
    [certificate] = qpsvm.audit(getattr(svm, name)().fit(X, y), X, y, **given)
    assert not certificate.optimal
    assert finding in certificate.findings[0]


def test_scikit_learns_nu_svc_ignores_class_weights(blobs):
    X, y = blobs()
    theirs = svm.NuSVC(class_weight={7: 2}, tol=1e-9).fit(X, y)
    [certificate] = qpsvm.audit(theirs, X, y)
    assert not certificate.optimal
    assert "ignores class_weight" in certificate.findings[0]
    assert qpsvm.audit(theirs, X, y, class_weight={}, tol=1e-5)[0].optimal


@pytest.mark.parametrize(
    ("options", "finding"),
    [({"penalty": "l1"}, "the L1 norm"), ({"multi_class": "crammer_singer"}, "Crammer")],
)
def test_a_linear_svc_of_another_problem_says_so(blobs, options, finding):
    X, y = blobs(3)
    certificates = qpsvm.audit(svm.LinearSVC(**options, max_iter=10**5).fit(X, y), X, y)
    assert [finding in each.findings[0] for each in certificates] == [True] * 3


def test_an_svr_without_support_vectors():
    X, y = np.eye(3), [4.95, 5, 5.05]
    [certificate] = qpsvm.audit(svm.SVR().fit(X, y), X, y)
    assert certificate.optimal
    assert "constant" in certificate.findings[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [({"nu": 0.5}, "has no nu"), ({"epsilom": 1}, "'epsilon'"), ({"class_weight": {}}, "classes")],
)
def test_a_parameter_that_the_family_lacks_is_refused(sample, given, message):
    with pytest.raises(ValueError, match=message):
        qpsvm.audit(svm.SVR().fit(*sample("SVR")), *sample("SVR"), **given)


def test_the_file_of_a_balanced_linear_svc_asks_for_what_it_lacks(blobs, tmp_path):
    X, y = (each[:100] for each in blobs(3))
    theirs = svm.LinearSVC(class_weight="balanced", tol=1e-10).fit(X, y)
    qpsvm.save_model(theirs, path := tmp_path / "model")
    with pytest.raises(ValueError, match=r"does not store C.*class weights"):
        qpsvm.audit(path, X, y)
    assert all(each.optimal for each in qpsvm.audit(path, X, y, C=1, class_weight="balanced"))
