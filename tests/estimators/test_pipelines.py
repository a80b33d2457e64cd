import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC

import qpsvm


@pytest.fixture
def gappy():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = (rng.normal(size=(60, 4)) + y[:, None]) * [1, 50, 0.1, 0] + [0, 300, -2, 7]
    X[rng.random(X.shape) < 0.15] = np.nan
    return pd.DataFrame(X, columns=list("abcd")), y


@pytest.mark.parametrize("last", [qpsvm.SVC(), qpsvm.SVC(scale=True), SVC(tol=1e-9)], ids=str)
@pytest.mark.parametrize(
    "steps",
    [
        [SimpleImputer(strategy="median")],
        [SimpleImputer(), StandardScaler(with_std=False)],
        [SimpleImputer(strategy="most_frequent"), MinMaxScaler((-1, 2))],
        [StandardScaler(), SimpleImputer(strategy="constant", fill_value=-3), MaxAbsScaler()],
        [make_pipeline(MinMaxScaler(), SimpleImputer()), "passthrough", SimpleImputer()],
    ],
)
def test_a_saved_pipeline_predicts_and_audits_alike(tmp_path, gappy, steps, last):
    X, y = gappy
    pipeline = clone(make_pipeline(*steps, last)).fit(X, y)
    qpsvm.save_model(pipeline, tmp_path / "model")
    model, new = qpsvm.load_model(tmp_path / "model"), X * 1.01
    expected = pipeline.decision_function(new)
    for given in new.iloc[:, ::-1].convert_dtypes().assign(note="x"), new.to_numpy():
        np.testing.assert_allclose(model.decision_function(given), expected, atol=1e-9)
    [stored], [live] = (qpsvm.audit(each, X, y, tol=1e-5) for each in (model, pipeline))
    assert (stored.optimal, live.optimal) == (True, True)
    assert stored.primal == pytest.approx(live.primal)


def test_sparse_rows_are_filled(tmp_path, gappy):
    X, y = sparse.csr_array(gappy[0].to_numpy()), gappy[1]
    pipeline = make_pipeline(SimpleImputer(), MaxAbsScaler(), qpsvm.SVR()).fit(X, y)
    qpsvm.save_model(pipeline, tmp_path / "model")
    np.testing.assert_allclose(
        qpsvm.load_model(tmp_path / "model").predict(X), pipeline.predict(X), atol=1e-9
    )


@pytest.mark.filterwarnings("ignore:Skipping features", "ignore:All-NaN slice")
@pytest.mark.parametrize(
    ("step", "name"),
    [
        (RobustScaler(), "RobustScaler"),
        (MinMaxScaler(clip=True), "MinMaxScaler with clip=True"),
        (SimpleImputer(add_indicator=True, keep_empty_features=True), "add_indicator=True"),
        (SimpleImputer(), "keep_empty_features=True"),
    ],
)
def test_what_a_file_cannot_hold_is_refused_by_name(tmp_path, gappy, step, name):
    X, y = gappy[0].assign(e=np.nan), gappy[1]
    pipeline = make_pipeline(step, SimpleImputer(keep_empty_features=True), qpsvm.SVC())
    with pytest.raises(ValueError, match=name):
        qpsvm.save_model(pipeline.fit(X, y), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_another_mark_for_missing_is_refused(tmp_path, gappy):
    pipeline = make_pipeline(SimpleImputer(missing_values=-1), qpsvm.SVC())
    with pytest.raises(ValueError, match="missing_values=-1"):
        qpsvm.save_model(pipeline.fit(gappy[0].fillna(-1), gappy[1]), tmp_path / "model")
