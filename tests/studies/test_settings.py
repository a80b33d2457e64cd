"""Variants, conditions, traces and a data entry's own keys, as they reach real runs."""

import bz2
import time

import loky
import numpy as np
import pandas as pd
import pytest

import qpsvm

ALPHA = np.array([0.25, 0, 0.25])  # the optimum of `points`


def test_variants_meet_every_tolerance_and_are_traced(tmp_path):
    hasty = {"name": "=hasty<i>", "backend": "cvxopt", "options": {"maxiters": 2}}
    study = {
        "data": {"bundled": "iris", "positive": "virginica"},
        "formulations": "kernel_dual",
        "backends": ["cvxopt", hasty, "clarabel", "smo"],
        "tol": [1e-2, 1e-8],
        "traces": True,
    }
    results = qpsvm.run_study(study, tmp_path, 1)
    assert results["variant"].tolist() == ["cvxopt", "=hasty<i>", "clarabel", "smo"] * 2
    assert results["tol"].tolist() == [1e-2] * 4 + [1e-8] * 4
    assert results["status"].tolist() == ["optimal", "iteration_limit", "optimal", "optimal"] * 2
    verified = results[results["status"] == "optimal"]
    assert (verified["relative_gap"] <= verified["tol"]).all()
    assert results["iterations"][0] < results["iterations"][4]

    traces = pd.read_csv(tmp_path / "traces.csv")
    runs = traces.groupby(["tol", "variant"])
    assert len(runs) == 8
    assert runs["seconds"].is_monotonic_increasing.all()
    assert runs["iterations"].max()[1e-8, "'=hasty<i>"] == 2
    assert runs["relative_gap"].min()[1e-8, "cvxopt"] <= 1e-8

    figures = sorted((tmp_path / "figures").iterdir())
    assert [path.stem for path in figures] == [
        *("profile-linear-kernel-tol-0-01", "profile-linear-kernel-tol-1e-08"),
        *("profile-tol-0-01", "profile-tol-1e-08"),
        *("trace-1-iris-tol-0-01", "trace-2-iris-tol-1e-08"),
    ]
    for path in figures:
        assert path.read_bytes().startswith(b"%PDF")
        assert b"/Type3" not in path.read_bytes()
    page = (tmp_path / "report.html").read_text()
    assert "cvxopt*" in page
    assert "=hasty&lt;i&gt;" in page
    assert "<i>" not in page
    pd.testing.assert_frame_equal(qpsvm.run_study(study, tmp_path), results)


def test_a_variant_is_run_again_for_its_options_and_not_for_its_name(points, tmp_path, performed):
    for name, size in (("a", 10), ("b", np.int64(10)), ("b", 20)):
        variant = {"name": name, "backend": "smo", "options": {"cache_size": size}}
        results = qpsvm.run_study({"data": points, "backends": variant}, tmp_path)
        assert results["variant"].tolist() == [name]
    assert [task.options["cache_size"] for task in performed] == [10, 20]


def test_a_variant_has_its_own_formulations_and_defaults(points, tmp_path, performed):
    own = {"name": "a", "backend": "osqp", "formulations": "kernel_dual", "factory_defaults": True}
    study = {"data": points, "formulations": "soft_margin", "backends": ["osqp", own]}
    qpsvm.run_study(study, tmp_path, 1)
    ran = [(task.formulation, task.factory_defaults) for task in performed]
    assert ran == [("soft_margin", False), ("kernel_dual", True)]


def test_a_run_over_the_memory_limit_is_skipped_and_no_failure(points, tmp_path):
    study = {"data": points, "formulations": "kernel_dual", "backends": "osqp"}
    results = qpsvm.run_study(study | {"memory_limit": [1e-6, 1]}, tmp_path, 1)
    assert results["status"].tolist() == ["skipped", "optimal"]
    assert "1 of 1 runs on 1 problem" in (tmp_path / "report.html").read_text()
    assert (
        "| three, memory_limit=1e-06 | 3 | 2 | - |" in (tmp_path / "results-table.md").read_text()
    )


