"""What turning records into training examples costs.

python recipes.py DIR [LOG.csv]    # A log as for examples/recommend.py; by default, a made-up one.

It times shuffled windows and serving. run.py compares the `RECIPES` with TensorFlow.
"""

import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ITEMS = 1_000_000
SHIFTED = {"x": lambda c: c["item_ids"][:, :-1], "y": lambda c: c["item_ids"][:, 1:]}


def shift(rows):
    return rows.where(lambda c: c["item_ids"].lengths >= 2).assign(**SHIFTED)


def negatives(rows):
    return (
        rows.where(lambda c: c["item_ids"].lengths >= 2)
        .crop(51, columns="item_ids", seed=0)
        .assign(**SHIFTED)
        .sample_negatives("negatives", like="y", size=ITEMS, exclude="item_ids", seed=0)
        .select("x", "y", "negatives")
    )


RECIPES = {"shift": shift, "negatives": negatives}


def write_log(path):
    """Write a log of the size and shape of UCI Online Retail: 4,400 customers, 400,000 lines."""
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(3.7, 1.3, 4400).astype(int).clip(1, 8000)
    owners = np.arange(len(lengths)).repeat(lengths)
    times = 1_291_191_960 + np.cumsum(rng.random(len(owners)) < 0.05) * 600
    codes, quantities = 20_000 + rng.zipf(1.1, len(owners)) % 3700, rng.integers(1, 25, len(owners))
    lines = np.column_stack([owners, codes, times, quantities, rng.random(len(owners)) * 9])
    header = "customer_id,stock_code,unix_time,quantity,unit_price"
    np.savetxt(path, lines, "%d,%d,%d,%d,%.2f", header=header, comments="")


def windows(path, stride):
    """Print the CPU time of a window and the peak memory, in a process that does nothing else."""
    import seqfeed as sf

    rows = sf.read(path)
    rows = rows.transform(stock_code=sf.Vocabulary.fit(rows, "stock_code"))
    batches = rows.windows(50, stride=stride, min_length=2).shuffle(seed=0).padded_batch(256)
    times = []
    for _ in range(5):
        started = time.process_time()
        count = sum(len(batch["stock_code"]) for batch in batches)
        times.append((time.process_time() - started) / count)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1024
    figures = f"{statistics.median(times) * 1e6:.2f} µs of CPU each, peak memory {peak} MB"
    print(f"| {count:,} fully shuffled windows of 50 | {figures} |")


def serving(example, customers):
    """Return the median and the 99th percentile of the time, over the customers' histories."""
    import seqfeed as sf

    items = sf.Vocabulary.fit(customers, "stock_code")
    serve = example["examples"](customers, items).padded_batch(32).serving()
    times = []
    for row in list(customers.take(2000)):
        request = {name: row[name].tolist() for name in example["STEPS"]}
        started = time.perf_counter()
        serve([request])
        times.append(time.perf_counter() - started)
    return np.percentile(times, [50, 99]) * 1e6


def main(root, log=None):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "recommend.py"))
    if log is None and not (log := root / "purchases.csv").exists():
        root.mkdir(parents=True, exist_ok=True)
        write_log(log)
    with tempfile.TemporaryDirectory() as folder:
        customers = example["read_purchases"](log, path := Path(folder) / "customers.tfrecord")
        print(f"| | {Path(log).name} |\n|---|---|", flush=True)
        for stride in (4, 1):
            subprocess.run([sys.executable, __file__, "--windows", path, str(stride)], check=True)
        median, slow = serving(example, customers)
        print(f"| Serving one request | {median:.0f} µs; one in a hundred over {slow:.0f} µs |")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--windows", path, stride]:
            windows(path, int(stride))
        case [root, *log] if len(log) < 2:
            main(Path(root), *log)
        case _:
            sys.exit(__doc__)
