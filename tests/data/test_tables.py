"""Labels, features and mistakes in tables."""

import gzip
import io
import re

import openpyxl
import pytest
from scipy import sparse

from qpsvm.data import features, source
from qpsvm.data.reading import read_data

TABLE = "kind,x,z\na,1,0.5\nb,2,1.5\na,3,2.5\nb,4,3.5\n"
LONG = "x,z,c\n" + "1,2,a\n3,4,b\n" * 100


@pytest.mark.parametrize("label", ["kind", "KIND ", 1, "1", -3])
def test_label_by_name_or_position(read, label):
    data = read(TABLE, label)
    assert (data.y.tolist(), data.feature_names) == (list("abab"), ["x", "z"])


def test_numeric_labels_are_numbers_and_keep_their_spelling(read):
    data = read("x,c\n5,10\n6,09\n7,10.0\n8,10\n")
    assert data.y.tolist() == [10, 9, 10, 10]
    assert data.schema.spell([9, 10.0]) == ["09", "10"]


@pytest.mark.parametrize("labels", [["+", "-"], ["None", "Mild"], ["Na", "K"], ["[b]", "=1+1"]])
def test_labels_that_look_like_something_else(read, labels):
    assert read(f"x,c\n1,{labels[0]}\n2,{labels[1]}\n").y.tolist() == labels


def test_letter_case(read):
    text = "x,c\n1,Yes\n2,yes\n3,no\n4,yes\n"
    assert read(text, merge_case=True).y.tolist() == ["yes", "yes", "no", "yes"]
    assert read(text, keep_case=True).y.tolist() == ["Yes", "yes", "no", "yes"]


def test_summary_and_places_after_dropping_rows(read):
    text = "Title\nid,x,t,e,c\n7,1,u,,a\n\n8,,w,,b\n9,3,?,,b\n10,4,u,,\n"
    data = read(text, drop_missing=True)
    assert (data.X.tolist(), data.rows.tolist()) == ([[1, 0, 1], [3, 1, 0]], [3, 6])
    assert data.feature_names == ["x", "t=(missing)", "t=u"]
    assert data.summary == (
        "data: 2 rows, 3 features; label 'c' with 2 classes: 'a' (1), 'b' (1); "
        "left out 1 row above the table; left out 'id' (identifier), 'e' (empty); "
        "left out 2 rows with missing values (5, 7); one-hot encoded 't'"
    )


def test_drop_keep_and_categorical(read):
    data = read("id,x,z,c\n1,5,7,a\n2,6,8,b\n", drop="x", keep=["id"], categorical=[3])
    assert data.feature_names == ["id", "z=7", "z=8"]
    assert data.X.tolist() == [[1, 1, 0], [2, 0, 1]]


def test_names_dates_and_row_numbers_are_left_out_but_measurements_are_not(read):
    rows = [f"{i},n{i},2024-01-0{i % 3 + 1},{i * i},{i % 2}\n" for i in range(1, 13)]
    assert read("".join(rows)).feature_names == ["column 4"]
    assert read("day,who,when,acid,c\n" + "".join(rows)).feature_names == ["day", "acid"]


@pytest.mark.parametrize(
    ("header", "n"), [("0,1,2", 4), ("0,1,target", 4), ("400,450,class", 4), ("0.3,7,1", 5)]
)
def test_names_that_are_numbers(read, header, n):
    assert len(read(header + "\n0.5,2,0\n1.5,3,1" * 2).y) == n


def test_numbered_names_above_whole_numbers_and_years_above_fractions(read):
    assert len(read("0,1,2,3,4\n" + "7,3,9,2,0\n5,5,1,8,1\n").y) == 2
    assert read("2019,2020,kind\n" + "0.5,2,a\n1.5,3,b\n" * 5).feature_names == ["2019", "2020"]


def test_title_as_wide_as_a_narrow_table(read):
    assert read("Results, May\n\nx,c\n1,a\n2,b\n").feature_names == ["x"]


def test_header_can_be_overruled(read):
    text = "7,8,9\n1,2,0\n3,4,1\n"
    assert read(text, header=True).feature_names == ["7", "8"]
    assert read("u,a\nv,b\nv,b\n", header=False).y.tolist() == ["a", "b", "b"]


def test_all_text_with_and_without_a_header(read):
    body = "u,p,a\nv,p,b\nu,q,a\n"
    assert read(body).y.tolist() == read("s,t,c\n" + body).y.tolist() == ["a", "b", "a"]


