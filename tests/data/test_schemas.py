"""Reading a second file as the training file was read, and choosing classes."""

import json
import re

import pytest

from qpsvm.common.arrays import dense
from qpsvm.data.bundled import bundled
from qpsvm.data.dataset import Schema
from qpsvm.data.two_classes import two_classes

TABLE = "id,x,colour,c\n1,0.5,red,yes\n2,1.5,green,no\n"
LIBSVM = "+1 1:1 3:1\n-1 2:1\n"


@pytest.mark.parametrize("training", [TABLE, LIBSVM, "1 0:1\n0 1:1\n", "1,0.5\n2,1.5\n"])
def test_schema_survives_json(read, training):
    schema = read(training).schema
    assert Schema.from_dict(json.loads(json.dumps(schema.to_dict()))) == schema


def test_stored_form(read):
    assert read(LIBSVM).schema.to_dict() == {
        "n_features": 3,
        "classes": [-1, 1],
        "spellings": ["-1", "+1"],
        "index_base": 1,
    }
    with pytest.raises(ValueError, match="damaged"):
        Schema.from_dict({"classes": []})


@pytest.mark.parametrize(
    ("content", "y"),
    [
        ("id,x,colour,c\n9,7,red,no\n", ["no"]),
        ("C,Colour,extra,X\nNo.,RED,1,7\n", ["no"]),
        ("colour,x\nred,7\n", None),
        ("x,colour,c\n7,red,?\n", None),
        ("9,7,red,no\n", ["no"]),
        ("9,7,red\n", None),
        ("7,red,no\n", ["no"]),
        ("7,red\n", None),
    ],
)
def test_one_row_in_any_layout(read, content, y):
    data = read(content, schema=read(TABLE).schema)
    assert data.X.tolist() == [[7, 0, 1]]
    assert (None if data.y is None else data.y.tolist()) == y


def test_unseen_categories_and_labels_are_named(read):
    data = read("x,colour,c\n7,blue,maybe\n8,,no\n", schema=read(TABLE).schema)
    assert (data.X.tolist(), data.y.tolist()) == ([[7, 0, 0], [8, 0, 0]], ["maybe", "no"])
    assert "all zeros: 'colour=blue', 'colour=(missing)'" in data.summary
    assert "labels not seen in training: 'maybe'" in data.summary


@pytest.mark.parametrize(
    ("training", "content", "X", "y"),
    [
        (LIBSVM, "1.0 1:5\n", [[5, 0, 0]], [1]),
        (LIBSVM, "-1 4:5\n", [[0, 0, 0, 5]], [-1]),
        (LIBSVM, "-1\n", [[0, 0, 0]], [-1]),
        (LIBSVM, "2:5 3:6\n", [[0, 5, 6]], None),
        ("1 0:1\n0 2:1\n", "0 1:5\n", [[0, 5, 0]], [0]),
    ],
)
def test_libsvm_keeps_the_training_indices(read, training, content, X, y):
    data = read(content, schema=read(training).schema)
    assert data.X.toarray().tolist() == X
    assert len(data.feature_names) == len(X[0])
    assert (None if data.y is None else data.y.tolist()) == y


def test_table_for_a_model_trained_on_arrays(read):
    schema = Schema(2, classes=(0, 1))
    assert read("5,6\n", schema=schema).y is None
    data = read("a,b,c\n5,6,1\n", schema=schema)
    assert (data.X.tolist(), data.y.tolist()) == ([[5, 6]], [1])


def test_index_base_can_be_named(read):
    data = read("1 0:5\n", schema=read(LIBSVM).schema, index_base=0)
    assert data.X.toarray().tolist() == [[5, 0, 0]]


@pytest.mark.parametrize(
    ("training", "content", "message"),
    [
        (TABLE, "x,c\n1,no\n", "needs 1 column that the file lacks: 'colour'"),
        (TABLE, "1,2,3,4,5\n", "the file has 5 columns, but the model needs 2"),
        (TABLE, "x,colour\nseven,red\n", "row 2, column 'x': 'seven'"),
        (TABLE, LIBSVM, "needs a table"),
        (LIBSVM, "1 0:5\n", "if every index here is one lower, give index_base=0"),
    ],
)
def test_mismatches_are_named(read, training, content, message):
    schema = read(training).schema
    with pytest.raises(ValueError, match=re.escape(message)):
        read(content, schema=schema)


def test_two_classes_by_spelling(read):
    data = read("x,c\n5,01\n6,02\n7,03\n8,01\n")
    pair = two_classes(data, "01", 3)
    assert (pair.X.tolist(), pair.y.tolist()) == ([[5], [7], [8]], [1, -1, 1])
    assert (pair.rows.tolist(), pair.schema.spell([1, -1])) == ([2, 4, 5], ["01", "03"])
    assert two_classes(data, "02").y.tolist() == [-1, 1, -1, -1]
    assert two_classes(data, negative="02").schema.spellings == ("02", "not 02")
    for sides, message in [((), "positive="), (("04",), "no class '04'"), ((1, 1), "different")]:
        with pytest.raises(ValueError, match=message):
            two_classes(data, *sides)


