"""One table gives one result, however it was saved."""

import bz2
import gzip
import io
import lzma
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qpsvm.data.reading import read_data

HEADER = "length,mass,colour,kind\n"
BODY = "0.1,1200.5,red,yes\n-2.25,13,green,no\n3.375,0.7,red,no\n4,2400.75,green,yes\n"
X = [[0.1, 1200.5, 0, 1], [-2.25, 13, 1, 0], [3.375, 0.7, 0, 1], [4, 2400.75, 1, 0]]
Y = ["yes", "no", "no", "yes"]
NAMES = ["length", "mass", "colour=green", "colour=red"]


def frame(text):
    return pd.read_csv(io.StringIO(text))


def saved(write, **options):
    file = io.BytesIO()
    write(file, **options)
    return file.getvalue()


def european(text):
    return text.replace(",", ";").replace(".", ",")


def arff(text):
    attributes = "length real", "'mass' NUMERIC", "colour {red, green}", "kind {yes,no}"
    declared = "".join(f"@attribute {attribute}\n" for attribute in attributes)
    return f"% a comment\n@relation 'a b'\n{declared}@data\n{text.removeprefix(HEADER)}"


FORMS = {
    "clean": str,
    "tabs": lambda t: t.replace(",", "\t"),
    "spaces": lambda t: t.replace(",", " "),
    "aligned": lambda t: "  " + t.replace(",", " \t  "),
    "numpy header": lambda t: "# " + t.replace(",", " "),
    "decimal commas": european,
    "decimal commas and spaces": lambda t: european(t).replace(";", " "),
    "decimal commas in quotes": lambda t: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', t),
    "thousands commas": lambda t: t.replace("1200.5", '"1,200.5"'),
    "thousands points": lambda t: european(t).replace("1200", "1.200"),
    "thousands spaces": lambda t: european(t).replace("1200", "1\u202f200"),
    "typographic": lambda t: t.replace("-", "\u2212").replace("13", "\uff11\uff13"),
    "exponents": lambda t: t.replace("13", "+1.3E1"),
    "padded": lambda t: t.replace(",", " , ").replace("no\n", "no \n", 1),
    "quoted": lambda t: re.sub(r"[^,\n]+", r'"\g<0>"', t),
    "quoted and padded": lambda t: re.sub(r"[^,\n]+", r'"\g<0>"', t).replace(",", ", "),
    "crlf": lambda t: t.replace("\n", "\r\n"),
    "cr": lambda t: t.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "title": lambda t: "Results of May\n\n" + t,
    "title as wide as the table": lambda t: "The results of May\n\n" + t.replace(",", " "),
    "wordy title": lambda t: "All of our results from May\n" + t.replace(",", " "),
    "title with a comma": lambda t: "Results, May of 2024\n" + t.replace(",", "\t"),
    "comments": lambda t: "# made, by us\n# in, May\n" + t,
    "remarks below": lambda t: t + "\nSource: a survey\n",
    "joined files": lambda t: t.replace("no\n", "no\n" + HEADER),
    "export details": lambda t: "Survey,,,\nRows,4,,\n,,,\n" + t,
    "group names": lambda t: "Size,,Other,\n" + t,
    "units": lambda t: t.replace("kind\n", "kind\ncm,kg,,-\n"),
    "empty rows": lambda t: t.replace("no\n", "no\n\n") + "  \n,,,\n",
    "margins": lambda t: re.sub(r"(?m)^.+", r",\g<0>,,", t),
    "totals": lambda t: t + "Total,3614.95,,\n",
    "sep line": lambda t: "sep=;\n" + european(t),
    "code fence": lambda t: f"```csv\n{t}```\n",
    "markdown": lambda t: (
        re.sub(r"(?m)^.+", r"|\g<0>|", t)
        .replace("kind|\n", "kind|\n|--|--|--|--|\n")
        .replace(",", " | ")
    ),
    "saved index": lambda t: frame(t).to_csv(),
    "R row names": lambda t: frame(t).to_csv(sep=" ", index_label=False, quoting=2),
    "identifier": lambda t: frame(t).rename_axis("patient_id").to_csv(),
    "empty column": lambda t: frame(t).assign(remarks="").to_csv(index=False),
    "byte-order mark": lambda t: t.encode("utf-8-sig"),
    "utf-16": lambda t: t.encode("utf-16"),
    "utf-16 unmarked": lambda t: t.encode("utf-16-le"),
    "gzip": lambda t: gzip.compress(t.encode()),
    "bzip2": lambda t: bz2.compress(t.encode()),
    "xz": lambda t: lzma.compress(t.encode()),
    "zstd": lambda t: pa.compress(t.encode(), "zstd", asbytes=True),
    "arff": arff,
    "workbook": lambda t: saved(frame(t).to_excel, startrow=2, startcol=1),
    "parquet": lambda t: saved(frame(t).to_parquet),
    "parquet with index": lambda t: saved(frame(t).to_parquet, index=True),
}


