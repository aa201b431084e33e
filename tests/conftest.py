import os

# Tests run side by side, one to a core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real public data: acs2024/, nist/ and maps/."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("POPBENCH_DATA", default))
    if not (folder / "acs2024").is_dir():
        pytest.skip("no real data here: set POPBENCH_DATA to the folder that docs/paper.md lists")
    return folder


def pytest_make_parametrize_id(val, argname):
    """Archives hold the time, and parallel workers must agree on every test's name."""
    return argname if isinstance(val, bytes) else None
