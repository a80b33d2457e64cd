"""A trained classifier of any number of classes, and its predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Indices, Matrix, dense
from qpsvm.common.caching import cached_property
from qpsvm.data.dataset import Schema
from qpsvm.kernels import expansion
from qpsvm.kernels.centring import Centred, centred, shifted
from qpsvm.kernels.formulas import Kernel
from qpsvm.kernels.gram import tiles
from qpsvm.models import pairs
from qpsvm.models.certificates import PairCertificate
from qpsvm.models.checked import Checked
from qpsvm.models.scaling import Scaling
from qpsvm.numerics.threads import parallel_map, spans

VALUES_AT_ONCE = 1 << 22  # decision values that a thread holds

Finish = Callable[[Floats], NDArray[Any]]  # from the pairs' values to results, column by column


@dataclass(frozen=True, eq=False, repr=False)
class Model(Checked):
    """An SVM for each pair of classes, over shared support vectors. See `pairs` for their order.

    It cannot be changed: its arrays are read-only, and parts that do not fit are refused.

    Attributes
    ----------
    classes : the labels, ascending
    vectors : the support vectors after scaling, grouped by class. No columns if precomputed.
    owners : the class of each support vector, as a position in `classes`
    support : the training row of each support vector, where that is known
    alpha : alpha[c, s] is the multiplier of vector s in the pair of its own class and class c
    intercepts : b for each pair
    w : a linear model's weights, a row for each pair. It predicts with these.
    precedence : the classes in the order in which they win a tied vote
    break_ties : whether a tied vote goes to the most confident class instead
    """

    classes: NDArray[Any]
    kernel: Kernel
    n_features: int
    vectors: Matrix
    owners: Indices
    support: Indices | None
    alpha: Floats
    intercepts: Floats
    w: Matrix | None
    precedence: Indices
    C: float | None = None
    class_weights: Floats | None = None
    certificates: tuple[PairCertificate, ...] = ()
    scaling: Scaling | None = None
    schema: Schema | None = None
    feature_names: tuple[str, ...] | None = None
    break_ties: bool = False

    def __post_init__(self) -> None:
        try:
            self._freeze_arrays()
            self._check_positions()
        except (TypeError, ValueError) as error:
            raise ValueError(f"The parts of the model do not fit together: {error}.") from error

    def _freeze_arrays(self) -> None:
        k, m, d = len(self.classes), len(self.owners), self.n_features
        p, precomputed = k * (k - 1) // 2, self.kernel.name == "precomputed"
        self._freeze("classes", k, dtype=None)
        self._freeze("vectors", m, 0 if precomputed else d)
        self._freeze("owners", m, dtype=np.intp)
        self._freeze("alpha", k, m)
        self._freeze("intercepts", p)
        self._freeze("precedence", k, dtype=np.intp)
        if precomputed or self.support is not None:
            self._freeze("support", m, dtype=np.intp)
        if self.kernel.name == "linear":
            self._freeze("w", p, d)
        elif self.w is not None:
            raise ValueError("only a linear model has w")
        if self.class_weights is not None:
            self._freeze("class_weights", k)
        if self.scaling and len(self.scaling.mean) != d:
            raise ValueError(f"scaling must cover {d} features")
        if self.feature_names and len(self.feature_names) != d:
            raise ValueError(f"feature_names must name {d} features")
        if len(self.certificates) not in (0, p):
            raise ValueError("certificates must have one entry for each pair")

    def _check_positions(self) -> None:
        k, owners, support = len(self.classes), self.owners, self.support
        if k < 2:
            raise ValueError("it needs at least two classes")
        if sorted(self.precedence.tolist()) != list(range(k)):
            raise ValueError("precedence must list each class once")
        if not len(owners):
            return
        if owners[0] < 0 or owners[-1] >= k or (owners[1:] < owners[:-1]).any():
            raise ValueError("owners is out of range, or out of order")
        limit = self.n_features if self.kernel.name == "precomputed" else np.inf
        if support is not None and not 0 <= support.min() <= support.max() < limit:
            raise ValueError("support is out of range")

    @property
    def serials(self) -> Indices:
        """The number that LIBSVM's layout of a kernel matrix gives each vector's training row."""
        assert self.support is not None
        numbers = self.schema.serials if self.schema else ()
        return np.array(numbers)[self.support] if numbers else self.support + 1

    @property
    def n_support(self) -> Indices:
        return np.bincount(self.owners, minlength=len(self.classes))

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each row."""
        if self.break_ties and len(self.classes) > 2:
            return self.classes[self.decision_function(X).argmax(axis=1)]
        return self.classes[self._evaluate(X, lambda f: pairs.winners(f, self.precedence))]

    def decision_function(self, X: Any) -> Floats:
        """f(x) for two classes, positive for `classes[1]`. For more, a score for each class."""
        if len(self.classes) == 2:
            return self.pair_values(X)[:, 0]
        return self._evaluate(X, lambda f: pairs.class_scores(f, self.precedence))

    def pair_values(self, X: Any) -> Floats:
        """f(x) for each row and each pair."""
        return self._evaluate(X, lambda f: f)

    def widened(self, width: int) -> "Model":
        """The same model for `width` features, of which the new ones were zero in training."""
        if width <= self.n_features:
            return self
        stored = self.kernel.name != "precomputed"
        return replace(
            self,
            n_features=width,
            vectors=_padded(self.vectors, width) if stored else self.vectors,
            w=None if self.w is None else _padded(self.w, width),
            scaling=self.scaling and self.scaling.widened(width),
            feature_names=None,
        )

    def matched_with(self, X: Any) -> tuple["Model", Matrix]:
        """The model and X, checked and with the same columns. X is not yet scaled."""
        if self.feature_names and hasattr(X, "columns"):
            if missing := [name for name in self.feature_names if name not in X.columns]:
                raise ValueError(f"X lacks columns that the model was trained on: {missing[:8]}.")
            X = X[list(self.feature_names)]
        model = self
        if self.schema and self.schema.index_base is not None:  # LIBSVM text has no set width
            X = inputs.matrix(X)
            model = self.widened(X.shape[1])
            if self.kernel.name != "precomputed":
                return model, _padded(X, self.n_features)
        return model, expansion.new_rows(X, model.n_features, self.kernel)

    def _evaluate(self, X: Any, finish: Finish) -> NDArray[Any]:
        model, X = self.matched_with(X)
        parts = []
        for batch in tiles(X.shape[0], expansion.BATCH):
            rows = _take(X, batch)
            rows = model.scaling.apply(rows) if model.scaling else rows
            parts += model._evaluate_batch(rows, finish)
        return np.concatenate(parts)

    def _evaluate_batch(self, X: Matrix, finish: Finish) -> list[NDArray[Any]]:
        n, count = X.shape[0], len(self.classes)
        step = max(1, VALUES_AT_ONCE // count**2)
        if self.w is not None:
            return [finish(self._linear_values(_take(X, part))).T for part in tiles(n, step)]
        if self.kernel.name == "precomputed":
            return [finish(self._stored_values(_take(X, part))).T for part in tiles(n, step)]
        gram, columns = expansion.joint_gram(self.kernel, self.vectors, X)
        every = np.arange(len(self.owners))
        if count == 2:
            coefficients = self.alpha[0] - self.alpha[1]
            return [finish((gram.sums(coefficients, every, columns) + self.intercepts)[None]).T]

        def evaluate(part: slice) -> NDArray[Any]:
            sums = [gram.sums(self.alpha[:, of], every[of], columns[part]) for of in self._blocks]
            return finish(self._pair_up(np.stack(sums))).T

        if self.kernel.name == "callable":  # the function may not be safe under threads
            return [evaluate(part) for part in tiles(n, step)]
        share = spans(n, n * len(every) * gram.nanoseconds, 64)[0].stop
        return parallel_map(evaluate, tiles(n, min(step, share, 512)))

    @cached_property
    def _blocks(self) -> list[slice]:
        ends = np.cumsum(self.n_support).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    def _pair_up(self, sums: Floats) -> Floats:
        """The pairs' values, from sums[i, j]: what class i's vectors give against class j."""
        earlier, later = np.triu_indices(len(sums), 1)
        return sums[later, earlier] - sums[earlier, later] + self.intercepts[:, None]

    def _stored_values(self, K: Matrix) -> Floats:
        values = K[:, self.support]
        return self._pair_up(
            np.stack([self.alpha[:, of] @ dense(values[:, of]).T for of in self._blocks])
        )

    def _linear_values(self, X: Matrix) -> Floats:
        centre, weights, intercepts = self._hyperplanes
        return (dense(shifted(X, centre.columns, centre.origin) @ weights) + intercepts).T

    @cached_property
    def _hyperplanes(self) -> tuple[Centred, Matrix, Floats]:
        """A column of weights for each pair, and intercepts for data moved near the origin."""
        assert self.w is not None
        centre = Centred(self.vectors, np.empty(0, np.intp), np.empty(0))
        centre = centred(self.vectors) if len(self.owners) else centre
        far = replace(centre, columns=np.arange(len(centre.columns)))
        planes = zip(dense(self.w[:, centre.columns]), self.intercepts, strict=True)
        small = isinstance(self.w, np.ndarray) or np.prod(self.w.shape) <= VALUES_AT_ONCE
        weights = np.ascontiguousarray(dense(self.w).T) if small else sparse.csr_array(self.w.T)
        return centre, weights, np.array([far.to_centred(w, b) for w, b in planes])

    def __repr__(self) -> str:
        return (
            f"Model({len(self.classes)} classes, {self.n_features} features, "
            f"kernel={self.kernel.name!r}, {len(self.owners)} support vectors)"
        )


def _take(X: Matrix, part: slice) -> Matrix:
    return X if part.start == 0 and part.stop >= X.shape[0] else X[part]  # a sparse slice copies


def _padded(X: Matrix, width: int) -> Matrix:
    if width <= X.shape[1]:
        return X
    rows = sparse.csr_array(X)
    return sparse.csr_array((rows.data, rows.indices, rows.indptr), shape=(X.shape[0], width))