def test_bundled():
    iris = bundled("iris")
    assert (iris.X.shape, iris.feature_names[0]) == ((150, 4), "sepal length (cm)")
    assert two_classes(iris, "virginica", "Setosa").y.tolist() == [-1] * 50 + [1] * 50
    assert "'malignant' (212), 'benign' (357)" in bundled("breast_cancer").summary
    with pytest.raises(ValueError, match="only breast_cancer"):
        bundled("files")


@pytest.mark.parametrize(
    ("training", "content", "y"),
    [
        (TABLE, "x,colour,c\n1,red,no\n2,red,\n3,red,?\n", ["no", None, None]),
        (TABLE, "9,1,red,no\n8,2,red\n7,3,red,?\n", ["no", None, None]),
        (LIBSVM, "-1 1:1\n1:2\n? 1:3\n", [-1, None, None]),
    ],
)
def test_some_rows_may_lack_their_label(read, training, content, y):
    schema = read(training).schema
    data = read(content, schema=schema)
    assert (data.y.tolist(), data.labelled.tolist()) == (y, [True, False, False])
    assert "2 rows without a label" in data.summary
    assert read(content, schema=schema, drop_missing=True).y.tolist() == y[:1]


@pytest.mark.parametrize(
    ("base", "content", "given", "X"),
    [
        (None, "0:5 1:6", None, [5, 6, 0]),
        (None, "1:5 3:6", None, [5, 0, 6]),
        (None, "1:5 2:6", None, "cannot be known"),
        (None, "1:5 2:6", 0, [0, 5, 6]),
        (None, "1:5 2:6", 1, [5, 6, 0]),
        (1, "0:5 2:6", None, "If each index means the same feature"),
        (1, "0:5 2:6", 0, [5, 0, 6]),
        (1, "0:5 2:6", 1, [0, 6, 0, 5]),
        (1, "0:5 3:6", None, [0, 0, 6, 5]),
        (0, "1:5 2:6", None, [0, 5, 6]),
    ],
)
def test_an_index_means_the_same_feature_or_the_message_asks(read, base, content, given, X):
    options = {"schema": Schema(3, (0, 1), index_base=base), "index_base": given}
    if isinstance(X, str):
        with pytest.raises(ValueError, match=X):
            read(f"1 {content}\n", **options)
    else:
        assert read(f"1 {content}\n", **options).X.toarray().tolist() == [X]


@pytest.mark.parametrize(
    ("content", "options", "row", "labelled"),
    [
        ("5,1\n6,-1\n", {}, [5, 0, 0], True),
        ("5,6\n6,7\n", {}, [5, 6, 0], False),
        ("a,b,y\n5,6,1\n6,7,-1\n", {}, [5, 6, 0], True),
        ("5,6,1\n6,7,-1\n", {}, "column 3 may be the label", None),
        ("5,6,1\n6,7,-1\n", {"label": 3}, [5, 6, 0], True),
        ("5,6,1\n6,7,-1\n", {"keep": 3}, [5, 6, 1], False),
        ("5,6,7,0.5\n", {}, [5, 6, 7, 0.5], False),
        ("5,6,7,8\n", {}, "column 4 may be the label", None),
        ("1,6,7,0.5\n-1,6,7,0.5\n", {}, "column 1 may be the label", None),
        ("label,a,b,c\n1,5,6,7\n", {}, [5, 6, 7], True),
        ("5,6,7,8,1\n", {}, [5, 6, 7, 8], True),
        (",a,b,c,d\n0,5,6,7,1\n1,5,6,7,-1\n", {}, [5, 6, 7], True),
    ],
)
def test_a_table_may_be_wider_or_narrower_than_libsvm_text(read, content, options, row, labelled):
    options = options | {"schema": read(LIBSVM).schema}
    if isinstance(row, str):
        with pytest.raises(ValueError, match=row):
            read(content, **options)
    else:
        data = read(content, **options)
        assert (dense(data.X)[0].tolist(), data.y is not None) == (row, labelled)


def test_a_model_trained_on_arrays_leaves_out_names_as_it_does_numbered_rows(read):
    rows = "".join(f"n{i},{i}.5,7,{i % 2}\n" for i in range(12))
    data = read("who,a,b,c\n" + rows, schema=Schema(2, classes=(0, 1)))
    assert (data.X[1].tolist(), data.y[1], data.identifiers["who"][1]) == ([1.5, 7], 1, "n1")
