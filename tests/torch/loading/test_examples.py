import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

EXAMPLES = Path(__file__).parents[3] / "examples"
WORDS = {"um": "one", "dois": "two", "três": "three", "gato": "cat", "cão": "dog", "sol": "sun"}


@pytest.fixture
def run_on_pairs(tmp_path, monkeypatch, capsys):
    """Run an example on 600 word-for-word translations, and return its lines as words."""
    random = np.random.default_rng(0)
    sentences = [random.choice(list(WORDS), size) for size in random.integers(1, 9, size=600)]
    lines = [f"{' '.join(words)}\t{' '.join(map(WORDS.get, words))}\n" for words in sentences]
    (tmp_path / "pairs.tsv").write_text("".join(lines), encoding="utf-8")

    def run(name, *options):
        monkeypatch.setattr(sys, "argv", [name, str(tmp_path / "pairs.tsv"), *options])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return [line.split() for line in capsys.readouterr().out.splitlines()]

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # On a busy machine, threads spin while they wait for each other.
    yield run
    torch.set_num_threads(threads)


def test_both_ways_of_batching_text_give_the_same_tokens(run_on_pairs):
    plain, native, plain_held_out, native_held_out = run_on_pairs("parallel_text.py")[2:]
    assert (plain[2:4], plain_held_out[2:4]) == (native[2:4], native_held_out[2:4])
    assert int(native[2]) + int(native_held_out[2]) == 600
    assert float(native[4].rstrip("%")) < 10 < 30 < float(plain[4].rstrip("%"))


@pytest.mark.slow
def test_the_transformer_learns_from_either_kind_of_batch(run_on_pairs):
    plain, by_length = run_on_pairs("translate.py", "--epochs", "12", "--width", "32")[2:4]
    assert (plain[0], by_length[0]) == ("padded_batch", "batch_by_length")
    assert float(by_length[1].rstrip("%")) < 10 < 30 < float(plain[1].rstrip("%"))
    assert max(float(plain[3]), float(by_length[3])) < 1.2  # Without the source it is above 1.7.


def accuracy(name, **environment):
    command = [sys.executable, EXAMPLES / name]
    output = subprocess.check_output(command, env=os.environ | environment, text=True)
    return float(output.split()[1].rstrip(","))


@pytest.mark.slow
def test_jax_takes_the_batches():
    assert accuracy("train_jax.py", JAX_PLATFORMS="cpu") > 0.95


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_keras_fits_on_the_batches(backend, tmp_path):
    settings = {"KERAS_BACKEND": backend, "KERAS_HOME": str(tmp_path), "JAX_PLATFORMS": "cpu"}
    assert accuracy("train_keras.py", **settings) > 0.95


@pytest.mark.slow
def test_the_manuals_sections_on_the_frameworks_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (EXAMPLES.parent / "docs" / "training.md").read_text()
    setting = re.search(r"```python\n(.*?)```", page, re.S)[1]
    sections = re.findall(r"a slow test runs it -->\n```python\n(.*?)```", page, re.S)
    assert len(sections) == 3
    exec("\n".join([setting, *sections]), {"__name__": "manual"})
