"""Evaluating a trained model on new rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Frozen, Indices, Matrix, dense, stacked
from qpsvm.common.caching import cached_property
from qpsvm.kernels.centring import Centred, shifted
from qpsvm.kernels.data_gram import gram_of
from qpsvm.kernels.few_rows import kernel_rows
from qpsvm.kernels.formulas import Kernel
from qpsvm.kernels.gram import tiles
from qpsvm.kernels.points import Points, points_of
from qpsvm.numerics import costs
from qpsvm.numerics.compiled import compiled
from qpsvm.numerics.lanes import SINGLES
from qpsvm.numerics.summation import add_rows
from qpsvm.numerics.threads import parallel_map, spans

BATCH = 1 << 16  # new rows taken at once, which bounds the memory used
VALUES_AT_ONCE = 1 << 21  # that a thread holds

Finish = Callable[[Floats], NDArray[Any]]  # from a column of values for each row, to its result


class Blocks(NamedTuple):
    """Coefficients without the zeros that many pairs of classes would have.

    The vectors from starts[g] to starts[g + 1] take part in the functions[g]. Each vector has a
    row of `coefficients`, with one for each of those functions.
    """

    starts: Indices
    functions: Indices
    coefficients: Floats

    @classmethod
    def whole(cls, lines: Floats) -> "Blocks":
        """From a line of coefficients for each function."""
        return cls(np.array([0, lines.shape[1]]), np.arange(len(lines))[None], lines.T.copy())


@dataclass(frozen=True, eq=False)
class Expansion(Frozen):
    """Functions f(x) = sum_s c_s K(vectors[s], x) + b, over vectors that they share.

    Attributes
    ----------
    intercepts : b for each function
    vectors : there may be none. For a precomputed kernel, they are the numbers of its columns.
    blocks : the coefficients c
    w : a linear kernel's weights, a row for each function, which stand in for the vectors
    centre : a place among the data, from which w.x loses no digits
    """

    kernel: Kernel
    intercepts: Floats
    vectors: Matrix | None = None
    blocks: Blocks | None = None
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
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def _batch(self, X: Matrix, finish: Finish) -> list[NDArray[Any]]:
        n, step = X.shape[0], max(1, VALUES_AT_ONCE // len(self.intercepts))
        if self.w is not None:
            return [finish(self._linear(_take(X, part))) for part in tiles(n, step)]
        assert self.vectors is not None
        assert self.blocks is not None
        if self.kernel.name == "precomputed":
            return [finish(self._stored(_take(X, part))) for part in tiles(n, step)]
        if (few := self._few(X, self.blocks)) is not None:
            return [finish(few)]
        every = np.arange(self.vectors.shape[0])
        gram = gram_of(self.kernel, stacked(self.vectors, X))
        columns = np.arange(len(every), len(every) + n)
        if len(self.intercepts) == 1:  # `sums` has threads of its own, and a faster loop
            c = self.blocks.coefficients.ravel()
            return [finish((gram.sums(c, every, columns) + self.intercepts)[None])]

        def evaluate(part: slice) -> NDArray[Any]:
            at = columns[part]
            return finish(self._add_up(len(at), lambda c, of: gram.sums(c, every[of], at)))

        if self.kernel.name == "callable":  # the function may not be safe under threads
            return [evaluate(part) for part in tiles(n, step)]
        share = spans(n, n * len(every) * gram.nanoseconds, SINGLES)[0].stop
        return parallel_map(evaluate, tiles(n, min(step, share, 512)))

    def _few(self, X: Matrix, blocks: Blocks) -> Floats | None:
        """The values, if the rows are too few to repay a Gram matrix of them and the vectors."""
        (n, d), (m, lines) = X.shape, blocks.coefficients.shape
        if self.kernel.name == "callable" or not m or n * d > 8 * VALUES_AT_ONCE:
            return None
        entries = self._points.entries_per_row
        if not costs.few_rows(n, m * entries, m * lines, len(blocks.functions)):
            return None
        if (K := kernel_rows(self.kernel, self._points, dense(X))) is None:
            return None
        return _weigh(K, *blocks, self.intercepts).T

    @cached_property
    def _points(self) -> Points:
        assert self.vectors is not None
        return points_of(self.vectors)

    def _add_up(self, count: int, sums: Callable[[Floats, slice], Floats]) -> Floats:
        assert self.blocks is not None
        starts, functions, coefficients = self.blocks
        f = np.repeat(self.intercepts[:, None], count, axis=1)
        for own, (start, end) in zip(functions, pairwise(starts.tolist()), strict=True):
            f[own] += sums(coefficients[start:end].T, slice(start, end))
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
        if self.centre is None or not len(self.centre.columns):
            return weights, self.intercepts
        far = replace(self.centre, columns=np.arange(len(self.centre.columns)))
        planes = zip(dense(self.w[:, self.centre.columns]), self.intercepts, strict=True)
        return weights, np.array([far.to_centred(w, b) for w, b in planes])


def joined(expansions: Sequence[Any], numbers: Sequence[Any]) -> Expansion:
    """The functions of expansions with the same layout, one after another, over all their vectors.

    Vectors that have the same one of `numbers` are the same.
    """
    first, blocks = expansions[0], [each.blocks for each in expansions]
    groups, lines = first.blocks.functions.shape
    owners = np.concatenate([np.repeat(np.arange(groups), np.diff(own.starts)) for own in blocks])
    keys = np.concatenate(numbers)
    keys += owners * (keys.max(initial=0) + 1)
    _, kept, places = np.unique(keys, return_index=True, return_inverse=True)
    coefficients = np.zeros((len(kept), len(blocks), lines))
    sources = np.repeat(np.arange(len(blocks)), [len(own) for own in numbers])
    coefficients[places, sources] = np.concatenate([own.coefficients for own in blocks])
    functions = [first.blocks.functions + k * len(first.intercepts) for k in range(len(blocks))]
    layout = owners[kept].searchsorted(np.arange(groups + 1)), np.hstack(functions)
    return Expansion(
        first.kernel,
        np.concatenate([each.intercepts for each in expansions]),
        stacked(*(each.vectors for each in expansions))[kept],
        Blocks(*layout, coefficients.reshape(len(kept), len(blocks) * lines)),
    )


@compiled
def _weigh(
    K: Floats, starts: Indices, functions: Indices, coefficients: Floats, intercepts: Floats
) -> Floats:
    """Each function's value, for each row of kernel values."""
    f, sums = np.empty((len(K), len(intercepts))), np.empty(functions.shape[1])
    every = np.arange(len(coefficients))
    for row in range(len(K)):
        for function in range(len(intercepts)):
            f[row, function] = intercepts[function]
        for g in range(len(functions)):
            own = slice(starts[g], starts[g + 1])
            sums[:] = 0.0
            if len(sums) == 1:  # one function has all the vectors, and a long sum loses digits
                add_rows(coefficients, every[own], K[row, own], 0, sums)
            for s in range(own.start, own.stop if len(sums) > 1 else 0):
                value = K[row, s]
                for line in range(len(sums)):
                    sums[line] += value * coefficients[s, line]
            for line in range(len(sums)):
                f[row, np.uint64(functions[g, line])] += sums[line]
    return f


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


def _take(X: Matrix, part: slice) -> Matrix:
    return X if part.start == 0 and part.stop >= X.shape[0] else X[part]  # a sparse slice copies
