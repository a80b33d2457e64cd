"""One two-class SVM, checked and ready for any formulation."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np

from qpsvm.core import inputs
from qpsvm.core.arrays import Floats, Indices, read_only
from qpsvm.core.caching import cached_property
from qpsvm.core.centring import Centred, centred
from qpsvm.core.convexity import CHECK_LIMIT, refuse_past_limit, stored_gram
from qpsvm.core.data_gram import gram_of
from qpsvm.core.duplicates import first_equal_rows
from qpsvm.core.gram import Gram, KeptGram
from qpsvm.core.kernels import make_kernel
from qpsvm.core.points import points_of

LINEAR_WIDTH = 2**27

Convexity = Literal["known", "checked", "assumed"]


class Problem:
    """Minimise 1/2 |w|^2 + sum_i C_i max(0, 1 - y_i f(x_i)), where f(x) = w.phi(x) + b.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame of shape (n, d), or (n, n) for a precomputed kernel
        It is never changed. It is not copied either, so leave it alone while the problem is in use.
    y : array of shape (n,)
        Any two labels. The larger is the positive class.
    C : float
        C_i is C x class weight x sample weight. `math.inf` is the hard margin.
    kernel : "linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed" or a function
        A function takes two matrices of rows and returns their matrix of kernel values.
    gamma, degree, coef0
        As in scikit-learn, except that `gamma="scale"` counts sample weights.
    sample_weight : array of shape (n,), optional
        A row of weight zero takes no part, but keeps its number.
    class_weight : dict or "balanced", optional
    assume_psd : bool
        Skip the check of a kernel that is not known to be positive semidefinite.

    Attributes
    ----------
    y : the signs, -1.0 and +1.0, of the labels `classes[0]` and `classes[1]`
    upper : C_i for each row, the upper bound of its multiplier
    rows : the numbers of the rows that have weight
    convexity : why the dual is convex: "known", "checked" or "assumed"
    delta : what was added to the diagonal of a float32 Gram matrix to make it so
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float = 1.0,
        kernel: Any = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        sample_weight: Any = None,
        class_weight: Mapping[Any, float] | str | None = None,
        *,
        assume_psd: bool = False,
        **unknown: Any,
    ) -> None:
        inputs.refuse_unknown(unknown, Problem)
        precomputed = str(getattr(kernel, "name", kernel)) == "precomputed"
        self.columns = list(X.columns) if hasattr(X, "columns") and not precomputed else None
        self.X = inputs.matrix(X, check_values=not precomputed)  # `stored_gram` reads it anyway
        self.n: int = self.X.shape[0]
        self.classes, signs = inputs.labels(y, self.n)
        self.y = read_only(signs)
        counts = inputs.sample_weights(sample_weight, self.n)
        weights = counts
        if class_weight is not None:
            side = (signs > 0).astype(np.intp)
            totals = np.bincount(side, counts)
            weights = (
                counts * inputs.class_weights(class_weight, self.classes.tolist(), totals)[side]
            )
        self._set_bounds(C, weights)
        self.kernel = make_kernel(
            kernel, gamma, degree, coef0, self.X, None if sample_weight is None else counts
        )
        if self.linear and self.X.shape[1] > LINEAR_WIDTH:
            raise ValueError(
                f"A linear model has a weight for each column, and is limited to {LINEAR_WIDTH:,}; "
                f"X has {self.X.shape[1]:,}. Leave out the empty ones, or hash to fewer."
            )
        self.convexity: Convexity = "known"
        self.delta = 0.0
        if not self.kernel.is_known_psd:
            self._establish_convexity(assume_psd)
        elif self.kernel.name == "poly" and not self.gram.magnitudes.max() < inputs.LARGEST_VALUE:
            raise ValueError(
                f"The polynomial kernel overflows at row {self.gram.magnitudes.argmax()}. "
                "Lower gamma or degree, or scale the data."
            )

    def _set_bounds(self, C: float, weights: Floats) -> None:
        self.C, self.weights = inputs.positive(C, "C", infinite=True), read_only(weights.copy())
        self.upper = read_only(np.where(weights > 0, self.C, 0.0) * weights)
        self.rows: Indices = np.flatnonzero(self.upper)
        signs = self.y[self.rows] if len(self.rows) < self.n else self.y
        for sign, label in zip((-1, 1), self.classes.tolist(), strict=True):
            if not (signs == sign).any():
                raise ValueError(
                    f"Every row of class {label!r} has weight zero, which leaves at most one class."
                )
        if not (self.hard_margin or self.upper.max() < inputs.LARGEST_VALUE):
            raise ValueError(
                f"C times a row's weight must be below {inputs.LARGEST_VALUE:g}. "
                "For the hard margin, pass C=math.inf."
            )

    def _establish_convexity(self, assume_psd: bool) -> None:
        self.convexity = "assumed" if assume_psd else "checked"
        if not assume_psd:
            refuse_past_limit(len(self.rows) if self.kernel.name == "precomputed" else self.n)
        if self.kernel.name == "precomputed":
            self.gram, self.delta = stored_gram(self.X, self.rows, assume_psd)
        elif not assume_psd or (self.kernel.name == "callable" and self.n <= CHECK_LIMIT):
            self.gram, self.delta = stored_gram(self.gram.block(), self.rows, assume_psd)

    def with_C(self, C: float, weights: Floats | None = None) -> "Problem":
        """The same data and kernel at another C, sharing all that was worked out about them.

        `weights` multiplies each row's weight: zeros hold rows out, as for cross-validation.
        """
        other = Problem.__new__(Problem)
        vars(other).update(vars(self))
        other._set_bounds(C, self.weights * inputs.sample_weights(weights, self.n))
        return other

    @property
    def hard_margin(self) -> bool:
        return math.isinf(self.C)

    @property
    def linear(self) -> bool:
        return self.kernel.name == "linear"

    @cached_property
    def centred(self) -> Centred:
        """The data as a linear kernel should see it."""
        return centred(self.X)

    @cached_property
    def gram(self) -> Gram:
        """The Gram matrix. A linear kernel's is that of `centred.X`."""
        return gram_of(self.kernel, self.centred.compact if self.linear else self.X)

    @contextmanager
    def gram_kept(self) -> Iterator[None]:
        """Hold the whole Gram matrix in memory for a while, for solver and verifier alike."""
        kept = self.gram = self.gram if isinstance(self.gram, KeptGram) else KeptGram(self.gram)
        try:
            yield
        finally:
            self.gram = kept.source

    @cached_property
    def first_equal(self) -> Indices:
        """For each row, the first row known to have the same features."""
        if self.kernel.name == "precomputed" or self.delta:
            return np.arange(self.n)
        return first_equal_rows(points_of(self.X))

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is quick to work out again."""
        derived = {"centred", "first_equal"} | ({"gram"} if self.kernel.is_known_psd else set())
        return {name: value for name, value in vars(self).items() if name not in derived}

    def __repr__(self) -> str:
        return f"Problem({self.n} x {self.X.shape[1]}, kernel={self.kernel.name!r}, C={self.C:g})"


def expect_problem(problem: Any) -> None:
    if not isinstance(problem, Problem):
        raise ValueError(f"Expected a qpsvm.Problem(X, y, ...), not {type(problem).__name__}.")
