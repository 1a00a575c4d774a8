import runpy
import sys
from pathlib import Path

import pytest
import torch

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    """Run an example, and return its lines as words."""

    def run(name, *options):
        monkeypatch.setattr(sys, "argv", [name, *map(str, options)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return [line.split() for line in capsys.readouterr().out.splitlines()]

    monkeypatch.syspath_prepend(EXAMPLES)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # On a busy machine, threads spin while they wait for each other.
    yield run
    torch.set_num_threads(threads)


def test_the_translation_pipeline_delivers_every_pair_with_its_translation(run):
    train, validation, source, target = run("tfds_translation.py")
    assert (train[1:4], validation[1:4]) == (["1900", "of", "1900"], ["100", "of", "100"])
    assert len(source[3:]) == len(target[2:]) > 1
    assert source[3:].count("gato") == target[2:].count("cat")


def test_a_policy_learns_from_windows(run):
    sizes, first, _, last = run("robot_episodes.py")
    assert sizes[3] == "20" and float(last[-1]) < float(first[-1]) / 4


def test_both_run_on_folders_that_tfds_wrote(run, shared_data):
    root = shared_data / "tfds/tfrecord"
    train, *_ = run("tfds_translation.py", "--data-dir", root, "--name", "pt_to_en")
    assert train[1:4] == ["90", "of", "90"]
    _, first, _, last = run("robot_episodes.py", root / "robot")
    assert float(last[-1]) < float(first[-1])
