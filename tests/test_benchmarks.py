from functools import partial
from pathlib import Path

import numpy as np
import pytest

import qpsvm

OPTIONAL = {"oneDAL", "PIQP"}


@pytest.fixture
def bench(monkeypatch, tmp_path):
    """The package, on a copy of the page, with one tiny set and no optional peer."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    import benchmarks.__main__

    command, fits = benchmarks.__main__, benchmarks.fits
    page = tmp_path / "performance.md"
    page.write_bytes(command.PAGE.read_bytes())
    monkeypatch.setattr(command, "PAGE", page)
    monkeypatch.setattr(benchmarks.timing, "SETTLE", 0)
    monkeypatch.setattr(benchmarks.solvers, "installed", lambda *peers: {*peers} - OPTIONAL)
    monkeypatch.setitem(benchmarks.sets.MADE, "tiny", partial(benchmarks.sets.overlapping, 80))
    monkeypatch.setitem(fits.STAND_INS, "tiny", (1, 0.1))
    tiny = benchmarks.suite.Suite(lambda: {"tiny": partial(fits.rbf, "tiny", 1, 0.1)})
    monkeypatch.setitem(command.SUITES, "rbf", tiny)
    monkeypatch.setenv("QPSVM_DATA", str(tmp_path))
    monkeypatch.setattr(benchmarks.solvers, "missing", list)
    return benchmarks


def test_every_kernel_is_verified_and_the_peers_solve_the_same_problem(bench):
    (linear,) = bench.fits.linear("tiny", 1, bench.fits.EXACT)
    for row in [linear, *bench.fits.kernels("tiny", 0.1, 0.1)]:
        assert not row["qpsvm"].fault
        assert 0 <= row["qpsvm"].gap <= 1e-6
        assert 0 <= row["SVC"].gap < 0.01
    assert not linear["LIBLINEAR"].fault


@pytest.mark.parametrize(
    ("suite", "case"),
    [
        ("svr", ("diabetes", 0.1)),
        ("nu", ("diabetes", "nu_svr", 0.5, 0.1)),
        ("nu", ("tiny", "nu_svc", 0.4, 0.1)),
        ("one_class", ("tiny", 0.2)),
        ("liblinear", ("tiny", "c_svc", 1)),
        ("liblinear", ("diabetes", "epsilon_svr", 0.1)),
    ],
)
def test_every_family_is_verified_and_the_peers_solve_the_same_problem(bench, suite, case):
    rows = list(getattr(bench.families, suite)(*case))
    assert rows
    for row in rows:
        peer = row["LIBLINEAR" if suite == "liblinear" else "scikit-learn"]
        assert not row["qpsvm"].fault
        assert 0 <= row["qpsvm"].gap <= 1e-6
        assert 0 <= peer.gap < 0.01
        assert row["speed-up"] == peer.seconds / row["qpsvm"].seconds


def test_a_wrong_answer_is_not_a_time(bench):
    Entry, problem = bench.solvers.Entry, qpsvm.Problem(*bench.sets.load("tiny"))
    wrong = bench.solvers.judged(problem, 2.0, np.zeros(problem.n))
    assert str(wrong) == "2 (1e+00, wrong)"
    assert Entry(1.0, 0.0).against([wrong, Entry(6.0, 1e-3)]) == 6
    assert Entry(1.0, 0.0).against([wrong]) is None
    assert Entry(1.0, 0.1, "inaccurate").against([Entry(6.0, 1e-3)]) == 0


def test_targets(bench):
    Target = bench.suite.Target
    rows = [{"set": "a", "x": 2.0}, {"set": "b", "x": 8.0}, {"set": "c", "x": None}]
    verdicts = [
        target.judge(rows)
        for target in (
            Target("", "x", least=3, mean=True),
            Target("", "x", least=3),
            Target("", "x", most=3),
            Target("", "x", most=3, where={"set": "a"}),
            Target("", "x", most=3, where={"set": "c"}),
        )
    ]
    assert [line["measured"] for line in verdicts] == [pytest.approx(4), 2, 8, 2, None]
    assert [line["met"] for line in verdicts] == ["yes", "NO", "NO", "yes", "not measured"]


def test_a_run_rewrites_its_own_block_only(bench):
    command = bench.__main__
    command.page.save(command.PAGE, "rbf", "stale")
    before, after = command.PAGE.read_text().split("stale", 1)
    command.main(["rbf"])
    text = command.PAGE.read_text()
    assert text.startswith(before)
    assert text.endswith(after)
    block = text[len(before) : -len(after)]
    assert "| tiny | 0.1 | 80 x 10 |" in block
    assert "OPENBLAS_CORETYPE" in block
    assert "stale" not in block


@pytest.mark.parametrize("lacking", ["data", "peers", "cases"])
def test_a_partial_run_only_prints(bench, monkeypatch, capsys, lacking):
    command = bench.__main__
    if lacking == "data":
        monkeypatch.delenv("QPSVM_DATA")
    if lacking == "peers":
        monkeypatch.setattr(bench.solvers, "missing", lambda: ["PIQP"])
    before = command.PAGE.read_text()
    command.main(["rbf:tiny" if lacking == "cases" else "rbf"])
    assert "| tiny |" in capsys.readouterr().out
    assert command.PAGE.read_text() == before


def test_the_page_has_a_place_for_every_suite(bench):
    command = bench.__main__
    for name in command.SUITES:
        command.page.save(command.PAGE, name, "a new table")
    assert command.PAGE.read_text().count("a new table") == len(command.SUITES)
    command.PAGE.write_text("<!-- begin rbf -->")
    with pytest.raises(ValueError, match="no <!-- begin rbf --> followed by"):
        command.page.save(command.PAGE, "rbf", "a new table")


def test_a_new_suite_gets_one_section(bench):
    command = bench.__main__
    before = command.PAGE.read_text()
    for table in ("first table", "second table"):
        command.page.save(command.PAGE, "new", table)
    added = command.PAGE.read_text().removeprefix(before)
    assert added == "\n## The suite new\n\n<!-- begin new -->\n\nsecond table\n\n<!-- end new -->\n"


@pytest.mark.parametrize("text", ["absent", "rbf:absent"])
def test_an_unknown_name_is_refused(bench, capsys, text):
    with pytest.raises(SystemExit):
        bench.__main__.main([text])
    assert "'absent'. Choose from" in capsys.readouterr().err
