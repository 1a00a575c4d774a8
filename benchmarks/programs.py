"""Five everyday tf.data programs that do more than parse, under seqfeed.tf and TensorFlow.

python programs.py DIR [--rounds 3] [PROGRAM...]

DIR holds the data, which is made if it is not there. Each side has a process of its own. The sides
take turns, each figure is the median of the rounds, and both must give the same arrays in the same
order.
"""

import argparse
import importlib
import json
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import run

STEPS, PAIRS, ROWS, CLIPS = 10_000, 20_000, 10_000, 4_000
REALS, COUNTS, WORDS = 60, 30, 10
FRAME, MOST_FRAMES, PACKED = 128, 30, 128


def make(root):
    import seqfeed.tf as tf

    rng, train = np.random.default_rng(0), tf.train
    root.mkdir(parents=True, exist_ok=True)
    np.save(root / "series.npy", rng.normal(size=(STEPS, 4)).astype(np.float32))

    def integers(values):
        return train.Feature(int64_list=train.Int64List(value=values))

    with tf.io.TFRecordWriter(str(root / "pairs.tfrecord")) as writer:
        for length in np.clip(rng.lognormal(3, 0.6, PAIRS), 2, 100).astype(int):
            lengths = {"inputs": length, "targets": length + rng.integers(-1, 5)}
            pair = {name: integers(rng.integers(1, 32_000, n)) for name, n in lengths.items()}
            writer.write(train.Example(features=train.Features(feature=pair)).SerializeToString())
    with open(root / "table.csv", "w") as table:
        for _ in range(ROWS):
            cells = [f"{x:.5f}" for x in rng.normal(size=REALS)]
            cells += [str(n) if n % 10 else "" for n in rng.integers(0, 5000, COUNTS)]
            cells += [f"{n:08x}" for n in rng.integers(0, 2**32, WORDS)]
            print(rng.integers(2), *cells, sep=",", file=table)
    with tf.io.TFRecordWriter(str(root / "frames.tfrecord")) as writer:
        for count in rng.integers(5, 45, CLIPS):
            frames = [train.BytesList(value=[rng.bytes(FRAME)]) for _ in range(count)]
            audio = train.FeatureList(feature=[train.Feature(bytes_list=f) for f in frames])
            clip = train.SequenceExample(
                context=train.Features(feature={"label": integers([rng.integers(500)])}),
                feature_lists=train.FeatureLists(feature_list={"audio": audio}),
            )
            writer.write(clip.SerializeToString())


def windows(tf, root):
    """Forecasting: the last step of each window is the target for those before it."""
    ds = tf.data.Dataset.from_tensor_slices(np.load(root / "series.npy"))
    ds = ds.window(25, shift=1, drop_remainder=True).flat_map(lambda window: window.batch(25))
    return ds.map(lambda window: (window[:-1], window[-1, 0])).batch(64)


def sentence_pairs(tf, root):
    def parse(record):
        features = dict.fromkeys(["inputs", "targets"], tf.io.VarLenFeature(tf.int64))
        row = tf.io.parse_single_example(record, features)
        return {name: tf.sparse.to_dense(ids) for name, ids in row.items()}

    records = tf.data.TFRecordDataset(str(root / "pairs.tfrecord"))
    return records.map(parse, num_parallel_calls=tf.data.AUTOTUNE)


