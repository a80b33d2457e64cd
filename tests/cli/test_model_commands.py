import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from qpsvm import load_model, save_model

# The three points' hard margin as LIBSVM writes it, with rho = -b.
LIBSVM_MODEL = """svm_type c_svc
kernel_type linear
nr_class 2
total_sv 2
rho {rho}
label 1 -1
nr_sv 1 1
SV
0.25 1:3 2:3
-0.25 1:1 2:1
"""


@pytest.fixture
def iris():
    table = pd.read_csv("iris.csv")
    return table.drop(columns="species"), table["species"]


def test_train_finds_the_textbook_model(qpsvm):
    status, out, _ = qpsvm("train three.csv model --kernel linear --hard-margin")
    model = load_model("model")
    assert status == 0
    assert "'yes' against 'no'" in out
    assert [*model.w[0], *model.intercepts] == pytest.approx([0.5, 0.5, -2])
    assert qpsvm("verify model three.csv").status == 0


def test_predictions_match_scikit_learns_whatever_the_column_order(qpsvm, iris):
    X, y = iris
    expected = make_pipeline(StandardScaler(), SVC(C=3, tol=1e-8)).fit(X, y).predict(X)
    assert qpsvm("train iris.csv model --scale -C 3").status == 0
    status, out, err = qpsvm("predict model iris.csv")
    assert (status, out.split()) == (0, list(expected))
    assert f"({(expected == y).sum()}/150)" in err
    X.iloc[:, ::-1].to_csv("new.csv", index=False, sep=";", decimal=",")
    status, out, err = qpsvm("predict model new.csv")
    assert (status, out.split(), "Accuracy" in err) == (0, list(expected), False)


def test_a_model_fitted_in_python_matches_columns_by_name(qpsvm, iris):
    X, y = iris
    fitted = SVC().fit(X, y)
    save_model(fitted, "model")
    X.iloc[:, ::-1].to_csv("new.csv", index=False)
    assert qpsvm("predict model new.csv").out.split() == list(fitted.predict(X))
    assert qpsvm("verify model iris.csv --tol 0.01").status == 0


def test_libsvm_text_may_be_narrower_or_wider_and_keeps_its_spelling(qpsvm):
    Path("train").write_text("+1 1:3 2:3\n+1 1:4 2:3\n-1 1:1 2:1\n")
    Path("narrow").write_text("1 1:5\n1 1:3\n")
    Path("wide").write_text("1:5 7:-9\n2:3 9:9\n")
    qpsvm("train train model --kernel linear")
    assert qpsvm("predict model narrow").out == qpsvm("predict model wide").out == "+1\n-1\n"
    assert "50% (1/2)" in qpsvm("predict model narrow").err


def test_verify_takes_libsvms_models_and_names_the_files_rows(qpsvm):
    Path("data").write_text("# a comment\n\n1 1:3 2:3\n1 1:4 2:3\n-1 1:1 2:1\n")
    Path("good").write_text(LIBSVM_MODEL.format(rho=2))
    Path("shifted").write_text(LIBSVM_MODEL.format(rho=1.5))
    status, _, err = qpsvm("verify good data")
    assert (status, "give -C" in err) == (2, True)
    assert qpsvm("verify good data -C 1").status == qpsvm("verify good data -C inf").status == 0
    # The negative row gets slack 1/2: the objective is 3/4, and its share (3/4)(1/2) of the gap.
    status, out, _ = qpsvm("verify shifted data -C 1 --rows 1")
    assert status == 1
    assert re.search(r"upper bound\) +0\.75", out)
    assert "Rows 5, 3 account" in out
    assert out.splitlines()[-1].split() == ["5", "-1", "0.25", "0.5", "0.5", "0.75", "inside"]


def test_verify_proves_the_bounds_or_refuses_at_once(qpsvm):
    Path("data").write_text("1 1:3 2:3\n1 1:4 2:3\n-1 1:1 2:1\n")
    for rho, status, proved in ((2, 0, "0.25 <= optimum <= 0.25"), (1.5, 1, "optimum <= 0.75")):
        Path("model").write_text(LIBSVM_MODEL.format(rho=rho))
        result = qpsvm("verify model data -C 1 --prove")
        assert (result.status, result.out.strip().endswith(proved)) == (status, True)
    qpsvm("train iris.csv model")
    assert qpsvm("verify model iris.csv --prove").out.count("optimal at tol 1e-06, with") == 3
    status, out, err = qpsvm("verify model iris.csv --prove --time-limit 1e-6")
    assert (status, out, "pass --time-limit inf" in err) == (2, "", True)


