"""What shows only in a process of its own: pipes, terminals, signals and imports."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

import seqfeed as sf


def start(*arguments, setup="", **streams):
    code = f"{setup}\nimport runpy; runpy.run_module('seqfeed', run_name='__main__')"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    environment = {**os.environ, "TERM": "xterm"}
    return subprocess.Popen([sys.executable, "-c", code, *arguments], env=environment, **streams)


@pytest.mark.parametrize(("command", "status"), [("cat", 0), ("describe", 0), ("verify", 1)])
def test_a_closed_pipe_ends_quietly(command, status):
    sf.write("a.tfrecord", {"n": np.arange(50_000)})
    if status:
        os.truncate("a.tfrecord", 1000)
    reading, writing = os.pipe()
    os.close(reading)
    process = start(command, "a.tfrecord", stdout=writing)
    os.close(writing)
    assert (process.communicate()[1], process.returncode) == (b"", status)


SLOWLY = """
import time, seqfeed.io.progress as w, seqfeed.storage.files as f
w.QUIET_SECONDS, read = 0, f.LocalReader.read
f.LocalReader.read = lambda *a: (time.sleep(0.02), read(*a))[1]
"""


def test_progress_shows_on_a_terminal_and_only_there():
    sf.write("a.tfrecord", [b"x"])
    assert start("count", "a.tfrecord", setup=SLOWLY).communicate() == (b"1\n", b"")
    screen, terminal = pty.openpty()
    process, shown = start("count", "a.tfrecord", setup=SLOWLY, stderr=terminal), b""
    os.close(terminal)
    with suppress(OSError):  # Linux's way to end a terminal.
        while data := os.read(screen, 4096):
            shown += data
    os.close(screen)
    assert process.communicate()[0] == b"1\n"
    assert b"Reading" in shown and b"17/17 bytes" in shown


@pytest.mark.parametrize(("number", "status"), [(2, 130), (15, 143)])
def test_a_signal_leaves_no_output_and_no_traceback(number, status):
    sf.write("a.tfrecord", [b"x"])
    setup = (
        "import signal, seqfeed.records.frame_writer as w\n"
        "signal.signal(2, signal.default_int_handler)\n"
        f"w.FrameWriter.write = lambda *_: signal.raise_signal({number})"
    )
    process = start("convert", "a.tfrecord", "b.gz", setup=setup)
    assert (process.communicate(), process.returncode) == ((b"", b""), status)
    assert os.listdir() == ["a.tfrecord"]


def test_records_need_no_extra_and_importing_loads_no_command():
    sf.write("a.tfrecord", [{"n": 1}])
    setup = (
        "import sys, seqfeed as sf\n"
        "assert not {'typer', 'rich', 'pyarrow', 'duckdb'} & set(sys.modules)\n"
        "sys.modules['pyarrow'] = None\n"
        "sf.convert('a.tfrecord', 'a.jsonl')\n"
        "str(sf.describe('a.tfrecord')), [*sf.json_lines('a.tfrecord')]"
    )
    process = start("convert", "a.tfrecord", "a.parquet", setup=setup)
    assert process.communicate()[1].startswith(b"seqfeed: error: this needs pyarrow")
