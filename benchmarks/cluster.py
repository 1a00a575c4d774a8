"""seqfeed.ray.read beside Ray's own read_tfrecords, on one local cluster.

    python benchmarks/cluster.py DIR [--seconds 30]

DIR holds users-*.tfrecord: ten times the reference data, such as ten copies of each file that
`workloads.py make` writes. seqfeed reads all of it. Ray's reader would take far too long, so it
gets the first records, as many as fit the time allowed (all with `--seconds inf`), and the rates
are compared. seqfeed also reads those same records, for a second ratio and to check the results.

Ray's reader needs TensorFlow, and here a schema from tensorflow-metadata: without one it takes a
list of one value for a scalar, and fails on these files. seqfeed infers its schema, in the time.
"""

import argparse
import functools
import logging
import math
import os
import runpy
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import seqfeed as sf

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
LOCAL = runpy.run_path(Path(__file__).parents[1] / "examples" / "local_ray.py")
ROUNDS = 3


def summary(table):
    """Return the rows and, for each column, how many values it has and what they add up to."""
    import pyarrow as pa
    import pyarrow.compute as pc

    totals = Counter(rows=table.num_rows)
    for name, column in zip(table.schema.names, table.columns, strict=True):
        values = pc.list_flatten(column) if "list" in str(column.type) else column
        if len(values):
            totals[f"{name} count"] = len(values)
            numbers = pc.binary_length(values) if "binary" in str(values.type) else values
            totals[f"{name} sum"] = int(pc.sum(numbers).as_py())
    return pa.table({"name": list(totals), "total": list(totals.values())})


def their_reader(files):
    import ray
    from tensorflow_metadata.proto.v0 import schema_pb2

    kinds = {"int64": "INT", "float32": "FLOAT", "bytes": "BYTES"}
    features = [{"name": k, "type": kinds[v.dtype]} for k, v in sf.read(files).schema.items()]
    return functools.partial(ray.data.read_tfrecords, tf_schema=schema_pb2.Schema(feature=features))


def timed(read, files):
    """Return the seconds from naming the files until every value has been seen, and the totals."""
    start, totals = time.perf_counter(), Counter()
    dataset = read(files).map_batches(summary, batch_format="pyarrow", batch_size=None)
    for row in dataset.take_all():
        totals[row["name"]] += row["total"]
    return time.perf_counter() - start, totals


def compare(files, allowed, folder):
    import ray

    import seqfeed.ray

    ray.data.DataContext.get_current().enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    read_tfrecords = their_reader(files)
    cores = int(ray.cluster_resources()["CPU"])

    def first(count):
        return sf.write(f"{folder}/{count}", sf.read_records(files).take(count), shards=cores)

    small = first(100 * cores)
    timed(read_tfrecords, small)  # Every worker imports what it needs.
    timed(seqfeed.ray.read, small)
    seconds, totals = timed(read_tfrecords, small)
    # With fewer records, starting the job would count against Ray's reader.
    share = max(2000 * cores, totals["rows"] * allowed / seconds)
    some = files if allowed == math.inf else first(int(share))

    everything = [timed(seqfeed.ray.read, files)]
    their_seconds, theirs = timed(read_tfrecords, some)
    our_seconds, ours = timed(seqfeed.ray.read, some)
    everything += [timed(seqfeed.ray.read, files) for _ in range(ROUNDS - 1)]
    assert ours == theirs, (ours, theirs)
    expected = Counter()
    for batch in sf.read(files).to_arrow():
        expected.update(dict(zip(*summary(batch).to_pydict().values(), strict=True)))
    assert all(totals == expected for _, totals in everything)

    peer = theirs["rows"] / their_seconds
    print("| Reader | Files | Records | Seconds | Records/s | Ratio |\n|---|---|---|---|---|---|")
    for name, count, rows, seconds in [
        ("ray.data.read_tfrecords", len(some), theirs["rows"], their_seconds),
        ("seqfeed.ray.read", len(some), ours["rows"], our_seconds),
        (
            "seqfeed.ray.read",
            len(files),
            expected["rows"],
            statistics.median(s for s, _ in everything),
        ),
    ]:
        rates = f"{rows / seconds:,.0f} | {rows / seconds / peer:.1f}x"
        print(f"| {name} | {count} | {rows:,} | {seconds:.1f} | {rates} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=30, help="for Ray's own reader")
    given = parser.parse_args()
    files = sorted(map(str, given.folder.absolute().glob("users-*.tfrecord")))
    if not files:
        parser.error(f"there is no users-*.tfrecord in {given.folder}")
    with LOCAL["loopback_only"](), tempfile.TemporaryDirectory() as folder:
        import ray

        with ray.init("local", **LOCAL["NODE"], log_to_driver=False):
            compare(files, given.seconds, folder)


if __name__ == "__main__":
    main()
