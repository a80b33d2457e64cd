import numpy as np
import pytest

import qpsvm
from qpsvm.backends import registry


@pytest.fixture(scope="session")
def overlap():
    """Forty rows of three features, in two classes that overlap."""
    rng = np.random.default_rng(0)
    y = np.resize([1, -1], 40)
    return rng.normal(size=(40, 3)) + 0.6 * y[:, None], y


@pytest.fixture(scope="session")
def cancer():
    data = qpsvm.bundled("breast_cancer")
    return (data.X - data.X.mean(axis=0)) / data.X.std(axis=0), data.y


@pytest.fixture
def register(monkeypatch):
    """`register_backend`, undone after the test."""
    monkeypatch.setattr(registry, "_backends", dict(registry._backends))
    return qpsvm.register_backend
