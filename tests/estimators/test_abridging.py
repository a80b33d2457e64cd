import math

import numpy as np
import pandas as pd
import pytest
from libsvm import svmutil
from sklearn.datasets import make_blobs

import qpsvm
from qpsvm.models.settings import Settings
from qpsvm.models.training import train

CLASSIFIERS = [
    {},
    {"C": 1e-3},
    {"C": math.inf},
    {"C": 10, "tol": 1e-2},
    {"kernel": "linear", "class_weight": "balanced"},
    {"kernel": "linear", "squared": True, "intercept": "penalised", "against_rest": True},
    {"kernel": "sigmoid", "gamma": 0.1},
    {"kernel": "sigmoid", "gamma": 0.1, "family": "nu_svc"},
    {"intercept": "none"},
    {"family": "nu_svc", "nu": 0.2},
    {"max_iter": 2},
]
OTHERS = [
    {"family": "one_class", "nu": 0.1},
    {"family": "epsilon_svr", "epsilon": 0.5},
    {"family": "epsilon_svr", "epsilon": 50},
    {"family": "epsilon_svr", "epsilon": 0.5, "squared": True},
    {"family": "nu_svr", "nu": 0.2},
    {"family": "quantile", "quantile": 0.2},
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("given", "classes"),
    [(given, k) for given in CLASSIFIERS for k in (2, 4)] + [(given, 0) for given in OTHERS],
)
def test_a_stored_certificate_lacks_only_rows_without_multiplier_or_loss(
    given, classes, seed, tmp_path
):
    X, y = make_blobs(90, 3, centers=classes or 3, cluster_std=2.5, random_state=seed)
    y = y if classes else X[:, 0] / 4 + np.sin(X[:, 1])
    model = train(X, y, Settings(scale=True, **given), np.arange(90) % 3)
    qpsvm.save_model(model, path := tmp_path / "model")
    qpsvm.save_model(qpsvm.load_model(path), path)
    for stored, whole in zip(qpsvm.load_model(path).certificates, model.certificates, strict=True):
        assert stored.summary() == whole.summary()
        assert stored.support.tolist() == whole.support.tolist()
        pd.testing.assert_frame_equal(stored.table, whole.table.loc[stored.rows])
        gone = whole.table.drop(stored.rows)
        assert len(gone) == stored.omitted
        assert not gone[["alpha", "gap_share"]].any(axis=None)
        assert whole.verified or gone.empty


@pytest.mark.parametrize(
    ("kind", "classes", "n"),
    [("SVC", 2, 20_000), ("SVC", 40, 2_000), ("SVR", 4, 5_000), ("OneClassSVM", 1, 5_000)],
)
def test_a_file_is_at_most_twice_as_large_as_libsvms(kind, classes, n, tmp_path):
    X, y = make_blobs(
        n, 2, centers=classes, cluster_std=1.2 if classes < 4 else 0.1, random_state=0
    )
    given = {"nu": 0.03} if kind == "OneClassSVM" else {}
    fitted = getattr(qpsvm, kind)(**given).fit(X, y + np.sin(9 * X[:, 0]) / 9 * (kind == "SVR"))
    qpsvm.save_model(fitted, ours := tmp_path / "ours")
    qpsvm.write_libsvm(fitted, theirs := tmp_path / "theirs")
    svmutil.svm_save_model(str(theirs), svmutil.svm_load_model(str(theirs)))
    assert ours.stat().st_size < 2 * theirs.stat().st_size
