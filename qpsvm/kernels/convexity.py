"""Is it a kernel? The dual is convex only if the Gram matrix is semidefinite.

A `balanced` problem, whose multipliers sum to zero, needs that only of vectors that do so too.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.arrays import TINY, Floats, Indices, Matrix, dense, read_only
from qpsvm.common.messages import Message, argument, python_only
from qpsvm.kernels.data_gram import gram_of
from qpsvm.kernels.formulas import Kernel, make_kernel
from qpsvm.kernels.gram import Gram, KeptGram, RoundedGram, StoredGram
from qpsvm.numerics.compiled import compiled
from qpsvm.numerics.threads import parallel_map

_ASSUME = argument("assume_psd", True) + "."
CHECK_LIMIT = 10_000  # rows; the check is cubic
SAMPLE = 128  # rows on which a formula is tried first
# Relative errors in a Gram matrix: plain rounding, what cancellation in the making of it can
# leave, float32's rounding, and that of five printed digits.
ROUNDING, CANCELLED, SINGLE, PRINTED = 2.0**-48, 1e-10, 2.0**-19, 1e-5

# The values of `convexity` under which the KKT conditions can be verified, and no bound.
WITHOUT_BOUNDS = ("indefinite", "unchecked")


@dataclass(frozen=True)
class KernelCheck:
    """What `check_kernel` found.

    `least_eigenvalue` is the least value of c'Kc over unit vectors c that sum to zero, and
    `witness` is such a c if the value is more negative than rounding explains.
    """

    symmetric: bool
    asymmetry: float
    least_eigenvalue: float
    witness: Floats | None

    @property
    def positive_semidefinite(self) -> bool:
        return self.symmetric and self.witness is None

    def __bool__(self) -> bool:
        return self.positive_semidefinite


def check_kernel(
    X: Any, kernel: Any = "precomputed", gamma: Any = "scale", degree: int = 3, coef0: float = 0.0
) -> KernelCheck:
    """Check a Gram matrix, or a kernel on the rows of X, for use in an SVM."""
    X = inputs.matrix(X)
    refuse_past_limit(X.shape[0])
    settled = make_kernel(kernel, gamma, degree, coef0, X)
    with np.errstate(all="ignore"):  # `_extremes` reports an overflow
        K = _square(X) if settled.name == "precomputed" else gram_of(settled, X).block()
    (largest, asymmetry), precision = _extremes(K), _precision(K)
    K = (K + K.T) / 2
    least, vector = _least_eigenpair(K, True)
    witness = None if is_semidefinite(K, precision, True) else vector
    return KernelCheck(asymmetry <= 16 * precision * largest, asymmetry, least, witness)


def repair_kernel(K: Any, method: str = "clip") -> Floats:
    """A positive semidefinite stand-in for K, which poses a different problem.

    "clip" sets negative eigenvalues to zero. "shift" adds the least multiple of the identity.
    """
    K = _square(inputs.matrix(K, "K"))
    values, vectors = np.linalg.eigh((K + K.T) / 2)
    if inputs.choice(method, ("clip", "shift"), "method") == "shift":
        return (K + K.T) / 2 + max(0.0, -values[0]) * np.eye(len(K))
    root = vectors * np.sqrt(values.clip(0))
    return root @ root.T


def refuse_past_limit(rows: int) -> None:
    if rows > CHECK_LIMIT:
        raise ValueError(
            f"Checking that this kernel is positive semidefinite takes cubic time, and is limited "
            f"to {CHECK_LIMIT:,} rows; there are {rows:,}. If you know that it is, pass " + _ASSUME
        )


class CheckedGram(NamedTuple):
    """A Gram matrix fit to solve with, and the one that predicts, which is usually the same.

    They differ where `gram` had to be made symmetric, or to have `delta` added to its diagonal.
    """

    gram: Gram
    given: Gram
    convexity: str = "checked"
    delta: float = 0.0


def checked_gram(
    kernel: Kernel, X: Matrix, rows: Indices, balanced: bool, lenient: bool, assume_psd: bool
) -> CheckedGram | None:
    """The matrix of a kernel that needs a check, or None if its formula is taken on trust."""
    n, rows = X.shape[0], rows.copy()
    if not (assume_psd or lenient):
        refuse_past_limit(len(rows) if kernel.name == "precomputed" else n)
    if kernel.name == "precomputed":
        return checked_matrix(X, rows, balanced, lenient, assume_psd)
    if kernel.name == "callable" and (n <= CHECK_LIMIT or not assume_psd):
        K = gram_of(kernel, X).block().T.copy()
        return checked_matrix(K, rows, balanced, lenient, assume_psd)
    return None if assume_psd else checked_formula(gram_of(kernel, X), rows, balanced, lenient)


def checked_formula(source: Gram, rows: Indices, balanced: bool, lenient: bool) -> CheckedGram:
    """A built-in kernel's matrix, checked on `rows`. Its values keep their error bounds.

    One that fails is refused, unless `lenient`.
    """
    if lenient and len(rows) > 2 * SAMPLE:
        sample = np.random.default_rng(0).choice(rows, SAMPLE, replace=False)
        if not is_semidefinite(source.block(sample), 100 * CANCELLED, balanced):
            return CheckedGram(source, source, "indefinite")
    if lenient and source.size > CHECK_LIMIT:
        return CheckedGram(source, source, "unchecked")
    given = KeptGram(source)
    _extremes(given.K)
    delta = _needed_shift(_among(given.K, rows), rows, balanced, lambda: CANCELLED, lenient)
    if delta is None:
        return CheckedGram(given, given, "indefinite")
    shifted = KeptGram(source, _shifted(given.K, delta), delta) if delta else given
    return CheckedGram(shifted, given, "checked", delta)


def checked_matrix(
    matrix: Any, rows: Indices, balanced: bool, lenient: bool, assume_psd: bool
) -> CheckedGram:
    """A matrix of the user's, checked on `rows`. Row i holds the values that predict for row i."""
    K = given = _square(matrix)
    largest, asymmetry = _extremes(K)
    doubt = asymmetry
    if asymmetry > 16 * ROUNDING * largest:
        if asymmetry > 16 * (PRINTED if lenient else _precision(K)) * largest:
            i, j = np.unravel_index(np.abs(K - K.T).argmax(), K.shape)
            raise ValueError(
                f"The Gram matrix is not symmetric: K[{i}, {j}] is {K[i, j]:.17g} but "
                f"K[{j}, {i}] is {K[j, i]:.17g}. If that is noise, pass (K + K.T) / 2."
            )
        K, doubt = (K + K.T) / 2, 0.0
    squares, delta = np.full(len(K), largest), 0.0
    convexity = "assumed" if assume_psd else "unchecked"
    if not assume_psd and len(rows) <= CHECK_LIMIT:
        weighted = _among(K, rows)
        needed = _needed_shift(weighted, rows, balanced, lambda: _precision(given), lenient)
        convexity, delta = ("indefinite", 0.0) if needed is None else ("checked", needed)
        if needed is not None:
            squares[rows] = _row_sizes(weighted)
    by_columns = given if K is given else np.ascontiguousarray(given.T)
    stored = StoredGram(by_columns, np.sqrt(squares + asymmetry), doubt)
    if K is not given:
        gram: Gram = RoundedGram(_shifted(K, delta), np.sqrt(squares + delta))
    else:
        gram = KeptGram(stored, _shifted(K, delta), delta) if delta else stored
    return CheckedGram(gram, stored, convexity, delta)


