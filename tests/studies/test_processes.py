"""Real processes that hang, crash and are killed."""

import ctypes
import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import closing, suppress

import numpy as np
import psutil
import pytest

import qpsvm
from qpsvm.studies.sandbox import Sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and libc")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_each_mishap_is_a_row(points, tmp_path, register, monkeypatch):
    def hangs(problem, request):
        yield ctypes.PyDLL(None).sleep(600)  # holding the GIL

    def is_killed(problem, request):
        yield os.kill(os.getpid(), signal.SIGKILL)  # as the kernel does when memory runs out

    def overreaches(problem, request):
        yield np.empty(2**50)

    def exits(problem, request):
        yield sys.exit("no licence")

    def compiles_slowly(problem, request):
        from numba.core.compiler_lock import global_compiler_lock
        from threadpoolctl import threadpool_info

        from qpsvm.numerics.threads import thread_count

        with global_compiler_lock:
            time.sleep(2.5 * (problem.C == 2))  # not in the warm-up
        threads = max(thread_count(), *(pool["num_threads"] for pool in threadpool_info()))
        yield qpsvm.Answer(np.array([0.25, 0, 0.25]), -2.0, settings={"threads": threads})

    monkeypatch.setattr("qpsvm.studies.measuring.WARM_UP", 0.5)
    backends = register(hangs, is_killed, overreaches, exits, compiles_slowly)
    study = {"data": points, "C": 2, "backends": backends, "time_limit": 0.2, "grace": 1}
    hung, killed, greedy, gone, slow = qpsvm.run_study(study, tmp_path, 2).itertuples()
    assert (hung.status, hung.solver_status) == ("time_limit", "killed")
    assert (killed.status, killed.solver_status) == ("failed", "crashed")
    assert "SIGKILL" in killed.message
    assert (greedy.status, greedy.message[:11]) == ("failed", "MemoryError")
    assert (gone.status, gone.message) == ("failed", "SystemExit: no licence")
    assert (slow.status, slow.settings) == ("optimal", {"threads": 1})
    assert slow.seconds < 0.2
    assert "Most likely it ran out of memory" in (tmp_path / "report.html").read_text()


def test_a_death_between_calls_is_blamed_on_neither():
    with closing(Sandbox()) as sandbox:
        first = psutil.Process(sandbox.call(os.getpid, limit=1))
        first.kill()
        wait_until(lambda: not first.is_running())
        assert sandbox.call(os.getpid, limit=1) != first.pid


SCRIPT = """
    import ctypes, pathlib, time, numpy, qpsvm

    def gated(problem, request):
        if problem.C == 1:  # the warm-up
            return
        with open("started", "a") as log:
            print(problem.C, file=log)
        time.sleep(0.1)  # too slow to be repeated
        if problem.C == 4 and not pathlib.Path("open").exists():
            ctypes.PyDLL(None).sleep(600)
        yield qpsvm.Answer(numpy.array([0.25, 0, 0.25]), -2.0)

    qpsvm.register_backend("gated", gated)
    study = {"data": "three.csv", "C": [2, 3, 4, 5], "backends": "gated"}
    qpsvm.run_study(study, "out", jobs=1)
"""


def test_after_a_kill_no_worker_is_left_and_only_the_rest_is_run(three_points, tmp_path):
    (tmp_path / "script.py").write_text(textwrap.dedent(SCRIPT))  # which has no __main__ guard
    command, log, runs = [sys.executable, "script.py"], tmp_path / "started", tmp_path / "out/runs"
    log.touch()
    for lines, stop in ((3, signal.SIGKILL), (4, signal.SIGINT)):
        study = psutil.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
        try:
            wait_until(lambda lines=lines: len(log.read_text().split()) == lines)
            wait_until(lambda: len(list(runs.glob("*.json"))) == 2)
            family = [study, *study.children(recursive=True)]
        finally:
            study.send_signal(stop)
        wait_until(lambda family=family: all(map(is_gone, family)), 10)
        study.wait()
    (tmp_path / "open").touch()
    subprocess.run(command, cwd=tmp_path, check=True)
    assert log.read_text().split() == ["2.0", "3.0", "4.0", "4.0", "4.0", "5.0"]
    assert qpsvm.read_runs(tmp_path / "out")["status"].tolist() == ["optimal"] * 4


def test_a_cluster_outlives_a_lost_worker_and_a_crash(three_points, tmp_path, register, no_report):
    distributed = pytest.importorskip("distributed")
    fuse = tmp_path / "fuse"
    fuse.touch()

    def eventful(problem, request):
        if problem.C == 2:
            os._exit(3)
        if problem.C == 4 and fuse.exists():
            fuse.unlink()
            os.kill(os.getppid(), signal.SIGKILL)  # the Dask worker, in the midst of this run
            time.sleep(600)
        yield qpsvm.Answer(np.array([0.25, 0, 0.25]), -2.0)

    def remove_data(*_):  # so that no worker can have read it
        (tmp_path / "three.csv").unlink(missing_ok=True)

    study = {"data": tmp_path / "three.csv", "C": range(2, 10), "backends": register(eventful)}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        address = cluster.scheduler_address
        results = qpsvm.run_study(study, tmp_path / "out", scheduler=address, progress=remove_data)
    assert not fuse.exists()
    assert results["status"].tolist() == ["failed"] + ["optimal"] * 7
    assert "EXIT(3)" in results["message"][0]
    assert results["primal"][1:].tolist() == pytest.approx([0.25] * 7)


def test_a_worker_with_other_versions_stops_the_study(points, tmp_path, monkeypatch):
    monkeypatch.setattr("qpsvm.studies.measuring.installed", lambda _: "0.0")
    with pytest.raises(ValueError, match=r"A worker has qpsvm 0\.0"):
        qpsvm.run_study({"data": points, "backends": "smo"}, tmp_path)
