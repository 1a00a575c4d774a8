import pytest
from flaky_store import FlakyFileSystem

from seqfeed.records import random_access
from seqfeed.storage import downloads, object_store


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(object_store, "FIRST_PAUSE_SECONDS", 0.0001)


@pytest.fixture
def store():
    FlakyFileSystem.reset()
    return FlakyFileSystem


@pytest.fixture
def small_ranges(monkeypatch):
    """Let a file of a few hundred KB stand for one of many ranges and chunks."""
    monkeypatch.setattr(downloads, "RANGE_BYTES", 1 << 16)
    monkeypatch.setattr(random_access, "RUN_BYTES", 1 << 15)