def test_an_inseparable_hard_margin_writes_no_model(qpsvm):
    Path("line.csv").write_text("x,y\n9,c\n0,a\n1,b\n\n2,a\n")
    status, out, err = qpsvm("train line.csv model --kernel linear -C inf")
    assert (status, out, Path("model").exists()) == (1, "", False)
    assert "'b' against 'a'. The classes are not separable: rows 3, 4, 6 form" in err


def test_an_unverified_model_is_saved_with_status_1(qpsvm):
    status, out, err = qpsvm("train iris.csv model --backend smo-simple --time-limit 1e-9")
    assert (status, len(load_model("model").classes)) == (1, 3)
    assert "Raise --time-limit" in out
    assert "not verified" in err


def test_uneven_columns_get_a_hint(qpsvm):
    Path("uneven.csv").write_text("a,b,y\n0,0,p\n1,5000,q\n")
    assert "5,000-fold. --scale" in qpsvm("train uneven.csv model").err
    assert "Hint" not in qpsvm("train uneven.csv model --scale").err
    assert "Hint" not in qpsvm("train iris.csv model").err
    for rare, usual, advice in ("1", "0", "yourself"), ("u", "v", "--scale standardises"):
        Path("rare.csv").write_text(f"a,b,y\n{rare},0,p\n" + f"{usual},0,p\n{usual},900,q\n" * 9)
        assert advice in qpsvm("train rare.csv model").err


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
def test_tune_scores_as_a_grid_search_does(qpsvm, scoring):
    table = pd.read_csv("iris.csv")[:125]
    table.to_csv("uneven.csv", index=False)
    grid = {"svc__C": [0.1, 10], "svc__gamma": [0.05, 2]}
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC(tol=1e-8)), grid, scoring=scoring)
    search.fit(table.iloc[:, :4], table["species"])
    options = f"--scale -C 0.1,10 --gamma 0.05 --gamma 2 --scoring {scoring} --model model"
    status, out, _ = qpsvm(f"tune uneven.csv {options} --format csv")
    scores, model = pd.read_csv(io.StringIO(out))[scoring], load_model("model")
    assert status == 0
    np.testing.assert_allclose(scores, search.cv_results_["mean_test_score"])
    assert {"svc__C": model.C, "svc__gamma": model.kernel.gamma} == search.best_params_


@pytest.mark.parametrize(
    ("gammas", "unused"), [("0.1", "solve_batch"), ("0.01,0.03,0.1,0.3,1", "solve")]
)
def test_tune_batches_its_pairs_once_there_are_hundreds(qpsvm, monkeypatch, gammas, unused):
    monkeypatch.setattr(f"qpsvm.models.training.{unused}", None)
    assert qpsvm(f"tune iris.csv --scale -C 1,3,10 --gamma {gammas}").status == 0


@pytest.mark.parametrize(
    ("name", "options", "rows"),
    [
        ("Dry_Bean_Dataset.csv.xz", "", 10833),
        ("MQ2008_Fold1_vali.txt.xz", "", 2707),
        ("adult.tst.bz2", "", 16281),
        ("eeg_eye_state.arff.xz", "", 14980),
        ("mushrooms.csv.xz", "--label class", 8124),
        ("w1a_crlf.txt", "", 2477),
        ("watermelon3_0_Ch.csv", "", 17),
        ("watermelon3_0a_Ch.txt", "", 17),
        ("wdbc.csv", "--label diagnosis", 569),
    ],
)
def test_published_files_train_predict_and_verify(qpsvm, public_data, name, options, rows):
    path = public_data / "as-found" / name
    assert qpsvm(f"train {path} model {options}").status == 0
    status, out, err = qpsvm(f"predict model {path}")
    assert (status, len(out.splitlines()), f"/{rows})" in err) == (0, rows, True)
    assert qpsvm(f"verify model {path}").status == 0


def test_verify_lists_rows_of_the_pair_that_it_names(qpsvm):
    table = pd.read_csv("iris.csv").sample(frac=1, random_state=0)
    table.to_csv("mixed.csv", index=False)
    qpsvm("train mixed.csv model")
    out = qpsvm("verify model mixed.csv --rows 100").out
    pair = re.search(r"classes +'(\w+)' against '(\w+)'", out).groups()
    listed = {int(line.split()[0]) for line in out.splitlines()[-100:]}
    assert listed == set(np.flatnonzero(table["species"].isin(pair)) + 2)