def looks_semidefinite(gram: Gram, rows: Indices, balanced: bool) -> bool:
    """Whether a block is so, allowing for values that were printed to a few digits."""
    return is_semidefinite(gram.block(rows), PRINTED, balanced)


def _among(K: Floats, rows: Indices) -> Floats:
    return K if len(rows) == len(K) else K[np.ix_(rows, rows)]


def _shifted(K: Floats, delta: float) -> Floats:
    if delta:
        K = K.copy()
        K[np.diag_indices_from(K)] += delta
    return K


def _row_sizes(K: Floats) -> Floats:
    return np.maximum(K.max(axis=1), -K.min(axis=1))


def is_semidefinite(K: Floats, precision: float, balanced: bool) -> bool:
    """Whether K is so, but for errors of this size relative to each row's own."""
    from scipy.linalg.lapack import dpotrf

    sizes, trial = _row_sizes(K), K.copy()
    if balanced:  # seen from one of its points, such a kernel is semidefinite everywhere
        trial -= K[origin := sizes.argmin()]
        trial -= trial[:, [origin]]
    trial[np.diag_indices_from(K)] += 8 * math.sqrt(len(K)) * precision * sizes + 1e-300
    return bool(dpotrf(trial.T, overwrite_a=True, clean=False)[1] == 0)


