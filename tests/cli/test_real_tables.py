"""From a table with gaps, identifiers and a rare class to predictions."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from qpsvm import load_model, read_data, run_study

NUMBERS = ["age", "bmi"]


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    age, bmi, smokes = rng.normal(50, 12, 90), rng.normal(27, 4, 90), rng.random(90) < 0.4
    ill = age / 12 + bmi / 4 + smokes + rng.normal(0, 0.5, 90) > 11.3
    table = pd.DataFrame({"patient_id": [f"{k:04}" for k in range(90)], "age": age.round()})
    table = table.assign(bmi=bmi.round(1), habit=np.where(smokes, "smokes", "never"))
    table["state"] = np.where(ill, "ill", "well")
    table.loc[1::5, "bmi"] = table.loc[[3, 6], "age"] = np.nan
    table.to_csv("people.csv", index=False)
    return table


def reference(scaler, **parameters):
    numbers = make_pipeline(SimpleImputer(), scaler)
    columns = make_column_transformer((numbers, NUMBERS), (OneHotEncoder(), ["habit"]))
    return make_pipeline(columns, SVC(tol=1e-9, **parameters))


def as_table(out):
    return pd.read_csv(io.StringIO(out), dtype={"patient_id": str})


def test_the_error_for_gaps_names_the_remedies_and_the_emptiest_columns(qpsvm, people):
    status, _, err = qpsvm("train people.csv model")
    assert status == 2
    assert "--drop-missing leaves out such rows (19 of 90); --impute" in err
    assert "column 'bmi' (18), column 'age' (2)" in err
    people.loc[0, "state"] = None
    people.to_csv("people.csv", index=False)
    err = qpsvm("train people.csv model --impute").err
    assert ("column 'state'" in err, "--impute" in err) == (True, False)
    assert "89 rows" in qpsvm("train people.csv model --impute --drop-missing").err


@pytest.mark.parametrize(
    ("flags", "scaler"),
    [
        ("", "passthrough"),
        ("--scale", StandardScaler()),
        ("--scale-range -1,1", MinMaxScaler((-1, 1))),
        ("--scale --scale-range=0,5", MinMaxScaler((0, 5))),
    ],
)
def test_imputing_and_scaling_are_scikit_learns(qpsvm, people, flags, scaler):
    fitted = reference(scaler).fit(people, people["state"])
    assert qpsvm(f"train people.csv model --impute {flags} --tol 1e-10").status == 0
    assert qpsvm("verify model people.csv").status == 0
    new = people[40:].assign(age=people["age"] + 30)  # with means and extremes of its own
    new.iloc[:, ::-1].to_csv("new.csv", index=False)
    got = as_table(qpsvm("predict model new.csv --format csv").out)
    assert list(got) == ["patient_id", "row", "prediction", "score"]
    assert got["patient_id"].tolist() == new["patient_id"].tolist()
    assert got["row"].tolist() == list(range(2, 52))
    assert got["prediction"].tolist() == fitted.predict(new).tolist()
    np.testing.assert_allclose(got["score"], fitted.decision_function(new), atol=1e-5)

    solved = qpsvm(f"compare people.csv --impute {flags} --backend smo --format json").out
    optimum = load_model("model").certificates[0].primal
    assert json.loads(solved)[0]["primal"] == pytest.approx(optimum, rel=1e-5)


def test_each_fold_is_imputed_and_scaled_by_its_own_rows(qpsvm, people):
    people.loc[:15, "bmi"] += 200  # which would spoil the first fold's mean, if it leaked
    people.to_csv("people.csv", index=False)
    grid = {"svc__C": [1, 10], "svc__gamma": [0.05]}
    for flags, scaler in ("", "passthrough"), ("--scale-range 0,1", MinMaxScaler()):
        search = GridSearchCV(reference(scaler), grid, scoring="roc_auc")
        expected = search.fit(people, people["state"]).cv_results_["mean_test_score"]
        options = f"--impute {flags} -c 1,10 -g 0.05 --scoring roc_auc --tol 1e-10 --format csv"
        got = as_table(qpsvm(f"tune people.csv {options}").out)
        np.testing.assert_allclose(got["roc_auc"], expected)


def test_sparse_text_is_imputed_and_mapped_to_a_range(qpsvm):
    Path("train").write_text("1 1:4 2:nan\n1 1:nan 2:6\n-1 2:3\n-1 1:2\n")
    assert "feature 1 (1), feature 2 (1)" in qpsvm("train train model").err
    qpsvm("train train model --impute --scale-range 0,1 --kernel linear")
    model = load_model("model")
    assert (model.fill.tolist(), model.scaling.scale.tolist()) == ([2, 3], [4, 6])
    Path("new").write_text("1:nan 2:nan 3:nan\n1:2 2:3\n")
    first, second = as_table(qpsvm("predict model new --format csv").out)["score"]
    assert first == second


def test_a_range_does_not_fill_the_memory_with_zeros(qpsvm):
    Path("wide").write_text("".join(f"{k % 2} {1 + 500 * k}:1\n" for k in range(600)))
    status, _, err = qpsvm("train wide model --scale-range -1,1")
    assert (status, "starts at 0" in err) == (2, True)


def test_export_and_studies_impute(qpsvm, people):
    assert qpsvm("export people.csv dual.npz --impute --scale").status == 0
    qpsvm("train people.csv model --impute --scale")
    study = {"data": [{"path": "people.csv", "impute": True}], "scale": True, "kernels": ["rbf"]}
    results = run_study(
        study | {"backends": ["smo"], "formulations": ["kernel_dual"]}, "out", jobs=1
    )
    optimum = load_model("model").certificates[0].primal
    assert results["primal"].tolist() == pytest.approx([optimum], rel=1e-5)


def test_rows_without_a_prediction_keep_their_lines(qpsvm, people):
    people["state"] = (people["state"] == "ill") * 1
    people.to_csv("people.csv", index=False)
    qpsvm("train people.csv model --drop-missing --scale")
    status, _, err = qpsvm("predict model people.csv")
    assert (status, "trained with --impute" in err) == (2, True)
    gaps = people[NUMBERS].isna().any(axis=1)
    known = iter(load_model("model").predict(people[~gaps]).tolist())
    expected = [None if gap else next(known) for gap in gaps]
    _, out, err = qpsvm("predict model people.csv --drop-missing")
    assert out.split() == ["NA" if label is None else str(label) for label in expected]
    assert ("19 of 90 rows" in err, "/71)" in err) == (True, True)
    records = json.loads(qpsvm("predict model people.csv --drop-missing --format json").out)
    assert [repr(record["prediction"]) for record in records] == list(map(repr, expected))
    assert records[1] == {"patient_id": "0001", "row": 3, "prediction": None, "score": None}
    lines = qpsvm("predict model people.csv --drop-missing --format csv").out.splitlines()
    assert (len(lines), lines[2], lines[1].split(",")[2]) == (91, "0001,3,,", str(expected[0]))


@pytest.mark.parametrize("filler", [0, 150])  # a long file is read another way
def test_a_row_of_empty_cells_keeps_its_line_and_a_blank_line_has_none(qpsvm, filler):
    rows = ',,\n3,3,"two\n\nlines"\n' + "3,3,a\n" * filler + "\n,,\n1,1,b\n,,\n"
    Path("new.csv").write_text(f"x1,x2,note\n{rows}")
    qpsvm("train three.csv model --kernel linear")
    out = qpsvm("predict model new.csv --drop-missing").out
    assert out.split() == ["NA", *["yes"] * (1 + filler), "NA", "no"]
    assert f"left out 2 empty rows (2, {5 + filler})" in qpsvm("predict model new.csv").err
    qpsvm("train three.csv model --kernel linear --impute")
    table = as_table(qpsvm("predict model new.csv --format csv").out)
    assert table["row"].tolist() == [*range(2, 4 + filler), 5 + filler, 6 + filler]
    assert table["score"][0] == pytest.approx((8 / 3 + 7 / 3) / 2 - 2)  # f at the means


def test_identifiers_and_labels_stay_text(qpsvm):
    rows = "".join(f"n{k},{7 * k},{k},{'01' if k < 6 else '+2'}\n" for k in range(12))
    Path("train.csv").write_text(f"who,ticket,x,y\n{rows}")
    qpsvm("train train.csv model --drop ticket")
    Path("new.csv").write_text('x,note,who,ticket,row\n0,hi,"=1+1",007,5\n11,hi,"a,""b""",1e3,6\n')
    first, second = json.loads(qpsvm("predict model new.csv --format json").out)
    assert list(first.items())[:-1] == [
        *{"who": "=1+1", "ticket": "007", "row (input)": "5", "row": 2, "prediction": "01"}.items()
    ]
    assert (second["who"], second["prediction"]) == ('a,"b"', "+2")
    _, first, second = qpsvm("predict model new.csv --format csv").out.splitlines()
    assert first.startswith("'=1+1,007,5,2,01,-")
    assert second.startswith('"a,""b""",1e3,6,3,+2,')


