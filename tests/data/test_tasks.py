"""Numeric targets, and data that needs no labels."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import load_diabetes

from qpsvm.data.bundled import bundled
from qpsvm.data.dataset import Column, Schema
from qpsvm.data.reading import read_data
from qpsvm.data.two_classes import two_classes

X = [[1.5, 2], [3, 4.5], [5, 6]]
Y = [-2.5e-07, 1e-05, 3e17]
TABLE = pd.DataFrame(X, columns=["a", "b"]).assign(price=Y)
ARFF = "@relation r\n@attribute a real\n@attribute b real\n@attribute price real\n@data\n"
SPREAD = np.random.default_rng(0).normal(size=(12, 2)).round(3)


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def libsvm(labels):
    return "".join(f"{label} 1:{i}\n" for i, label in enumerate(labels, 1))


def table(header=True, **columns):
    return (
        pd.DataFrame(SPREAD, columns=["a", "b"])
        .assign(**columns)
        .to_csv(None, header=header, index=False)
    )


FILES = {
    "libsvm": "".join(f"{y} 1:{a} 2:{b}\n" for (a, b), y in zip(X, Y, strict=True)),
    "csv": TABLE.to_csv(index=False),
    "bare": TABLE.to_csv(index=False, header=False),
    "german": TABLE.to_csv(index=False, sep=";", decimal=","),
    "arff": ARFF + TABLE.to_csv(index=False, header=False),
    "parquet": saved(TABLE.to_parquet),
    "npz": saved(lambda file: np.savez(file, X=X, y=Y)),
    "mat": saved(lambda file: savemat(file, {"X": X, "y": Y})),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_targets(read, kind):
    data = read(FILES[kind], task="regression")
    schema = Schema.from_dict(data.schema.to_dict())
    assert (schema, schema.classes) == (data.schema, ())
    assert "from -2.5e-07 to 3e+17" in data.summary
    for each in data, read(FILES[kind], schema=schema):
        assert sparse.csr_array(each.X).toarray().tolist() == X
        assert (each.y.dtype, each.y.tolist()) == (np.float64, Y)


def test_single_precision_targets_keep_their_value(read):
    y = np.float32([0.1, 0.2, 0.7])
    for write in (lambda f: np.savez(f, X=X, y=y), lambda f: savemat(f, {"X": X, "y": y})):
        assert read(saved(write), task="regression").y.tolist() == y.tolist()


def test_a_kernel_matrix_keeps_each_target_with_its_row(read):
    lines = ["0:2 1:1 2:3 3:0", "0:1 1:2 2:1 3:0", "0:3 1:0 2:0 3:4"]
    data = read("".join(map("{} {}\n".format, [0.5, -1.25, 7], lines)), task="regression")
    assert (data.X[0].tolist(), data.y.tolist()) == ([2, 1, 0], [-1.25, 0.5, 7])
    bare = read("\n".join(lines), task="detection")
    assert (bare.X.tolist(), bare.y) == (data.X.tolist(), None)


def test_a_target_is_a_number_as_people_write_it(read):
    data = read('a,price\n1,"1,200.50"\n2,NA\n3,"12,000"\n', task="regression", drop_missing=True)
    assert (data.y.tolist(), data.rows.tolist()) == ([1200.5, 12000], [2, 4])
    new = read("price,a\n,1\n2.5,2\n", schema=data.schema)
    assert (new.y.tolist(), new.labelled.tolist()) == ([None, 2.5], [False, True])
    assert "target 'price' from 2.5 to 2.5; 1 row without" in new.summary


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,town\n1,2.5,x\n2,3.5,z\n", "'town', cannot be the target.*among 'a', 'b'"),
        ("a,b,id\n1,2.5,1\n2,3.5,2\n", "'id', cannot be the target"),
        ("a,day\n1,2024-01-05\n2,2024-01-06\n", "holds dates"),
        ("a,price\n1,2.5\n2,\n", "row 3 has no value for column 'price'"),
        ("a,price\n1,2.5\n2,$3\n3,4\n", "row 3, column 'price'.*not a finite number"),
        (libsvm([1.5, "high"]), "row 2: the target 'high' is not"),
        (libsvm([1.5, "inf"]), "row 2: the target 'inf' is not"),
        (libsvm([1.5, "nan"]), "row 2 has no value"),
        ("1:2 2:3\n", "no labels"),
    ],
)
def test_a_bad_target_is_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, task="regression")


PRICES = [*range(100, 700, 10)] * 4 + [5]


@pytest.mark.parametrize(
    ("content", "label"),
    [
        (FILES["csv"], None),
        (libsvm(np.arange(30) / 7), None),
        (libsvm(np.tile(np.arange(60) / 7, 4)), None),
        (libsvm(PRICES), None),
        ("price,a\n" + "".join(f"{price},1\n" for price in PRICES), "price"),
    ],
    ids=["last column", "distinct", "fractions", "whole", "named"],
)
def test_measurements_are_not_taken_for_classes(read, content, label):
    with pytest.raises(ValueError, match="task='regression'"):
        read(content, label)


def test_many_classes_are_still_classes(read):
    assert len(read(libsvm([*range(60)] * 4 + [60])).schema.classes) == 61
    assert len(read(libsvm(PRICES[:-1])).schema.classes) == 60
    data = read(libsvm(PRICES), task="classification")
    with pytest.raises(ValueError, match=r"61 classes.*task='regression'"):
        two_classes(data)


@pytest.mark.parametrize(
    "content",
    [
        table(),
        table(header=False),
        table().replace("a,b", "x,y"),
        "".join(f"1:{a} 2:{b}\n" for a, b in SPREAD),
        saved(lambda file: np.savez(file, SPREAD)),
        saved(lambda file: savemat(file, {"points": SPREAD})),
    ],
    ids=["csv", "bare", "coordinates", "libsvm", "npz", "mat"],
)
def test_detection_keeps_every_feature(read, content):
    data = read(content, task="detection")
    for each in data, read(content, schema=Schema.from_dict(data.schema.to_dict())):
        assert (sparse.csr_array(each.X).toarray().tolist(), each.y) == (SPREAD.tolist(), None)


def test_detection_takes_a_single_column(read):
    assert read("load\n1.5\n2.5\n", task="detection").X.tolist() == [[1.5], [2.5]]


@pytest.mark.parametrize("name", ["label", "Class", "is_anomaly"])
def test_detection_sets_a_label_aside(read, name):
    content = table(**{name: ["ok"] * 10 + ["bad", ""]})
    data = read(content, task="detection")
    assert (data.X.tolist(), data.y[-2:].tolist()) == (SPREAD.tolist(), ["bad", None])
    assert f"'{name}' is no feature" in data.summary
    assert read(table(), schema=data.schema).X.tolist() == SPREAD.tolist()
    assert read(content, task="detection", keep=name).X.shape == (12, 5)


@pytest.mark.parametrize(
    ("content", "column"),
    [
        (table(flag=[0] * 11 + [1]), 3),
        (table(False, flag=[1] * 12), 3),
        (table(ticket_class=[1, 2] * 6, c=SPREAD[:, 0]), 3),
        ("".join(f"{i % 2},{a},{b}\n" for i, (a, b) in enumerate(SPREAD)), 1),
    ],
    ids=["last", "constant", "named", "first"],
)
def test_detection_asks_about_a_column_that_may_be_a_label(read, content, column):
    with pytest.raises(ValueError, match=r"may be a label.*label=.*keep="):
        read(content, task="detection")
    without = read(content, column, task="detection").X
    kept = read(content, task="detection", keep=column).X
    assert np.delete(kept, column - 1, axis=1).tolist() == without.tolist()


def test_a_bare_table_that_lacks_one_column_is_not_guessed(read):
    schema = read("7,1.5,2.5\n9,3.5,4.5\n", task="regression", drop=1).schema
    with pytest.raises(ValueError, match="lacks either the label or a column"):
        read("8,1.5\n", schema=schema)
    assert read("8,1.5\n", schema=schema, drop=1).X.tolist() == [[1.5]]
    assert read("8,1.5\n", 2, schema=schema).X.tolist() == [[8]]
    assert read("k8,1.5\n", schema=schema, header=False).X.tolist() == [[1.5]]


@pytest.mark.parametrize("base", [None, 1])
@pytest.mark.parametrize(
    ("content", "y"),
    [
        ("1.5,2.5\n", None),
        ("x,y\n1.5,2.5\n", None),
        ("id,a,b\n7,1.5,2.5\n", None),
        ("1.5,2.5,9.5\n", [9.5]),
        ("target,a,b\n9.5,1.5,2.5\n", [9.5]),
        ("id,a,b,price\n7,1.5,2.5,9.5\n", [9.5]),
    ],
)
def test_a_table_meets_a_regression_on_a_matrix(read, content, y, base):
    data = read(content, schema=Schema(2, index_base=base, task="regression"))
    assert (data.X.tolist(), data.y if y is None else data.y.tolist()) == ([[1.5, 2.5]], y)


def test_a_regression_on_a_dataframe_finds_the_only_spare_number(read):
    schema = Schema(1, columns=(Column("a", 1),), n_columns=2, named=True, task="regression")
    assert read("price,a,id\n9.5,1,7\n", schema=schema).y.tolist() == [9.5]
    assert read("price,a,size\n9.5,1,7\n", schema=schema).y is None


def test_a_task_must_exist_and_suit_the_schema(read):
    with pytest.raises(ValueError, match="not 'svr'"):
        read(FILES["csv"], task="svr")
    with pytest.raises(ValueError, match="schema is for classification"):
        read(FILES["csv"], task="regression", schema=Schema(2))


def test_diabetes_is_a_regression():
    data, (features, targets) = bundled("diabetes"), load_diabetes(return_X_y=True, scaled=False)
    assert (data.X.tolist(), data.y.tolist()) == (features.tolist(), targets.tolist())
    assert "target 'target' from 25 to 346" in data.summary
    with pytest.raises(ValueError, match="no classes"):
        two_classes(data)


def test_public_regressions(public_data):
    cadata = read_data(public_data / "cadata.xz", task="regression")
    assert (cadata.X.shape, cadata.y.min(), cadata.y.max()) == ((20640, 8), 14999, 500001)
    path, target = public_data / "as-found" / "housing.csv.xz", "median_house_value"
    housing = read_data(path, target, task="regression", drop_missing=True)
    assert housing.X.shape == (20640 - 207, 8 + 5)
    assert housing.y.tolist() == cadata.y[housing.rows - 2].tolist()
    for name in ("energy", "cadata", "bike-hour"):
        with pytest.raises(ValueError, match="task='regression'"):
            read_data(public_data / f"{name}.xz")


@pytest.mark.parametrize(
    ("labels", "noted"),
    [
        ([*range(5, 15)] * 30 + [1, 29], True),
        ([0.5, 1, 1.5] * 5, True),
        ([*range(26)] * 8, False),
        ([-0.5, 0.5] * 5, False),
    ],
)
def test_labels_that_may_be_amounts_get_advice(read, labels, noted):
    assert ("task='regression'" in read(libsvm(labels)).summary) == noted
    assert "task=" not in read(libsvm(labels), task="classification").summary
