"""Data of any number of classes, and the two-class problems in it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices, Matrix
from qpsvm.common.caching import cached_property
from qpsvm.kernels.formulas import Kernel
from qpsvm.problems.problem import Problem

MAX_CLASSES = 1000  # half a million pairs


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows with their classes, as positions in `labels`, and their weights.

    A row of weight zero keeps its number and takes no part. Nor does a class that has no weight.
    """

    X: Matrix
    labels: NDArray[Any]
    codes: Indices
    weights: Floats | None = None

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any = None) -> "Labelled":
        X, y = inputs.matrix(X), np.asarray(y)
        n = X.shape[0]
        if y.shape not in ((n,), (n, 1)):
            raise ValueError(f"X has {n} rows, so y must have length {n}, not shape {y.shape}.")
        try:
            labels = np.unique(y)
        except TypeError as error:
            raise ValueError(f"y has missing labels, or labels of mixed types: {error}.") from error
        if (labels != labels).any():
            raise ValueError(f"y has a missing label (NaN) at row {(y != y).argmax()}.")
        if len(labels) > MAX_CLASSES:
            raise ValueError(
                f"y has {len(labels):,} classes, and the limit is {MAX_CLASSES:,}. "
                "Is it a measurement or an identifier, and not a label?"
            )
        weights = None if sample_weight is None else inputs.sample_weights(sample_weight, n)
        return cls(X, labels, labels.searchsorted(y.ravel()), weights)

    def weighted(self, factors: Floats) -> "Labelled":
        return replace(self, weights=factors if self.weights is None else factors * self.weights)

    def class_weights(self, class_weight: Any) -> Floats:
        """A weight for each label, from a dictionary, "balanced" or None."""
        if class_weight is None:
            return np.ones(len(self.labels))
        labels, totals = self.labels.tolist(), np.bincount(self.codes, self.weights)
        if isinstance(class_weight, dict) and class_weight.keys() >= set(labels):
            class_weight = {label: class_weight[label] for label in labels}  # a fold may lack some
        weights = inputs.class_weights(class_weight, labels, totals)
        # Balance among the classes that take part.
        return weights / max((totals > 0).mean(), 1e-9) if class_weight == "balanced" else weights

    @cached_property
    def members(self) -> dict[int, Indices]:
        """The rows that have weight, for each class that has any."""
        codes = self.codes if self.weights is None else np.where(self.weights > 0, self.codes, -1)
        members = {code: np.flatnonzero(codes == code) for code in range(len(self.labels))}
        members = {code: rows for code, rows in members.items() if len(rows)}
        if len(self.labels) == 1:
            raise ValueError(
                f"y has only one class, {self.labels.tolist()[0]!r}. An SVM needs two."
            )
        if len(members) < 2:
            empty = [
                label for code, label in enumerate(self.labels.tolist()) if code not in members
            ]
            raise ValueError(
                f"The weight is zero for every row of the classes {empty[:8]}, "
                "which leaves at most one class."
            )
        return members

    def rows_of(self, *codes: int) -> Indices:
        return np.sort(np.concatenate([self.members[code] for code in codes]), kind="stable")

    def problem(
        self, rows: Indices, positive: int, kernel: Kernel, C: float, assume_psd: bool = False
    ) -> Problem:
        """The SVM on `rows` that sets one class against the others there."""
        X, n = self.X, len(self.codes)
        if kernel.name == "precomputed" and X.shape[1] != n:
            raise ValueError(f"A precomputed kernel must be square, but its shape is {X.shape}.")
        if len(rows) < n:
            X = X[np.ix_(rows, rows)] if kernel.name == "precomputed" else X[rows]
        weights = None if self.weights is None else self.weights[rows]
        signs = self.codes[rows] == positive
        inputs.positive(C, "C", infinite=True)
        try:
            return Problem(X, signs, C, kernel, sample_weight=weights, assume_psd=assume_psd)
        except ValueError as error:
            if len(rows) == n:
                raise
            classes = self.labels[np.unique(self.codes[rows])].tolist()
            part = f"Counting only the weighted rows of the classes {classes}"
            raise ValueError(f"{part}: {error}") from error
