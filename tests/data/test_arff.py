"""ARFF as Weka reads it."""

import re

import pytest

HEAD = "@relation r\n@attribute x numeric\n@attribute c {a,b}\n@data\n"


def declaring(values, rows):
    return HEAD.replace("{a,b}", values) + "".join(f"{i},{v}\n" for i, v in enumerate(rows))


@pytest.mark.parametrize(
    "body",
    [
        "0,a\n2,b,{20}\n3,b,{0.5}\n",
        "0 a\n2 b {20}\n3\tb { 5e-1 } % light\n",
        "{}\n{0 2,1 b},{20}\n{0 3 1 'b'} {.5}\n",
        "{1 a} % was {0 9}\n% 7,b\n'2',\"b\",{20}\n3,b,{0.5},\n",
    ],
)
def test_rows_and_their_weights(read, body):
    data = read(HEAD + body)
    assert (data.X.tolist(), data.y.tolist()) == ([[0], [2], [3]], ["a", "b", "b"])
    assert data.weights.tolist() == [1, 20, 0.5]
    assert "row weights from 0.5 to 20" in data.summary


def test_weights_follow_their_rows(read):
    assert read(HEAD + "1,a\n2,b\n").weights is None
    assert read(HEAD + "1,a,{2}\n?,a,{3}\n2,b,{4}\n", drop_missing=True).weights.tolist() == [2, 4]


@pytest.mark.parametrize(
    "declaration", ["numeric % in {mm}", "REAL {2.0}", "integer [0,9]", "numeric%, it's long"]
)
def test_what_follows_a_type_does_not_change_it(read, declaration):
    text = HEAD.replace("numeric", declaration).replace("@data", "% @attribute z real\n@DATA % go")
    assert read(text + "5,a\n7,b\n").X.tolist() == [[5], [7]]


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["bit", "bIt"], None),
        (["EU", "NA"], None),
        (["null", "NaN"], None),
        (["no", "no."], None),
        (["1", "01", "1.0"], None),
        (["1", "2", "3+"], None),
        (["very good", "bad"], None),
        (["'?'", "'a  b'", "'a b'"], ["?", "a  b", "a b"]),
        ([r"'it\'s'", "'5 %'", "'{x}'"], ["it's", "5 %", "{x}"]),
        (["0", "0.5", "1"], [0, 0.5, 1]),
    ],
)
def test_declared_values_are_what_they_say(read, written, labels):
    text = declaring("{" + ", ".join(written) + "}", written)
    data = read(text)
    assert data.y.tolist() == read(text, schema=data.schema).y.tolist() == (labels or written)


def test_a_declared_category_is_not_missing_in_any_file_for_prediction(read):
    text = HEAD.replace("numeric", "{EU,NA}") + "EU,a\nNA,b\n?,a\n"
    data = read(text)
    assert data.feature_names == ["x=(missing)", "x=EU", "x=NA"]
    assert read("x,c\nNA,b\n,a\n", schema=data.schema).X.tolist() == [[0, 0, 1], [1, 0, 0]]
    # A model that learnt NA as missing goes on seeing it so.
    assert read(text, schema=read("x,c\nEU,a\nNA,b\n").schema).X[1].tolist() == [1, 0]


def test_declared_dates_are_left_out(read):
    text = HEAD.replace("@attribute c", "@attribute day date yyMMdd\n@attribute c")
    assert "'day' (dates)" in read(text + "1,240105,a\n2,240106,b\n").summary


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "1,a\n2,B\n", "row 6: 'B' is not among the values declared for 'c': 'a', 'b'"),
        (HEAD + "1,a,{-1}\n", "row 5: a weight must be finite and not negative"),
        (HEAD + "1,a,{heavy}\n", "row 5: could not convert"),
        (HEAD + "{0 1,1 b\n", "row 5: a sparse row must be pairs"),
        (HEAD + "{0 1,0 2}\n", "row 5: indices must rise"),
        (HEAD + "{2 1}\n", "row 5: indices must rise from 0 to 1"),
        (HEAD + "low,a\nhigh,b\n", "row 5, column 'x': 'low' is not a finite number"),
        (HEAD.replace("numeric", "relational\n@attribute v real\n@end x"), "type 'relational'"),
        (HEAD.replace("b}", "b"), "closing brace"),
        (
            HEAD.replace("numeric", "string")
            + "".join(f"'lunch is in room {i}',{'ab'[i % 2]}\n" for i in range(6)),
            "free text is not supported",
        ),
    ],
    ids=lambda value: value[-20:],
)
def test_mistakes_are_named(read, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(text)
