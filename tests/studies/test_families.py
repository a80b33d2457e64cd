"""Studies of the other families, and folders that release 0.1.0 wrote."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qpsvm
from qpsvm.problems.status import Status
from qpsvm.studies import statistics
from qpsvm.studies.measuring import ended_early

OLD = Path(__file__).parent / "version-1"


def test_each_family_is_crossed_with_its_own_parameters(tmp_path, performed):
    study = {"data": {"bundled": "diabetes"}, "family": ["epsilon_svr", "nu_svr"], "C": [1, 10]}
    study |= {"epsilon": [0, 0.5], "nu": 0.3, "formulations": "kernel_dual", "backends": "osqp"}
    results = qpsvm.run_study(study, tmp_path).fillna(-1)
    assert results[["family", "epsilon", "nu", "C"]].to_numpy().tolist() == [
        *(["epsilon_svr", epsilon, -1, C] for epsilon in (0, 0.5) for C in (1, 10)),
        *(["nu_svr", -1, 0.3, C] for C in (1, 10)),
    ]
    assert "quantile" not in results
    assert len(qpsvm.read_runs(tmp_path)) == len(performed) == 6


def test_a_family_without_C_is_run_once(points, tmp_path, performed):
    study = {"data": points, "family": ["c_svc", "nu_svc"], "C": [1, 10], "backends": "smo"}
    assert qpsvm.run_study(study, tmp_path)["C"].fillna(0).tolist() == [1, 10, 0]
    qpsvm.run_study(study | {"C": [10, 1]}, tmp_path)
    assert len(performed) == 3


# With x = -1 and 1, and a large C. Standardised, the targets 10 and 30 are -1 and 1, so that
# w = 1 - epsilon. With one class, nu = 1 puts alpha = 1 on both of x = 1 and 2, and so w = 3.
@pytest.mark.parametrize(
    ("text", "keys", "optima"),
    [
        ("-1,10\n1,30\n", {"family": "epsilon_svr", "epsilon": [0, 2], "C": 99}, [50, 32]),
        ("-1,10\n1,30\n", {"family": "epsilon_svr", "epsilon": 0.5, "scale": True}, [0.125]),
        ("1\n2\n", {"family": "one_class", "nu": 1}, [-4.5]),
    ],
)
def test_the_runs_solve_the_family(tmp_path, text, keys, optima):
    (tmp_path / "data").write_text(text)
    study = {"data": tmp_path / "data", "formulations": "kernel_dual", "backends": "cvxopt", **keys}
    results = qpsvm.run_study(study, tmp_path, 1)
    assert results["primal"].tolist() == pytest.approx(optima, rel=1e-5)
    assert len(statistics.times_to_verified(results)) == len(optima)
    page = (tmp_path / "report.html").read_text()
    assert f"{len(optima)} runs on {len(optima)} problem" in page
    assert f"linear kernel, {keys['family']}" in page


def test_a_problem_without_a_model_is_listed_with_its_loss(tmp_path):
    twins = {"X": [[0], [0], [1], [1]], "y": [1, -1, 1, -1]}
    study = {"data": twins, "family": "nu_svc", "nu": 0.25, "backends": "cvxopt"}
    results = qpsvm.run_study(study | {"formulations": "kernel_dual"}, tmp_path, 1)
    assert results["solver_status"].tolist() == ["refused"]
    assert "<td>nu_svc</td><td>0.25</td>" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"family": "svr"}, "Unknown family"),
        ({"family": ["c_svc", "nu_svr"]}, "cannot mix classification and regression"),
        ({"epsilon": 0.1}, "No family of this study has epsilon"),
        ({"family": "one_class", "C": 1}, "No family of this study has C"),
        ({"family": "nu_svc", "squared": True}, "No family of this study has squared"),
        ({"family": "nu_svc", "nu": 2}, "nu must"),
        ({"family": "nu_svc", "nu": True}, "nu cannot"),
        ({"family": "nu_svc", "nu": 0.9}, "largest feasible nu is 0.666666"),
        ({"data": {"bundled": "diabetes"}}, "is for regression"),
        ({"family": "nu_svr", "data": {"bundled": "iris"}}, "is for classification"),
        ({"family": "one_class", "data": {"bundled": "iris", "positive": 1}}, "names a class"),
    ],
)
def test_a_bad_family_is_refused(points, tmp_path, keys, message):
    with pytest.raises(ValueError, match=message):
        qpsvm.run_study({"data": points} | keys, tmp_path)


def test_runs_of_version_1_open_whole():
    records = [json.loads(path.read_text()) for path in sorted(OLD.glob("runs/*.json"))]
    stored = pd.DataFrame([record["row"] | record["identity"] for record in records])
    runs = qpsvm.read_runs(OLD)
    pd.testing.assert_frame_equal(runs[stored.columns], stored)
    assert runs["family"].tolist() == ["c_svc"] * 4


def test_a_study_of_version_1_goes_on(tmp_path, performed, monkeypatch):
    shutil.copytree(OLD, tmp_path, dirs_exist_ok=True)
    versions, study = qpsvm.read_runs(OLD)["versions"][0], tmp_path / "study.toml"
    monkeypatch.setattr("qpsvm.studies.plan.versions", lambda _: versions)
    before = pd.read_csv(OLD / "results.csv")
    qpsvm.run_study(study, tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv")[before.columns], before)
    assert set(qpsvm.read_runs(tmp_path)["threads"]) == {1}
    assert not performed

    study.write_text(study.read_text() + 'family = ["nu_svc", "c_svc"]\nsquared = [true, false]\n')
    results = qpsvm.run_study(study, tmp_path)
    old = (results["family"] == "c_svc") & ~results["squared"]
    assert np.allclose(results["seconds"][old], before["seconds"], rtol=1e-12)
    assert (set(results["solver_status"][~old]), len(performed)) == ({"stand-in"}, 6)


def test_runs_of_version_1_are_reported_beside_new_ones(tmp_path, monkeypatch):
    shutil.copytree(OLD, tmp_path, dirs_exist_ok=True)
    versions, study = qpsvm.read_runs(OLD)["versions"][0], tmp_path / "study.toml"
    monkeypatch.setattr("qpsvm.studies.plan.versions", lambda _: versions)
    monkeypatch.setattr(
        "qpsvm.studies.workers.perform", lambda task, *_: ended_early(task, Status.failed, "", "")
    )
    study.write_text(study.read_text().replace('"cvxopt"', '"cvxopt", "osqp"'))
    qpsvm.run_study(study, tmp_path)
    table = (tmp_path / "results-table.md").read_text()
    assert "| three, linear, C=1 | 3 | 2 | **0.0072** | fail |" in table
    assert statistics.reliability(qpsvm.read_runs(tmp_path))["runs"].tolist() == [4, 4]
