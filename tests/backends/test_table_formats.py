import csv
import json
import math

import pandas as pd
import pytest

from qpsvm import Problem, compare
from qpsvm.reports.tables import FORMATS, format_comparison, format_table


def cell(text, format):
    return format_table(pd.DataFrame({"name": [text]}), format)


def test_json_has_null_for_what_is_not_a_number():
    table = pd.DataFrame({"x": [math.nan, math.inf, 0.1 + 0.2], "n": [1, 2, 3]})
    assert [row["x"] for row in json.loads(format_table(table, "json"))] == [None, None, 0.1 + 0.2]


@pytest.mark.parametrize("text", ["=1+1", "+cmd", "-x", "@SUM(A1)", " =1"])
def test_csv_defuses_formulas_but_not_numbers(text):
    table = pd.DataFrame({text: [text, "-1"], "x": [-1.5, 2.0]})
    rows = list(csv.reader(format_table(table, "csv").splitlines()))
    assert rows == [["'" + text, "x"], ["'" + text, "-1.5"], ["-1", "2.0"]]


def test_text_stays_text():
    assert "[bold]:smile:[/x] [2J" in cell("[bold]:smile:[/x]\x1b[2J", "table")
    assert r"| a\|b \<i\> \*c\* \_d e_f |" in cell("a|b <i>\n*c* _d e_f", "markdown")
    assert r"\textbackslash{}input\{x\} 5\% a\_b \\" in cell(r"\input{x} 5% a_b", "latex")


@pytest.fixture(scope="module")
def table(overlap):
    backends = ["clarabel-plain", "osqp", "newton"]
    options = {"osqp": {"max_iter": 3}}
    return compare(Problem(*overlap, kernel="rbf"), backends=backends, options=options)


def test_a_comparison_fits_100_columns_and_gives_reasons(table):
    wide = table.assign(iterations=12345678, dual=-1.2345678e12, n_support=54321, seconds=123.4)
    for each in table, wide:
        text = format_comparison(each)
        assert max(map(len, text.splitlines())) <= 100
        assert f"{table['primal'][0]:#.8g}" in text
        assert "newton on kernel_dual: newton is for the linear kernel only" in text


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_takes_a_full_and_an_empty_table(table, format):
    assert "clarabel-plain" in format_comparison(table, format)
    assert "clarabel" not in format_comparison(table.iloc[:0], format)
