import multiprocessing
import re
import runpy
import signal
import socket
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.slow

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "recommend.py")
HEADER = "customer_id,unix_time,stock_code,quantity,unit_price"
RANK = """
import os, runpy, sys, torch
torch.set_num_threads(1)
os.environ.update(settings)
sys.argv = command
runpy.run_path(command[0], run_name="__main__")
"""


def hit_rates(monkeypatch, capsys, tmp_path, history):
    """Run the example on a log of 40 customers; return purchases, model's and baseline's rate."""
    lines = [
        f"{customer:05},{step // 5 * 3600},X{item},{quantity},1.5"
        for customer in range(40)
        for step, item in reversed(list(enumerate(history(customer))))
        for quantity in (2, -1)
    ]
    log = tmp_path / "log.csv"
    log.write_text("\n".join([HEADER, *lines]))
    monkeypatch.setattr(sys, "argv", [EXAMPLE, str(log), "--epochs", "8"])
    runpy.run_path(EXAMPLE, run_name="__main__")
    *_, every, last, served = capsys.readouterr().out.splitlines()
    assert every.startswith("all") and last.startswith("last basket")
    return *([float(word) for word in line.split()[-3:]] for line in (every, last)), served


def test_the_model_learns_an_order_that_popularity_cannot(monkeypatch, capsys, tmp_path):
    (purchases, model, popular), last, served = hit_rates(
        monkeypatch, capsys, tmp_path, lambda c: (c * 35 + np.arange(45 if c else 1)) % 100
    )
    assert purchases % 44 == 0  # Whole customers, without their returns and first purchases.
    assert model > 0.9
    assert popular < 0.3
    assert last[0] == purchases / 44 * 5  # All of each last basket.
    asked, offered = map(int, re.findall(r"X(\d+)", served)[:2])
    assert offered == (asked - 1 if asked % 5 else (asked + 9) % 100)  # Baskets are reversed.


def test_nothing_of_the_answer_leaks_into_the_inputs(monkeypatch, capsys, tmp_path):
    random = np.random.default_rng(0)
    every, last, _ = hit_rates(
        monkeypatch, capsys, tmp_path, lambda _: random.integers(200, size=45)
    )
    assert every[1] < 0.16 and last[1] < 0.25  # Chance is 0.1.


def test_two_ranks_that_are_killed_resume_and_see_each_customer_once(tmp_path):
    lengths = np.random.default_rng(0).integers(1, 120, 100)
    # A run is known by its customer and the time of its first purchase.
    lines = [f"{c:03},{n},X{n % 9},1,1.5" for c in range(100) for n in range(lengths[c])]
    log, folder = tmp_path / "log.csv", tmp_path / "run"
    log.write_text("\n".join([HEADER, *lines]))
    command = [EXAMPLE, str(log), "--ranks=2", "--epochs=2", "--save-every=3"]
    command.append(f"--checkpoints={folder}")
    # Importing takes far longer than training, so all the ranks are forked from one process.
    context = multiprocessing.get_context("forkserver")
    heavy = ["lightning", "pandas", "pyarrow.csv", "seqfeed.torch", "torch._dynamo"]
    context.set_forkserver_preload(heavy)

    def start(rank, port):
        settings = {
            "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(port),
            "LOCAL_RANK": str(rank),
            "TMPDIR": str(tmp_path),
        }
        names = {"settings": settings, "command": command}
        process = context.Process(target=exec, args=(RANK, names))
        process.start()
        return process

    def journal(rank):
        path = folder / f"rank{rank}.txt"
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def run(until):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        ranks, deadline = [start(0, port), start(1, port)], time.monotonic() + 200
        while any(r.is_alive() for r in ranks) and not until() and time.monotonic() < deadline:
            time.sleep(0.01)
        for rank in ranks:
            rank.kill()
        for rank in ranks:
            rank.join()
        return {rank.exitcode for rank in ranks}

    assert -signal.SIGKILL in run(until=lambda: len(journal(1)) > 4)
    before = [journal(rank) for rank in range(2)]
    for path in folder.glob("rank*.txt"):
        path.unlink()
    assert run(until=lambda: False) == {0}

    seen = Counter()
    for rank, lost in enumerate(before):
        rest = journal(rank)
        kept = int(rest[0][1])  # The steps after the checkpoint went with the killed weights.
        assert 0 < kept <= len(lost) and lost[kept:-1] == rest[: len(lost[kept:-1])]
        seen.update((step[0], name) for step in lost[:kept] + rest for name in step[2:])
    customers = {int(bytes.fromhex(name.split(":")[0])) for _, name in seen}
    ends = [(f"{c:03}".encode().hex(), end) for c in customers for end in range(lengths[c], 1, -20)]
    runs = [f"{customer}:{max(end - 21, 0)}:{min(end, 21)}" for customer, end in ends]
    assert seen == Counter((epoch, run) for epoch in "01" for run in runs)
    assert 0.7 < len(customers) / (lengths > 1).sum() < 0.9  # The others are held out.
