"""Everything around the solver, at a usual size and at ten times that."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import qpsvm
from benchmarks import sets
from benchmarks.suite import Row, Suite
from benchmarks.timing import timed
from qpsvm.formulations import kernel_dual, soft_margin

Calls = dict[str, Callable[[], object]]


def matrices(n: int, folder: Path) -> Calls:
    """The problem is made in each call, as it keeps what it has worked out."""
    X, y = sets.overlapping(n)
    return {
        "kernel dual's matrices, RBF": lambda: (
            kernel_dual.matrices(qpsvm.Problem(X, y, kernel="rbf")).P
        ),
        "soft margin's matrices": lambda: soft_margin.matrices(qpsvm.Problem(X, y)),
    }


def models(n: int, folder: Path) -> Calls:
    X, y = sets.overlapping(n)
    model, linear = qpsvm.SVC().fit(X, y), qpsvm.solve(qpsvm.Problem(X, y))
    alpha = model.certificates_[0].alpha
    return {
        "`verify`, RBF": lambda: qpsvm.verify(qpsvm.Problem(X, y, kernel="rbf"), alpha),
        "`verify`, linear, from w and b": lambda: qpsvm.verify(
            qpsvm.Problem(X, y), w=linear.w, b=linear.b
        ),
        "`audit`": partial(qpsvm.audit, model, X, y),
        "`save_model`": partial(qpsvm.save_model, model, folder / "ours"),
        "`load_model`": partial(qpsvm.load_model, folder / "ours"),
        "`write_libsvm`": partial(qpsvm.write_libsvm, model, folder / "libsvm"),
        "`load_model`, LIBSVM's file": partial(qpsvm.load_model, folder / "libsvm"),
        "`audit`, LIBSVM's file": partial(qpsvm.audit, folder / "libsvm", X, y, C=1),
    }


def report(n: int, folder: Path) -> Calls:
    solution = qpsvm.solve(qpsvm.Problem(*sets.overlapping(n), kernel="rbf"))
    return {"`write_report`, one solution": partial(qpsvm.write_report, folder / "r", [solution])}


def measure(prepare: Callable[[int, Path], Calls], n: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        usual, large = (
            {task: timed(call)[0] for task, call in prepare(rows, Path(folder)).items()}
            for rows in (n, 10 * n)
        )
    for task, seconds in usual.items():
        row = {"task": task, "rows": n, "seconds": seconds, "at ten times the rows": large[task]}
        yield row | {"growth": large[task] / seconds}


SUITE = Suite(
    lambda: {
        prepare.__name__: partial(measure, prepare, n)
        for prepare, n in {matrices: 1000, models: 5000, report: 1000}.items()
    }
)
