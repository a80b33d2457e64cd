"""Start-up: whole processes against scikit-learn's, and the first solve after installing."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sklearn.datasets import dump_svmlight_file

from benchmarks import sets
from benchmarks.suite import Row, Suite, Target
from benchmarks.timing import once, timed

IMPORT, HELP, TRAIN = "`import qpsvm`", "`qpsvm --help`", "`qpsvm train`"
FIRST = "first `qpsvm train`"
SCRIPT = """
import pickle, sys
from sklearn.datasets import load_svmlight_file
from sklearn.svm import SVC
X, y = load_svmlight_file(sys.argv[1])
with open(sys.argv[2], "wb") as file:
    pickle.dump(SVC().fit(X.toarray(), y), file)
"""


def warm() -> Iterator[Row]:
    importing = _seconds("-c", "import sklearn.svm")
    yield _row(IMPORT, _seconds("-c", "import qpsvm"), importing)
    yield _row(HELP, _seconds("-m", "qpsvm", "--help"), importing)
    with tempfile.TemporaryDirectory() as folder:
        files = _files(Path(folder))
        _python("-m", "qpsvm", "train", *files)  # compiles
        yield _row(TRAIN, _seconds("-m", "qpsvm", "train", *files), _seconds("-c", SCRIPT, *files))


def cold() -> Iterator[Row]:
    """One whole `qpsvm train`, with no compiled code to load."""
    for kernel in ("rbf", "linear"):
        with tempfile.TemporaryDirectory() as folder:
            command = ("-m", "qpsvm", "train", *_files(Path(folder)), "--kernel", kernel)
            seconds, _ = once(partial(_python, *command, NUMBA_CACHE_DIR=folder))
        yield {"command": f"{FIRST}, {kernel}", "qpsvm (s)": seconds}


def _files(folder: Path) -> tuple[Path, Path]:
    """The data and the model. Without QPSVM_DATA, data of heart_scale's shape stand in for it."""
    if sets.folder():
        return sets.file("heart_scale"), folder / "model"
    dump_svmlight_file(*sets.overlapping(270, 13), str(folder / "data"), zero_based=False)
    return folder / "data", folder / "model"


def _seconds(*arguments: str | Path) -> float:
    return timed(partial(_python, *arguments))[0]


def _python(*arguments: str | Path, **variables: str) -> None:
    environment = os.environ | variables
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)


def _row(command: str, ours: float, theirs: float) -> Row:
    row = {"command": command, "qpsvm (s)": ours, "scikit-learn (s)": theirs}
    return row | {"ratio": ours / theirs}


SUITE = Suite(
    lambda: {"warm": warm, "cold": cold},
    [
        *(
            Target(f"Ratio of {command}", "ratio", most=most, where={"command": command})
            for command, most in {IMPORT: 0.5, HELP: 0.5, TRAIN: 2}.items()
        ),
        *(
            Target(f"Seconds of the {command}", "qpsvm (s)", most=10, where={"command": command})
            for command in (f"{FIRST}, rbf", f"{FIRST}, linear")
        ),
    ],
)
