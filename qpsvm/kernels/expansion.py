"""Evaluating a trained model on new rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Frozen, Indices, Matrix, dense
from qpsvm.common.caching import cached_property
from qpsvm.kernels.centring import Centred, shifted
from qpsvm.kernels.data_gram import gram_of
from qpsvm.kernels.formulas import Kernel
from qpsvm.kernels.gram import tiles
from qpsvm.numerics.threads import parallel_map, spans

BATCH = 1 << 16  # new rows taken at once, which bounds the memory used
VALUES_AT_ONCE = 1 << 21  # that a thread holds

Finish = Callable[[Floats], NDArray[Any]]  # from a column of values for each row, to its result


class Block(NamedTuple):
    """The `coefficients` of some of the `vectors`, a line for each of the `functions` with them."""

    vectors: slice
    functions: Indices
    coefficients: Floats

    @classmethod
    def whole(cls, coefficients: Floats) -> "Block":
        return cls(slice(None), np.arange(len(coefficients)), coefficients)


@dataclass(frozen=True, eq=False)
class Expansion(Frozen):
    """Functions f(x) = sum_s c_s K(vectors[s], x) + b, over vectors that they share.

    Attributes
    ----------
    intercepts : b for each function
    vectors : there may be none. For a precomputed kernel, they are the numbers of its columns.
    blocks : the coefficients c, without the zeros that many pairs of classes would have
    w : a linear kernel's weights, a row for each function, which stand in for the vectors
    centre : a place among the data, from which w.x loses no digits
    """

    kernel: Kernel
    intercepts: Floats
    vectors: Matrix | None = None
    blocks: tuple[Block, ...] = ()
    w: Matrix | None = None
    centre: Centred | None = None

    def values(
        self,
        X: Matrix,
        finish: Finish = lambda f: f,
        prepare: Callable[[Matrix], Matrix] | None = None,
    ) -> NDArray[Any]:
        """Each function's value at each row. A few rows at a time are prepared, and finished."""
        parts = []
        for batch in tiles(X.shape[0], BATCH):
            rows = _take(X, batch)
            parts += self._batch(prepare(rows) if prepare else rows, lambda f: finish(f).T)
        return np.concatenate(parts)

    def _batch(self, X: Matrix, finish: Finish) -> list[NDArray[Any]]:
        n, step = X.shape[0], max(1, VALUES_AT_ONCE // len(self.intercepts))
        if self.w is not None:
            return [finish(self._linear(_take(X, part))) for part in tiles(n, step)]
        assert self.vectors is not None
        if self.kernel.name == "precomputed":
            return [finish(self._stored(_take(X, part))) for part in tiles(n, step)]
        every = np.arange(self.vectors.shape[0])
        gram = gram_of(self.kernel, _stacked(self.vectors, X))
        columns = np.arange(len(every), len(every) + n)
        if len(self.intercepts) == 1:  # `sums` has threads of its own, and a faster loop
            [(_, _, [c])] = self.blocks
            return [finish((gram.sums(c, every, columns) + self.intercepts)[None])]

        def evaluate(part: slice) -> NDArray[Any]:
            at = columns[part]
            return finish(self._add_up(len(at), lambda c, of: gram.sums(c, every[of], at)))

        if self.kernel.name == "callable":  # the function may not be safe under threads
            return [evaluate(part) for part in tiles(n, step)]
        share = spans(n, n * len(every) * gram.nanoseconds, 64)[0].stop
        return parallel_map(evaluate, tiles(n, min(step, share, 512)))

    def _add_up(self, count: int, sums: Callable[[Floats, slice], Floats]) -> Floats:
        f = np.repeat(self.intercepts[:, None], count, axis=1)
        for block in self.blocks:
            f[block.functions] += sums(block.coefficients, block.vectors)
        return f

    def _stored(self, K: Matrix) -> Floats:
        values = K[:, self.vectors]
        return self._add_up(K.shape[0], lambda c, of: c @ dense(values[:, of]).T)

    def _linear(self, X: Matrix) -> Floats:
        weights, intercepts = self._hyperplanes
        X = shifted(X, self.centre.columns, self.centre.origin) if self.centre else X
        return (dense(X @ weights) + intercepts).T

    @cached_property
    def _hyperplanes(self) -> tuple[Matrix, Floats]:
        """A column of weights for each function, and the intercepts as seen from the centre."""
        assert self.w is not None
        small = isinstance(self.w, np.ndarray) or np.prod(self.w.shape) <= 2 * VALUES_AT_ONCE
        weights = np.ascontiguousarray(dense(self.w).T) if small else sparse.csr_array(self.w.T)
        if self.centre is None:
            return weights, self.intercepts
        far = replace(self.centre, columns=np.arange(len(self.centre.columns)))
        planes = zip(dense(self.w[:, self.centre.columns]), self.intercepts, strict=True)
        return weights, np.array([far.to_centred(w, b) for w, b in planes])


def predictions(f: Floats, task: str, classes: NDArray[Any] | None) -> NDArray[Any]:
    """What one function's values mean: one of two labels, a number, or -1 for an outlier."""
    if classes is not None:
        return classes[(f > 0).astype(np.intp)]
    return f if task == "regression" else np.where(f < 0, -1, 1)


def new_rows(X: Any, width: int, kernel: Kernel) -> Matrix:
    """Check rows to predict for, against the width of the training data."""
    X = inputs.matrix(X)
    if X.shape[1] != width:
        unit = "training rows" if kernel.name == "precomputed" else "features"
        raise ValueError(f"X has {X.shape[1]} columns, but the model has {width} {unit}.")
    return X


def _stacked(vectors: Matrix, X: Matrix) -> Matrix:
    if isinstance(vectors, np.ndarray) and isinstance(X, np.ndarray):
        return np.concatenate([vectors, X])
    return sparse.vstack([sparse.csr_array(vectors), sparse.csr_array(X)], format="csr")


def _take(X: Matrix, part: slice) -> Matrix:
    return X if part.start == 0 and part.stop >= X.shape[0] else X[part]  # a sparse slice copies
