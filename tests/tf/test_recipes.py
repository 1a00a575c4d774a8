"""The three recipes in examples/ print what they should, and what TensorFlow prints."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
RUN_ALL = """
import runpy, sys
for path in sys.argv[1:]:
    print("=====")
    runpy.run_path(path, run_name="__main__")
"""


def printed(name, capsys):
    runpy.run_path(str(EXAMPLES / f"tf_{name}.py"), run_name="__main__")
    return capsys.readouterr().out


def check_basics(text):
    batches, buffered, pairs = (part.splitlines()[1:] for part in text.strip().split("\n\n"))
    assert batches == [
        "tf.Tensor([1 2 3 4], shape=(4,), dtype=int32)",
        "tf.Tensor([5 6 7 8], shape=(4,), dtype=int32)",
        "tf.Tensor([ 9 10 11 12], shape=(4,), dtype=int32)",
        "tf.Tensor([13 14 15 16], shape=(4,), dtype=int32)",
    ]
    order = [
        int(re.fullmatch(r"tf.Tensor\((\d+), shape=\(\), dtype=int32\)", x)[1]) for x in buffered
    ]
    assert sorted(order) == list(range(1, 17))
    assert all(number <= position + 4 for position, number in enumerate(order))
    pattern = r"tf.Tensor\(\[ ?(\d+) +(\d+)\], shape=\(2,\), dtype=int32\)"
    mixed = [int(number) for line in pairs for number in re.fullmatch(pattern, line).groups()]
    assert sorted(mixed) == list(range(1, 17)) != mixed


def test_basics_batches_in_order_and_shuffles_within_the_buffer(capsys):
    check_basics(printed("basics", capsys))


def test_written_rows_and_sequences_come_back(capsys):
    assert printed("writing", capsys) == (
        "tf.Tensor(0, shape=(), dtype=int64) tf.Tensor([0.5 1.  1.5], shape=(3,), dtype=float32)\n"
        "tf.Tensor(1, shape=(), dtype=int64) tf.Tensor([2.  2.5 3. ], shape=(3,), dtype=float32)\n"
        "tf.Tensor([0 1 0], shape=(3,), dtype=int64) tf.Tensor(\n"
        "[[1 0 0]\n [2 2 0]\n [3 3 3]], shape=(3, 3), dtype=int64)\n"
    )


def test_the_recommendation_recipe_is_lifted_and_pads_by_feature(tmp_path):
    recipe = runpy.run_path(str(EXAMPLES / "tf_recommendation.py"))
    dataset = recipe["input_fn"](recipe["write_shards"](tmp_path))
    assert dataset.explain().endswith("map(parse): traced, and run on whole blocks")
    batches = list(dataset.as_numpy_iterator())
    assert [len(labels) for _, labels in batches] == [32, 32, 8]
    features, labels = batches[0]
    assert features["tv_age"][:3].tolist() == [[-1, -1, -1], [21, -1, -1], [22, 23, -1]]
    assert features["interests"][:2].tolist() == [[b"UNK", b"UNK"], [b"sport", b"UNK"]]
    assert features["watched"][1].tolist() == [0.25, 0.0, 0.0]
    assert labels[:6].tolist() == [1.0, 0.0, 0.0, 0.0, 0.0, 1.0]


@pytest.mark.slow
def test_tensorflow_prints_the_same(tmp_path, capsys):
    imports = {
        "recommendation": "tensorflow.compat.v1",
        "writing": "tensorflow",
        "basics": "tensorflow",
    }
    for name, module in imports.items():
        source = (EXAMPLES / f"tf_{name}.py").read_text().replace("seqfeed.tf", module)
        # The one name that TensorFlow no longer has anywhere under its old spelling.
        (tmp_path / f"{name}.py").write_text(source.replace("contrib.data", "data.experimental"))
    command = [sys.executable, "-c", RUN_ALL, *(str(tmp_path / f"{name}.py") for name in imports)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    recommendation, writing, basics = output.split("=====\n")[1:]
    assert recommendation == printed("recommendation", capsys)
    assert writing == printed("writing", capsys)
    check_basics(basics)
