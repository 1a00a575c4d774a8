"""describe beside a plain decoding pass; the speed of count and verify; and memory as data grows.

    python benchmarks/commands.py DIR    # the data of `workloads.py make DIR`

Times are of the public functions that the commands call, on files in the page cache.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import seqfeed as sf

ROUNDS = 7
PATTERNS = ("users-*.tfrecord", "users-*.tfrecord.gz", "clips-*.tfrecord")
COPIES = 10  # So that a pass takes long enough to time.

# ru_maxrss would start from the size of this process, of which the other is a fork.
PEAK = """
import re, sys, seqfeed as sf
records = sf.describe(sys.argv[1]).records
print(records, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def medians(*sides):
    """Return each side's wall and CPU seconds. All must give the same result."""
    times = [[] for _ in sides]
    for _ in range(ROUNDS):
        results = set()
        for side, spent in zip(sides, times, strict=True):
            wall, cpu = time.perf_counter(), time.process_time()
            results.add(side())
            spent.append((time.perf_counter() - wall, time.process_time() - cpu))
        assert len(results) == 1, results
    return [[statistics.median(each) for each in zip(*spent, strict=True)] for spent in times]


def describing(files):
    schema = sf.read(files).schema  # Given, so that the plain pass does not pay for inference.
    return medians(
        lambda: sum(len(batch["label"]) for batch in sf.read(files, schema).batch(4096)),
        lambda: sf.describe(files).records,
    )


def words(folder):
    """The hardest case: strings that cost almost nothing to decode, and are too many to cache."""
    numbers = np.random.default_rng(0).zipf(1.1, 3_000_000) % 200_000
    flat = sf.Strings.from_list([b"w%d" % number for number in numbers.tolist()])
    rows = sf.Ragged(flat, np.arange(0, len(flat) + 1, 30))
    return sf.write(Path(folder, "words.tfrecord"), {"words": rows, "label": [0] * len(rows)})


def checking(files):
    return medians(lambda: sf.count(files), lambda: sf.verify(files).records)


def peak_megabytes(folder, records):
    """Every string is distinct, which is the worst case for counting them."""
    path = Path(folder, "distinct.tfrecord")
    with sf.Writer(path) as writer:
        for first in range(0, records, 100_000):
            ids = range(first, first + 100_000)
            writer.write_columns({"id": list(ids), "name": [b"user number %d" % i for i in ids]})
    found, kilobytes = subprocess.check_output([sys.executable, "-c", PEAK, path]).split()
    assert int(found) == records
    return path.stat().st_size / 1e6, int(kilobytes) / 1e3


def main(root):
    print(
        "| Data | Decoding, ms | describe, ms | Ratio | Ratio of CPU time |\n|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        cases = {f"{pattern} x3": sorted(root.glob(pattern)) * 3 for pattern in PATTERNS}
        for name, files in {**cases, "only words, 200,000 distinct": words(folder)}.items():
            (plain, plain_cpu), (ours, cpu) = describing(files)
            ratios = f"{ours / plain:.2f} | {cpu / plain_cpu:.2f}"
            print(f"| {name} | {plain * 1e3:.0f} | {ours * 1e3:.0f} | {ratios} |", flush=True)

    print("\n| Data | count, GB/s | verify, GB/s | count, GB a CPU second |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "joined.tfrecord")
        joined.write_bytes(b"".join(map(Path.read_bytes, root.glob(PATTERNS[0]))) * COPIES)
        cases = {f"{p} x{COPIES}": sorted(root.glob(p)) * COPIES for p in PATTERNS[::2]}
        for name, files in {**cases, "the first as one file": [joined]}.items():
            size = sum(path.stat().st_size for path in files) / 1e9
            (counting, cpu), (verifying, _) = checking(files)
            rates = " | ".join(f"{size / spent:.1f}" for spent in (counting, verifying, cpu))
            print(f"| {name} | {rates} |", flush=True)

        if sys.platform == "linux":
            print("\n| Records, all distinct | File, MB | describe, peak MB |\n|---|---|---|")
            for records in (500_000, 5_000_000):
                size, peak = peak_megabytes(folder, records)
                print(f"| {records:,} | {size:.0f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
