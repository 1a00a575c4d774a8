"""The recommendation recipe with a function that cannot be lifted, so it is called once a record.

    python unlifted.py run DIR MODULE [unlifted]    # DIR comes from `workloads.py make`

It prints the JSON line of workloads.py. The function loops over a tensor, which TensorFlow turns
into a graph's loop and seqfeed.tf leaves to Python.
"""

import importlib
import json
import sys
from pathlib import Path

import workloads


def recommendation(tf, root):
    spec = workloads.user_spec(tf, lambda dtype, _: tf.io.VarLenFeature(dtype))
    sequences = [*workloads.SEQUENCES, "interests"]

    def parse(record):
        row = tf.io.parse_single_example(record, spec)
        for name in sequences:
            default = "" if spec[name].dtype == tf.string else -1
            row[name] = tf.sparse.to_dense(row[name], default)
        items = row["item_ids"]
        for _ in tf.range(tf.cast(row["label"] > 0, tf.int32)):
            items = items[1:]
        return row | {"item_ids": items}, row["label"]

    files = tf.data.Dataset.from_tensor_slices(sorted(map(str, root.glob("users-*.gz"))))
    ds = files.interleave(lambda name: tf.data.TFRecordDataset(name, "GZIP", 4 << 20), 1)
    ds = ds.map(parse, num_parallel_calls=tf.data.AUTOTUNE)
    if hasattr(ds, "explain") and "map(parse): called for each element" not in ds.explain():
        sys.exit(f"this function is meant not to be lifted, but: {ds.explain()}")
    shapes = {name: [None] if name in sequences else [] for name in spec}
    fill = {name: tf.constant(-1, tf.int64) for name in spec} | {"interests": "UNK", "label": 0.0}
    ds = ds.padded_batch(32, (shapes, []), (fill, 0.0)).prefetch(tf.data.AUTOTUNE)
    return (row["item_ids"].numpy() for row, _ in ds)


WORKLOADS = {"unlifted": recommendation}

if __name__ == "__main__":
    match sys.argv[1:]:
        case ["run", root, module] | ["run", root, module, "unlifted"]:
            tf = importlib.import_module(module)
            print(json.dumps(workloads.measure(lambda: recommendation(tf, Path(root)))))
        case _:
            sys.exit(__doc__)
