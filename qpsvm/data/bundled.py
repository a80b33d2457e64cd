"""The small data sets that come with scikit-learn."""

import numpy as np

from qpsvm.data.dataset import Column, Dataset, Schema

BUNDLED = ("breast_cancer", "digits", "iris", "wine")


def bundled(name: str) -> Dataset:
    """One of `BUNDLED`, unscaled. y is scikit-learn's, and the schema spells the class names."""
    if name not in BUNDLED:
        raise ValueError(f"there is no bundled data set {name!r}, only {', '.join(BUNDLED)}")
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    n, d = bunch.data.shape
    schema = Schema(
        n_features=d,
        classes=tuple(range(len(bunch.target_names))),
        spellings=tuple(map(str, bunch.target_names)),
        columns=tuple(Column(str(column), j) for j, column in enumerate(bunch.feature_names, 1)),
        label=Column("target", d + 1),
        n_columns=d + 1,
        named=True,
    )
    X = np.ascontiguousarray(bunch.data, dtype=np.float64)
    return Dataset(X, bunch.target, schema, np.arange(1, n + 1), name)
