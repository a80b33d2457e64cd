import numpy as np
import pytest


@pytest.fixture
def overlap():
    """Makes rows of two classes that overlap."""

    def make(n=60, d=3, seed=0, filled=1.0):
        rng = np.random.default_rng(seed)
        y = np.resize([1, -1, -1], n)
        X = rng.normal(size=(n, d)) + y[:, None] / np.sqrt(d * filled)
        return X * (rng.random((n, d)) < filled), y

    return make
