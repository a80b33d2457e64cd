"""Training data for any family, and the problems in it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices, Matrix, dense
from qpsvm.common.caching import cached_property
from qpsvm.common.messages import argument, message_of
from qpsvm.kernels.formulas import Kernel
from qpsvm.models.imputing import with_gaps
from qpsvm.models.parts import Part
from qpsvm.models.scaling import Scaling
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.problem import Problem

MAX_CLASSES = 1000  # half a million pairs


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows with their weights, and with their classes, as positions in `labels`, or `targets`.

    Where there are no classes, `labels` is empty and every code is 0. A row of weight zero keeps
    its number and takes no part. Nor does a class that has no weight.
    """

    X: Matrix
    labels: NDArray[Any]
    codes: Indices
    weights: Floats | None = None
    targets: Floats | None = None

    @classmethod
    def of(
        cls, X: Any, y: Any, sample_weight: Any = None, family: str = "c_svc", gaps: bool = False
    ) -> "Labelled":
        """y is read as labels, as targets, or not at all. With `gaps`, X may hold NaN."""
        task = FAMILIES[inputs.choice(family, FAMILIES, "family")].task
        X = with_gaps(X) if gaps else inputs.matrix(X)
        n = X.shape[0]
        weights = None if sample_weight is None else inputs.sample_weights(sample_weight, n)
        if weights is not None and not weights.any():
            raise ValueError("The weight is zero for every row.")
        if task != "classification":
            targets = inputs.targets(y, n) if task == "regression" else None
            return cls(X, np.empty(0), np.zeros(n, np.intp), weights, targets)
        y = inputs.label_array(y, n)
        try:
            labels = np.unique(y)
        except TypeError as error:
            raise ValueError(f"y has labels of mixed types: {error}.") from error
        if len(labels) > MAX_CLASSES:
            raise ValueError(
                f"y has {len(labels):,} classes, and the limit is {MAX_CLASSES:,}. "
                "Is it a measurement or an identifier, and not a label? To predict a number, use "
                + argument("family", "epsilon_svr")
                + "."
            )
        return cls(X, labels, labels.searchsorted(y), weights)

    def weighted(self, factors: Floats) -> "Labelled":
        return replace(self, weights=factors if self.weights is None else factors * self.weights)

    def scaled(self, columns: Scaling | None, target: Scaling | None) -> "Labelled":
        data = replace(self, X=columns.apply(self.X)) if columns else self
        if target is None or self.targets is None:
            return data
        return replace(data, targets=dense(target.apply(self.targets[:, None]))[:, 0])

    def class_weights(self, class_weight: Any) -> Floats:
        """A weight for each label, from a dictionary, "balanced" or None."""
        if class_weight is None:
            return np.ones(len(self.labels))
        if not len(self.labels):
            raise ValueError("This family has no classes for class_weight to weigh.")
        labels, totals = self.labels.tolist(), np.bincount(self.codes, self.weights)
        if isinstance(class_weight, dict) and class_weight.keys() >= set(labels):
            class_weight = {label: class_weight[label] for label in labels}  # a fold may lack some
        weights = inputs.class_weights(class_weight, labels, totals)
        # Balance among the classes that take part.
        return weights / max((totals > 0).mean(), 1e-9) if class_weight == "balanced" else weights

    def against_rest(self, code: int, class_weights: Floats) -> "Labelled":
        """The data with one class's weight applied, and not the others', as in LIBLINEAR."""
        return self.weighted(np.where(self.codes == code, class_weights[code], 1.0))

    @cached_property
    def rows(self) -> Indices:
        """The rows that have weight."""
        return np.arange(len(self.codes)) if self.weights is None else np.flatnonzero(self.weights)

    @cached_property
    def members(self) -> dict[int, Indices]:
        """The rows that have weight, for each class that has any."""
        codes = self.codes if self.weights is None else np.where(self.weights > 0, self.codes, -1)
        order = np.argsort(codes, kind="stable")
        ends = codes[order].searchsorted(np.arange(len(self.labels) + 1)).tolist()
        members = {code: order[a:b] for code, (a, b) in enumerate(pairwise(ends)) if a < b}
        if len(members) < 2 and len(self.labels):
            empty = [
                label for code, label in enumerate(self.labels.tolist()) if code not in members
            ]
            raise ValueError(
                f"The weight is zero for every row of the classes {empty[:8]}, "
                "which leaves at most one class."
            )
        return members

    def rows_of(self, part: Part) -> Indices:
        if part.negative is None or part.positive is None:
            return self.rows
        both = self.members[part.negative], self.members[part.positive]
        return np.sort(np.concatenate(both), kind="stable")

    def problem(
        self, rows: Indices, part: Part, kernel: Kernel, arguments: Mapping[str, Any]
    ) -> Problem:
        """A part's SVM on `rows`, given the other `arguments` of a Problem."""
        X, n = self.X, len(self.codes)
        if kernel.name == "precomputed" and X.shape[1] != n:
            raise ValueError(f"A precomputed kernel must be square, but its shape is {X.shape}.")
        if len(rows) < n:
            X = X[np.ix_(rows, rows)] if kernel.name == "precomputed" else X[rows]
        weights = None if self.weights is None else self.weights[rows]
        y = self.codes[rows] == part.positive if self.targets is None else self.targets[rows]
        try:
            return Problem(X, y, kernel=kernel, sample_weight=weights, **arguments)
        except ValueError as error:
            if len(rows) == n:
                raise
            classes = part.classes(self.labels.tolist())
            whose = "" if part.negative is None else f" of the classes {list(classes)}"
            raise ValueError(
                f"Counting only the weighted rows{whose}: " + message_of(error)
            ) from error
