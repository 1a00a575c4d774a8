import os
import runpy
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas
import pytest

pytestmark = pytest.mark.slow

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "recommend.py")


def hit_rates(monkeypatch, capsys, tmp_path, history):
    """Run the example on a log of 40 customers; return purchases, model's and baseline's rate."""
    lines = [
        f"{customer:05},{step // 5 * 3600},X{item},{quantity},1.5"
        for customer in range(40)
        for step, item in reversed(list(enumerate(history(customer))))
        for quantity in (2, -1)
    ]
    log = tmp_path / "log.csv"
    log.write_text("\n".join(["customer_id,unix_time,stock_code,quantity,unit_price", *lines]))
    monkeypatch.setattr(sys, "argv", [EXAMPLE, str(log), "--epochs", "8"])
    runpy.run_path(EXAMPLE, run_name="__main__")
    [line] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("all")]
    return [float(word) for word in line.split()[1:]]


def test_the_model_learns_an_order_that_popularity_cannot(monkeypatch, capsys, tmp_path):
    purchases, model, popular = hit_rates(
        monkeypatch, capsys, tmp_path, lambda c: (c * 35 + np.arange(45 if c else 1)) % 100
    )
    assert purchases % 44 == 0  # Whole customers, without their returns and first purchases.
    assert model > 0.9
    assert popular < 0.3


def test_nothing_of_the_answer_leaks_into_the_inputs(monkeypatch, capsys, tmp_path):
    random = np.random.default_rng(0)
    _, model, _ = hit_rates(monkeypatch, capsys, tmp_path, lambda _: random.integers(200, size=45))
    assert model < 0.16  # Chance is 0.1.


def test_two_ranks_that_are_killed_resume_and_see_each_customer_once(shared_data, tmp_path):
    table = pandas.read_csv(shared_data / "online-retail.csv.gz", dtype={"customer_id": str})
    table = table[table.customer_id.str.endswith("1")]  # A tenth of them, to save a minute.
    log, folder = tmp_path / "log.csv", tmp_path / "run"
    table.to_csv(log, index=False)
    options = ["--ranks=2", "--epochs=2", "--save-every=5", f"--checkpoints={folder}"]
    command = [sys.executable, EXAMPLE, log, *options]
    settings = {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "MASTER_ADDR": "127.0.0.1",
        "OMP_NUM_THREADS": "1",
        "TMPDIR": str(tmp_path),
    }

    def journal(rank):
        path = folder / f"rank{rank}.txt"
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def run(until):
        job = subprocess.Popen(command, env=os.environ | settings, start_new_session=True)
        deadline = time.monotonic() + 400
        while job.poll() is None and not until() and time.monotonic() < deadline:
            time.sleep(0.05)
        if job.poll() is None:
            os.killpg(job.pid, signal.SIGKILL)
        return job.wait()

    assert run(until=lambda: len(journal(1)) > 7) == -signal.SIGKILL
    before = [journal(rank) for rank in range(2)]
    for path in folder.glob("rank*.txt"):
        path.unlink()
    assert run(until=lambda: False) == 0

    seen = Counter()
    for rank, lost in enumerate(before):
        rest = journal(rank)
        kept = int(rest[0][1])  # The steps after the checkpoint went with the killed weights.
        assert 0 < kept <= len(lost) and lost[kept:-1] == rest[: len(lost[kept:-1])]
        seen.update((step[0], name) for step in lost[:kept] + rest for name in step[2:])
    purchases = table[table.quantity > 0].customer_id.value_counts()
    customers = {bytes.fromhex(name.split(":")[0]).decode() for _, name in seen}
    runs = [f"{c.encode().hex()}:{n}" for c in customers for n in range(0, purchases[c] - 1, 20)]
    assert seen == Counter((epoch, run) for epoch in "01" for run in runs)
    assert 0.7 < len(customers) / (purchases > 1).sum() < 0.9  # The others are held out.
