"""seqfeed beside TensorFlow and other readers. Run it on an otherwise idle machine.

python run.py DIR [--peers PYTHON] [--rounds 3] [--chart FILE.svg] [CASE...]

DIR holds the data, which is made if it is not there. Each side has a process of its own. The sides
take turns, each figure is the median of the rounds, and all sides of a case must give the same
record count and checksum.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import chart
import numpy as np
import shapes

HERE = Path(__file__).parent
NATIVE, LAYER = ("seqfeed",), ("seqfeed.tf",)
PEERS = ("arrow", "datasets", "tfrecord", "grain", "tfx-bsl")


class Case(NamedTuple):
    title: str
    sides: tuple


CASES = {
    "plain-per-batch": Case("Examples", NATIVE + LAYER + PEERS),
    "gzip-per-batch": Case("Examples, gzip", NATIVE + LAYER),
    "clips-per-batch": Case("SequenceExamples", NATIVE + LAYER),
    "shuffled": Case("Examples, fully shuffled (TensorFlow: in order)", NATIVE),
    "by-length": Case("batch_by_length (TensorFlow: in order)", NATIVE),
    "python-map": Case("A plain Python map (TensorFlow: no function)", NATIVE),
    "slow-consumer": Case("Examples, with a step of 5 ms", NATIVE),
    "shift": Case("Filter and shift (TensorFlow: no function)", NATIVE),
    "negatives": Case("Crop, shift and negatives (TensorFlow: no function)", NATIVE),
    "plain-per-record": Case("Per-record program, Examples", LAYER),
    "gzip-per-record": Case("Per-record program, gzip, batches of 32", LAYER),
    "clips-per-record": Case("Per-record program, SequenceExamples", LAYER),
    "unlifted": Case("Per-record program that cannot be traced", LAYER),
    **{name: Case(shape.title, NATIVE) for name, shape in shapes.SHAPES.items()},
    "write-rows-plain": Case("Writing rows", NATIVE),
    "write-rows-gzip": Case("Writing rows, gzip", NATIVE),
    "write-columns-plain": Case("Writing columns", NATIVE),
    "write-columns-gzip": Case("Writing columns, gzip", NATIVE),
}


def make_data(root, names):
    import seqfeed

    if not (root / "clips-7.tfrecord").exists():
        subprocess.run([sys.executable, HERE / "workloads.py", "make", root], check=True)
    if not (root / "users.arrow").exists():
        import pyarrow as pa

        table = seqfeed.read(root / "users-*.tfrecord").to_arrow().read_all().combine_chunks()
        with pa.ipc.new_stream(root / "users.arrow", table.schema) as writer:
            writer.write_table(table)
    for name in shapes.SHAPES.keys() & names:
        if not (root / name).exists():
            shapes.SHAPES[name].write(seqfeed, np.random.default_rng(0), root / f".{name}")
            (root / f".{name}").rename(root / name)


class Side:
    def __init__(self, name, *command):
        self.name = name
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"TF_CPP_MIN_LOG_LEVEL": "2"},
        )

    def measure(self, case):
        print(case, file=self.process.stdin, flush=True)
        return json.loads(
            self.process.stdout.readline() or sys.exit(f"{self.name} failed at {case}")
        )


def compare(name, sides, rounds):
    """Return each side's median records a second and CPU microseconds a record."""
    runs = [[side.measure(name) for side in sides] for _ in range(rounds)]
    if len({(run["records"], run["checksum"]) for turn in runs for run in turn}) != 1:
        sys.exit(f"{name}: the sides disagree: {runs[0]}")
    return [
        [
            statistics.median(run[key] for run in own)
            for key in ("records_per_s", "cpu_us_per_record")
        ]
        for own in zip(*runs, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--peers", help="a Python that has tfrecord, grain and tfx-bsl")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path)
    args = parser.parse_intermixed_args()
    names = args.cases or list(CASES)
    make_data(args.root, names)

    pythons = dict.fromkeys(("tensorflow", *NATIVE, *LAYER), sys.executable)
    pythons |= dict.fromkeys(PEERS if args.peers else (), args.peers)
    sides = {
        name: Side(name, python, HERE / "side.py", args.root, name)
        for name, python in pythons.items()
    }
    print("| Case | Reader | Records/s | TensorFlow's | Ratio | CPU µs a record | TensorFlow's |")
    print("|---|---|--:|--:|--:|--:|--:|")
    bars = []
    for name in names:
        title, wanted = CASES[name]
        present = [sides[side] for side in ("tensorflow", *wanted) if side in sides]
        (base, base_cpu), *results = compare(name, present, args.rounds)
        for side, (rate, cpu) in zip(present[1:], results, strict=True):
            ratio = rate / base
            shown = f"{ratio:.{2 if ratio < 0.2 else 1}f}x"
            cells = f"{rate:,.0f} | {base:,.0f} | {shown} | {cpu:.2f} | {base_cpu:.2f}"
            print(f"| {title} | {side.name} | {cells} |", flush=True)
            bars.append((title, side.name, ratio))
    for side in sides.values():
        side.process.communicate()
    if args.chart:
        args.chart.write_text(chart.svg(bars))


if __name__ == "__main__":
    main()
