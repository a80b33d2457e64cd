import json
import math

import pandas as pd
import pytest

import qpsvm
from qpsvm.runs.compare import COLUMNS


def test_a_study_writes_its_results_and_report(three_points, tmp_path):
    three_points.write_text(
        'data = [{ path = "three.csv", name = "=<b>$x$" }]\nC = [1, inf]\n'
        'formulations = ["soft_margin", "kernel_dual"]\nbackends = ["smo", "cvxopt"]\n'
    )
    out, calls = tmp_path / "out", []
    results = qpsvm.run_study(three_points, out, 1, progress=lambda *call: calls.append(call[:2]))
    assert list(results.columns[7:-1]) == list(COLUMNS)
    assert results[["C", "formulation", "backend"]].to_numpy().tolist() == [
        [1, "soft_margin", "cvxopt"],
        [1, "kernel_dual", "smo"],
        [1, "kernel_dual", "cvxopt"],
        [math.inf, "kernel_dual", "smo"],
        [math.inf, "kernel_dual", "cvxopt"],
    ]
    assert set(results["status"]) == {"optimal"}
    assert results["primal"].tolist() == pytest.approx([0.25] * 5, rel=1e-6)
    assert results["seconds"].max() < 0.25  # far less than an import takes
    assert calls == [(done, 5) for done in range(6)]
    written = pd.read_csv(out / "results.csv")
    assert written["primal"].tolist() == pytest.approx(results["primal"].tolist(), rel=1e-15)
    assert set(written["data"]) == {"'=<b>$x$"}
    page = (out / "report.html").read_text()
    assert "5 of 5 runs on 2 problems" in page
    assert ("cvxopt*" in page, "smo*" in page) == (True, False)  # only cvxopt is lent a structure
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    pd.testing.assert_frame_equal(qpsvm.run_study(three_points, out), results)


@pytest.mark.parametrize(
    ("line", "fresh"),
    [
        ("", 0),
        ("gamma = [1, 2]", 0),  # the linear kernel has none
        ("repeats = 2", 2),
        ("tol = 1e-7", 2),
        ("tol = [1e-6, 1e-3, 1e-6]", 2),
        ("memory_limit = [2048, 100]", 2),
        ("threads = 1", 0),
        ("traces = true", 2),
        ('intercept = "penalised"\nintercept_scaling = [1, 10]', 4),
        ("time_limit = 5", 2),
        ("scale = true", 2),
        ("factory_defaults = true", 2),
        ('kernels = ["linear", "rbf"]', 2),
    ],
)
def test_only_what_a_change_affects_is_run(three_points, tmp_path, performed, line, fresh):
    qpsvm.run_study(three_points, tmp_path)
    three_points.write_text(three_points.read_text() + line)
    qpsvm.run_study(three_points, tmp_path)
    assert len(performed) == 2 + fresh


@pytest.mark.parametrize("change", [{"gamma": 2}, {"degree": 2}, {"coef0": 1}])
def test_a_changed_kernel_is_run_again(points, tmp_path, performed, change):
    study = {"data": points, "kernels": "poly", "backends": "smo"}
    for settings in (study, study, study | change):
        qpsvm.run_study(settings, tmp_path)
    assert len(performed) == 2


def test_changed_data_and_versions_are_run_again(three_points, tmp_path, performed, monkeypatch):
    qpsvm.run_study(three_points, tmp_path)
    (tmp_path / "three.csv").write_text("a;b;class\n3;3;yes\n4;3;yes\n1;1;no\n")
    qpsvm.run_study(three_points, tmp_path)
    assert len(performed) == 2
    (tmp_path / "three.csv").write_text("a,b,class\n3,3,yes\n4,3,no\n1,1,no\n")
    qpsvm.run_study(three_points, tmp_path)
    assert len(performed) == 4
    monkeypatch.setattr("qpsvm.reports.environment.__version__", "99")
    assert len(qpsvm.run_study(three_points, tmp_path)) == 2
    assert len(performed) == len(qpsvm.read_runs(tmp_path)) == 6


def test_an_edited_backend_is_run_again(points, tmp_path, performed, register):
    def making(b):
        def mine(problem, request):
            yield qpsvm.Answer(None, b)

        return mine

    for b in (1, 1, 2):
        qpsvm.run_study({"data": points, "backends": register(making(b))}, tmp_path)
    assert len(performed) == 2


def test_a_damaged_result_is_run_again(three_points, tmp_path, performed):
    qpsvm.run_study(three_points, tmp_path)
    next((tmp_path / "runs").iterdir()).write_text('{"format": 1, "ro')
    qpsvm.run_study(three_points, tmp_path)
    assert len(performed) == 3


