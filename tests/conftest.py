import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and idle BLAS and OpenMP threads spin on the cores that they need.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Outside test signals, kept beside the checkout and never in it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside test signals are absent")
    return folder
