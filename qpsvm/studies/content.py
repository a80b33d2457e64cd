"""What a study's problems are made from, in a form that can be named by a hash and sent away."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from qpsvm.common.arrays import Floats, Matrix
from qpsvm.common.caching import cached_property
from qpsvm.data.qp_files import LETTERS
from qpsvm.problems.problem import Problem
from qpsvm.problems.qp import QP


@dataclass(frozen=True, eq=False)
class Examples:
    """The data as the solvers get it: perhaps scaled, and with signs, targets or ones as y."""

    X: Matrix
    y: Floats
    weights: Floats | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    @cached_property
    def digest(self) -> str:
        weights = [] if self.weights is None else [self.weights]
        parts = _arrays(self.X)
        return _digest((self.X.shape, len(parts)), [*parts, self.y, *weights])

    def problem(self, keywords: Mapping[str, Any]) -> Problem:
        """None among the keywords is for a parameter that the problem does not have."""
        given = {name: value for name, value in keywords.items() if value is not None}
        return Problem(self.X, self.y, sample_weight=self.weights, **given)


@dataclass(frozen=True, eq=False)
class Program:
    """A general QP, which is its own only problem."""

    qp: QP

    @property
    def shape(self) -> tuple[int, int]:
        """Its constraints and its variables."""
        return len(self.qp.h) + len(self.qp.b), len(self.qp.q)

    @cached_property
    def digest(self) -> str:
        parts = [part for name in LETTERS for part in _arrays(getattr(self.qp, name))]
        return _digest(list(map(np.shape, parts)), parts)

    def problem(self, _: Mapping[str, Any]) -> QP:
        return self.qp


Content = Examples | Program


def _arrays(M: Any) -> list[Any]:
    return [M.data, M.indices, M.indptr] if sparse.issparse(M) else [M]


def _digest(layout: object, parts: list[Any]) -> str:
    digest = hashlib.sha256(repr(layout).encode())
    for part in parts:
        digest.update(np.ascontiguousarray(part, dtype="<f8").tobytes())
    return digest.hexdigest()
