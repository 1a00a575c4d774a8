"""The benchmarks and fuzzers are run by hand, so a moved file would break them unnoticed."""

import shutil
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


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang")
def test_clang_accepts_the_kernels_loops():
    """The fuzzers need it, and so does macOS."""
    sources = [path for path in (ROOT / "kernel").glob("*.cpp") if not path.name.startswith("bind")]
    subprocess.run(["clang++", "-std=c++20", "-fsyntax-only", *sources], check=True)
