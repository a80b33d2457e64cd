"""Three large problems and their tenths, each in a fresh process."""

import gc
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from scipy import sparse

import qpsvm
from benchmarks import sets, solvers
from benchmarks.suite import Row, Suite, Target, shape
from benchmarks.timing import timed

# The data for a number of rows, that number, and the kernel.
PROBLEMS = {
    "rbf": (partial(sets.two_clouds, d=10, distance=6), 1_000_000, "rbf"),
    "dense": (partial(sets.two_clouds, d=50, distance=2), 1_000_000, "linear"),
    "sparse": (lambda n: sets.text(n, 5 * n), 200_000, "linear"),
}


def measure(name: str, n: int) -> Iterator[Row]:
    # A spawned process would inherit this one's record of peak memory.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        yield pool.submit(_solve, name, n).result()


def _solve(name: str, n: int) -> Row:
    make, _, kernel = PROBLEMS[name]
    X, y = make(n)

    def solve() -> Row:
        gc.collect()  # an earlier run must not add to the peak
        solution = qpsvm.solve(qpsvm.Problem(X, y, kernel=kernel))
        return {
            "status": str(solution.status),
            "gap": solvers.gap_of(solution),
            "non-zero multipliers": int((solution.alpha > 0).sum()),
        }

    before = peak()
    seconds, outcome = timed(solve)
    arrays = (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,)
    return {
        "problem": name,
        "kernel": kernel,
        "size": shape(X),
        "seconds": seconds,
        **outcome,
        "X (MiB)": sum(array.nbytes for array in arrays) / 2**20,
        "peak before (MiB)": before,
        "peak (MiB)": peak(),
    }


def peak() -> float:
    import resource  # which Windows lacks, where the other suites still run

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


SUITE = Suite(
    lambda: {
        f"{name}{suffix}": partial(measure, name, n // divisor)
        for name, (_, n, _) in PROBLEMS.items()
        for suffix, divisor in {"-tenth": 10, "": 1}.items()
    },
    [Target("Verified gap of every problem", "gap", most=1e-6)],
)
