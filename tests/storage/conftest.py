import pytest
from flaky_store import FlakyFileSystem

from seqfeed.records import access, fetching, remote


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(remote, "FIRST_PAUSE_SECONDS", 0.0001)


@pytest.fixture
def store():
    FlakyFileSystem.reset()
    return FlakyFileSystem


@pytest.fixture
def small_ranges(monkeypatch):
    """Let a file of a few hundred KB stand for one of many ranges and chunks."""
    monkeypatch.setattr(fetching, "RANGE_BYTES", 1 << 16)
    monkeypatch.setattr(access, "RUN_BYTES", 1 << 15)