@pytest.mark.skipif(loky.cpu_count() < 2, reason="needs two cores")
def test_each_run_has_its_threads(points, tmp_path, register, no_report):
    def counts(problem, request):
        from threadpoolctl import threadpool_info

        from qpsvm.numerics.threads import thread_count

        pools = [pool for pool in threadpool_info() if pool.get("threading_layer") != "disabled"]
        seen = {thread_count(), *(pool["num_threads"] for pool in pools)}
        yield qpsvm.Answer(ALPHA, -2.0, settings={"seen": sorted(seen)})

    study = {"data": points, "backends": register(counts), "threads": [2, 1]}
    results = qpsvm.run_study(study, tmp_path)
    assert results["threads"].tolist() == [2, 1]
    assert results["settings"].tolist() == [{"seen": [2]}, {"seen": [1]}]
    assert results["cpu_seconds"].notna().all()


def test_a_first_call_is_free_and_a_late_answer_does_not_count(points, tmp_path, register):
    def imports(problem, request):
        if not (tmp_path / "imported").exists():
            time.sleep(1.5)  # longer than a run may go on
            (tmp_path / "imported").touch()
        yield qpsvm.Answer(ALPHA, -2.0)

    def overruns(problem, request):
        time.sleep(0.25 * (problem.C == 2))
        yield qpsvm.Answer(ALPHA, -2.0, claim=qpsvm.Status.optimal)

    study = {"data": points, "C": 2, "backends": register(imports, overruns)}
    quick, late = qpsvm.run_study(study | {"time_limit": 0.2, "grace": 1}, tmp_path, 1).itertuples()
    assert (quick.status, quick.repeats) == ("optimal", 5)
    assert (late.status, late.message[:8]) == ("time_limit", "Too late")
    assert (tmp_path / "results-table.md").read_text().splitlines()[2].endswith("** | time |")


def test_each_entry_poses_its_own_problems(tmp_path):
    # For x = 0 and 1 with a hard margin, w = 2 and b = -1, which costs (b / scaling)^2 / 2.
    # For the targets 10 and 30 at x = -1 and 1, w = 10 - epsilon.
    line = {"X": [[0], [1]], "y": [-1, 1], "intercept": "penalised", "intercept_scaling": [1, 2]}
    slope = {"X": [[-1], [1]], "y": [10, 30], "family": "epsilon_svr", "epsilon": 2}
    study = {"data": [line, slope], "C": 99, "formulations": "kernel_dual", "backends": "cvxopt"}
    results = qpsvm.run_study(study, tmp_path, 1)
    assert results["primal"].tolist() == pytest.approx([2.5, 2.125, 32], rel=1e-5)
    assert results["intercept_scaling"].tolist() == [1, 2, 1]


def test_a_sample_is_the_same_each_time(tmp_path, performed):
    entry = {"bundled": "iris", "positive": "virginica"}
    data = [entry | {"name": name, "sample": n} for name, n in (("a", 40), ("b", 40), ("c", 999))]
    assert qpsvm.run_study({"data": data, "backends": "smo"}, tmp_path, 1)["rows"].tolist() == [
        40,
        40,
        150,
    ]
    assert performed[0].data_digest == performed[1].data_digest


def test_a_public_set_comes_from_its_folder(tmp_path, performed, monkeypatch):
    study = {"data": {"public": "two"}, "backends": "smo"}
    monkeypatch.delenv("QPSVM_DATA", raising=False)
    with pytest.raises(ValueError, match="set QPSVM_DATA"):
        qpsvm.run_study(study, tmp_path)
    monkeypatch.setenv("QPSVM_DATA", str(tmp_path))
    with pytest.raises(ValueError, match="has no two"):
        qpsvm.run_study(study, tmp_path)
    (tmp_path / "two.bz2").write_bytes(bz2.compress(b"1 1:1\n-1 1:2\n"))
    assert qpsvm.run_study(study, tmp_path)[["data", "rows"]].to_numpy().tolist() == [["two", 2]]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("x,c\n1,a\n,b\n", "drop_missing=True .*; impute = true keeps"),
        ("x,c\n1,.5\n2,1.5\n3,2.5\n", 'use family = "epsilon_svr"'),
    ],
)
def test_advice_on_a_data_file_names_a_studys_keys(tmp_path, text, advice):
    (tmp_path / "data").write_text(text)
    with pytest.raises(ValueError, match=advice):
        qpsvm.run_study({"data": str(tmp_path / "data")}, tmp_path / "out", 1)
