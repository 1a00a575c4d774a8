import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# A job started in the background ignores Ctrl-C, which some tests send to themselves.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real files that lies beside the checkout, where there is one."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SEQFEED_TEST_DATA", beside))
    if not folder.is_dir():
        pytest.skip("the real files are not here: set SEQFEED_TEST_DATA")
    return folder


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Keep every test away from the user's own cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("SEQFEED_CACHE", str(folder))
    return folder


def pytest_make_parametrize_id(val, argname):
    """File contents make long names, and with a gzip time in them, other names in each worker."""
    return argname if isinstance(val, bytes) else None
