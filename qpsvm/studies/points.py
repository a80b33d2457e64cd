"""What a study's problems are made from, in a form that can be named by a hash and sent away."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Floats, Matrix
from qpsvm.common.caching import cached_property
from qpsvm.problems.problem import Problem


@dataclass(frozen=True, eq=False)
class Points:
    """The data as the solvers get it: perhaps scaled, and with signs, targets or ones as y."""

    X: Matrix
    y: Floats
    weights: Floats | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    @cached_property
    def digest(self) -> str:
        X = self.X
        parts = [X.data, X.indices, X.indptr] if sparse.issparse(X) else [X]  # type: ignore[union-attr]
        digest = hashlib.sha256(repr((X.shape, len(parts))).encode())
        for part in (*parts, self.y, *([] if self.weights is None else [self.weights])):
            digest.update(np.ascontiguousarray(part, dtype="<f8").data)
        return digest.hexdigest()

    def problem(self, keywords: Mapping[str, Any]) -> Problem:
        """None among the keywords is for a parameter that the problem does not have."""
        given = {name: value for name, value in keywords.items() if value is not None}
        return Problem(self.X, self.y, sample_weight=self.weights, **given)
