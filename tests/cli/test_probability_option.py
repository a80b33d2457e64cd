import json
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

from qpsvm import SVC, load_model
from qpsvm.kernels.expansion import Expansion


def iris():
    table = pd.read_csv("iris.csv")
    return table.iloc[:, :4].to_numpy(), table["species"].to_numpy(str)


def test_predict_gives_the_estimators_probabilities_from_one_evaluation(qpsvm, monkeypatch):
    assert "probabilities" in qpsvm("train iris.csv m --probability --seed 4").err
    calls, values = [], Expansion.values
    monkeypatch.setattr(Expansion, "values", lambda *given: calls.append(0) or values(*given))
    table = pd.read_csv(StringIO(qpsvm("predict m iris.csv --format csv").out))
    assert len(calls) == 1
    X, y = iris()
    model = SVC(probability=True, random_state=4).fit(X, y)
    assert list(table)[-3:] == [f"probability_{label}" for label in model.classes_]
    assert table.iloc[:, -3:].to_numpy() == pytest.approx(model.predict_proba(X), abs=1e-3)
    assert table.iloc[:, 2:5].to_numpy() == pytest.approx(model.decision_function(X), abs=1e-3)
    assert (table["prediction"] == model.predict(X)).all()


def test_one_against_the_rest_with_gaps_and_scaling(qpsvm):
    table = pd.read_csv("iris.csv")
    table.iloc[::9, 1] = np.nan
    table.to_csv("gaps.csv", index=False)
    assert qpsvm("train gaps.csv m --probability --one-vs-rest --impute --scale").status == 0
    rows = json.loads(qpsvm("predict m gaps.csv --format json").out)
    assert pd.DataFrame(rows).filter(like="probability").sum(axis=1).to_numpy() == pytest.approx(1)
    right = [row[f"probability_{y}"] for row, y in zip(rows, table["species"], strict=True)]
    assert np.mean(right) > 0.85


def test_a_score_of_probabilities_turns_them_on(qpsvm):
    out = qpsvm("tune iris.csv -C 1 -g 0.2 --scoring neg_log_loss --model m --format csv").out
    model = SVC(gamma=0.2, probability=True, random_state=0)
    expected = cross_val_score(model, *iris(), scoring="neg_log_loss").mean()
    assert pd.read_csv(StringIO(out))["neg_log_loss"].item() == pytest.approx(expected, abs=1e-3)
    assert load_model("m").sigmoids is not None


@pytest.mark.parametrize("name", ["neg_log_loss", "neg_brier_score"])
def test_a_fold_may_lack_a_class(qpsvm, name):
    pd.read_csv("iris.csv")[:101].to_csv("rare.csv", index=False)
    out = qpsvm(f"tune rare.csv -C 1 -g 0.2 --scoring {name} --format csv").out
    assert pd.read_csv(StringIO(out))[name].between(-1, 0).all()


def test_tune_saves_probabilities_under_any_score(qpsvm):
    assert qpsvm("tune iris.csv -C 1 -g 0.2 --probability --model m").status == 0
    assert load_model("m").sigmoids.shape == (2, 3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train iris.csv m --family one_class --probability", "--probability needs classes"),
        ("tune iris.csv --family one_class --scoring neg_log_loss", "needs probabilities"),
        ("train iris.csv m -b 1", "use --probability"),
        ("train iris.csv m --seed 1", "--seed is ignored"),
    ],
)
def test_a_misplaced_request_is_explained(qpsvm, line, cause):
    assert cause in qpsvm(line).err
