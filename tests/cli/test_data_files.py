"""What a data file says reaches every command. scikit-learn and LIBSVM give the answers."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from libsvm import svmutil
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC

from qpsvm import load_model, read_data, run_study, save_model, write_libsvm

pytestmark = pytest.mark.filterwarnings("ignore:The least populated class")


def optimum(svc, K):
    """The dual objective of a two-class SVC, whose rows have the Gram matrix K."""
    signed, rows = svc.dual_coef_[0], svc.support_
    return np.abs(signed).sum() - signed @ K[np.ix_(rows, rows)] @ signed / 2


def compared(qpsvm, arguments):
    status, out, err = qpsvm(f"compare {arguments} --backend smo --format json")
    assert status == 0, err
    return json.loads(out)[0]["primal"]


def tuned(qpsvm, arguments, scoring="accuracy"):
    status, out, err = qpsvm(f"tune {arguments} -C 1 --scoring {scoring} --format csv")
    assert status == 0, err
    return pd.read_csv(io.StringIO(out))[scoring].item()


def studied(**study):
    solver = {"formulations": "kernel_dual", "backends": "smo"}
    return run_study(study | solver, "results", jobs=1)["primal"].item()


def test_row_weights_reach_every_command(qpsvm):
    x, y = np.array([[1, 2, 3, 4, 5, 6, 4.5, 5.5]]).T, np.array(["fine"] * 6 + ["fault"] * 2)
    weights = np.array([1] * 6 + [20] * 2)
    head = "@relation r\n@attribute load numeric\n@attribute state {fine,fault}\n@data\n"
    Path("plain.arff").write_text(head + "".join(map("{},{}\n".format, x[:, 0], y)))
    Path("data").write_text(head + "".join(map("{},{},{{{}}}\n".format, x[:, 0], y, weights)))
    svc = SVC(kernel="linear", tol=1e-9).fit(x, y, weights)
    expected = pytest.approx(optimum(svc, x @ x.T), rel=1e-5)

    assert qpsvm("train data model --kernel linear").status == 0
    assert load_model("model").certificates[0].primal == expected
    assert qpsvm("predict model data").out.split() == ["fine"] * 3 + ["fault"] * 5
    assert (qpsvm("verify model data").status, qpsvm("verify model plain.arff").status) == (0, 1)
    assert compared(qpsvm, "data --kernel linear") == expected
    assert studied(data="plain.arff") == pytest.approx(4, rel=1e-5)
    assert studied(data="data") == expected  # and not the saved run of the same rows
    scores = [
        svc.fit(x[a], y[a], weights[a]).score(x[b], y[b], weights[b])
        for a, b in StratifiedKFold(2).split(x, y)
    ]
    assert tuned(qpsvm, "data --kernel linear --folds 2") == pytest.approx(np.mean(scores))


@pytest.mark.parametrize("large", [False, True])
def test_scaling_leaves_one_hot_columns_alone(qpsvm, monkeypatch, large):
    if large:
        monkeypatch.setattr("qpsvm.data.features._MOST_DENSE_CELLS", 0)
        monkeypatch.setattr("qpsvm.models.scaling.DENSE_LIMIT", 0)
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    towns = [f"t{town:02}" for town in rng.integers(25, size=60)]
    table = pd.DataFrame({"town": towns, "pay": rng.normal(3000 + 900 * y, 400), "bought": y})
    table.to_csv("data", index=False)

    def scaled(training=slice(None)):
        pay = table["pay"].to_numpy()
        return np.c_[pd.get_dummies(towns), (pay - pay[training].mean()) / pay[training].std()]

    X = scaled()
    K = rbf_kernel(X, gamma=1 / (X.shape[1] * X.var()))
    expected = pytest.approx(optimum(SVC(tol=1e-9).fit(X, y), K), rel=1e-5)
    qpsvm("train data model --scale")
    assert load_model("model").certificates[0].primal == expected
    assert qpsvm("verify model data").status == 0
    assert compared(qpsvm, "data --scale") == expected
    assert studied(data="data", kernels="rbf", scale=True) == expected
    scores = [
        SVC(gamma=0.1, tol=1e-9).fit(scaled(a)[a], y[a]).score(scaled(a)[b], y[b])
        for a, b in StratifiedKFold(5).split(X, y)
    ]
    assert tuned(qpsvm, "data --scale --gamma 0.1") == pytest.approx(np.mean(scores))


def write_kernel(path, K, y, serials):
    rows = [
        dict(enumerate([serial, *row])) for serial, row in zip(serials, K.tolist(), strict=True)
    ]
    pairs = [" ".join(f"{j}:{value}" for j, value in row.items()) for row in rows]
    Path(path).write_text("".join(map("{} {}\n".format, y, pairs)))
    return rows


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("rows", ["in order", "shuffled", "a subset"])
def test_libsvms_precomputed_layout(qpsvm, classes, rows):
    rng, y = np.random.default_rng(1), np.arange(60) % classes
    X = rng.normal(size=(60, 3)) + y[:, None]
    K = rbf_kernel(X, X[:40])
    used = np.arange(40) if rows == "in order" else rng.permutation(40)
    used = used[:30] if rows == "a subset" else used
    training = write_kernel("train", K[used], y[used], used + 1)
    new = write_kernel("test", K[40:], y[40:], [0] * 20)
    problem = svmutil.svm_problem(y[used].tolist(), training, isKernel=True)
    svmutil.svm_save_model("theirs", svmutil.svm_train(problem, "-t 4 -e 1e-9 -q"))

    def libsvm_predicts(path):
        labels = svmutil.svm_predict([], new, svmutil.svm_load_model(path), "-q")[0]
        return [str(int(label)) for label in labels]

    assert qpsvm("train train ours --kernel precomputed").status == 0
    write_libsvm(load_model("ours"), "exported")
    save_model(load_model("theirs"), "imported")
    assert libsvm_predicts("exported") == libsvm_predicts("theirs")
    for model in "ours", "theirs", "exported", "imported":
        assert qpsvm(f"predict {model} test").out.split() == libsvm_predicts("theirs")
        assert qpsvm(f"verify {model} train -C 1 --tol 1e-5").status == 0
    assert "give --kernel precomputed" in qpsvm("train train ours").err

    used, svc = np.sort(used), SVC(kernel="precomputed", tol=1e-9)
    score = cross_val_score(svc, K[np.ix_(used, used)], y[used]).mean()
    assert tuned(qpsvm, "train --kernel precomputed") == pytest.approx(score)
    pair = used[y[used] < 2]
    gram = K[np.ix_(pair, pair)]
    expected = pytest.approx(optimum(svc.fit(gram, y[pair]), gram), rel=1e-5)
    assert compared(qpsvm, "train --kernel precomputed --positive 1 --negative 0") == expected
    if rows == "a subset":
        entry = {"path": "train", "positive": 1, "negative": 0}
        assert studied(data=entry, kernels="precomputed") == expected


@pytest.mark.parametrize("trained_on", ["arrays", "from 0", "from 1", "serials"])
def test_a_kernel_file_for_prediction_may_have_another_layout(qpsvm, trained_on):
    X, y = np.random.default_rng(2).normal(size=(20, 2)), np.arange(20) % 2
    K = rbf_kernel(X + y[:, None])
    dump_svmlight_file(K, y, "from 0")
    dump_svmlight_file(K, y, "from 1", zero_based=False)
    write_kernel("serials", K, y, range(1, 21))
    svc = SVC(kernel="precomputed", tol=1e-9).fit(K, y)
    save_model(svc, "model")
    if trained_on != "arrays":
        assert qpsvm(f"train '{trained_on}' model --kernel precomputed").status == 0
    for layout in "from 0", "from 1", "serials":
        status, out, err = qpsvm(f"predict model '{layout}'")
        if layout == "from 0" and trained_on in ("from 1", "serials"):
            assert (status, "first kernel value, give --index-base 0" in err) == (2, True)
            out = qpsvm(f"predict model '{layout}' --index-base 0").out
        assert out.split() == list(map(str, svc.predict(K)))


def test_a_libsvm_model_meets_a_wider_table_as_libsvm_would(qpsvm):
    X, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
    theirs = svmutil.svm_train(y.tolist(), (X[:, :2] + y[:, None]).tolist(), "-q")
    svmutil.svm_save_model("model", theirs)
    for width in 1, 3:
        labels = svmutil.svm_predict([], X[:, :width].tolist(), theirs, "-q")[0]
        pd.DataFrame(X[:, :width]).add_prefix("x").assign(label=y).to_csv("new", index=False)
        assert qpsvm("predict model new").out.split() == [str(int(label)) for label in labels]


def test_rows_without_a_label_are_predicted_and_not_scored(qpsvm):
    qpsvm("train three.csv model --kernel linear")
    Path("new").write_text("x1,x2,side\n0,0,no\n5,5,\n0,1,?\n5,4,no\n")
    status, out, err = qpsvm("predict model new")
    assert (status, out.split(), "50% (1/2)" in err) == (0, ["no", "yes", "no", "yes"], True)
    assert "Row 3 has no label" in qpsvm("verify model new").err
    Path("new").write_text("x1,x2,side\n0,0,no\n?,5,yes\n5,5,\n")
    assert "passes over such rows" in qpsvm("predict model new").err
    assert qpsvm("predict model new --drop-missing").out.split() == ["no", "NA", "yes"]


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_tune_takes_a_class_with_fewer_rows_than_folds(qpsvm, scoring):
    table = pd.read_csv("iris.csv")[49:]
    table.to_csv("data", index=False)
    X, y = table.iloc[:, :4], table["species"]
    score = cross_val_score(SVC(gamma=0.1, tol=1e-9), X, y, scoring=scoring).mean()
    assert tuned(qpsvm, "data --gamma 0.1 --class-weight none", scoring) == pytest.approx(score)
    assert "'setosa' has too few rows (1)" in qpsvm("tune data -C 1 --gamma 0.1").err
    assert "Use --folds 50 or less" in qpsvm("tune data --folds 51").err


@pytest.mark.parametrize(
    ("line", "ignored"),
    [
        ("tune iris.csv -C 1 --kernel linear --gamma 1,2", ["gamma"]),
        ("train iris.csv model --degree 3 --coef0 0 --gamma 1", ["degree", "coef0"]),
        ("compare three.csv --backend smo --kernel linear --gamma scale", ["gamma"]),
        ("train three.csv model --kernel polynomial --degree 2 --coef0 1 --gamma 1", []),
        ("train three.csv model --kernel linear", []),
    ],
)
def test_an_option_that_the_kernel_lacks_is_named(qpsvm, line, ignored):
    status, _, err = qpsvm(line)
    named = [name for name in ("gamma", "degree", "coef0") if f"--{name} is ignored" in err]
    assert (status, named) == (0, ignored)


def test_a_model_fitted_in_python_does_not_guess_the_index_base(qpsvm):
    X, y = np.array([[1, 0, 4], [0, 4, 0], [0, 0, 4], [1, 4, 0]]), [0, 1, 0, 1]
    save_model(SVC().fit(X, y), "model")
    dump_svmlight_file(X[1:3], y[1:3], "new")
    assert read_data("new").X.shape == (2, 2)
    status, _, err = qpsvm("predict model new")
    assert (status, "--index-base 0" in err) == (2, True)
    assert qpsvm("predict model new --index-base 0").out.split() == ["1", "0"]
