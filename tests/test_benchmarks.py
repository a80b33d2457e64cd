import re
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import qpsvm
from qpsvm.numerics.threads import parallel_map

OPTIONAL = {"oneDAL", "PIQP"}
PAGES = "benchmarks.md", "performance.md"


@pytest.fixture
def bench(monkeypatch, tmp_path):
    """The package, on a copy of the pages, with one tiny set and no optional peer."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    import benchmarks.__main__

    command, fits = benchmarks.__main__, benchmarks.fits
    for name in PAGES:
        (tmp_path / name).write_bytes((command.DOCS / name).read_bytes())
    monkeypatch.setattr(command, "DOCS", tmp_path)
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


def pages(bench):
    return [(bench.__main__.DOCS / name).read_text(encoding="utf-8") for name in PAGES]


def test_a_run_rewrites_its_own_places_only(bench):
    before = pages(bench)
    bench.__main__.main(["rbf"])
    tables, summary = after = pages(bench)
    own = re.compile(r"<!-- begin (rbf|versions) -->.*?<!-- end", re.DOTALL)
    assert [own.sub("", text) for text in after] == [own.sub("", text) for text in before]
    assert "| tiny | 0.1 | 80 x 10 |" in own.search(tables)[0]
    assert "OPENBLAS_CORETYPE" in tables
    assert own.search(summary)[0].endswith("(tiny)<!-- end")


def test_held_out_sets_are_marked_and_summed_up_apart(bench):
    rows = [{"set": name, "speed-up": x} for name, x in {"a": 0.5, "usps": 4, "w8a": 16}.items()]
    assert bench.page.summary(rows) == "3.2 | 8.0 | 0.5 (a)"
    assert "| usps † | 4 |" in bench.page.table(rows)
    verdicts = bench.page.verdicts(rows, [bench.suite.Target("least", "speed-up", least=2)])
    assert "| all | least | at least 2 | 0.5 | NO |" in verdicts
    assert "| held out | least | at least 2 | 4 | yes |" in verdicts


def test_a_cell_counts_only_if_the_peer_is_slow_and_converges(bench, monkeypatch):
    ratio = partial(bench.grid.cell_ratio, *bench.sets.load("tiny"), 1, 0.1)
    monkeypatch.setattr(bench.grid, "LEAST", 1e9)
    assert ratio() is None
    monkeypatch.setattr(bench.grid, "LEAST", 0)
    assert ratio() > 0
    monkeypatch.setattr(bench.grid, "MOST_STEPS", 1)
    assert ratio() is None


def test_the_undivided_share_is_what_no_job_covers(bench, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def spend(seconds):
        now[0] += seconds

    with qpsvm.limit_threads(4):
        share = bench.cores.undivided(lambda: (spend(1), parallel_map(spend, [1, 2])))
    assert share == 0.25


@pytest.mark.parametrize("lacking", ["data", "peers", "cases"])
def test_a_partial_run_only_prints(bench, monkeypatch, capsys, lacking):
    command = bench.__main__
    if lacking == "data":
        monkeypatch.delenv("QPSVM_DATA")
    if lacking == "peers":
        monkeypatch.setattr(bench.solvers, "missing", lambda: ["PIQP"])
    before = pages(bench)
    command.main(["rbf:tiny" if lacking == "cases" else "rbf"])
    assert "| tiny |" in capsys.readouterr().out
    assert pages(bench) == before


def test_the_manual_has_a_place_for_every_suite(bench):
    command, rows = bench.__main__, [{"set": "a new set", "speed-up": 1}]
    for name in command.SUITES:
        bench.page.save(command.DOCS, name, rows)
    assert pages(bench)[0].count("a new set") == len(command.SUITES)
    with pytest.raises(ValueError, match="no <!-- begin new --> followed by"):
        bench.page.save(command.DOCS, "new", rows)


@pytest.mark.parametrize("text", ["absent", "rbf:absent"])
def test_an_unknown_name_is_refused(bench, capsys, text):
    with pytest.raises(SystemExit):
        bench.__main__.main([text])
    assert "'absent'. Choose from" in capsys.readouterr().err
