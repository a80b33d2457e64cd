"""The table of times, and the page that the shipped study fills in."""

import math
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import qpsvm
from qpsvm.studies.sources import Loaded, short_names
from qpsvm.studies.table import digits, times_table

ROOT = Path(__file__).parents[2]
ODD = "a_b & 5% #1 $x^2$ {~} \\input{x} [é ą α 数] |*<b>\ue000\n"  # noqa: RUF001


def results(*runs):
    columns = ["data", "C", "formulation", "backend", "status", "seconds", "structure"]
    table = pd.DataFrame(runs, columns=columns)
    return table.assign(rows=3, features=2, kernel="linear", gamma=math.nan, claimed=False)


RUNS = results(
    ("d", 1, "kernel_dual", "a", "optimal", 0.012345, ""),
    ("d", 1, "kernel_dual", "b", "optimal", 1.0, "low rank"),
    ("d", 10, "kernel_dual", "a", "inaccurate", 0.001, ""),
    ("d", 10, "soft_margin", "b", "optimal", 123.4, ""),
    ("e", 1, "kernel_dual", "a", "time_limit", 9.0, ""),
    ("e", 1, "kernel_dual", "b", "skipped", math.nan, ""),
)


def test_the_markdown():
    table, notes = times_table(RUNS, "markdown").split("\n\n")
    assert table.splitlines() == [
        "| problem | n | d | a | b |",
        "| --- | ---: | ---: | ---: | ---: |",
        "| d, C=1 | 3 | 2 | **0.012** | 1.0\\* |",
        "| d, C=10 | 3 | 2 | inacc | **123** |",
        "| e, C=1 | 3 | 2 | time | - |",
    ]
    assert re.findall(r"(\S+):", notes) == ["inacc", "time", "dash", r"\*"]


def test_the_latex():
    lines = times_table(RUNS, "latex").splitlines()
    assert lines[0] == r"\begin{tabular}{lrrrr}"
    assert r"d, C=1 & 3 & 2 & \textbf{0.012} & 1.0{*} \\" in lines


def test_a_close_time_is_italic():
    close = RUNS[:2].assign(seconds=[1.1, 1.0])
    assert r"| _1.1_ | **1.0**\* |" in times_table(close, "markdown")
    assert r"\textit{1.1} & \textbf{1.0}{*}" in times_table(close, "latex")


def test_a_solver_that_meets_a_problem_twice_has_two_columns():
    head = times_table(RUNS.assign(C=1), "markdown").splitlines()[0]
    assert head == "| problem | n | d | a | b, kernel_dual | b, soft_margin |"


def test_a_study_that_ran_nothing_has_a_table(points, tmp_path):
    qpsvm.run_study({"data": points, "kernels": "rbf", "backends": "newton"}, tmp_path, 1)
    assert "| three | 3 | 2 | - |" in (tmp_path / "results-table.md").read_text()


@pytest.mark.parametrize(
    ("seconds", "text"), [(3.21e-5, "0.000032"), (0.0996, "0.10"), (9.96, "10"), (1234.5, "1234")]
)
def test_digits(seconds, text):
    assert digits(seconds) == text


def test_files_go_by_short_names_unless_those_clash():
    paths = ["sets/a.csv.gz", "sets/a9a.t", "x/b.csv", "y/b.csv"]
    data = {name: Loaded(None, None, "", Path("root", name)) for name in paths}
    data["my/name.csv"] = Loaded(None, None, "", Path("c.csv"))
    assert list(short_names(data).values()) == ["a", "a9a.t", "x/b.csv", "y/b.csv", "my/name.csv"]


@pytest.mark.parametrize("engine", ["pdflatex", "lualatex"])
def test_the_latex_compiles_whatever_the_names(tmp_path, engine):
    if not shutil.which(engine):
        pytest.skip(f"{engine} is not installed")
    table = times_table(RUNS.replace({"data": {"e": ODD}, "backend": {"a": f"[{ODD}"}}), "latex")
    (tmp_path / "table.tex").write_text(table, encoding="utf-8")
    paper = r"\documentclass{article}\begin{document}\input{table}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    command = [engine, "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout


def test_names_stay_text():
    odd = RUNS.replace({"data": {"e": ODD}})
    assert r"\input" not in times_table(odd, "latex")
    row = times_table(odd, "markdown").splitlines()[4]
    assert len(re.findall(r"(?<!\\)\|", row)) == 6
    assert not re.search(r"(?<!\\)[*<$]", row)


def test_the_page_is_filled_in(tmp_path, three_points, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from examples.which_solver import main

    page = Path(shutil.copy(ROOT / "docs" / "which-solver.md", tmp_path))
    three_points.write_text(three_points.read_text() + "tol = [1e-3, 1e-6]")
    main(three_points, tmp_path / "out", page)
    text = page.read_text(encoding="utf-8")
    assert text.count("| three.csv, C=10 | 3 | 2 | **") == 2
    assert "| smo | 4 | 0 | 4 | 4 | 0 |" in text
    pictures = re.findall(r"\]\((images/.*?)\)", text)
    assert [(tmp_path / name).read_bytes()[1:4] for name in pictures] == [b"PNG"] * 2


def test_the_shipped_study_is_well_formed(public_data, tmp_path, performed):
    runs = qpsvm.run_study(ROOT / "examples" / "which-solver.toml", tmp_path)
    assert (runs["data"].nunique(), runs["family"].nunique()) == (15, 6)
    assert len(runs) == 15 * 2 * runs["variant"].nunique()