def _needed_shift(
    K: Floats, rows: Indices, balanced: bool, precision: Callable[[], float], lenient: bool
) -> float | None:
    """The least delta for which K + delta I is semidefinite to within plain rounding.

    If rounding does not explain it, K is refused or, if `lenient`, the result is None.
    """
    if is_semidefinite(K, ROUNDING, balanced):
        return 0.0
    explained = is_semidefinite(K, precision(), balanced)
    if lenient and not explained:
        return None
    least, witness = _least_eigenpair(K, balanced)
    if not explained:
        blamed = np.sort(rows[np.argsort(-np.abs(witness))[:2]]).tolist()
        printed = " Values printed to a few digits would explain it. If they were, pass " + _ASSUME
        raise ValueError(
            Message(
                "The Gram matrix is not positive semidefinite: its least eigenvalue on the "
                f"feasible set is {least:.3g}, more than rounding explains",
                python_only(f" (rows {blamed} count most)"),  # they may be counted within a part
                ". The dual is not convex, so no answer could be certified. Choose another "
                'kernel, or clip or shift the spectrum with qpsvm.repair_kernel(K, "clip") in '
                "Python and pass that as a precomputed kernel. Or, for a fit without bounds, use ",
                argument("allow_indefinite", True) + ".",
                printed if is_semidefinite(K, PRINTED, balanced) else "",
            )
        )
    delta = max(-least, ROUNDING * float(_row_sizes(K).min()), TINY)
    while not is_semidefinite(_shifted(K, delta), ROUNDING, balanced):
        delta *= 2  # the eigenvalue was rounded too
    return delta


def _doubly_centred(K: Floats) -> Floats:
    centred = K - K.mean(axis=0)
    centred -= centred.mean(axis=1)[:, None]
    return centred


def _least_eigenpair(K: Floats, balanced: bool) -> tuple[float, Floats]:
    from scipy.linalg import eigh

    if balanced:
        # Centring gives the constant vector the eigenvalue 0. Lift it, so that it is not the least.
        K = _doubly_centred(K)
        K += np.abs(K).max()
    values, vectors = eigh(K, subset_by_index=(0, 0), overwrite_a=balanced, check_finite=False)
    return float(values[0]), vectors[:, 0]


def _precision(K: Floats) -> float:
    """The relative error to expect in K: float32's, if its entries look rounded to that."""
    with np.errstate(over="ignore"):
        single = all((row == row.astype(np.float32)).all() for row in K)
    whole = single and all((row == np.rint(row)).all() and abs(row).max() < 2**24 for row in K)
    return SINGLE if single and not whole else CANCELLED


def _square(matrix: Any) -> Floats:
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"A precomputed kernel must be square, but its shape is {matrix.shape}. "
            "If these are rows of data, name their kernel."
        )
    return dense(matrix)


def _extremes(K: Floats) -> tuple[float, float]:
    """The largest |K[i, j]| and the largest |K[i, j] - K[j, i]|, in one pass."""
    K, band = read_only(np.ascontiguousarray(K)), 256
    found = np.array(parallel_map(lambda top: _scan(K, top, top + band), range(0, len(K), band)))
    largest, asymmetry = found.max(axis=0).view(np.float64).tolist()
    if not largest < inputs.LARGEST_VALUE:
        inputs.matrix(K, "The Gram matrix")  # raises, with the place
    return largest, asymmetry


@compiled
def _scan(K: Floats, top: int, bottom: int) -> Any:
    # Compared as integers, non-negative doubles keep their order, and NaN comes out on top.
    largest = asymmetry = np.int64(0)
    bottom = min(bottom, len(K))
    mirror = np.empty((256, 264))
    for left in range(top, len(K), 256):
        width = min(256, len(K) - left)
        for j in range(width):
            source = K[left + j, top:bottom]
            for i in range(len(source)):
                mirror[j, i] = source[i]
        for i in range(bottom - top):
            row = K[top + i, left : left + width]
            for j in range(width):
                size = np.float64(abs(row[j]) + abs(mirror[j, i]) * 0.0).view(np.int64)
                largest = max(largest, size)
                asymmetry = max(asymmetry, np.float64(abs(row[j] - mirror[j, i])).view(np.int64))
    return largest, asymmetry
