"""The small data sets that come with scikit-learn."""

import numpy as np

from qpsvm.data.dataset import Column, Dataset, Schema

BUNDLED = ("breast_cancer", "diabetes", "digits", "iris", "wine")


def bundled(name: str) -> Dataset:
    """One of `BUNDLED`, unscaled. y is scikit-learn's, and the schema spells the class names.

    "diabetes" is a regression, and the others have classes.
    """
    if name not in BUNDLED:
        raise ValueError(f"there is no bundled data set {name!r}, only {', '.join(BUNDLED)}")
    from sklearn import datasets

    regression = name == "diabetes"
    bunch = getattr(datasets, f"load_{name}")(**({"scaled": False} if regression else {}))
    names = () if regression else bunch.target_names
    n, d = bunch.data.shape
    schema = Schema(
        n_features=d,
        classes=tuple(range(len(names))),
        spellings=tuple(map(str, names)),
        columns=tuple(Column(str(column), j) for j, column in enumerate(bunch.feature_names, 1)),
        label=Column("target", d + 1),
        n_columns=d + 1,
        named=True,
        task="regression" if regression else "classification",
    )
    X = np.ascontiguousarray(bunch.data, dtype=np.float64)
    return Dataset(X, bunch.target, schema, np.arange(1, n + 1), name)
