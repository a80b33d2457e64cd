import numpy as np
import pytest
from scipy import sparse

from qpsvm import QP


@pytest.fixture
def hs21():
    """Hock and Schittkowski's problem 21: the optimum is -99.96, at (2, 0)."""
    qp = QP(np.diag([0.02, 2]), [0, 0], [[-10, 1]], [-10], constant=-100)
    return qp.with_bounds(lower=[2, -50], upper=50)


@pytest.fixture
def planted():
    """A sparse QP with a singular P, a repeated equality and an infinite h, and its answer.

    Rows and columns are scaled by up to 10 ** spread each way, and the objective by `cost`.
    """

    def build(seed=0, spread=0, cost=1.0, n=30):
        rng = np.random.default_rng(seed)

        def random(rows):
            return rng.normal(size=(rows, n)) * (rng.random((rows, n)) < 0.2)

        B, G, A, x = random(8), np.vstack([random(20), -np.eye(n)]), random(5), rng.normal(size=n)
        A, active = np.vstack([A, A[:1]]), rng.random(len(G)) < 0.4
        active[0] = False
        z, y = active * rng.uniform(0.5, 2, len(G)), rng.normal(size=len(A))
        h, P = G @ x + ~active * rng.uniform(0.5, 2, len(G)), B.T @ B
        h[0], q = np.inf, -(P @ x + G.T @ z + A.T @ y)
        c, r, s = (10.0 ** rng.uniform(-spread, spread, k) for k in (n, len(G), len(A)))
        P, G, A, b = cost * P * np.outer(c, c), r[:, None] * G * c, s[:, None] * A * c, s * (A @ x)
        qp = QP(sparse.csr_array(P), cost * q * c, sparse.csr_array(G), r * h, A, b)
        x = x / c
        return qp, (x, cost * z / r, cost * y / s), x @ P @ x / 2 + qp.q @ x

    return build
