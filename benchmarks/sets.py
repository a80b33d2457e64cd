"""The data: public sets from the folder QPSVM_DATA, and bundled or generated ones."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1
from sklearn.preprocessing import OneHotEncoder, normalize, scale

import qpsvm

Data = tuple[Any, np.ndarray]


def folder() -> Path | None:
    return Path(name) if (name := os.environ.get("QPSVM_DATA")) else None


def file(name: str) -> Path:
    plain = Path(os.environ["QPSVM_DATA"], name)
    return plain if plain.exists() else Path(f"{plain}.xz")


@cache
def read(name: str) -> Data:
    """A public set as its file has it."""
    data = qpsvm.read_data(file(name), task="regression" if name in REGRESSIONS else None)
    return data.X, data.y


def load(name: str, standardise: bool = True) -> Data:
    """A set as the suites use it, with labels -1 and +1, or with standardised targets."""
    X, y = MADE[name]() if name in MADE else read(name)
    if sparse.issparse(X) and name not in SPARSE:
        X = X.toarray()
    if name in REGRESSIONS:
        return scale(X), scale(y)
    if standardise and name in STANDARDISED:
        X = scale(X)
    if name == "mnist-10k":
        X = X / 255
    positive = POSITIVE[name](y) if name in POSITIVE else y > 0
    return X, np.where(positive, 1.0, -1.0)


def sample(name: str, n: int, copies: int = 1, standardise: bool = True) -> Data:
    X, y = load(name, standardise)
    rows = np.tile(np.random.default_rng(0).permutation(len(y))[:n], copies)
    return X[rows], y[rows]


def bundled(name: str) -> Data:
    data = qpsvm.bundled(name)
    return data.X, data.y


def overlapping(n: int, d: int = 10) -> Data:
    X, y = make_classification(n, d, n_informative=6, flip_y=0.05, random_state=0)
    return scale(X), 2.0 * y - 1


def two_clouds(n: int, d: int, distance: float) -> Data:
    """Unit Gaussians, with centres that far apart. No copy is made, to keep the peak low."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((n, d)), rng.choice([-1.0, 1.0], n)
    X += (y * distance / (2 * np.sqrt(d)))[:, None]
    return X, y


def text(n: int, d: int, words: int = 50) -> Data:
    """Rows of unit length, whose columns are as unevenly used as words are (Zipf's law)."""
    rng = np.random.default_rng(0)
    columns = (d ** rng.random(n * words)).astype(np.int32) - 1
    starts = np.arange(0, n * words + 1, words, dtype=np.int32)
    X = sparse.csr_matrix((np.log(columns + 2.0), columns, starts), shape=(n, d))
    X.sum_duplicates()
    return _labelled(normalize(X, copy=False), noise=0.3)


def one_hot(n: int, columns: int = 15, levels: int = 8) -> Data:
    """Labels so noisy that most rows are support vectors."""
    table = np.random.default_rng(0).integers(levels, size=(n, columns))
    return _labelled(OneHotEncoder().fit_transform(table), noise=1.5)


def binary(n: int, d: int) -> Data:
    return _labelled((np.random.default_rng(0).random((n, d)) < 0.3).astype(float), noise=0.3)


def _labelled(X: Any, noise: float) -> Data:
    rng = np.random.default_rng(1)
    score = scale(X @ rng.standard_normal(X.shape[1])) + noise * rng.standard_normal(X.shape[0])
    return X, np.where(score > 0, 1.0, -1.0)


MADE: dict[str, Callable[[], Data]] = {
    "breast_cancer": partial(bundled, "breast_cancer"),
    "diabetes": partial(bundled, "diabetes"),
    "digits": partial(bundled, "digits"),
    "waves": partial(make_friedman1, 5000, noise=1, random_state=0),
    "overlapping": partial(overlapping, 5000),
    "text": partial(text, 3000, 20_000),
    "one-hot": partial(one_hot, 30_000),
    "wide-binary": partial(binary, 4000, 1000),
    "million": partial(two_clouds, 1_000_000, 50, 2),
    "magic04-duplicated": partial(sample, "magic04", 2500, copies=4),
    "magic04-5k": partial(sample, "magic04", 5000),
}
HELD_OUT = {  # keep them out of all tuning of the solvers
    *("w8a", "ijcnn1", "ijcnn1.t", "eeg-eye-state", "usps", "kin8nm", "diamonds", "mammography"),
    *("Dry_Bean", "svmguide3", "leukemia", "wine", "one-hot"),
}
SPARSE = {"a9a", "a9a.t", "w8a", "rt-polarity.tfidf", "sector.scale", "text", "one-hot"}
REGRESSIONS = {
    *("space_ga", "abalone", "kin8nm", "bike-hour", "cadata", "diamonds"),
    *("diabetes", "waves"),
}
STANDARDISED = {
    *("magic04", "susy-30k", "eeg-eye-state", "skin_nonskin", "leukemia", "annthyroid"),
    "breast_cancer",
}
POSITIVE: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "letter.scale": lambda y: y <= 13,
    "usps": lambda y: y <= 5,
    "mnist-10k": lambda y: y % 2 == 0,
    "digits": lambda y: y % 2 == 0,
    "sector.scale": lambda y: y % 2 == 0,
}
