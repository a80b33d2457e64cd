"""Samples that only a kernel function can read, such as strings, dictionaries or graphs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qpsvm.common import inputs
from qpsvm.common.arrays import Floats, dense


class Items(NamedTuple):
    """The training samples as they were given, and the function that compares them."""

    samples: Any
    function: Callable[[Any, Any], Any]

    def against(self, others: Any) -> Floats:
        """The precomputed kernel's rows for these samples."""
        values, shape = self.function(others, self.samples), (_count(others), _count(self.samples))
        if np.shape(values) != shape:
            raise ValueError(
                f"Given {shape[0]} and {shape[1]} samples, the kernel function must return shape "
                f"{shape}, not {np.shape(values)}."
            )
        return dense(inputs.matrix(values, "The kernel function's result"))


def reads_as_table(function: Callable[[Any, Any], Any], X: Any) -> bool:
    """Whether X is rows of finite numbers, all of one length, that the function takes as doubles.

    It does not if it needs a DataFrame's names, say, or whole numbers to index with.
    """
    if sparse.issparse(X) or (type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f"):
        return True
    try:
        first = np.asarray(X[:1], dtype=object)
        if first.ndim != 2 or any(isinstance(cell, str | bytes) for cell in first.flat):
            return False  # text may spell numbers
        some = inputs.matrix(X)[:2]
        function(some, some)
    except (AttributeError, LookupError, TypeError, ValueError):
        return False
    return True


def _count(samples: Any) -> int:
    return samples.shape[0] if hasattr(samples, "shape") else len(samples)
