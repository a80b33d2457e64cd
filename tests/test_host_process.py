"""qpsvm leaves the process that hosts it as it was."""

import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import cvxopt.solvers
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import qpsvm
from qpsvm.backends.stdout import stdout_diverted
from qpsvm.numerics.threads import serial_blas

rng = np.random.default_rng(0)
LABELS = np.arange(90) % 6
ROWS = rng.normal(size=(90, 3)) + LABELS[:, None]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="sends itself SIGINT")


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.split() or done.stderr


def blas_threads():
    return {
        pool["filepath"]: pool["num_threads"]
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }


@pytest.fixture
def busy_threads():
    """Four threads that take turns often, so that their calls overlap."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with qpsvm.limit_threads(4):
        yield
    sys.setswitchinterval(interval)


def test_blas_is_restored_when_the_first_thread_in_is_not_the_last_out():
    with serial_blas:  # loads SciPy's own
        pass
    before = blas_threads()
    with ThreadPoolExecutor(1) as other:
        with serial_blas:
            other.submit(serial_blas.__enter__).result()
        other.submit(serial_blas.__exit__).result()
        assert blas_threads() == before

        def limited():
            with threadpool_limits(1):
                return set(blas_threads().values())

        assert other.submit(limited).result() == {1}


@pytest.mark.usefixtures("busy_threads")
@pytest.mark.parametrize("backend", ["auto", "osqp", "sklearn", "cvxpy:CVXOPT", "cvxpy:SCS"])
def test_fits_on_threads_change_nothing_global(backend):
    def state():
        filters, options = list(warnings.filters), dict(cvxopt.solvers.options)
        return filters, options, sys.stdout, blas_threads(), np.random.get_state()[2]  # noqa: NPY002

    def fit():
        qpsvm.SVC(backend=backend, tol=1e-3).fit(ROWS, LABELS)

    with qpsvm.limit_threads(1):
        fit()  # libraries add filters as they are imported
    before = state()
    fit()
    assert state() == before


@pytest.mark.usefixtures("busy_threads")
def test_scoring_on_threads_leaves_the_warning_filters():
    search = qpsvm.SVCCV(scoring="f1_macro")
    with qpsvm.limit_threads(1):
        search.fit(ROWS, LABELS > 2)
    before = list(warnings.filters)
    search.fit(ROWS, LABELS > 2)
    assert warnings.filters == before


def test_the_programs_cvxopt_options_do_not_reach_a_solve(monkeypatch):
    monkeypatch.setitem(cvxopt.solvers.options, "maxiters", 1)
    for backend in "cvxopt", "cvxpy:CVXOPT":
        assert qpsvm.solve(qpsvm.Problem(ROWS, LABELS > 2), backend=backend).status == "optimal"


@pytest.mark.parametrize("backend", ["cvxopt", "clarabel", "cvxpy", "sklearn"])
def test_a_quiet_library_runs_with_stdout_and_handlers_untouched(backend):
    problem, seen = qpsvm.Problem(ROWS, LABELS > 2), set()
    qpsvm.solve(problem, backend=backend)
    sys.setprofile(lambda *_: seen.add((sys.stdout, signal.getsignal(signal.SIGINT))))
    try:
        qpsvm.solve(problem, backend=backend)
    finally:
        sys.setprofile(None)
    assert seen == {(sys.stdout, signal.getsignal(signal.SIGINT))}


def test_only_the_solvers_own_thread_is_kept_off_stdout(capsys):
    with stdout_diverted(to_stderr=False):
        print("the solver's")
        other = threading.Thread(target=print, args=["the program's"])
        other.start()
        other.join()
    assert capsys.readouterr().out == "the program's\n"


def test_a_program_without_stdout_can_solve(monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    assert qpsvm.solve(qpsvm.Problem(ROWS, LABELS > 2), backend="osqp").status == "optimal"
    assert sys.stdout is None


SLOW_PROBLEM = """
import os, signal, threading, time, qpsvm
from concurrent.futures import ThreadPoolExecutor
signal.signal(signal.SIGINT, signal.default_int_handler)
data = qpsvm.bundled("breast_cancer")
problem = qpsvm.Problem(data.X, data.y, C=1e4)
def solve(backend, seconds=0.1):
    return qpsvm.solve(problem, backend=backend, tol=1e-14, time_limit=seconds).status
def ctrl_c(after):
    threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT)).start()
"""


@posix_only
def test_ctrl_c_works_after_libraries_that_take_it_have_overlapped():
    code = """
for backends in ["osqp"], ["cvxpy:OSQP"], ["cvxpy:SCS"], ["osqp", "cvxpy:SCS"]:
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(solve, 4 * backends))
    try:
        ctrl_c(0), time.sleep(2)
    except KeyboardInterrupt:
        print("interrupted")"""
    assert python(SLOW_PROBLEM + code) == 4 * ["interrupted"]


@posix_only
def test_ctrl_c_in_osqp_reaches_the_programs_handler():
    code = """
solve("osqp")
with ThreadPoolExecutor(2) as pool:
    solves = [pool.submit(solve, "osqp", 5) for _ in range(2)]
    try:
        ctrl_c(0.3), [time.sleep(0.01) for _ in range(300)]
    except KeyboardInterrupt:
        print("interrupted")
signal.signal(signal.SIGINT, lambda *_: print("handled"))
ctrl_c(0.1), print(solve("osqp", 0.3) in ("time_limit", "iteration_limit"))"""
    assert python(SLOW_PROBLEM + code) == ["interrupted", "handled", "True"]


@pytest.mark.parametrize("first", ["solve()", "import scipy"])  # SciPy must be imported in time
def test_a_thread_may_outlive_the_main_script(first):
    code = f"""
import threading, numpy as np
X = np.random.default_rng(0).normal(size=(3000, 10))
def solve():
    import qpsvm
    with qpsvm.limit_threads(2):
        return qpsvm.solve(qpsvm.Problem(X[:, 1:], X[:, 0] + X[:, 1] > 0, kernel="rbf")).status
{first}
threading.Thread(target=lambda: (threading.main_thread().join(), print(solve()))).start()"""
    assert python(code) == ["optimal"]


def test_a_processor_without_wide_registers_gets_narrower_lanes(monkeypatch):
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    code = """
import numpy as np, qpsvm
from scipy.spatial.distance import cdist
from qpsvm.numerics.lanes import BYTES
X = np.random.default_rng(0).normal(size=(150, 5))
K = qpsvm.Problem(X, X[:, 0] > 0, kernel="rbf", gamma=0.3).gram.block()
print(BYTES, np.abs(K - np.exp(-0.3 * cdist(X, X, "sqeuclidean"))).max() < 1e-15)"""
    assert python(code) == ["256", "True"]
