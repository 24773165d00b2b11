from pathlib import Path

import pytest
from hypothesis import settings

from somlvq.parallel import limit_threads

limit_threads()  # the test processes share out the cores
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of public scans and reference values beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("../shared/data is absent")
    return folder
