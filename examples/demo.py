"""Write variable-length records, read them back, and pad them into batches.

python examples/demo.py [FILES...]    # With files, read those instead.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import seqfeed as sf


def click_histories(count):
    rng = np.random.default_rng(0)
    for length in rng.geometric(0.2, count).tolist():
        yield {
            "items": rng.integers(1, 1000, length).tolist(),
            "tags": ["new", "sale", "gift"][: length % 4],
            "label": float(length % 2),
        }


def show(files):
    dataset = sf.read(files)
    print(f"\nThe schema, as inferred:\n{dataset.schema}")

    for batch in dataset.padded_batch(4, max_length=6, keep="last").take(1):
        print("\nThe first batch of four, keeping each row's last six steps:")
        with np.printoptions(threshold=60, edgeitems=2, formatter={"object": brief}):
            for name, column in batch.items():
                print(f"\n{name!r}:\n{column!r}")

    started, batches, records = time.perf_counter(), iter(dataset.padded_batch(256)), 0
    for batch in batches:
        records += len(next(iter(batch.values()), ()))
    rate = records / (time.perf_counter() - started)
    print(f"\nRead and padded {records:,} records in batches of 256, at {rate:,.0f} a second.")
    print(f"{batches.report()['padding']:.0%} of the steps were padding.")


def brief(string):
    return repr(string[:16]) + "..." * (len(string) > 16)


def main(files):
    if files:
        return show(files)
    with tempfile.TemporaryDirectory() as folder:
        [path] = sf.write(Path(folder, "clicks.tfrecord.gz"), click_histories(100_000))
        print(f"Wrote 100,000 click histories ({Path(path).stat().st_size / 1e6:.1f} MB).")
        return show(path)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (sf.DataError, OSError) as error:
        sys.exit(f"{type(error).__name__}: {error}")
