"""Small problems whose allowance for rounding is that of large ones."""

import numpy as np
from scipy import sparse

from qpsvm import Problem

ROWS, C = 60, 2.0**15


def heavy_problem(layout, kernel, family="c_svc", copies=500):
    """Each row stands for many, so the allowance is that of 30,000. Twins keep the loss high."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 2 if layout == "narrow" else 50))
    if layout == "raw":
        X = X * 10 + 1000 * rng.random(50)
    if layout == "sparse":
        X = X * (rng.random(X.shape) < 0.1)
    X, y = X.repeat(2, axis=0), rng.normal(size=2 * ROWS)
    return Problem(
        sparse.csr_array(X) if layout == "sparse" else X,
        np.sign(y) if family.endswith("svc") else y,
        C=C,
        kernel=kernel,
        gamma=2.0**-15,
        sample_weight=rng.uniform(0.2, 0.8, len(y)) * copies,
        family=family,
        nu=0.82,
    )
