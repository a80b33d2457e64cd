"""Studies of general QPs."""

import pandas as pd
import pytest

import qpsvm

# The nearest point to (1, 2.5) with x >= 0 and x1 + x2 <= 1 is (0, 1), where the objective is -4.
PARTS = {"P": [[2, 0], [0, 2]], "q": [-2, -5], "G": [[1, 1], [-1, 0], [0, -1]], "h": [1, 0, 0]}


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / "near.mps", tmp_path / "shifted.mat"]
    for path, constant in zip(paths, (0, 10), strict=True):
        qpsvm.write_qp(path, qpsvm.QP(**PARTS, constant=constant))
    return paths


def test_qps_stand_beside_an_svm(files, points, tmp_path):
    study = {"data": [*files, points], "formulations": "kernel_dual", "traces": True}
    results = qpsvm.run_study(study | {"backends": ["osqp", "smo"]}, tmp_path, 1)
    assert results["status"].tolist() == ["kkt", "skipped"] * 2 + ["optimal"] * 2
    assert results["objective"].dropna().tolist() == pytest.approx([-4, 6, 0.25, 0.25], rel=1e-5)
    table = (tmp_path / "results-table.md").read_text()
    assert "| near, qp | 3 | 2 | **" in table
    assert "4 of 4 runs on 3 problems" in (tmp_path / "report.html").read_text()
    assert set(pd.read_csv(tmp_path / "traces.csv")["problem"]) == {1, 2, 3}
    assert sorted(qpsvm.read_runs(tmp_path)["family"]) == ["c_svc"] * 2 + ["qp"] * 4


def test_a_study_of_one_qp_has_its_report(tmp_path):
    results = qpsvm.run_study({"data": qpsvm.QP(**PARTS), "backends": "auto"}, tmp_path, 1)
    assert results["objective"].tolist() == pytest.approx([-4], rel=1e-5)
    assert (tmp_path / "figures" / "profile-qp.pdf").exists()
    assert "c_svc" not in (tmp_path / "report.html").read_text()


def test_only_a_changed_qp_is_run_again(tmp_path, performed):
    for change in ({}, {}, {"h": [2, 0, 0]}, {"constant": 1}):
        qpsvm.run_study({"data": {"qp": qpsvm.QP(**PARTS | change)}, "backends": "osqp"}, tmp_path)
    assert len(performed) == 3


def test_the_keys_of_an_svm_are_refused(files, tmp_path):
    with pytest.raises(ValueError, match="only QPs, and this C is"):
        qpsvm.run_study({"data": files, "C": 10}, tmp_path)
    with pytest.raises(ValueError, match="is a QP, and scale is"):
        qpsvm.run_study({"data": {"path": files[0], "scale": True}}, tmp_path)
    with pytest.raises(ValueError, match=r"must be a qpsvm\.QP"):
        qpsvm.run_study({"data": {"qp": files[0]}}, tmp_path)
