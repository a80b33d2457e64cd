import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets."""
    if "QPSVM_DATA" not in os.environ:
        pytest.skip("QPSVM_DATA does not name the folder of public data sets")
    return Path(os.environ["QPSVM_DATA"])
