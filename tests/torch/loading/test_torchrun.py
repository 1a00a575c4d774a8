"""Real jobs of two processes, which talk over loopback."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import seqfeed as sf

pytestmark = pytest.mark.slow

JOB = Path(__file__).with_name("training_job.py")
CHECKS = [
    f"{path.stem}.{name}"
    for path in sorted(JOB.parent.glob("*_checks.py"))
    for name in re.findall(r"^def (check_\w+)", path.read_text(), re.M)
]


def torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, "-m", "torch.distributed.run", *options, *arguments]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    return subprocess.run(command, env=os.environ | loopback, timeout=600).returncode


def steps(output, rank):
    lines = (output / f"rank{rank}.log").read_text().splitlines()
    return [list(map(int, line.split())) for line in lines]


def test_a_job_killed_in_mid_epoch_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    data, unbroken, broken = (tmp_path / name for name in ("data", "unbroken", "broken"))
    for folder in (data, unbroken, broken):
        folder.mkdir()
    rows = [{"id": i, "items": list(range(i % 7, 7 + i % 43)), "label": i / 9} for i in range(163)]
    for number, shard in enumerate([rows[:120], rows[120:123], rows[123:]]):
        sf.write(data / f"{number}.tfrecord", shard)

    assert torchrun(JOB, data, unbroken) == 0
    assert torchrun(JOB, data, broken, "18") != 0  # An epoch has 11 steps.
    assert not list(broken.glob("weights*"))
    assert torchrun(JOB, data, broken) == 0

    both = steps(unbroken, 0) + steps(unbroken, 1)
    for epoch in range(3):
        assert sorted(i for step in both if step[1] == epoch for i in step[2:]) == list(range(163))
    assert steps(broken, 1) == steps(unbroken, 1)[:18] + steps(unbroken, 1)[16:]
    first, *others = (torch.load(path) for path in tmp_path.glob("*/weights*.pt"))
    assert [torch.equal(first, other) for other in others] == [True] * 3


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEQFEED_CACHE", str(folder / "cache"))
        patch.setenv("HF_HUB_OFFLINE", "1")
        torchrun(JOB.with_name("ranks_job.py"), folder)
    return [json.loads((folder / f"rank{rank}.json").read_text()) for rank in range(2)]


@pytest.mark.parametrize("check", CHECKS)
def test_on_two_ranks(outcomes, check):
    for found in outcomes:
        assert found[check] == "passed", found[check]