@pytest.mark.parametrize("copies", [1, 80], ids=["short", "long"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_result(read, form, copies):
    content = FORMS[form](HEADER + BODY * copies)
    data = read(content)
    assert (data.X.tolist(), data.y.tolist()) == (X * copies, Y * copies)
    assert data.feature_names == NAMES
    assert read(content, schema=read(HEADER + BODY).schema).X.tolist() == X * copies


@pytest.mark.parametrize(
    "form", ["clean", "decimal commas", "spaces", "title", "comments", "margins"]
)
def test_first_row_is_data_without_a_header(read, form):
    data = read(FORMS[form](BODY))
    assert (data.X.tolist(), data.y.tolist()) == (X, Y)


@pytest.mark.parametrize(
    ("encoding", "names", "labels"),
    [
        ("cp1252", ["Länge", "Größe", "Qualität"], ["böse", "schön"]),
        ("cp1251", ["длина", "вес", "класс"], ["да", "нет"]),
        ("gbk", ["密度", "含糖率", "好瓜"], ["是", "否"]),
        ("utf-8", ["密度", "含糖率", "好瓜"], ["是", "否"]),
    ],
)
def test_code_pages(read, encoding, names, labels):
    text = ",".join(names) + "".join(f"\n0.{i},{i}.5,{labels[i % 2]}" for i in range(10))
    for data in read(text.encode(encoding)), read(text.encode(encoding), encoding=encoding):
        assert (data.feature_names, data.y.tolist()) == (names[:2], labels * 5)
    assert ("guessed" in read(text.encode(encoding)).summary) == (encoding != "utf-8")


def test_large_file_with_a_late_accent(read):
    row = "0.123456789012345," * 9
    data = read(f"{row}a\n" * 60_000 + f"{row}é\n")
    assert data.X.shape == (60_001, 9)
    assert (data.X == 0.123456789012345).all()
    assert data.y[-1] == "é"


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=9))
def test_doubles_survive_every_text_form(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("doubles") / "data"
    table = "x,z,label\n" + "".join(f"{v!r},0.5,{i % 2}\n" for i, v in enumerate(values))
    libsvm = "".join(f"{i % 2} 1:{v!r} 2:0.5\n" for i, v in enumerate(values))
    for text in table, european(table), table.replace(",", "\u00a0,"), libsvm:
        path.write_text(text, encoding="utf-8")
        assert (read_data(path).X @ np.array([1.0, 0.0])).tolist() == values


def test_sparse_arff_with_quotes_and_numbered_categories(read):
    data = read(
        "@RELATION r\n@ATTRIBUTE 'a b' real\n@ATTRIBUTE n {3,4}\n@ATTRIBUTE c {'x, y',是}\n"
        "@DATA\n{0 1.5}\n{1 4, 2 是}\n2, 4, 'x, y' % remark\n"
    )
    assert data.feature_names == ["a b", "n=3", "n=4"]
    assert data.X.tolist() == [[1.5, 1, 0], [0, 0, 1], [2, 0, 1]]
    assert (data.y.tolist(), data.rows.tolist()) == (["x, y", "是", "x, y"], [6, 7, 8])


def test_largest_sheet_unless_one_is_named(read):
    file = io.BytesIO()
    with pd.ExcelWriter(file) as book:
        pd.DataFrame({"x": [1, 2], "c": [0, 1]}).to_excel(book, sheet_name="Small", index=False)
        frame(HEADER + BODY).to_excel(book, sheet_name="Data", index=False)
    assert "sheet 'Data', not 'Small'" in read(file.getvalue()).summary
    for sheet in "small", 1:
        assert read(file.getvalue(), sheet=sheet).X.tolist() == [[1], [2]]
    with pytest.raises(ValueError, match="no sheet 'Other', only 'Small', 'Data'"):
        read(file.getvalue(), sheet="Other")


@pytest.mark.parametrize("form", ["gzip", "bzip2", "xz", "zstd", "workbook", "parquet"])
def test_file_cut_short(read, form):
    with pytest.raises(ValueError, match=r"cut short|cannot read"):
        read(FORMS[form](HEADER + BODY)[:-20])


@pytest.mark.parametrize("form", ["clean", "xz"])
def test_the_name_does_not_tell_the_compression(tmp_path, form):
    content = FORMS[form](HEADER + BODY)
    (path := tmp_path / "data.gz").write_bytes(content.encode() if form == "clean" else content)
    assert read_data(path).X.tolist() == X
