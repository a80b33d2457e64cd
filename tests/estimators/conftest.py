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