def test_format_1_opens_and_a_later_one_is_named(tmp_path):
    path = tmp_path / "runs" / "saved.json"
    path.parent.mkdir()
    path.write_text(
        '{"format": 1, "identity": {"tol": 1e-06, "versions": {"qpsvm": "0.1.0"}},'
        ' "row": {"data": "a", "C": Infinity, "status": "failed", "primal": NaN}}'
    )
    (row,) = qpsvm.read_runs(tmp_path).to_dict("records")
    assert (row["C"], row["tol"], row["versions"]) == (math.inf, 1e-6, {"qpsvm": "0.1.0"})
    assert math.isnan(row["primal"])
    path.write_text(json.dumps({"format": 99}))
    with pytest.raises(ValueError, match="format 99"):
        qpsvm.read_runs(tmp_path)


def test_reading_options_choose_the_label_and_classes(tmp_path, performed):
    (tmp_path / "t.csv").write_text("kind,x,z\na,1,5\nb,2,6\nc,3,7\na,4,9\n")
    entry = {"path": tmp_path / "t.csv", "label": "kind", "drop": ["z"], "positive": "a"}
    data = [entry, entry | {"negative": "c", "name": "a or c"}]
    results = qpsvm.run_study({"data": data, "backends": "smo"}, tmp_path)
    assert results[["rows", "features"]].to_numpy().tolist() == [[4, 1], [3, 1]]


def test_the_example_is_a_grid_of_120(tmp_path, performed, pytestconfig):
    qpsvm.run_study(pytestconfig.rootpath / "examples" / "bundled.toml", tmp_path)
    assert len(performed) == 4 * 2 * 3 * 5


GOOD = 'data = ["three.csv"]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + 'kernel = ["rbf"]', "Unknown key 'kernel'. Did you mean 'kernels'"),
        ("C = [1]", "needs data"),
        ("data = [", "not TOML"),
        ('data = ["three.csv", "absent.csv"]', "no data file .*absent.csv"),
        ('data = ["iris"]', 'bundled = "iris"'),
        ('data = [{ bundled = "iris" }]', "3 classes"),
        ('data = [{ path = "three.csv", lable = "a" }]', "Did you mean 'label'"),
        ('data = [{ path = "three.csv", drop = 1.5 }]', "drop cannot be 1.5"),
        ("data = [{ path = 3 }]", "path cannot be 3"),
        ("data = [3]", "A data entry is a path"),
        ('data = ["three.csv", "three.csv"]', "Two data entries"),
        (GOOD + "C = []", "C is empty"),
        (GOOD + "C = [1, -1]", "C must be a positive"),
        (GOOD + "C = true", "C must be a number"),
        (GOOD + 'kernels = ["rfb"]', "Unknown kernel"),
        (GOOD + 'backends = ["osqq"]', "Did you mean 'osqp'"),
        (GOOD + 'formulations = ["hard_margin"]', "needs C=inf"),
        (GOOD + "time_limit = inf", "finite"),
        (GOOD + 'scale = "no"', "true or false"),
        (GOOD + "tol = [1e-3, 0]", "tol must be a positive"),
        (GOOD + "threads = 0", "whole number"),
        (GOOD + "threads = 100_000", "this machine offers"),
        (GOOD + "memory_limit = -1", "memory_limit must be a positive"),
        (GOOD + "intercept_scaling = 2", 'needs intercept = "penalised"'),
        (GOOD + 'backends = [{ name = "a" }]', "needs a backend"),
        (GOOD + 'backends = [{ backend = "osqp", option = 1 }]', "Did you mean 'options'"),
        (GOOD + 'backends = [{ backend = "osqp", options = 1 }]', "must be a table"),
        (GOOD + 'backends = [{ backend = "osqp", options = { rh = 1 } }]', "Backend osqp: .*rh"),
        (GOOD + 'backends = ["osqp", { backend = "smo", name = "osqp" }]', "Two backends"),
        ('data = [{ path = "three.csv", nu = 0.1 }]', "No family of its data entry has nu"),
        ('data = [{ path = "three.csv", sample = 0.5 }]', "sample must be a whole number"),
        (GOOD + "repeats = 0", "whole number"),
        (GOOD + "repeats = 1_000_000_000", "the limit is"),
    ],
)
def test_a_bad_study_is_refused_before_anything_is_written(three_points, tmp_path, text, message):
    three_points.write_text(text)
    with pytest.raises(ValueError, match=f"study.toml: .*{message}"):
        qpsvm.run_study(three_points, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_bad_arguments_are_refused(three_points, tmp_path):
    with pytest.raises(ValueError, match="jobs must be"):
        qpsvm.run_study(three_points, tmp_path, jobs=0)
    with pytest.raises(ValueError, match="cannot be made"):
        qpsvm.run_study(three_points, three_points)
    with pytest.raises(ValueError, match="cannot be read"):
        qpsvm.run_study(tmp_path / "absent.toml", tmp_path)
    data = (tmp_path / "three.csv").rename(tmp_path / "results.csv")
    with pytest.raises(ValueError, match="would replace the data"):
        qpsvm.run_study({"data": data}, tmp_path)


def test_a_file_saved_by_notepad_is_the_same_study(three_points, tmp_path, performed):
    qpsvm.run_study(three_points, tmp_path)
    three_points.write_text(three_points.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert len(qpsvm.run_study(three_points, tmp_path)) == len(performed) == 2
