"""The unit costs from which docs/scale.md extrapolates.

    python benchmarks/scale.py DIR

DIR holds the reference data of `workloads.py make`. Times are CPU time, the least of a few runs.
Requests are counted on the wire, between s3fs and the tests' S3 server on loopback.
"""

import logging
import os
import runpy
import shutil
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import seqfeed as sf

S3 = runpy.run_path(Path(__file__).parents[1] / "tests" / "helpers" / "s3_server.py")
SHARDS, ROUNDS, COPIES = 2000, 3, 10


def show(what, value):
    print(f"| {what} | {value} |", flush=True)


def cpu(call, before=lambda: None):
    """Return the least CPU seconds that a call takes."""
    times = []
    for _ in range(ROUNDS):
        before()
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def drain(dataset):
    return sum(1 for _ in dataset)


def clear_cache():
    shutil.rmtree(os.environ["SEQFEED_CACHE"], ignore_errors=True)


def index_bytes():
    return sum(path.stat().st_size for path in Path(os.environ["SEQFEED_CACHE"]).glob("*.index"))


def indexes(data):
    plain = sorted(data.glob("users-*.tfrecord"))
    size, records = sum(path.stat().st_size for path in plain), drain(sf.read_records(plain))
    show("Bytes a record", f"{size / records:.0f}")
    for name, files in [("plain", plain), ("gzip", sorted(data.glob("users-*.tfrecord.gz")))]:
        seconds = cpu(sf.read_records(files).indexed, clear_cache)
        show(f"Index build, {name}", f"{size / seconds / 1e6:,.0f} MB/s unpacked")
    show("Index bytes a record", f"{index_bytes() / records:.2f}")


def large_index(folder):
    [path] = sf.write(folder / "empties", [b""] * 4_000_000)
    clear_cache()
    dataset = sf.read_records(path)
    dataset.indexed()
    show("Opening an index", f"{index_bytes() / cpu(dataset.indexed) / 1e9:.1f} GB/s")


def start_up(folder):
    first = Path(*sf.write(folder / "one", [bytes(100)] * 1000))
    (many := folder / "many").mkdir()
    for number in range(SHARDS):
        os.link(first, many / str(number))
    dataset = sf.read_records(many)
    clear_cache()
    dataset.indexed()
    for what, call in [
        ("Finding a local file", lambda: sf.read_records(many)),
        ("Opening its index", dataset.indexed),
        ("Identifying it for a saved position", lambda: iter(dataset).state_dict()),
    ]:
        show(what, f"{cpu(call) / SHARDS * 1e6:.0f} µs")
    tracemalloc.start()
    indexed = dataset.indexed()
    held = tracemalloc.get_traced_memory()[0] - 8 * len(indexed)
    tracemalloc.stop()
    show("Memory for it, besides 8 bytes a record", f"{held / SHARDS:,.0f} bytes")


def ranks(data):
    dataset = sf.read(sorted(data.glob("users-*.tfrecord")) * COPIES)
    records = len(dataset.indexed())
    recipes = {
        "shuffle()": dataset.indexed().shuffle(seed=0),
        "shuffle(10_000, chunks=True)": dataset.indexed().shuffle(10_000, seed=0, chunks=True),
        "no index, shuffle(10_000)": dataset.shuffle(10_000, seed=0),
    }
    for name, recipe in recipes.items():
        batches = recipe.padded_batch(256)
        costs = [
            cpu(lambda b=batches, w=width: drain(b.distribute(0, w))) / records
            for width in (1, 256)
        ]
        show(
            f"One rank of 1; of 256, {name}",
            f"{costs[0] * 1e6:.2f}; {costs[1] * 1e6:.3f} µs a record",
        )


def requests(data, folder):
    os.environ.update(S3["ENVIRONMENT"])
    (folder / "s3").mkdir()
    with S3["running_server"](folder / "s3") as port, S3["Proxy"](port) as proxy:
        options = {"storage_options": proxy.options}

        def count(what, call):
            proxy.log.clear()
            result = call()
            show(f"Requests: {what}", len(proxy.log))
            return result

        records = sf.read_records(sorted(data.glob("users-*.tfrecord")))
        count(
            "writing 2 shards of 22 MB",
            lambda: sf.write("s3://tests/a/x", records, shards=2, **options),
        )
        small = records.take(100)
        count(
            "writing 100 small shards",
            lambda: sf.write("s3://tests/b/x", small, shards=100, **options),
        )
        for name, what in [("b", "100 small shards"), ("a", "2 shards of 22 MB")]:
            url = f"s3://tests/{name}"
            dataset = count(f"finding {what}", lambda u=url: sf.read_records(u, **options))
            count("one pass", lambda d=dataset: drain(d))
            count("the first saved position", lambda d=dataset: iter(d).state_dict())
            count("building the indexes", dataset.indexed)
            indexed = count("opening the indexes", dataset.indexed)
        chunks = len(indexed._stage.index().runs[1])
        shuffled = indexed.shuffle(10_000, seed=0, chunks=True)
        count(f"a pass in {chunks} shuffled chunks", lambda: drain(shuffled))
        count("the same for one rank of 256", lambda: drain(shuffled.batch(256).distribute(0, 256)))
        for turn in ("first", "second"):
            count(f"the {turn} full shuffle", lambda: drain(indexed.shuffle(seed=0)))
        size = sum(path.stat().st_size for path in data.glob("users-*.tfrecord"))
        direct = {"storage_options": S3["options_for"](port)}
        for what, url, unit, scale in [
            ("a small shard", "b", "ms", 1e3 / 100),
            ("a GB", "a", "s", 1e9 / size),
        ]:
            dataset = sf.read_records(f"s3://tests/{url}", **direct).batch(4096)
            show(f"CPU to fetch {what}", f"{cpu(lambda d=dataset: drain(d)) * scale:.1f} {unit}")
        seconds = cpu(lambda: sf.read_records("s3://tests/b", **direct))
        show("CPU to list a shard", f"{seconds / 100 * 1e6:.0f} µs")


def main():
    data = Path(sys.argv[1])
    logging.getLogger("seqfeed").setLevel(logging.ERROR)
    print("| Measure | Value |\n|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ |= {"SEQFEED_CACHE": str(folder / "cache"), "SEQFEED_THREADS": "1"}
        indexes(data)
        large_index(folder)
        start_up(folder)
        ranks(data)
        requests(data, folder)


if __name__ == "__main__":
    main()
