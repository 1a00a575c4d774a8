"""Text pairs and RLDS windows, read by seqfeed and by TensorFlow Datasets in turns.

    python benchmarks/tfds.py [--rounds 5] [--pairs 200000] [--episodes 200]

Each side runs in a process of its own, and each figure is the median of the rounds, after one that
checks the results and warms up. Windows are two steps with 64 by 64 JPEG frames, shuffled. TFDS
makes them in the usual way, from nested datasets, and in the quickest way that we know, which
decodes after the shuffle. "library" only decodes the same frames, one by one, with imagecodecs.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples"))

BATCH, HISTORY, BUFFER, EPOCHS = 64, 2, 2000, 10
PAIRS, ROBOT = "ted_hrlr_translate/pt_to_en/1.0.0", "robot/1.0.0"
SIDES = {
    "pairs": ["tfds", "seqfeed", "seqfeed.tfds"],
    "windows": ["tfds, usual", "tfds, tuned", "seqfeed", "library"],
}


def tensorflow():
    os.environ |= {"NO_GCE_CHECK": "true", "TF_CPP_MIN_LOG_LEVEL": "3"}
    import tensorflow as tf
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core.utils import gcs_utils

    gcs_utils._is_gcs_disabled = True
    return tf, tfds


def pairs(root, side):
    """Return a function that yields one pass of batches."""
    if side == "seqfeed":
        import seqfeed as sf

        return sf.read_tfds(root / PAIRS, as_supervised=True).batch(BATCH).__iter__
    if side == "tfds":
        tfds = tensorflow()[1]
    else:
        import seqfeed.tfds as tfds
    builder = tfds.builder_from_directory(root / PAIRS)
    config = tfds.ReadConfig(try_autocache=False)  # Both sides read the files in every pass.
    rows = builder.as_dataset("train", as_supervised=True, read_config=config)
    return rows.batch(BATCH).prefetch(-1).__iter__


def windows(root, side):
    if side.startswith("tfds"):
        return tfds_windows(root, tuned=side.endswith("tuned"))
    import seqfeed as sf

    if side == "library":
        from imagecodecs import jpeg8_decode

        rows = sf.read_tfds(root / ROBOT, decode=False).windows(HISTORY).shuffle(seed=0)
        files = [data for row in rows for data in row["steps"]["observation"]["image"]]
        return lambda: map(jpeg8_decode, files)
    batches = sf.read_tfds(root / ROBOT).windows(HISTORY).shuffle(seed=0).batch(BATCH)
    return lambda: ((b["steps"]["observation"]["image"], b["steps"]["action"]) for b in batches)


def tfds_windows(root, tuned):
    tf, tfds = tensorflow()
    builder, config = (
        tfds.builder_from_directory(root / ROBOT),
        tfds.ReadConfig(try_autocache=False),
    )

    def usual(episode):
        steps = episode["steps"].map(lambda step: (step["observation"]["image"], step["action"]))
        parts = steps.window(HISTORY, 1, drop_remainder=True)
        return parts.flat_map(lambda *both: tf.data.Dataset.zip(both).batch(HISTORY))

    def undecoded(episode):
        images, actions = episode["steps"]["observation"]["image"], episode["steps"]["action"]
        places = tf.range(tf.shape(actions)[0] - HISTORY + 1)[:, None] + tf.range(HISTORY)
        return tf.gather(images, places), tf.gather(actions, places)

    def decoded(files, actions):
        return tf.stack([tf.io.decode_jpeg(files[i], 3) for i in range(HISTORY)]), actions

    if tuned:
        skipping = {"steps": tfds.decode.SkipDecoding()}
        episodes = builder.as_dataset("train", decoders=skipping, read_config=config)
        rows = episodes.map(undecoded).unbatch().shuffle(BUFFER).map(decoded, tf.data.AUTOTUNE)
    else:
        rows = builder.as_dataset("train", read_config=config).flat_map(usual).shuffle(BUFFER)
    return rows.batch(BATCH).prefetch(tf.data.AUTOTUNE).__iter__


def checked(case, batches):
    """Return the number of elements, a sum that no order changes, and the mean of the pixels."""
    count = exact = light = 0
    for first, second in batches:
        first, second = np.asarray(first), np.asarray(second)
        keys = first + b"\t" + second if case == "pairs" else (row.tobytes() for row in second)
        count, exact = count + len(first), exact + sum(map(zlib.crc32, keys))
        light += 0 if case == "pairs" else float(first.reshape(len(first), -1).mean(1).sum())
    return {"count": count, "exact": exact, "light": light / count}


def serve(root):
    """Answer each line [case, side, task] with a line of JSON."""
    made = cache(lambda case, side: {"pairs": pairs, "windows": windows}[case](root, side))

    def timed(batches):
        wall, cpu = time.perf_counter(), time.process_time()
        for passes in itertools.count(1):
            for _ in batches():
                pass
            if (spent := time.perf_counter() - wall) > 0.5:
                used = (time.process_time() - cpu) / passes
                return {
                    "wall": spent / passes,
                    "cpu": used,
                    "rss": psutil.Process().memory_info().rss,
                }

    for line in sys.stdin:
        case, side, task = json.loads(line)
        batches = made(case, side)
        print(
            json.dumps(checked(case, batches()) if task == "check" else timed(batches)), flush=True
        )


def compare(case, ask, rounds):
    results = [ask(case, side, "check") for side in SIDES[case] if side != "library"]
    for each in results:  # TensorFlow's JPEG decoder rounds differently.
        assert (each["count"], each["exact"]) == (results[0]["count"], results[0]["exact"]), results
        assert abs(each["light"] - results[0]["light"]) < 1.5, results
    runs = [{side: ask(case, side, "time") for side in SIDES[case]} for _ in range(rounds)]
    wall, cpu = (
        {side: statistics.median(run[side][key] for run in runs) for side in SIDES[case]}
        for key in ("wall", "cpu")
    )
    count, best = results[0]["count"], min(wall[s] for s in wall if s.startswith("tfds"))
    print(f"\n{count:,} {case:<12}{'a second':>10}{'CPU us each':>13}{'beside TFDS':>13}")
    for side in SIDES[case]:
        speed = f"{count / wall[side]:>14,.0f}{cpu[side] / count * 1e6:>13.2f}"
        print(f"  {side:<14}{speed}{best / wall[side]:>12.1f}x")
    if "library" in cpu:
        print(
            f"  seqfeed takes {cpu['seqfeed'] / cpu['library']:.2f}x the CPU of the library alone"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--pairs", type=int, default=200_000)
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--serve", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve)
    import tfds_samples

    with tempfile.TemporaryDirectory() as root:
        tfds_samples.text_pairs(Path(root), options.pairs)
        tfds_samples.episodes(Path(root), options.episodes)
        servers = {}

        def ask(case, side, task):
            if (name := (case, side) if side[:4] != "tfds" else "tfds") not in servers:
                command = [sys.executable, __file__, "--serve", root]
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
                env = os.environ | {"SEQFEED_CACHE": f"{root}/cache"}
                servers[name] = subprocess.Popen(command, env=env, **pipes)
            print(json.dumps([case, side, task]), file=servers[name].stdin, flush=True)
            return json.loads(servers[name].stdout.readline())

        try:
            for case in SIDES:
                compare(case, ask, options.rounds)
            sizes = [ask("windows", "seqfeed", "time")["rss"] / 1e6 for _ in range(EPOCHS)]
            print(f"  its memory over at least {EPOCHS} more epochs, in MB:", *map(round, sizes))
        finally:
            for server in servers.values():
                server.communicate()


if __name__ == "__main__":
    main()
