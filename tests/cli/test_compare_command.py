import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

from qpsvm import Problem, register_backend, solve
from qpsvm.backends import registry

THREE = "compare three.csv --kernel linear"


@pytest.mark.parametrize("margin", ["--hard-margin", "-C inf"])
def test_every_row_finds_the_textbook_optimum(qpsvm, margin):
    status, out, err = qpsvm(f"{THREE} {margin} --format json")
    rows = json.loads(out)
    assert status == 0
    assert {row["formulation"] for row in rows} == {"hard_margin", "kernel_dual"}
    assert [row["primal"] for row in rows] == pytest.approx([0.25] * len(rows), rel=1e-5)
    assert "3 rows, 2 features" in err
    assert "Optimum in [0.2" in err


def test_the_published_optimum_in_100_columns(qpsvm, public_data):
    status, out, _ = qpsvm(f"compare {public_data}/heart_scale --gamma 0.0769230769")
    assert status == 0
    assert "\nOptimum in [100.87729" in out
    assert max(map(len, out.splitlines())) <= 100


def test_no_file_is_the_standardised_demo(qpsvm):
    status, out, err = qpsvm("compare --backend smo --format csv")
    X, y = load_breast_cancer(return_X_y=True)
    expected = solve(Problem(scale(X), y, kernel="rbf"), backend="sklearn").objective
    assert status == 0
    assert pd.read_csv(io.StringIO(out))["primal"][0] == pytest.approx(expected, rel=2e-6)
    assert "breast-cancer data, standardised" in err


def test_class_weights_go_by_the_files_labels(qpsvm):
    # alpha = (a, 0, a) has the dual value 2a - 4a^2, and the weight caps a at 0.1.
    _, out, _ = qpsvm(f"{THREE} --class-weight no=0.1 --backend smo --format json")
    assert json.loads(out)[0]["primal"] == pytest.approx(0.16)


def test_infeasibility_is_a_verdict_that_names_the_files_rows(qpsvm):
    Path("line.csv").write_text("x,y\n9,c\n0,a\n1,b\n\n2,a\n")
    sides = "--positive a --negative b"
    status, out, _ = qpsvm(f"compare line.csv --kernel linear -C inf {sides} --backend smo")
    assert status == 0
    assert "rows 3, 4, 6 form a point" in out


def test_a_solvers_own_options_and_defaults(qpsvm):
    osqp = "compare iris.csv --positive virginica --formulation kernel_dual --backend osqp"
    status, out, _ = qpsvm(f"{osqp} --option osqp.max_iter=3 --format json")
    (row,) = json.loads(out)
    assert (status, row["status"], row["iterations"]) == (1, "iteration_limit", 3)
    status, out, _ = qpsvm(f"{osqp} --factory-defaults --format json")
    (row,) = json.loads(out)
    assert (status, row["status"], row["solver_status"]) == (1, "inaccurate", "solved")


def test_a_size_limit_names_the_flag_that_raises_it(qpsvm):
    command = "compare iris.csv --positive setosa --backend cvxopt --format latex --memory-limit"
    status, out, err = qpsvm(f"{command} 0.01")
    assert (status, "skipped" in out, "--memory-limit" in err) == (1, True, True)
    assert qpsvm(f"{command} 100").status == 0


@pytest.mark.parametrize("before", [[], ["smo"]])
def test_an_interrupt_prints_the_finished_rows(qpsvm, monkeypatch, before):
    def interrupted(problem, request):
        raise KeyboardInterrupt

    monkeypatch.setattr(registry, "_backends", dict(registry._backends))
    register_backend("slow", interrupted)
    backends = " ".join(f"--backend {name}" for name in [*before, "slow"])
    status, out, err = qpsvm(f"{THREE} {backends} --format json")
    assert status == 130
    assert [row["backend"] for row in json.loads(out)] == before
    assert f"after {len(before)} of" in err
    assert qpsvm(f"{THREE} {backends}").status == 130


def test_a_report_records_how_to_repeat_it(qpsvm):
    assert qpsvm(f"{THREE} --backend smo --scale --time-limit 17 --report page.html").status == 0
    text = re.sub(r"<[^>]*>|\s", "", Path("page.html").read_text(encoding="utf-8"))
    for expected in ("three.csv", "commandqpsvm", "time_limit17", "standardisedTrue"):
        assert expected in text


@pytest.mark.parametrize("format", ["table", "csv"])
def test_a_row_is_printed_before_the_next_is_run(qpsvm, monkeypatch, format):
    printed, before_mine = [], []

    def mine(problem, request):
        before_mine.append("\n".join(printed))
        return iter(())

    monkeypatch.setattr(registry, "_backends", dict(registry._backends))
    monkeypatch.setattr("qpsvm.cli.compare.show", printed.append)
    register_backend("mine", mine)
    qpsvm(f"{THREE} --backend mine --backend smo --format {format}")
    assert re.search("smo.*optimal", before_mine[0])


def test_repeats_and_threads_reach_every_row(qpsvm):
    command = f"{THREE} --backend osqp --backend smo --repeats 2 --threads 2 --format csv"
    table = pd.read_csv(io.StringIO(qpsvm(command).out))
    assert table["backend"].tolist() == ["smo", "osqp", "osqp"]
    assert {*table["repeats"], *table["threads"]} == {2}
