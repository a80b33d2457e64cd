"""`tune`'s scores, weights and grid, and what is said of a model that ignores a class."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, make_scorer, recall_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.svm import SVC, SVR

from qpsvm import load_model


@pytest.fixture
def rare():
    """5% of faults, which lie among the other rows."""
    rng = np.random.default_rng(1)
    fault = np.arange(200) % 20 == 0
    X = rng.normal(size=(200, 2)) * np.where(fault, 0.4, 1)[:, None] + 0.4 * fault[:, None]
    table = pd.DataFrame(X, columns=["a", "b"]).assign(state=np.where(fault, "fault", "ok"))
    table.to_csv("rare.csv", index=False)
    return table[["a", "b"]], table["state"]


def scores(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


def test_train_says_when_it_predicts_one_class(qpsvm, rare):
    status, _, err = qpsvm("train rare.csv model")
    assert status == 0
    assert "only one class, 'ok', and never predicts 'fault'" in err
    assert "Try --class-weight balanced" in err
    assert "Warning" not in qpsvm("train rare.csv model --class-weight balanced").err
    Path("middle.csv").write_text("x,y\n" + "0,a\n2,c\n" * 9 + "0,b\n")
    assert "the model never predicts 'b'" in qpsvm("train middle.csv model").err


def test_a_class_that_one_row_gets_is_predicted(qpsvm):
    Path("once.csv").write_text("x,y\n" + "0,a\n" * 200 + "0,b\n9,b\n" + "0,b\n" * 70)
    assert "Warning" not in qpsvm("train once.csv model -C 10").err


def test_tune_finds_the_rare_class_by_default(qpsvm, rare):
    X, y = rare
    status, out, _ = qpsvm("tune rare.csv --model model")
    assert (status, "--class-weight balanced, with balanced_accuracy" in out) == (0, True)
    assert recall_score(y, load_model("model").predict(X), pos_label="fault") >= 0.8


def test_weights_are_tried_only_where_skewed_and_not_given(qpsvm, rare):
    point = "-C 1 --gamma 1 --format csv"
    table = scores(qpsvm(f"tune rare.csv {point}"))
    assert table["class_weight"].tolist() == ["none", "balanced"]
    models = [SVC(gamma=1, class_weight=weight, tol=1e-8) for weight in (None, "balanced")]
    expected = [cross_val_score(m, *rare, scoring="balanced_accuracy").mean() for m in models]
    np.testing.assert_allclose(table["balanced_accuracy"], expected)
    assert "class_weight" not in scores(qpsvm(f"tune iris.csv {point}"))
    assert "class_weight" not in scores(qpsvm(f"tune rare.csv {point} --class-weight none"))
    result = qpsvm(f"tune rare.csv {point} --scoring accuracy")
    assert scores(result)["accuracy"].tolist() == [0.95]
    assert "predicts only one class" in result.err


def test_a_nu_that_needs_weights_gets_them(qpsvm, rare):
    table = scores(qpsvm("tune rare.csv --family nu_svc -n 0.5 -g 1 --format csv"))
    assert table["class_weight"].tolist() == ["balanced"]


@pytest.mark.parametrize(
    ("name", "scorer"),
    [
        ("f1", make_scorer(f1_score, pos_label="fault")),
        ("f1_macro", "f1_macro"),
        ("matthews_corrcoef", "matthews_corrcoef"),
        ("average_precision", None),
    ],
)
def test_scikit_learns_scorers_and_shuffling(qpsvm, rare, name, scorer):
    X, y = rare
    options = f"-C 1 -g 1 --class-weight balanced --scoring {name} --seed 3 --tol 1e-10"
    table = scores(qpsvm(f"tune rare.csv {options} --format csv"))
    folds = list(StratifiedKFold(shuffle=True, random_state=3).split(X, y))
    model = SVC(gamma=1, class_weight="balanced", tol=1e-9)
    y = y if scorer else y == "fault"
    expected = cross_val_score(model, X, y, cv=folds, scoring=scorer or name).mean()
    assert table[name].tolist() == pytest.approx([expected])


def test_a_regression_takes_scorers_and_shuffles(qpsvm):
    iris, name = pd.read_csv("iris.csv"), "neg_mean_absolute_error"
    options = f"--family epsilon_svr --drop species -c 1 -g 1 -p 0.1 --scoring {name} --shuffle"
    table = scores(qpsvm(f"tune iris.csv {options} --format csv"))
    X, y, folds = iris.iloc[:, :3], iris.iloc[:, 3], KFold(shuffle=True, random_state=0)
    expected = cross_val_score(SVR(gamma=1, tol=1e-8), X, y, cv=folds, scoring=name).mean()
    assert table[name].tolist() == pytest.approx([expected], rel=1e-4)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("f1", "f1_macro"),
        ("roc_auc", "does not suit"),
        ("r2", "Unknown"),
    ],
)
def test_a_scorer_that_cannot_apply_is_refused(qpsvm, name, cause):
    status, out, err = qpsvm(f"tune iris.csv --scoring {name}")
    assert (status, out, cause in err) == (2, "", True)


def test_the_default_grid_is_extended_and_a_given_one_gets_a_remark(qpsvm):
    x = np.random.default_rng(0).random(200)
    pd.DataFrame({"x": x, "y": (8 * x).astype(int) % 2}).to_csv("stripes.csv", index=False)
    table = scores(qpsvm("tune stripes.csv -C 1 --format csv"))
    np.testing.assert_allclose(table["gamma"] * x.var(), 4.0 ** np.arange(-3, 4))  # 4 was the last
    assert table["rank"].idxmin() > 4
    result = qpsvm("tune stripes.csv -C 1 --gamma 1,50 --format csv")
    assert len(scores(result)) == 2
    assert "The best gamma, 50, is on the edge of the grid. Give --gamma larger" in result.err
    assert "edge" not in qpsvm("tune stripes.csv -C 1 --gamma 1,200,1e7").err


def test_a_regression_on_sorted_rows_is_told_to_shuffle(qpsvm):
    pd.read_csv("iris.csv").iloc[:, :4].sort_values("petal width (cm)").to_csv("s.csv", index=False)
    command = "tune s.csv --family epsilon_svr -c 1 -g 1 -p 0.1"
    assert "try --shuffle" in qpsvm(command).err
    assert "Warning" not in qpsvm(f"{command} --shuffle").err
