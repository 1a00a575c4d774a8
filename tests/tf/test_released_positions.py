"""Positions of version 1 go on with the elements that were still to come when they were saved."""

import json
from pathlib import Path

import pytest

import seqfeed.tf as tf

Dataset = tf.data.Dataset


def noisy(x):
    return x + tf.cast(tf.random.uniform([]), tf.int64)


PIPELINES = {
    "random map": lambda d: d.take(30).map(noisy),
    "untraced random map": lambda d: d.map(lambda x: noisy(x) if x > 3 else x).shuffle(9),
    "random filter": lambda d: d.filter(lambda x: tf.random.uniform([]) < 2).skip(2),
    "random map and a global seed": lambda d: tf.random.set_seed(4) or d.map(noisy).shuffle(9),
    "skip": lambda d: d.shuffle(40, seed=1).skip(10).shuffle(40, seed=2),
    "take": lambda d: [(s := d.shuffle(9)).take(30), s.skip(30)][0],
    "shard": lambda d: d.shuffle(9).map(noisy).shard(2, 1),
    "window": lambda d: d.window(5, 3).flat_map(lambda w: w.batch(2)).map(tf.reduce_sum),
    "group_by_window": lambda d: (
        d.map(lambda x: (x, tf.strings.as_string(tf.range(x % 4))))
        .group_by_window(lambda x, _: x % 3, lambda _, w: w.padded_batch(2), 5)
        .map(lambda x, _: tf.reduce_sum(x))
    ),
    "enumerate": lambda d: [
        (e := d.shuffle(9).enumerate()).filter(lambda i, _: i % 4 > 0).map(lambda _, x: x),
        e.filter(lambda i, _: i % 4 == 0),
    ][0],
    "flat_map": lambda d: d.flat_map(lambda x: Dataset.range(x, x + 2).map(noisy).shuffle(2)),
}


def made(name):
    try:
        return PIPELINES[name](Dataset.range(40)).to_native()
    finally:
        tf.random.set_seed(None)


@pytest.mark.parametrize("name", PIPELINES)
def test_a_position_goes_on_and_can_be_saved_again(name):
    saved = json.loads(Path(__file__).with_name("positions-1.json").read_text("utf-8"))[name]
    first, second = iter(made(name)), iter(made(name))
    first.load_state_dict(saved["state"])
    head = [int(next(first)) for _ in range(3)]
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert head + [int(x) for x in second] == saved["rest"]