def test_a_parquet_files_index_and_whole_numbers_identify_rows(qpsvm):
    qpsvm("train three.csv model")
    table = pd.DataFrame({"x1": [3, 1], "x2": [3, 1], "id": pd.array([2**60 + 1, None])})
    table.set_axis(pd.Index(["p", "q"], name="key")).to_parquet("new.parquet")
    records = json.loads(qpsvm("predict model new.parquet --format json").out)
    assert [(each["key"], each["id"]) for each in records] == [("p", 2**60 + 1), ("q", None)]


@pytest.mark.parametrize(
    ("flags", "scores"),
    [
        ("", ["score_setosa", "score_versicolor", "score_virginica"]),
        ("--family epsilon_svr --label 1", []),
        ("--family one_class", ["score"]),
    ],
)
def test_each_task_has_its_columns(qpsvm, flags, scores):
    qpsvm(f"train iris.csv model {flags}")
    table = pd.read_csv(io.StringIO(qpsvm("predict model iris.csv --format csv").out), dtype=str)
    assert list(table) == ["row", "prediction", *scores]
    assert table["prediction"].tolist() == qpsvm("predict model iris.csv").out.split()


def test_a_loaded_model_reads_a_raw_frame(qpsvm, people):
    qpsvm("train people.csv model --impute --scale")
    model = load_model("model")
    data = read_data("people.csv", keep_missing=True)
    expected = model.decision_function(data.X)
    for frame in (
        people,
        people.iloc[:, ::-1].assign(extra=[[1]] * 90, state=3.5).convert_dtypes(),
        people.astype({"habit": "category", "age": object}).set_index("patient_id"),
        people.set_axis(range(5), axis=1),
        pd.DataFrame(data.X),
        pd.DataFrame(data.X, columns=data.feature_names).iloc[:, ::-1],
    ):
        np.testing.assert_allclose(model.decision_function(frame), expected, atol=1e-12)
    with pytest.warns(UserWarning, match="habit=vapes"):
        assert len(model.predict(people[:1].assign(habit="vapes"))) == 1
    with pytest.raises(ValueError, match="that X lacks: 'bmi'"):
        model.predict(people.drop(columns="bmi"))
    qpsvm("train people.csv model --drop-missing")
    with pytest.raises(ValueError, match="row 1, column 'bmi'"):
        load_model("model").predict(people)


