"""The kernels, as scikit-learn defines them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, Matrix

PARAMETERS = {
    "linear": (),
    "poly": ("gamma", "degree", "coef0"),
    "rbf": ("gamma",),
    "laplacian": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
NAMES = tuple(PARAMETERS)


@dataclass(frozen=True)
class Kernel:
    """A kernel with its parameters settled. `name` is one of NAMES, or "callable"."""

    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Any, Any], Any] | None = None

    @property
    def parameters(self) -> dict[str, float]:
        """Those that its formula reads."""
        return {name: getattr(self, name) for name in PARAMETERS.get(self.name, ())}

    @property
    def is_radial(self) -> bool:
        """Whether it is exp(-gamma * distance), which separates any distinct points."""
        return self.name in ("rbf", "laplacian")

    @property
    def is_known_psd(self) -> bool:
        return self.is_radial or self.name == "linear" or (self.name == "poly" and self.coef0 >= 0)


def make_kernel(
    kernel: Any, gamma: Any, degree: Any, coef0: Any, X: Matrix, weights: Floats | None = None
) -> Kernel:
    """Check the users' kernel arguments, and work out gamma from the data if asked to."""
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel):
        return Kernel("callable", function=kernel)
    name = inputs.choice("poly" if str(kernel) == "polynomial" else kernel, NAMES, "kernel")
    if not isinstance(degree, Real) or not 0 <= float(degree) <= 1000 or float(degree) % 1:
        raise ValueError(f"degree must be a whole number from 0 to 1000, not {degree!r}.")
    if not isinstance(coef0, Real) or not math.isfinite(coef0):
        raise ValueError(f"coef0 must be a finite number, not {coef0!r}.")
    if isinstance(gamma, str):
        inputs.choice(gamma, ("scale", "auto"), "gamma")
    elif gamma != 0 or name not in ("linear", "precomputed"):  # scikit-learn allows 0 for these
        inputs.positive(gamma, "gamma")
    if name in ("linear", "precomputed"):
        return Kernel(name)
    if isinstance(gamma, str):
        variance = _variance(X, weights) if gamma == "scale" else 1.0
        if variance < 1e-300 and 0 < X.max() - X.min() < 1e-140:
            raise ValueError('The values of X are too small for gamma="scale". Scale them up.')
        gamma = inputs.positive(1 / (X.shape[1] * variance) if variance else 1.0, 'gamma="scale"')
    return Kernel(name, float(gamma), int(float(degree)), float(coef0))


def _variance(X: Matrix, weights: Floats | None) -> float:
    """The variance of all the entries of X, each row counted by its weight."""
    n, d = X.shape
    share = np.full(n, 1 / (n * d)) if weights is None else weights / (weights.sum() * d)
    if isinstance(X, np.ndarray):
        # Measuring from one entry first makes the variance of constant data exactly zero.
        deviations = X - X[share.argmax(), 0]
        deviations -= np.einsum("i,ij->", share, deviations)
        return float(np.einsum("i,i", share, np.einsum("ij,ij->i", deviations, deviations)))
    if X.nnz == n * d:
        return _variance(X.toarray(), weights)
    stored = np.diff(X.indptr)
    stored_share = np.repeat(share, stored)
    mean = (stored_share * X.data).sum()
    return float(
        (stored_share * (X.data - mean) ** 2).sum() + (share * (d - stored)).sum() * mean**2
    )
