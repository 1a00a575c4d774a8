import os
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import os, random, resource, signal, sys, time, warnings
import numpy as np
import seqfeed as sf

warnings.simplefilter("ignore")

def cap_memory(megabytes):
    '''Allow this much more address space. ASan reserves terabytes, and macOS enforces no cap.'''
    if sys.platform == "linux" and "asan" not in os.environ.get("LD_PRELOAD", ""):
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), resource.RLIM_INFINITY))

def outcome(call):
    '''Return what a call returns, or its error as text.'''
    try:
        return call()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
"""


@pytest.fixture
def python(tmp_path):
    """Run a script in a process of its own, which must end quietly. Return the lines it printed."""

    def run(*scripts, status=0, threads=2):
        source = PRELUDE + "".join(map(textwrap.dedent, scripts))
        # Each arena of glibc's malloc would count 64 MB against a cap on the address space.
        settings = {"SEQFEED_THREADS": str(threads), "MALLOC_ARENA_MAX": "1"}
        environment = {**os.environ, **settings, "OPENBLAS_NUM_THREADS": "1"}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        command = [sys.executable, "-X", "faulthandler", "-c", source]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == status, done.stderr
        complaints = [line for line in done.stderr.splitlines() if not line.startswith("seqfeed: ")]
        assert status or not complaints, done.stderr
        return done.stdout.splitlines()

    return run
