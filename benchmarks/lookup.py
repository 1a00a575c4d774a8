"""Vocabulary lookup beside TensorFlow's StaticHashTable, on the same values.

    python benchmarks/lookup.py

Each side gets its values in its own form beforehand: Strings or an array, and a tensor.
"""

import os
import statistics
import time

import numpy as np

import seqfeed as sf

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
import tensorflow as tf

VALUES = 1 << 20
ROUNDS = 5
SPELLINGS = {
    "integers": lambda number: number * 7919,
    "short strings": lambda number: f"w{number}",
    "long strings": lambda number: f"catalogue/items/{number:016d}",
}


def compare(spell, size, batch):
    """Return the values a second of TensorFlow and of seqfeed. One value in eleven is unknown."""
    keys = list(map(spell, range(size)))
    asked = list(map(spell, np.random.default_rng(0).integers(size * 1.1, size=VALUES).tolist()))
    text = isinstance(keys[0], str)
    dtype = tf.string if text else tf.int64
    vocabulary = sf.Vocabulary(keys)
    ids = tf.range(vocabulary.first_id, len(vocabulary), dtype=tf.int64)
    initializer = tf.lookup.KeyValueTensorInitializer(tf.constant(keys, dtype), ids)
    table = tf.lookup.StaticHashTable(initializer, vocabulary.unknown_id)
    batches = [asked[start : start + batch] for start in range(0, VALUES, batch)]
    sides = [
        (table.lookup, [tf.constant(values, dtype) for values in batches]),
        (vocabulary, [sf.Strings.from_list(v) if text else np.array(v) for v in batches]),
    ]
    seconds = [[], []]
    for _ in range(ROUNDS):
        results = []
        for times, (look_up, inputs) in zip(seconds, sides, strict=True):
            start = time.perf_counter()
            found = list(map(look_up, inputs))
            times.append(time.perf_counter() - start)
            results.append(np.concatenate(found))
        np.testing.assert_array_equal(*results)
    return [VALUES / statistics.median(times) for times in seconds]


def main():
    print("| Values | Vocabulary | Values a call | TensorFlow, M/s | seqfeed, M/s | Ratio |")
    print("|---|---|---|---|---|---|")
    for name, spell in SPELLINGS.items():
        for size, batch in ((30_000, 4096), (30_000, VALUES), (1_000_000, VALUES)):
            theirs, ours = compare(spell, size, batch)
            rates = f"{theirs / 1e6:.1f} | {ours / 1e6:.1f} | {ours / theirs:.1f}x"
            print(f"| {name} | {size:,} | {batch:,} | {rates} |", flush=True)


if __name__ == "__main__":
    main()
