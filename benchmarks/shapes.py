"""Data of shapes unlike the reference workloads, and a tuned pipeline for each on both sides."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Shape(NamedTuple):
    title: str
    write: Callable  # (seqfeed, random generator, folder)
    scalars: dict  # Names and dtypes.
    sequences: dict
    summed: str
    batch: int = 256
    vectors: dict = {}  # noqa: RUF012  Names and sizes of float features.


def histories(sf, rng, count):
    lengths = np.minimum(rng.lognormal(2.5, 0.9, count).astype(int), 200)
    return sf.Ragged.from_lengths(rng.zipf(1.2, lengths.sum()) % 1_000_000, lengths)


def write_sparse(sf, rng, folder):
    def rows():
        for _ in range(20_000):
            present = rng.choice(500, 100, replace=False).tolist()
            yield {f"feature_{k}": [k, 7 * k, 1][: 1 + k % 3] for k in present}

    sf.write(folder / "part", rows(), shards=4)


def write_permuted(sf, rng, folder):
    """Each key is encoded alone, and the map entries are then joined in a random order."""
    entries = []
    for k in range(12):
        column = histories(sf, rng, 60_000).truncate(8) if k < 4 else rng.integers(99, size=60_000)
        [path] = sf.write(folder / ".single", {f"key_{k}": column})
        entries.append([record[2:] for record in sf.read_records(path)])
    bodies = (b"".join(row[k] for k in rng.permutation(12)) for row in zip(*entries, strict=True))
    records = (bytes([10, len(body) & 127 | 128, len(body) >> 7]) + body for body in bodies)
    sf.write(folder / "part", records, shards=4)


def write_blobs(sf, rng, folder):
    rows = ({"image": rng.bytes(100_000), "label": n} for n in range(2000))
    sf.write(folder / "part", rows, shards=4)


def write_vectors(sf, rng, folder):
    table = {"vector": rng.random((10_000, 4000), np.float32), "label": np.arange(10_000)}
    sf.write(folder / "part", table, shards=4)


def write_small(sf, rng, folder):
    sf.write(folder / "part", {"label": rng.integers(1 << 14, 1 << 21, 1_000_000)}, shards=4)


def write_tiny_files(sf, rng, folder):
    rows = histories(sf, rng, 50_000)
    for n in range(10_000):
        sf.write(folder / f"part-{n:05d}", {"items": rows[5 * n : 5 * n + 5], "label": [n] * 5})


def write_histories(sf, rng, folder):
    table = {"items": histories(sf, rng, 80_000), "label": np.arange(80_000)}
    sf.write(folder / "part", table, shards=4)


LABEL, ITEMS = {"label": "int64"}, {"items": "int64"}
SHAPES = {
    "sparse": Shape(
        "500 sparse features, 5 read",
        write_sparse,
        {},
        {f"feature_{k}": "int64" for k in (3, 101, 250, 377, 499)},
        "feature_101",
    ),
    "permuted": Shape(
        "Keys in another order in every record",
        write_permuted,
        {f"key_{k}": "int64" for k in range(4, 12)},
        {f"key_{k}": "int64" for k in range(4)},
        "key_0",
    ),
    "blobs": Shape(
        "100 KB byte strings", write_blobs, {**LABEL, "image": "bytes"}, {}, "label", 32
    ),
    "vectors": Shape(
        "4,000 floats a record", write_vectors, LABEL, {}, "label", 64, {"vector": 4000}
    ),
    "small": Shape("20-byte records", write_small, LABEL, {}, "label"),
    "tiny-files": Shape("10,000 files of 5 records", write_tiny_files, LABEL, ITEMS, "items"),
    "batches-of-8": Shape("Batches of 8", write_histories, LABEL, ITEMS, "items", 8),
}


def with_seqfeed(sf, root, name):
    shape = SHAPES[name]
    schema = {key: sf.Fixed(dtype) for key, dtype in shape.scalars.items()}
    schema |= {key: sf.Seq(dtype) for key, dtype in shape.sequences.items()}
    schema |= {key: sf.Fixed("float32", (size,)) for key, size in shape.vectors.items()}
    batches = sf.read(root / name, schema).padded_batch(shape.batch)
    return (np.asarray(batch[shape.summed]) for batch in batches)


def with_tensorflow(tf, root, name):
    """The reference per-batch pipeline, with a buffer that suits the size of the files."""
    shape, types = SHAPES[name], {"int64": tf.int64, "bytes": tf.string}
    spec = {key: tf.io.FixedLenFeature([], types[dtype]) for key, dtype in shape.scalars.items()}
    for key, dtype in shape.sequences.items():
        spec[key] = tf.io.FixedLenSequenceFeature([], types[dtype], allow_missing=True)
    spec |= {key: tf.io.FixedLenFeature([size], tf.float32) for key, size in shape.vectors.items()}
    files = sorted(map(str, (root / name).glob("part*")))
    records = tf.data.TFRecordDataset(files, buffer_size=4 << 20 if len(files) < 100 else 64 << 10)
    batches = records.batch(shape.batch).map(
        lambda r: tf.io.parse_example(r, spec), tf.data.AUTOTUNE
    )
    return (batch[shape.summed].numpy() for batch in batches.prefetch(tf.data.AUTOTUNE))
