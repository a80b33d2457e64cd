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

# Each case's data, its parameters, and whether it was held out from all tuning.
GENERATED: dict[str, tuple[Source, dict[str, Any], bool]] = {
    "iris": (partial(load_iris, return_X_y=True), {}, False),
    "digits": (digits, {}, False),
    "digits-cubic": (digits, {"kernel": "poly"}, False),
    "blobs-150": (partial(blobs, 1500, 64, centers=150, cluster_std=8), {}, False),
    "blobs-500": (partial(blobs, 2500, 10, centers=500, cluster_std=2), {}, False),
    "skewed": (
        partial(blobs, [3000, 600] + [15] * 30, 10, cluster_std=6),
        {"class_weight": "balanced"},
        False,
    ),
    "text": (text, {"kernel": "linear"}, False),
    "wine": (partial(standardised, partial(load_wine, return_X_y=True)), {}, True),
}
PUBLIC: dict[str, tuple[Source, dict[str, Any], bool]] = {
    "letter-1000": (letters, {}, False),
    "letter-1000-linear": (letters, {"kernel": "linear", "C": 10}, False),
    "letter.scale": (partial(public, "letter.scale"), {}, False),
    "usps": (partial(public, "usps"), {"C": 10}, True),
    "Dry_Bean": (partial(standardised, partial(public, "as-found/Dry_Bean_Dataset.csv")), {}, True),
}


def race(name: str, source: Source, options: dict[str, Any], held_out: bool) -> Iterator[Row]:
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
        row = {"task": task, "set": name, "held out": "yes" if held_out else "no"}
        row |= {"size": shape(X), "classes": count, **seconds_cells(seconds)}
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
        *(
            Target(
                f"Speed-up of {words}, {which}", "speed-up", least=2, where=cells | {"task": task}
            )
            for task, words in {FIT: "a fit", ONE_ROW: "predicting one row"}.items()
            for which, cells in {
                "tuned on": {"held out": "no"},
                "held out": {"held out": "yes"},
            }.items()
        ),
        Target("Size of the model file", "file / LIBSVM's", most=2),
    ],
)
