"""The benchmarks and fuzzers are run by hand, so a moved file would break them unnoticed."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LOAD = """
import importlib, sys
sys.path.insert(0, sys.argv[1])
for name in sys.argv[2:]:
    importlib.import_module(name)
"""


@pytest.mark.slow
def test_every_benchmark_loads():
    folder = ROOT / "benchmarks"
    names = {path.stem for path in folder.glob("*.py")} - {"gpu"}  # It starts when it is loaded.
    done = subprocess.run([sys.executable, "-c", LOAD, folder, *names], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_the_fuzzers_driver_finds_its_targets():
    command = [sys.executable, ROOT / "fuzz" / "run.py", "--help"]
    assert "batches" in subprocess.check_output(command, text=True)
