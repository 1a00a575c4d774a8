"""The kernel under sanitizers, on its portable path, and under the fuzzers' checks."""

import importlib
import os
import platform
import random
import subprocess
import sys

import instrumented
import pytest
from support import crc32c, framed


def test_the_portable_checksum_reads_and_writes_the_same_files(python, tmp_path, monkeypatch):
    payloads = [random.Random(size).randbytes(size) for size in [*range(20), 767, 768, 5000]]
    (tmp_path / "given").write_bytes(framed(payloads))
    monkeypatch.setenv("SEQFEED_PORTABLE_CRC", "1")
    script = """
        from seqfeed import _kernel
        sf.write("again", sf.read_records("given"))
        print(_kernel.crc32c_uses_hardware(), _kernel.crc32c(b"6789", _kernel.crc32c(b"12345")))
    """
    assert python(script) == [f"False {0xE3069283}"]
    assert crc32c(b"123456789") == 0xE3069283
    assert (tmp_path / "again").read_bytes() == framed(payloads)


def test_the_portable_loops_decode_and_pad_alike(python, monkeypatch):
    script = """
        from seqfeed import _kernel
        chance = np.random.default_rng(0)
        lengths = chance.integers(100, size=500)
        rows = {
            str(bits): sf.Ragged.from_lengths(chance.integers(2**bits, size=lengths.sum()), lengths)
            for bits in (7, 20, 60)
        }
        schema = {"7": sf.Seq("int8"), "20": sf.Seq("int32"), "60": sf.Seq("int64")}
        [batch] = sf.read(sf.write("f", rows), schema).padded_batch(500, fill=-1)
        for name, column in batch.items():
            assert (column.values[column.mask] == rows[name].values).all()
            assert (column.values[~column.mask] == -1).all()
        print(_kernel.uses_avx2())
    """
    monkeypatch.setenv("SEQFEED_PORTABLE_LOOPS", "1")
    assert python(script) == ["False"]


@pytest.mark.filterwarnings("ignore::seqfeed.DataWarning")
@pytest.mark.parametrize("name", ["messages", "batches", "frames", "index", "state", "cache"])
def test_each_fuzz_target_holds_for_its_seeds_and_their_neighbours(name, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(instrumented.ROOT / "fuzz")
    monkeypatch.setenv("SEQFEED_THREADS", "1")
    target, chance = importlib.import_module(f"targets.{name}").Target(tmp_path), random.Random(0)
    for seed in target.seeds():
        target.check(seed)
        place = chance.randrange(len(seed))
        target.check(seed[:place] + chance.randbytes(1) + seed[place + 1 :])


@pytest.mark.slow
@pytest.mark.skipif(platform.system() != "Linux", reason="the runtime is loaded by LD_PRELOAD")
def test_the_kernels_tests_pass_under_address_and_undefined_behaviour_sanitizers():
    site = instrumented.stage(instrumented.ROOT / "build" / "sanitize")
    environment = instrumented.environment(site, instrumented.library("g++", "libasan.so"))

    def python(*arguments):
        command = [sys.executable, *arguments]
        place = {"cwd": instrumented.ROOT, "env": environment, "text": True}
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **place)

    # First make sure that a fault would be caught: this reads past the end of an array.
    overread = (
        "import numpy as np; from seqfeed import _kernel; "
        "_kernel.crc32c(np.lib.stride_tricks.as_strided(_kernel.empty(64), (128,)))"
    )
    assert "heap-buffer-overflow" in python("-c", overread).stdout

    # Interrupted builds are left out: they start many processes, and test only Python's part.
    areas = ["arrays", "features", "messages", "records", "trust"]
    areas += ["pipeline/engine/test_fusion.py", "pipeline/engine/test_reservoir.py"]
    options = ["-q", "--capture=sys", "--ignore=tests/trust/test_interrupted_builds.py"]
    # A child can inherit the lock of GCC's sanitizing malloc from another thread, and then hangs.
    options += ["-k", "not forked"]
    # A report goes to the real stderr just before the process ends, so that must not be captured.
    done = python("-m", "pytest", *options, *(os.path.join("tests", a) for a in areas))
    assert done.returncode == 0, done.stdout[-20_000:]
