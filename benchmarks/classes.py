"""`qpsvm.SVC` on 3 to 500 classes: a fit, the prediction of one row, and the memory of a wide fit.

`difference` is the share of some training rows whose labels differ from SVC's.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.datasets import load_digits, load_iris, load_wine, make_blobs
from sklearn.preprocessing import scale

import qpsvm
from benchmarks import sets, solvers
from benchmarks.scale import peak
from benchmarks.suite import Cases, Row, Suite, Target, seconds_cells, shape
from benchmarks.timing import timed
from qpsvm.common.arrays import dense

FIT, ONE_ROW = "fit", "one row"
CALLS = 30  # in a run, where one call would be too short to time
ONEDAL_PAIRS = 1000  # past this, it is far slower than SVC, and is left out

Source = Callable[[], sets.Data]


def public(name: str, rows: int | None = None) -> sets.Data:
    X, y = sets.read(name)
    return dense(X[:rows]), y[:rows]


def standardised(source: Source) -> sets.Data:
    X, y = source()
    return scale(X), y


def text() -> sets.Data:
    return sets.text(1200, 20_000)[0], np.arange(1200) % 40


digits = partial(load_digits, return_X_y=True)
blobs = partial(make_blobs, random_state=0)
letters = partial(public, "letter.scale", 1000)

# Each case's data and parameters.
GENERATED: dict[str, tuple[Source, dict[str, Any]]] = {
    "iris": (partial(load_iris, return_X_y=True), {}),
    "digits": (digits, {}),
    "digits-cubic": (digits, {"kernel": "poly"}),
    "blobs-150": (partial(blobs, 1500, 64, centers=150, cluster_std=8), {}),
    "blobs-500": (partial(blobs, 2500, 10, centers=500, cluster_std=2), {}),
    "skewed": (
        partial(blobs, [3000, 600] + [15] * 30, 10, cluster_std=6),
        {"class_weight": "balanced"},
    ),
    "text": (text, {"kernel": "linear"}),
    "wine": (partial(standardised, partial(load_wine, return_X_y=True)), {}),
}
PUBLIC: dict[str, tuple[Source, dict[str, Any]]] = {
    "letter-1000": (letters, {}),
    "letter-1000-linear": (letters, {"kernel": "linear", "C": 10}),
    "letter.scale": (partial(public, "letter.scale"), {}),
    "usps": (partial(public, "usps"), {"C": 10}),
    "Dry_Bean": (partial(standardised, partial(public, "as-found/Dry_Bean_Dataset.csv")), {}),
}


def race(name: str, source: Source, options: dict[str, Any]) -> Iterator[Row]:
    X, y = source()
    count = len(np.unique(y))
    peers = ("SVC", "oneDAL") if count * (count - 1) / 2 <= ONEDAL_PAIRS else ("SVC",)
    models = {"qpsvm": qpsvm.SVC(**options)}
    models |= {peer: solvers.classifier(peer, **options) for peer in solvers.installed(*peers)}
    calls = CALLS if len(y) < 500 else 1
    fitting = {who: timed(partial(model.fit, X, y), calls)[0] for who, model in models.items()}
    one = {who: timed(partial(model.predict, X[:1]), CALLS)[0] for who, model in models.items()}
    sample = X[:: max(1, len(y) // 300)]
    difference = np.mean(models["qpsvm"].predict(sample) != models["SVC"].predict(sample))
    for task, seconds in (FIT, fitting), (ONE_ROW, one):
        row = {"task": task, "set": name, "size": shape(X), "classes": count}
        row |= seconds_cells(seconds)
        unverified = {"speed-up": 0.0} if models["qpsvm"].fit_status_ else {}
        yield row | unverified | {"difference": difference}


def memory(name: str) -> Iterator[Row]:
    # A spawned process would inherit this one's record of peak memory.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        yield pool.submit(_wide_fit, name, *sets.read(name)).result()


def _wide_fit(name: str, X: Any, y: Any) -> Row:
    model = qpsvm.SVC(kernel="linear").fit(X, y)
    row = {"task": "linear fit", "set": name, "size": shape(X), "classes": len(model.classes_)}
    row["peak (MiB)"] = peak()
    with TemporaryDirectory() as folder:
        qpsvm.save_model(model, ours := Path(folder, "ours"))
        qpsvm.write_libsvm(model, theirs := Path(folder, "libsvm"))
        return row | {"file / LIBSVM's": ours.stat().st_size / theirs.stat().st_size}


def cases() -> Cases:
    chosen = GENERATED | PUBLIC if sets.folder() else GENERATED
    races = {name: partial(race, name, *case) for name, case in chosen.items()}
    return races | ({"sector.scale": partial(memory, "sector.scale")} if sets.folder() else {})


SUITE = Suite(
    cases,
    [
        Target("Speed-up of a fit", "speed-up", least=2, where={"task": FIT}),
        Target("Speed-up of predicting one row", "speed-up", least=2, where={"task": ONE_ROW}),
        Target("Size of the model file", "file / LIBSVM's", most=2),
    ],
)
