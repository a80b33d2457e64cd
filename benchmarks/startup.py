"""Start-up: whole processes against scikit-learn's, and the first solve after installing."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sklearn.datasets import dump_svmlight_file, make_classification

REPEATS = 3
FIRST_SOLVE_TARGET = 10.0  # seconds
SCRIPT = """
import pickle, sys
from sklearn.datasets import load_svmlight_file
from sklearn.svm import SVC
X, y = load_svmlight_file(sys.argv[1])
with open(sys.argv[2], "wb") as file:
    pickle.dump(SVC().fit(X.toarray(), y), file)
"""


def run() -> list[dict]:
    """Without QPSVM_DATA, generated data of heart_scale's shape stand in for it."""
    with tempfile.TemporaryDirectory() as folder:
        return [*warm(Path(folder)), *(cold(Path(folder), kernel) for kernel in ("rbf", "linear"))]


def warm(folder: Path) -> list[dict]:
    """The best of a few runs, once everything is compiled."""
    data = _data(folder)
    importing = _best("-c", "import sklearn.svm")
    script = _best("-c", SCRIPT, data, folder / "model.pickle")
    training = _best("-m", "qpsvm", "train", data, folder / "model")
    return [
        _row("import qpsvm", _best("-c", "import qpsvm"), importing / 2, importing),
        _row("qpsvm --help", _best("-m", "qpsvm", "--help"), importing / 2, importing),
        _row(f"qpsvm train {data.name}", training, 2 * script, script),
    ]


def cold(folder: Path, kernel: str) -> dict:
    """One whole `qpsvm train`, with no compiled code to load."""
    command = ("-m", "qpsvm", "train", _data(folder), folder / "model", "--kernel", kernel)
    seconds = _seconds(*command, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))
    return _row(f"first qpsvm train, {kernel}", seconds, FIRST_SOLVE_TARGET, float("nan"))


def _data(folder: Path) -> Path:
    if "QPSVM_DATA" in os.environ:
        return Path(os.environ["QPSVM_DATA"], "heart_scale")
    path = folder / "generated"
    dump_svmlight_file(*make_classification(270, 13, random_state=0), str(path), zero_based=False)
    return path


def _best(*arguments: str | Path) -> float:
    return min(_seconds(*arguments) for _ in range(REPEATS))


def _seconds(*arguments: str | Path, **variables: str) -> float:
    began, environment = time.perf_counter(), os.environ | variables
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def _row(command: str, seconds: float, target: float, theirs: float) -> dict:
    return {
        "command": command,
        "qpsvm (s)": seconds,
        "scikit-learn (s)": theirs,
        "target (s)": target,
        "met": seconds <= target,
    }