def test_repeated_names_stay_apart(read):
    assert read("x,x,c\n1,2,a\n3,4,b\n").feature_names == ["x", "x (2)"]


@pytest.mark.parametrize(("decimal", "value"), [(",", 1.234), (".", 1234)])
def test_decimal_mark_can_be_named(read, decimal, value):
    assert read("x;c\n1,234;a\n5;b\n", decimal=decimal).X[0, 0] == value


def test_other_columns_settle_the_decimal_mark(read):
    assert read("x;z;w;c\n1,234;1.234;0,5;a\n5;6;7;b\n").X[0].tolist() == [1.234, 1234, 0.5]


def test_large_one_hot_matrix_is_sparse(read, monkeypatch):
    text = "x,t,c\n" + "".join(f"{i},t{i % 10},{i % 2}\n" for i in range(40))
    dense = read(text).X
    monkeypatch.setattr(features, "_MOST_DENSE_CELLS", 100)
    assert sparse.issparse(X := read(text).X)
    assert (X.toarray() == dense).all()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows of data"),
        ("x,c\n", {}, "a header but no rows"),
        ("1\n2\n", {}, "only one column"),
        (bytes(range(32)) * 9, {}, "not text"),
        (TABLE, {}, "'z', cannot be the label: it has 4 different values, with fractions; choose"),
        (TABLE, {"label": "sort"}, "no column 'sort'; the columns are 'kind', 'x', 'z'"),
        (TABLE, {"label": 0}, "positions run from 1 to 3"),
        (TABLE, {"label": 1, "drop": ["x", "z"]}, "no column is left"),
        (TABLE, {"encoding": "martian"}, "no encoding named 'martian'"),
        (TABLE, {"sheet": 1}, "not a workbook"),
        (b"x,c\n1,\xe9\n", {"encoding": "utf-8"}, "not valid utf-8; if it is text, name its"),
        (
            "x,c\n1,Yes\n2,yes\n",
            {},
            "'yes' (row 3) differ only in letter case; merge them with merge_case=True",
        ),
        ("x,c\n1,0\n2,1\n3,O\n", {}, "row 4: the label 'O' is the only one not a number"),
        ("x,c\n1,a\n2x,b\n3,a\n", {}, "row 3, column 'x': '2x' is not a finite number"),
        ("1,2x,a\n3,4,b\n5,6,a\n", {}, "row 1, column 2: '2x'"),
        ("x,c\n$1,a\n$2,b\n", {}, "row 2, column 'x': '$1'"),
        ("x,c\n1,a\n1e999,b\n", {}, "row 3, column 'x': '1e999'"),
        ("x;c\n1,5;a\n2,5;a\n3.5;b\n", {}, "row 4, column 'x': '3.5'"),
        ("x;c\n1,234;a\n5;b\n", {}, "'1,234' may mark decimals or thousands"),
        ("x,c\n1,a\nNA,b\n", {}, "row 3 has no value for column 'x'; drop_missing=True"),
        ("1,,a\n3,4,b\n5,6,a\n", {}, "row 1 has no value for column 2"),
        ("x,c\n1,a\n2,\n3,b\n", {}, "row 3 has no value for column 'c'"),
        ("c,s,t\na,u,v\nb,u\nb,w,v\n", {"label": 1}, "row 3 has no value for column 't'"),
        (LONG + "\n5,?,a\n", {}, "row 203 has no value for column 'z'"),
        (LONG + "5,six,a\n", {}, "row 202, column 'z': 'six'"),
        (LONG + "5,6,5,a\n", {}, "row 202 has more cells"),
        (LONG + '5,6,"a\n7,8,b\n', {}, "row 202 seems to have a quote that is not closed"),
        ("@relation r\n@attribute x real\n@data\n1,2\n", {}, "row 4 has 2 values for 1"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_mistakes_are_named(read, content, options, message):
    with pytest.raises(ValueError, match=re.escape(message)) as caught:
        read(content, **options)
    assert "\n" not in str(caught.value)


def test_missing_file_and_folder(tmp_path):
    for path in tmp_path / "absent", tmp_path:
        with pytest.raises(ValueError, match="cannot read the file"):
            read_data(path)


def test_size_limit_counts_decompressed_bytes(read, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="larger than the limit"):
        read(gzip.compress(LONG.encode()))


def test_stray_value_in_the_last_cell_of_a_sheet(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(file)
    with pytest.raises(ValueError, match="column XFD and row 1048576, past the limit"):
        read(file.getvalue())