def test_a_frames_numbers_and_booleans_match_the_files_categories(qpsvm):
    Path("codes.csv").write_text("zone,new,y\n01,TRUE,a\n2,FALSE,b\n,TRUE,b\n2,TRUE,a\n")
    qpsvm("train codes.csv model --categorical zone")
    model = load_model("model")
    expected = model.decision_function(read_data("codes.csv", categorical="zone").X)
    np.testing.assert_allclose(model.decision_function(pd.read_csv("codes.csv")), expected)


def test_predict_shows_recall_precision_and_confusions(qpsvm):
    Path("train.csv").write_text("x,y\n0,a\n10,b\n20,c\n")
    Path("test.csv").write_text("x,y\n0,a\n0,a\n10,a\n10,b\n0,d\n20,\n")
    qpsvm("train train.csv model --kernel linear")
    lines = [line.split() for line in qpsvm("predict model test.csv").err.splitlines()]
    assert lines[1:3] == [["Accuracy:", "60%", "(3/5)"], ["Balanced", "accuracy:", "55.5556%"]]
    assert lines[4:8] == [
        ["a", "3", "66.7%", "66.7%"],
        ["b", "1", "100.0%", "50.0%"],
        ["c", "0", "-", "-"],
        ["d", "1", "0.0%", "-"],
    ]
    expected = confusion_matrix(list("aaabd"), list("aabba"), labels=list("abcd"))
    assert [list(map(int, line[1:])) for line in lines[-4:]] == expected.tolist()


def test_many_classes_get_their_worst_confusions(qpsvm):
    Path("train.csv").write_text("x,y\n" + "".join(f"{k},c{k}\n" * 3 for k in range(32)))
    Path("test.csv").write_text("x,y\n0,c0\n1,c0\n1,c0\n5,c5\n")
    qpsvm("train train.csv model --kernel linear -C 100 --label y")
    lines = qpsvm("predict model test.csv").err.splitlines()
    assert (lines[5].split()[:3], lines[-1].split()) == (["c0", "3", "33.3%"], ["c0", "c1", "2"])


def test_one_against_the_rest_is_scikit_learns(qpsvm):
    table = pd.read_csv("iris.csv")
    X, y = table.iloc[:, :4], table["species"]
    rest = OneVsRestClassifier(SVC(gamma=0.1, tol=1e-9))
    status, out, _ = qpsvm("train iris.csv model --one-vs-rest -g 0.1 --tol 1e-10")
    assert (status, "3 of 3 classes against the rest" in out) == (0, True)
    expected = rest.fit(X, y).decision_function(X)
    np.testing.assert_allclose(load_model("model").decision_function(X), expected, atol=1e-4)
    assert qpsvm("verify model iris.csv").status == 0
    search = GridSearchCV(rest, {"estimator__C": [0.1, 1]}).fit(X, y)
    out = qpsvm("tune iris.csv --one-vs-rest -g 0.1 -c 0.1,1 --format csv --model model").out
    scores = as_table(out)["balanced_accuracy"]
    np.testing.assert_allclose(scores, search.cv_results_["mean_test_score"])
    assert load_model("model").against_rest


def test_housing(qpsvm, public_data):
    table = pd.read_csv(public_data / "as-found" / "housing.csv.xz")[::20]
    table.to_csv("housing.csv", index=False)
    options = "--family epsilon_svr --label median_house_value --scale --impute"
    assert qpsvm(f"train housing.csv model {options}").status == 0
    got = as_table(qpsvm("predict model housing.csv --format csv").out)["prediction"]
    assert table["total_bedrooms"].isna().any()
    np.testing.assert_allclose(got, load_model("model").predict(table))
    assert np.corrcoef(got, table["median_house_value"])[0, 1] > 0.8
