"""One SVM, checked and ready for any formulation."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Frozen, Indices, Matrix, narrowed, read_only
from qpsvm.common.caching import cached_property
from qpsvm.common.messages import python_only
from qpsvm.kernels.centring import Centred, centred
from qpsvm.kernels.convexity import (
    WITHOUT_BOUNDS,
    CheckedGram,
    checked_gram,
)
from qpsvm.kernels.data_gram import gram_of
from qpsvm.kernels.duplicates import first_equal_rows
from qpsvm.kernels.formulas import Kernel, make_kernel
from qpsvm.kernels.gram import Gram, KeptGram
from qpsvm.kernels.points import points_of
from qpsvm.problems.families import FAMILIES
from qpsvm.problems.families.family import Parameters
from qpsvm.problems.terms import Terms

LINEAR_WIDTH = 2**27


class Problem(Frozen):
    """An SVM of any family. By default: minimise 1/2 |w|^2 + sum_i C_i max(0, 1 - y_i f(x_i)).

    Parameters
    ----------
    X : array, sparse matrix or DataFrame of shape (n, d), or (n, n) for a precomputed kernel
        It is never changed. It is not copied either, so leave it alone while the problem is in use.
    y : array of shape (n,)
        Any two labels, of which the larger is the positive class. For a regression, its targets.
        A one-class problem ignores it.
    C : float
        C_i is C x class weight x sample weight. `math.inf` is the hard margin.
    kernel : "linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed" or a function
        A function takes two matrices of rows and returns their matrix of kernel values.
    gamma, degree, coef0
        As in scikit-learn, except that `gamma="scale"` counts sample weights.
    sample_weight : array of shape (n,), optional
        A row of weight zero takes no part, but keeps its number.
    class_weight : dict or "balanced", optional
    family : "c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr" or "quantile"
    epsilon, nu, quantile : float
        Each is read by the families that have it in their name. "one_class" reads nu.
    squared : bool
        Square the loss, in "c_svc" and "epsilon_svr".
    intercept : "free", "penalised" or "none"
        A penalised one adds (b / intercept_scaling)^2 / 2 to the objective, as in LIBLINEAR.
    assume_psd : bool
        Skip the check of a kernel that is not known to be positive semidefinite.
    allow_indefinite : bool
        Take a kernel that fails that check, or has too many rows for it, as LIBSVM does. Then
        there are no bounds, and the best status is `kkt`. The loss must be plain, and C finite.

    Attributes
    ----------
    y : the signs, -1.0 and +1.0, of the labels `classes[0]` and `classes[1]`. Or the targets.
    terms : the general problem that the family poses
    upper : C_i, the factor on each row's loss
    rows : the numbers of the rows that have weight
    convexity : why the dual is convex: "known", "checked" or "assumed". Or why it may not be:
        "indefinite" or "unchecked".
    delta : what was added to the diagonal of a rounded Gram matrix to make it so

    A problem cannot be changed. `with_C` makes another.
    """

    X: Matrix
    n: int
    columns: tuple[Any, ...] | None
    classes: NDArray[Any] | None
    y: Floats
    family: str
    parameters: Parameters
    weights: Floats
    terms: Terms
    kernel: Kernel
    convexity: str
    allow_indefinite: bool
    _checked: CheckedGram | None

    def __init__(
        self,
        X: Any,
        y: Any = None,
        C: float = 1.0,
        kernel: Any = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        sample_weight: Any = None,
        class_weight: Mapping[Any, float] | str | None = None,
        *,
        family: str = "c_svc",
        epsilon: float = 0.1,
        nu: float = 0.5,
        quantile: float = 0.5,
        squared: bool = False,
        intercept: str = "free",
        intercept_scaling: float = 1.0,
        assume_psd: bool = False,
        allow_indefinite: bool = False,
        **unknown: Any,
    ) -> None:
        inputs.refuse_unknown(unknown, Problem)
        precomputed = str(getattr(kernel, "name", kernel)) == "precomputed"
        columns = tuple(X.columns) if hasattr(X, "columns") and not precomputed else None
        X = inputs.matrix(X, check_values=not precomputed)  # `checked_matrix` reads it anyway
        n = X.shape[0]
        task = FAMILIES[inputs.choice(family, FAMILIES, "family")].task
        if task == "classification":
            classes, y = inputs.labels(y, n)
        else:
            classes, y = None, inputs.targets(y, n) if task == "regression" else np.ones(n)
        self._set(columns=columns, X=X, n=n, classes=classes, y=y, family=family)
        weights = counts = inputs.sample_weights(sample_weight, n)
        if class_weight is not None:
            if classes is None:
                raise ValueError(f"The {family} family has no classes for class_weight to weigh.")
            side = (y > 0).astype(np.intp)
            totals = np.bincount(side, counts)
            weights = counts * inputs.class_weights(class_weight, classes.tolist(), totals)[side]
        self._pose(
            Parameters(C, epsilon, nu, quantile, squared, intercept, intercept_scaling), weights
        )
        kernel = make_kernel(
            kernel, gamma, degree, coef0, X, None if sample_weight is None else counts
        )
        self._set(
            kernel=kernel, convexity="known", _checked=None, allow_indefinite=allow_indefinite
        )
        if self.linear and X.shape[1] > LINEAR_WIDTH:
            raise ValueError(
                f"A linear model has a weight for each column, and is limited to {LINEAR_WIDTH:,}; "
                f"X has {X.shape[1]:,}. Leave out the empty ones, or hash to fewer."
            )
        if kernel.name == "poly" and not self.gram.magnitudes.max() < inputs.LARGEST_VALUE:
            raise ValueError(
                "The polynomial kernel overflows"
                + python_only(f" at row {self.gram.magnitudes.argmax()}")
                + ". Lower gamma or degree, or scale the data."
            )
        if not kernel.is_known_psd:
            balanced = self.terms.balanced
            checked = checked_gram(kernel, X, self.rows, balanced, allow_indefinite, assume_psd)
            self._set(_checked=checked, convexity=checked.convexity if checked else "assumed")
            self._refuse_unbounded()

    def _set(self, **values: Any) -> None:
        self.__setstate__(values)

    def _pose(self, given: Parameters, weights: Floats) -> None:
        family = FAMILIES[self.family]
        if given.squared and "squared" not in family.parameters:
            raise ValueError(f"The {family.name} family has no squared loss.")
        if given.intercept != "free" and "intercept" not in family.parameters:
            raise ValueError(f"The {family.name} family needs a free intercept.")
        self._set(parameters=given, weights=weights.copy())
        self._refuse_weightless(weights)
        self._set(terms=family.pose(self.y, self.weights, given))
        if len(self.terms.rows) < self.n:
            self._refuse_weightless(self.terms.prices)  # they may have underflowed

    def _refuse_weightless(self, weights: Floats) -> None:
        if weights.all():
            return
        if self.classes is None and not weights.any():
            raise ValueError("Every row has weight zero.")
        for sign, label in zip(
            (-1, 1), [] if self.classes is None else self.classes.tolist(), strict=False
        ):
            if not weights[self.y == sign].any():
                raise ValueError(
                    f"Every row of class {label!r} has weight zero, which leaves at most one class."
                )

    def _refuse_unbounded(self) -> None:
        if not self.convex and (self.terms.hard or self.terms.squared):
            raise ValueError(
                "A hard margin or a squared loss needs a positive semidefinite kernel, or the "
                f"multipliers may grow without end, and this one is {self.convexity}. "
                "Use a finite C and the plain loss."
            )

    def with_C(self, C: float, weights: Floats | None = None) -> "Problem":
        """The same data and kernel at another C, sharing all that was worked out about them.

        `weights` multiplies each row's weight: zeros hold rows out, as for cross-validation.
        """
        other = self._twin()
        weights = self.weights * inputs.sample_weights(weights, self.n)
        other._pose(replace(self.parameters, C=C), weights)
        other._refuse_unbounded()
        return other

    def with_parameters(self, **changes: Any) -> "Problem":
        """The same data, kernel and family, with some `Parameters` changed."""
        other = self._twin()
        other._pose(replace(self.parameters, **changes), self.weights)
        other._refuse_unbounded()
        return other

    def without_tube(self) -> "Problem":
        """The same regression, with epsilon held at 0."""
        other = self._twin()
        other._set(family="epsilon_svr")
        other._pose(replace(self.parameters, epsilon=0.0), self.weights)
        return other

    def with_centred(self, shared: Centred) -> "Problem":
        """The same problem, given what `centred` would work out."""
        other = self._twin()
        other._set(centred=shared)
        return other

    def with_gram_kept(self, K: Floats | None = None) -> "Problem":
        """The same problem, holding its whole Gram matrix in memory. K is what `gram` stored."""
        other, kept = self._twin(), KeptGram(self.gram, K)
        other._set(_checked=CheckedGram(kept, kept))
        return other

    def as_indefinite(self) -> "Problem | None":
        """The problem without its shift or its assumption of convexity, if that is allowed."""
        doubtful = self.delta or self.convexity == "assumed"
        if not (self.allow_indefinite and doubtful) or self.terms.hard or self.terms.squared:
            return None
        other, given = self._twin(), self.given_gram
        other._set(_checked=CheckedGram(given, given), convexity="indefinite")
        return other

    def with_features(self, features: Floats) -> "Problem":
        """The same losses, with a linear kernel on these columns in place of the kernel."""
        other = Problem.__new__(Problem)
        other._set(**self.__getstate__())
        other._set(X=features, columns=None, kernel=Kernel("linear"), _checked=None)
        return other

    def _twin(self) -> "Problem":
        other = Problem.__new__(Problem)
        vars(other).update(vars(self))
        return other

    @property
    def C(self) -> float:
        return self.parameters.C

    @property
    def upper(self) -> Floats:
        return self.terms.prices

    @property
    def rows(self) -> Indices:
        return self.terms.rows

    @property
    def hard_margin(self) -> bool:
        return self.terms.hard

    @property
    def convex(self) -> bool:
        """Whether the dual is taken to be so, which the bounds need."""
        return self.convexity not in WITHOUT_BOUNDS

    @property
    def linear(self) -> bool:
        return self.kernel.name == "linear"

    @cached_property
    def centred(self) -> Centred:
        """The data as a linear kernel should see it."""
        return centred(self.X, may_move=self.terms.balanced)

    @property
    def gram(self) -> Gram:
        """The Gram matrix to solve with. A linear kernel's is that of `centred.X`."""
        return self._checked.gram if self._checked else self._formula

    @property
    def given_gram(self) -> Gram:
        """The Gram matrix that predicts. It is `gram`, unless that had to be repaired."""
        return self._checked.given if self._checked else self._formula

    @property
    def delta(self) -> float:
        return self._checked.delta if self._checked else 0.0

    @cached_property
    def _formula(self) -> Gram:
        return gram_of(self.kernel, self.centred.compact if self.linear else self.X)

    @cached_property
    def first_equal(self) -> Indices:
        """For each row, the first row known to have the same kernel values."""
        if self.kernel.name in ("precomputed", "callable") or self.delta:
            return read_only(np.arange(self.n))
        return read_only(first_equal_rows(points_of(narrowed(self.X))))

    def opposite_twins(self) -> Indices | None:
        """Two equal rows with opposite signs, which no kernel separates."""
        sides = [self.rows[self.terms.signs[self.rows] == sign] for sign in (1, -1)]
        _, i, j = np.intersect1d(*(self.first_equal[rows] for rows in sides), return_indices=True)
        return np.sort([sides[0][i[0]], sides[1][j[0]]]) if len(i) else None

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is quick to work out again."""
        derived = {"centred", "first_equal", "_formula"}
        return {name: value for name, value in vars(self).items() if name not in derived}

    def __repr__(self) -> str:
        given, usual = vars(self.parameters), {"squared": False, "intercept": "free"}
        shown = {"kernel": self.kernel.name} | (
            {} if self.family == "c_svc" else {"family": self.family}
        )
        shown |= {n: given[n] for n in FAMILIES[self.family].parameters if given[n] != usual.get(n)}
        words = (f"{n}={v:g}" if isinstance(v, float) else f"{n}={v!r}" for n, v in shown.items())
        return f"Problem({self.n} x {self.X.shape[1]}, {', '.join(words)})"


def expect_problem(problem: Any) -> None:
    if not isinstance(problem, Problem):
        raise ValueError(f"Expected a qpsvm.Problem(X, y, ...), not {type(problem).__name__}.")
