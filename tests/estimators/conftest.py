import numpy as np
import pytest
from sklearn.datasets import make_blobs


@pytest.fixture
def blobs():
    """Overlapping classes, whose labels are neither in order nor 0, 1, 2."""

    def make(classes=2, n=120, seed=0):
        X, y = make_blobs(n, 4, centers=classes, center_box=(-1.5, 1.5), random_state=seed)
        return X, np.array([7, -2, 30, 4, 11])[y]

    return make


@pytest.fixture
def sample(blobs):
    """Data for the estimator of this name: classes if it classifies, and else a noisy curve."""

    def make(name, classes=3, seed=0):
        if "SVC" in name:
            return blobs(classes, seed=seed)
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(100, 4)) + 1
        return X, np.sin(X[:, 0]) + X[:, 1] / 2 + rng.normal(size=100) / 5

    return make
