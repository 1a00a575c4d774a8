"""One side of the comparisons in run.py, in a process of its own.

python side.py DIR SIDE    # Reads names of cases, one a line; answers each with a line of JSON.
"""

import importlib
import json
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import peers
import recipes
import shapes
import unlifted
import workloads

WRITTEN_ROWS = 40_000
FILL = dict.fromkeys(workloads.SEQUENCES, -1) | {"interests": "UNK"}
# Cases in which TensorFlow just reads in order. The batches differ, so only real values are summed.
REORDERED = ("shuffled", "by-length", "python-map")


def user_schema(sf):
    schema = {name: sf.Fixed("int64") for name in workloads.SCALARS}
    schema |= {name: sf.Seq("int64") for name in workloads.SEQUENCES}
    return schema | {"interests": sf.Seq("bytes"), "label": sf.Fixed("float32")}


def user_batches(sf, files, shuffled=False):
    """The same columns, fills and batch size as in TensorFlow's per-batch workload."""
    rows = sf.read(files, user_schema(sf))
    return (rows.shuffle(seed=0) if shuffled else rows).padded_batch(256, fill=FILL)


def shifted(row):
    return {**row, "x": row["item_ids"][:-1], "y": row["item_ids"][1:]}


def with_steps(batches):
    """A consumer that waits for its accelerator, while finished batches go cold."""
    for batch in batches:
        time.sleep(0.005)
        yield batch


def natively(sf, root, case):
    if case in shapes.SHAPES:
        return shapes.with_seqfeed(sf, root, case)
    if case == "clips-per-batch":
        schema = {
            "label": sf.Fixed("int64"),
            "frames": sf.Seq("float32", (8,)),
            "items": sf.Seq("int64"),
        }
        return (b["items"].values for b in sf.read(root / "clips-*", schema).padded_batch(256))
    if case in ("by-length", "python-map"):
        rows = sf.read(root / "users-*.tfrecord", user_schema(sf))
        if case == "by-length":
            return (b["item_ids"].values for b in rows.batch_by_length(256, fill=FILL))
        return (b["item_ids"].values for b in rows.map(shifted).padded_batch(256, fill=FILL))
    pattern = "users-*.gz" if case == "gzip-per-batch" else "users-*.tfrecord"
    return (b["item_ids"].values for b in user_batches(sf, root / pattern, case == "shuffled"))


def with_tf(tf, root, case):
    if case in shapes.SHAPES:
        return shapes.with_tensorflow(tf, root, case)
    everything = workloads.WORKLOADS | unlifted.WORKLOADS
    return everything[case if case in everything else "plain-per-batch"](tf, root)


@cache
def rows_to_write():
    return list(workloads.users(WRITTEN_ROWS))


def writing(side, module, case):
    """TensorFlow has no way to write columns, so it writes rows in both cases."""
    _, form, compression = case.split("-")
    rows, codec = rows_to_write(), "GZIP" if compression == "gzip" else ""
    data = rows
    if side == "seqfeed" and form == "columns":
        data = {name: module.Ragged.from_list([row[name] for row in rows]) for name in rows[0]}
    with tempfile.TemporaryDirectory() as folder:
        path, wall, cpu, passes = f"{folder}/users", time.perf_counter(), time.process_time(), 0
        while time.perf_counter() - wall < 1:
            passes += 1
            if side == "seqfeed":
                module.write(path, data, compression=codec)
                continue
            with module.io.TFRecordWriter(path, codec) as writer:
                for row in rows:
                    writer.write(workloads.encode_user(module, row))
        wall, cpu, total = time.perf_counter() - wall, time.process_time() - cpu, passes * len(rows)
        sf = importlib.import_module("seqfeed")
        written = [batch["item_ids"].values for batch in user_batches(sf, path)]
    return {
        "records_per_s": round(total / wall),
        "cpu_us_per_record": round(cpu / total * 1e6, 2),
        "records": sum(map(len, written)),
        "checksum": sum(int(batch.sum()) for batch in written),
    }


def with_recipe(side, module, root, case):
    """TensorFlow only reads. What the recipe should make of its rows is worked out afterwards."""
    if side == "seqfeed":
        rows = recipes.RECIPES[case](module.read(root / "users-*.tfrecord", user_schema(module)))
        batches = rows.padded_batch(256, fill=-1)
        result = workloads.measure(lambda: (batch["y"].values for batch in batches))
        targets = [batch["y"].values for batch in batches]
    else:
        result = workloads.measure(lambda: with_tf(module, root, "plain-per-batch"))
        ids = with_tf(module, root, "plain-per-batch")
        targets = [
            each[(each >= 0).sum(1) >= 2, 1 : 51 if case == "negatives" else None] for each in ids
        ]
    # Random crops agree only in their lengths.
    sums = ((y >= 0 if case == "negatives" else np.maximum(y, 0)).sum() for y in targets)
    return result | {"records": sum(map(len, targets)), "checksum": int(sum(sums))}


def measure(side, root, case):
    if side in peers.PEERS:
        return workloads.measure(lambda: peers.PEERS[side](root))
    module = importlib.import_module(side)
    if case.startswith("write-"):
        return writing(side, module, case)
    if case in recipes.RECIPES:
        return with_recipe(side, module, root, case)
    batches = natively if side == "seqfeed" else with_tf
    if case == "slow-consumer":
        return workloads.measure(lambda: with_steps(batches(module, root, case)))
    result = workloads.measure(lambda: batches(module, root, case))
    if case in REORDERED:
        result["checksum"] = sum(int(np.maximum(b, 0).sum()) for b in batches(module, root, case))
    return result


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(measure(sys.argv[2], Path(sys.argv[1]), line.strip())), flush=True)
