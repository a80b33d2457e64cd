import ctypes
import json
import math
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from libsvm import svmutil
from libsvm.svm import gen_svm_nodearray, libsvm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qpsvm
from qpsvm.models.settings import Settings
from qpsvm.models.training import train

VERSION_1 = Path(__file__).with_name("version-1") / "hard-margin.qpsvm"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def libsvm_predicts(model, X):
    """By the C function, as `svm_predict` overruns its buffer for a nu-SVC of three classes."""
    values = (ctypes.c_double * math.comb(model.get_nr_class(), 2))()
    stored, found = model.param.kernel_type == 4, []
    for row in X.tolist():
        nodes = gen_svm_nodearray(row, isKernel=stored)[0]
        found.append([libsvm.svm_predict_values(model, nodes, values), *values])
    return np.array(found)[:, 0], np.array(found)[:, 1:]


@pytest.mark.parametrize("kernel", ["linear", "poly", "laplacian", "precomputed"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_saved_model_comes_back_exactly(blobs, path, kernel, container, classes):
    X, y = blobs(classes)
    X, y = container(rbf_kernel(X) if kernel == "precomputed" else X), y.astype(str).astype(object)
    fitted = qpsvm.SVC(kernel=kernel, class_weight={"7": 2}).fit(X, y)
    qpsvm.save_model(fitted, path, all_rows=True)
    loaded = qpsvm.load_model(path)
    assert_array_equal(loaded.decision_function(X), fitted.decision_function(X))
    assert_array_equal(loaded.predict(X), fitted.predict(X))
    for stored, original in zip(loaded.certificates, fitted.certificates_, strict=True):
        assert stored.summary() == original.summary()
        pd.testing.assert_frame_equal(stored.table, original.table)
    assert all(certificate.optimal for certificate in qpsvm.audit(path, X, y))


@pytest.mark.parametrize("svc", [qpsvm.SVC, svm.SVC])
@pytest.mark.parametrize("with_mean", [True, False])
def test_a_pipeline_keeps_its_scaling_and_finds_columns_by_name(blobs, path, svc, with_mean):
    X, y = blobs(3)
    frame = pd.DataFrame(X * [1, 10, 100, 1000], columns=list("abcd"))
    pipeline = make_pipeline(StandardScaler(with_mean=with_mean), svc(kernel="poly")).fit(frame, y)
    qpsvm.save_model(pipeline, path)
    loaded = qpsvm.load_model(path)
    assert_allclose(
        loaded.decision_function(frame[list("dcba")]), pipeline.decision_function(frame)
    )
    with pytest.raises(ValueError, match=r"lacks columns.*'d'"):
        loaded.predict(frame[list("abc")])


def test_wider_libsvm_data_meets_support_vectors_padded_with_zeros(blobs, path):
    X, y = blobs(3)
    wide = np.column_stack([X, np.linspace(0, 1, len(X))])
    for kernel in ("linear", "rbf"):
        settings = Settings(kernel=kernel, gamma=0.3, scale=True)
        qpsvm.save_model(train(X, y, settings, schema=qpsvm.Schema(4, index_base=1)), path)
        expected = train(wide * [1, 1, 1, 1, 0], y, settings).pair_values(wide)
        actual = qpsvm.load_model(path).pair_values(sparse.csr_array(wide))
        assert_allclose(actual, expected, atol=1e-6)


def test_training_and_predicting_need_no_scikit_learn(path):
    script = f"""
import sys, qpsvm
from qpsvm.models.training import train
X, y = [[0.0], [1], [2]], [0, 1, 2]
qpsvm.save_model(train(X, y), {str(path)!r})
assert qpsvm.load_model({str(path)!r}).predict(X).tolist() == y
assert all(c.optimal for c in qpsvm.audit({str(path)!r}, X, y))
assert "sklearn" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("write", [qpsvm.save_model, qpsvm.write_libsvm])
def test_a_file_cut_short_anywhere_is_refused(blobs, path, write):
    write(qpsvm.SVC().fit(*blobs(3, n=30)), path)
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 97), len(whole) - 2]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"Cannot load .*model: it is (cut short|neither)"):
            qpsvm.load_model(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": None}, "not a qpsvm model"),
        ({"header": {"format": "qpsvm model", "version": 3}}, "version 3"),
        ({"alpha": np.ones(3)}, "damaged"),
        ({"owners": np.array([0, 5])}, "owners is out of range"),
        ({"intercepts": np.array([np.nan])}, "NaN"),
        ({"classes": np.array([{}, {}])}, "damaged"),
    ],
)
def test_a_changed_file_is_refused(path, change, message):
    arrays = dict(np.load(VERSION_1)) | change
    if isinstance(arrays["header"], dict):
        arrays["header"] = np.frombuffer(json.dumps(arrays["header"]).encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, **{name: array for name, array in arrays.items() if array is not None})
    with pytest.raises(ValueError, match=message):
        qpsvm.load_model(path)


def test_a_pickle_is_not_opened(path):
    path.write_bytes(pickle.dumps(svm.SVC()))
    with pytest.raises(ValueError, match="neither a qpsvm model file nor a LIBSVM one"):
        qpsvm.load_model(path)


def test_a_failed_write_leaves_the_old_file(blobs, path, monkeypatch):
    def fill_the_disk(file, **_):
        file.write(b"half")
        raise OSError("No space left")

    path.write_text("old")
    monkeypatch.setattr(np, "savez_compressed", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        qpsvm.save_model(qpsvm.SVC().fit(*blobs()), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("write", "model", "labels", "message"),
    [
        (qpsvm.save_model, qpsvm.SVC(kernel=rbf_kernel), int, "kernel function"),
        (qpsvm.save_model, make_pipeline(PCA(), qpsvm.SVC()), int, "not PCA"),
        (qpsvm.write_libsvm, qpsvm.SVC(kernel=rbf_kernel), int, "callable kernel"),
        (qpsvm.write_libsvm, qpsvm.SVC(kernel="laplacian"), int, "laplacian kernel"),
        (qpsvm.write_libsvm, qpsvm.SVC(), str, "text labels"),
        (qpsvm.write_libsvm, make_pipeline(StandardScaler(), qpsvm.SVC()), int, "scaling"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(blobs, path, write, model, labels, message):
    X, y = blobs()
    with pytest.raises(ValueError, match=message):
        write(model.fit(X, y.astype(labels)), path)
    assert not path.exists()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("kernel", "shift"),
    [("linear", 0), ("linear", 1e7), ("poly", 0), ("rbf", 0), ("precomputed", 0)],
)
def test_libsvm_predicts_the_same_from_our_file(blobs, path, classes, kernel, shift):
    X, y = blobs(classes)
    X = rbf_kernel(X) if kernel == "precomputed" else X + shift
    model = qpsvm.SVC(kernel=kernel, coef0=0.5, decision_function_shape="ovo").fit(X, y)
    qpsvm.write_libsvm(model, path)
    rows = np.column_stack([0 * y, X]) if kernel == "precomputed" else X
    labels, values = libsvm_predicts(svmutil.svm_load_model(str(path)), rows)
    assert_array_equal(labels, model.predict(X))
    assert_allclose(values, -model.model_.pair_values(X), atol=1e-6)
    assert_array_equal(qpsvm.load_model(path).predict(X), labels)
    assert all(certificate.optimal for certificate in qpsvm.audit(path, X, y, C=1, tol=1e-5))


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("flags", ["-t 0", "-t 1 -d 2 -r 1", "-t 2 -b 1", "-t 3 -g 0.05"])
def test_we_predict_the_same_from_a_file_of_libsvm(blobs, path, classes, flags):
    X, y = blobs(classes)
    svmutil.svm_save_model(str(path), svmutil.svm_train(y.tolist(), X.tolist(), f"{flags} -q"))
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    new = np.random.default_rng(0).normal(size=(500, 5))  # wider, and enough for tied votes
    labels, values = libsvm_predicts(svmutil.svm_load_model(str(path)), new)
    loaded = qpsvm.load_model(path)
    assert_array_equal(loaded.predict(new), labels)
    qpsvm.write_libsvm(loaded, path)
    again = libsvm_predicts(svmutil.svm_load_model(str(path)), new)[1]
    assert_allclose(again, values, atol=1e-12)


LIBSVM_HEAD = "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 0\nlabel 1 -1\n"
LIBSVM_MODEL = LIBSVM_HEAD + "nr_sv 1 1\nSV\n1 1:1 2:2 3:100000 \n-1 1:-1 2:-2 3:100000.5 \n"


def test_written_indices_rise_as_libsvm_needs(path):
    path.write_text(LIBSVM_MODEL)
    qpsvm.write_libsvm(qpsvm.load_model(path), path)
    # w = (2, 4, -1/2)
    values = libsvm_predicts(svmutil.svm_load_model(str(path)), np.array([[1, 1, 1], [1, 0, 8]]))[1]
    assert values.ravel().tolist() == [5.5, -2]


def test_a_libsvm_model_cut_inside_its_last_line_is_refused(path):
    for length in range(LIBSVM_MODEL.index("-1 1:"), len(LIBSVM_MODEL)):
        path.write_text(LIBSVM_MODEL[:length])
        with pytest.raises(ValueError, match="cut short"):
            qpsvm.load_model(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" 2:2", " 1:2", "rising indices"),
        (" 2:2", " 2.5:2", "damaged"),
        ("1 -1", "1 1", "different"),
    ],
)
def test_a_damaged_libsvm_model_is_refused(path, old, new, message):
    path.write_text(LIBSVM_MODEL.replace(old, new))
    with pytest.raises(ValueError, match=message):
        qpsvm.load_model(path)


@pytest.mark.parametrize("labels", [(1, -1), (3, 7)])
def test_a_two_class_liblinear_model_predicts(path, labels):
    head = "solver_type L2R_LR\nnr_class 2\nlabel {} {}\nnr_feature 2\n".format(*labels)
    X = [[2.0, 1, 9], [-1, 3, 9], [1, 2, 9]]  # w.x is 3/4, -5/4 and 0, which is the second label's
    path.write_text(head + "bias -1\nw\n0.5 \n-0.25 \n")
    assert qpsvm.load_model(path).predict(X).tolist() == [labels[0], labels[1], labels[1]]
    path.write_text(head + "bias 2\nw\n0.5 \n-0.25 \n0.75 \n")
    values = qpsvm.load_model(path).decision_function(X) * np.sign(labels[0] - labels[1])
    assert values.tolist() == [2.25, 0.25, 1.5]
    for text, message in [(head, "cut short"), (head.replace("s 2", "s 3"), "a LIBLINEAR model")]:
        path.write_text(text + "bias -1\nw\n0.5 \n")
        with pytest.raises(ValueError, match=message):
            qpsvm.load_model(path)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("name", ["NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"])
def test_a_saved_model_of_each_family_comes_back_exactly(sample, path, name, scale, container):
    X, y = sample(name)
    X, weights = container(X), np.arange(len(y)) % 3
    fitted = getattr(qpsvm, name)(scale=scale).fit(X, y, weights)
    qpsvm.save_model(fitted, path, all_rows=True)
    loaded = qpsvm.load_model(path)
    assert_array_equal(loaded.pair_values(X), fitted.model_.pair_values(X))
    assert_array_equal(loaded.predict(X), fitted.predict(X))
    assert loaded.parameters == fitted.model_.parameters
    audited = qpsvm.audit(path, X, y, weights)
    for stored, fresh, first in zip(
        loaded.certificates, audited, fitted.certificates_, strict=True
    ):
        assert stored.summary() == first.summary()
        pd.testing.assert_frame_equal(stored.table, first.table)
        assert fresh.optimal
        assert fresh.primal == pytest.approx(first.primal)


@pytest.mark.parametrize("name", ["NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"])
def test_a_model_of_scikit_learn_is_saved(sample, path, name):
    (X, y), new = sample(name), sample(name, seed=1)[0]
    theirs = make_pipeline(StandardScaler(), getattr(svm, name)(max_iter=10**5)).fit(X, y)
    qpsvm.save_model(theirs, path)
    assert_allclose(qpsvm.load_model(path).predict(new), theirs.predict(new), atol=1e-12)


TYPES = {"NuSVC": 1, "OneClassSVM": 2, "SVR": 3, "NuSVR": 4}


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize(
    ("kernel", "shift"), [("linear", 0), ("linear", 1e6), ("rbf", 0), ("precomputed", 0)]
)
@pytest.mark.filterwarnings("ignore:The fit is optimal")
def test_libsvm_reads_each_type_that_we_write(sample, path, name, kernel, shift):
    X, y = sample(name)
    X = rbf_kernel(X) if kernel == "precomputed" else X + shift
    options = {} if name == "SVR" else {"nu": 0.7}
    model = getattr(qpsvm, name)(kernel=kernel, **options).fit(X, y).model_
    qpsvm.write_libsvm(model, path)
    theirs = svmutil.svm_load_model(str(path))
    assert theirs.get_svm_type() == TYPES[name]
    labels, values = libsvm_predicts(theirs, np.c_[0 * y, X] if kernel == "precomputed" else X)
    sign, size = -1 if name == "NuSVC" else 1, abs(model.intercepts).max()
    assert_allclose(values, sign * model.pair_values(X), atol=1e-6 + 1e-14 * size)
    assert_allclose(labels, model.predict(X), atol=1e-6)
    assert_allclose(qpsvm.load_model(path).predict(X), labels, atol=1e-6)
    audited = qpsvm.audit(path, X, y, **model.parameters, tol=1e-5)
    assert all(certificate.optimal for certificate in audited)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("flags", ["-t 0", "-t 1 -d 2 -r 1", "-t 2 -b 1", "-t 3 -g 0.05"])
def test_we_read_each_type_that_libsvm_writes(sample, path, name, flags):
    X, y = sample(name)
    trained = svmutil.svm_train(y.tolist(), X.tolist(), f"-s {TYPES[name]} -n 0.7 {flags} -q")
    svmutil.svm_save_model(str(path), trained)
    new = np.random.default_rng(0).normal(size=(200, 5))
    labels, values = libsvm_predicts(svmutil.svm_load_model(str(path)), new)
    loaded = qpsvm.load_model(path)
    assert_allclose(loaded.predict(new), labels, atol=1e-10)
    qpsvm.write_libsvm(loaded, path)
    assert_allclose(libsvm_predicts(svmutil.svm_load_model(str(path)), new)[1], values, atol=1e-10)


def test_a_regression_without_support_vectors_passes_to_libsvm_and_back(path):
    X, y = np.eye(3), [4.95, 5, 5.05]
    svmutil.svm_save_model(str(path), svmutil.svm_train(y, X.tolist(), "-s 3 -q"))
    assert "total_sv 0" in path.read_text()
    assert_allclose(qpsvm.load_model(path).predict(X), 5)
    qpsvm.write_libsvm(path, path)
    assert_allclose(libsvm_predicts(svmutil.svm_load_model(str(path)), X)[0], 5)


def test_a_one_class_value_of_zero_keeps_its_side_in_both_formats(path):
    X = np.array([[-1.0], [1]])
    with pytest.warns(UserWarning, match="surround the origin"):
        qpsvm.write_libsvm(qpsvm.OneClassSVM(kernel="linear").fit(X), path)
    assert libsvm_predicts(svmutil.svm_load_model(str(path)), X)[0].tolist() == [1, 1]
    assert qpsvm.load_model(path).predict(X).tolist() == [1, 1]
    svmutil.svm_save_model(str(path), svmutil.svm_train([1, 1], X.tolist(), "-s 2 -t 0 -q"))
    assert libsvm_predicts(svmutil.svm_load_model(str(path)), X)[0].tolist() == [-1, -1]
    assert qpsvm.load_model(path).predict(X).tolist() == [-1, -1]


def test_libsvms_format_refuses_one_against_the_rest(blobs, path):
    with pytest.raises(ValueError, match="one against the rest"):
        qpsvm.write_libsvm(qpsvm.LinearSVC().fit(*blobs(3)), path)