def budget(tf, root):
    """Translation: pairs of similar lengths, in batches of about 4,096 tokens."""
    limits = [8, 12, 16, 20, 24, 32, 40, 48, 64, 80, 128]
    sizes = tf.constant([4096 // limit for limit in limits], tf.int64)

    def bucket(pair):
        length = tf.maximum(tf.shape(pair["inputs"])[0], tf.shape(pair["targets"])[0])
        return tf.reduce_sum(tf.cast(length > limits, tf.int64))

    return sentence_pairs(tf, root).group_by_window(
        bucket,
        lambda key, pairs: pairs.padded_batch(sizes[key]),
        window_size_func=lambda key: sizes[key],
    )


def table(tf, root):
    """Click prediction: a label and a hundred columns, some of them with empty cells."""
    defaults = [[0]] + [[0.0]] * REALS + [[0]] * COUNTS + [[""]] * WORDS

    def parse(line):
        label, *cells = tf.io.decode_csv(line, defaults)
        words = tf.strings.to_hash_bucket_fast(tf.stack(cells[-WORDS:]), 100_000)
        return (tf.stack(cells[:REALS]), tf.stack(cells[REALS:-WORDS]), words), label

    lines = tf.data.TextLineDataset(str(root / "table.csv"))
    return lines.map(parse, num_parallel_calls=tf.data.AUTOTUNE).batch(256)


def frames(tf, root):
    """Audio tagging: a byte for each value of a frame, and clips cut or padded to one length."""

    def parse(record):
        context, lists = tf.io.parse_single_sequence_example(
            record,
            {"label": tf.io.FixedLenFeature([], tf.int64)},
            {"audio": tf.io.FixedLenSequenceFeature([], tf.string)},
        )
        values = tf.cast(tf.io.decode_raw(lists["audio"], tf.uint8), tf.float32)
        audio = tf.reshape(values, [-1, FRAME]) * (4 / 256) - 2
        count = tf.shape(audio)[0]
        if count > MOST_FRAMES:
            audio = audio[:MOST_FRAMES]
        else:
            audio = tf.pad(audio, [[0, MOST_FRAMES - count], [0, 0]])
        return audio, tf.minimum(count, MOST_FRAMES), context["label"]

    records = tf.data.TFRecordDataset(str(root / "frames.tfrecord"))
    return records.map(parse, num_parallel_calls=tf.data.AUTOTUNE).batch(64)


def packing(tf, root):
    """Language modelling: a loop joins the sentences of a batch into rows of one length."""

    def flush(rows, row):
        return rows.write(rows.size(), tf.pad(row, [[0, PACKED - tf.size(row)]]))

    def pack(batch):
        empty = tf.zeros([0], tf.int64)

        def step(i, ids, places, all_ids, all_places):
            sentence = batch[i]
            sentence = sentence[: tf.reduce_sum(tf.cast(tf.not_equal(sentence, 0), tf.int32))]
            ids, places, all_ids, all_places = tf.cond(
                tf.size(ids) + tf.size(sentence) <= PACKED,
                lambda: (ids, places, all_ids, all_places),
                lambda: (empty, empty, flush(all_ids, ids), flush(all_places, places)),
            )
            own = tf.range(tf.size(sentence, tf.int64))
            ids, places = tf.concat([ids, sentence], 0), tf.concat([places, own], 0)
            return i + 1, ids, places, all_ids, all_places

        arrays = [
            tf.TensorArray(tf.int64, 0, dynamic_size=True, element_shape=[PACKED]) for _ in range(2)
        ]
        shapes = [tf.TensorShape(shape) for shape in ([], [None], [None], None, None)]
        _, ids, places, all_ids, all_places = tf.while_loop(
            lambda i, *_: i < tf.shape(batch)[0], step, (0, empty, empty, *arrays), tuple(shapes)
        )
        return flush(all_ids, ids).stack(), flush(all_places, places).stack()

    ds = sentence_pairs(tf, root).take(PAIRS // 2).map(lambda pair: pair["targets"])
    ds = ds.padded_batch(PACKED).map(pack, num_parallel_calls=tf.data.AUTOTUNE)
    return ds.unbatch().batch(32)


PROGRAMS = {
    "windows": ("`window`, then `flat_map`", windows, STEPS),
    "budget": ("`group_by_window` by token budget", budget, PAIRS),
    "table": ("`decode_csv` on 101 columns", table, ROWS),
    "frames": ("`decode_raw` on quantized frames, with an `if`", frames, CLIPS),
    "packing": ("Packing with `while_loop`", packing, PAIRS // 2),
}


def serve(module, root):
    """Answer each name of a program with its speed and the checksum of a pass."""
    tf, made = importlib.import_module(module), {}
    for line in sys.stdin:
        _, program, records = PROGRAMS[name := line.strip()]
        if name not in made:  # The first pass also warms up.
            ds, checksum = program(tf, root).prefetch(tf.data.AUTOTUNE), 0
            for array in (leaf.numpy() for batch in ds for leaf in tf.nest.flatten(batch)):
                checksum = zlib.crc32(f"{array.dtype}{array.shape}".encode(), checksum)
                checksum = zlib.crc32(array.tobytes(), checksum)
            made[name] = ds, checksum
        ds, checksum = made[name]
        wall, cpu, total = time.perf_counter(), time.process_time(), 0
        while time.perf_counter() - wall < 1:
            for batch in ds:
                for leaf in tf.nest.flatten(batch):
                    leaf.numpy()
            total += records
        rate, cost = total / (time.perf_counter() - wall), (time.process_time() - cpu) / total * 1e6
        result = {"records": records, "checksum": checksum}
        print(json.dumps(result | {"records_per_s": rate, "cpu_us_per_record": cost}), flush=True)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("programs", nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--serve")
    args = parser.parse_intermixed_args()
    root = args.root / "programs"
    if args.serve:
        return serve(args.serve, root)
    if not root.exists():
        make(args.root / ".programs")
        (args.root / ".programs").rename(root)
    sides = [
        run.Side(name, sys.executable, __file__, args.root, "--serve", name)
        for name in ("tensorflow", "seqfeed.tf")
    ]
    print("| Program | Records/s | TensorFlow's | Ratio | CPU µs a record | TensorFlow's |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in args.programs or PROGRAMS:
        (base, base_cpu), (rate, cpu) = run.compare(name, sides, args.rounds)
        cells = f"{rate:,.0f} | {base:,.0f} | {rate / base:.1f}x | {cpu:.2f} | {base_cpu:.2f}"
        print(f"| {PROGRAMS[name][0]} | {cells} |", flush=True)
    for side in sides:
        side.process.communicate()


if __name__ == "__main__":
    main()
