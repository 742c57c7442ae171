import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def reference_data():
    """The folder with NIST's Statistical Reference Datasets and the tutorial files."""
    folder = os.environ.get("FASTREG_REFERENCE_DATA")
    if not folder:
        pytest.skip("FASTREG_REFERENCE_DATA does not name the folder of reference data sets")
    return Path(folder)
