"""Which column is the label, which are left out, and what the messages advise."""

import pandas as pd
import pytest

DAYS = pd.date_range("2024-01-05 09:30", periods=4, freq="40D").tolist() * 3


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M", "%d.%m.%Y", "%d. %m. %Y", "%m/%d/%y"),
        *("%m/%d/%Y %I:%M %p", "%d %b %Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%B %dth, %Y"),
        *("%A, %d %B %Y", "%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y", "%b-%y", "%B %Y"),
        *("%d-%b", "%Y-%m", "%m/%Y", "%Y%m%d", "%Y%m%dT%H%M%S", "%Y年%m月%d日", "%d. März %Y"),
        *("%d de enero de %Y", "%d janv. %Y", "%Y-%b-%d"),
    ],
)
def test_dates_are_left_out(read, spelling):
    rows = [f"{day:{spelling}};{i * i};{i % 2}\n" for i, day in enumerate(DAYS)]
    data = read("when;x;c\n?;3;0\n" + "".join(rows))
    assert (data.feature_names, "'when' (dates)" in data.summary) == (["x"], True)


@pytest.mark.parametrize(
    "values",
    [
        "jan may mar",
        "10-19 20-29 30-39",
        "2021 2022 2023",
        "20240105 20249999 20240107",
        "A1 B2 3C",
    ],
)
def test_what_only_resembles_dates_is_kept(read, values):
    rows = [f"{value},{i * i},{i % 2}\n" for i, value in enumerate(values.split() * 4)]
    assert "left out" not in read("v,x,c\n" + "".join(rows)).summary


def test_dates_are_no_label(read):
    with pytest.raises(ValueError, match="it holds dates; choose among 'x', 'c'"):
        read("x,c,when\n1,a,5 Jan 2024\n2,b,6 Jan 2024\n")


@pytest.mark.parametrize(
    ("header", "row", "likelier"),
    [
        ("shape,w,corners", "{word},{i},{three}", "shape"),
        ("w,shape,corners", "{i},{word},{three}", "shape"),
        ("w,Class Label,flag", "{i},{three},{two}", "Class Label"),
        ("y,w,flag", "{two},{i},{three}", "y"),
        ("w,sex,survived", "{i},{word},{two}", None),
        ("shape,w,target", "{word},{i},{three}", None),
        ("target,w,kind", "{i}.5,{i},{word}", None),
    ],
)
def test_a_likelier_label_is_named(read, header, row, likelier):
    rows = [row.format(i=i, word="pq"[i % 2], two=i % 2, three=i % 3) for i in range(12)]
    summary = read("\n".join([header, *rows])).summary
    assert f"to predict {likelier!r} instead" in summary if likelier else "instead" not in summary


def test_fractions_are_classes_in_a_column_named_so(read):
    body = "".join(f"{i},{i % 3 / 2}\n" for i in range(12))
    assert read("x,label\n" + body).schema.classes == (0, 0.5, 1)
    with pytest.raises(ValueError, match=r"with fractions.*name it with label="):
        read("x,stars\n" + body)
    assert read("x,stars\n" + body, "stars").schema.classes == (0, 0.5, 1)


@pytest.mark.parametrize(
    ("body", "label"),
    [
        ("u,0.5,2\nv,1.5,3\nu,2.5,2\n", 1),
        ("0,0.5,2\n1,1.5,3\n0,2.5,2\n", 1),
        ("0.5,2,u\n1.5,3,v\n2.5,2,u\n", None),
        ("0.5,2,0\n1.5,3,1\n2.5,2,0\n", None),
    ],
)
def test_a_header_that_does_not_name_the_label(read, body, label):
    data = read("a,b\n" + body, label)
    assert (data.feature_names, "a name short" in data.summary) == (["a", "b"], True)
    assert read("b,a\n7,8\n", schema=data.schema).X.tolist() == [[8, 7]]
    again = read("a,b\n" + body, schema=data.schema)
    assert again.X.tolist() == data.X.tolist() == [[0.5, 2], [1.5, 3], [2.5, 2]]
    assert again.y.tolist() == data.y.tolist()


def advice(read, text, **options):
    with pytest.raises(ValueError, match="data: ") as caught:
        read(text, **options)
    return str(caught.value)


def test_no_advice_turns_measurements_or_prose_into_categories(read):
    def table(cells):
        return "x,c\n" + "".join(f"{cell},{i % 2}\n" for i, cell in enumerate(cells))

    assert "categorical=" not in advice(read, table([f"${i}" for i in range(12)]))
    assert "categorical=" in advice(read, table(["2", "4", "5more"] * 4))
    for cells in [f"name{i}" for i in range(12)], DAYS, [f"it is a {i} here" for i in range(12)]:
        assert "keep=" not in advice(read, table(cells))
    assert "label=" not in advice(read, "x,z\n" + "".join(f"{i}.5,{i}.5\n" for i in range(12)))
    assert "keep=" in advice(read, "id,c\n1,a\n2,b\n")
    assert "drop=" not in advice(read, "x\nseven\n", schema=read(table([1, 2])).schema)
