"""What threads, size, resuming, ranks and a busy training step cost, as ratios within seqfeed.

python costs.py DIR    # DIR has the reference data; ten times as much is made in DIR/tenfold.
"""

import gc
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from side import user_batches

import seqfeed as sf

ROUNDS = 15
BY_LENGTH = ".batch_by_length(256)"


def alternate(*jobs, clock=time.perf_counter, rounds=ROUNDS):
    """Return each job's median time, and what it returned."""
    times, results = [[] for _ in jobs], [job() for job in jobs]
    for _ in range(rounds):
        for own, job in zip(times, jobs, strict=True):
            started = clock()
            job()
            own.append(clock() - started)
    return list(map(statistics.median, times)), results


def consume(batches):
    return sum(int(batch["item_ids"].lengths.sum()) for batch in batches)


def python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True)


def threads(files):
    batches = user_batches(sf, files)
    (one, two), results = alternate(
        *(lambda n=n: consume(batches.iterate(threads=n)) for n in (1, 2))
    )
    assert len(set(results)) == 1
    return f"{one / two:.2f}x ({two:.3f} s a pass)"


def peak_memory(files, stages=""):
    """Return the peak in MB, and the most that was not mapped from files between two batches."""
    # Not getrusage, whose figure a child inherits from its parent.
    found = python(
        "import seqfeed as sf\n"
        "mb = lambda key: int(open('/proc/self/status').read().split(key)[1].split()[0]) // 1024\n"
        f"rows = sf.read({str(files)!r}){stages}\n"
        f"batches = rows if {'batch' in stages} else rows.padded_batch(256)\n"
        "own = max(mb('RssAnon:') for _ in batches)\n"
        "print(mb('VmHWM:'), own)"
    )
    return list(map(int, found.split()))


def shuffled_memory(files):
    return "{} MB, of which {} MB are heap".format(*peak_memory(files, ".shuffle(seed=0)"))


def buffer_memory(files):
    """A record takes 280 bytes."""
    plain = peak_memory(files)[0]
    small, large = (peak_memory(files, f".shuffle({n}, seed=0)")[0] for n in (72_000, 144_000))
    return f"{small - plain} MB and {large - plain} MB"


def from_disk(files):
    """The files are dropped from the page cache before each pass; their indexes are not."""

    def cold(batches):
        for path in files.parent.glob(files.name):
            with path.open("rb") as stream:
                os.fsync(stream.fileno())
                os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return consume(batches)

    shuffled, in_order = user_batches(sf, files, shuffled=True), user_batches(sf, files)
    jobs = (lambda: cold(shuffled)), (lambda: consume(shuffled)), (lambda: cold(in_order))
    (first, cached, plain), results = alternate(*jobs, rounds=5)
    assert len(set(results)) == 1
    return f"{first / cached:.1f}x and {first / plain:.1f}x ({first:.2f} s)"


def resuming(files):
    batches = user_batches(sf, files, shuffled=True)
    iterator = batches.iterate(epoch=0)
    consume(itertools.islice(iterator, len(batches) * 9 // 10))
    state, expected = iterator.state_dict(), consume([next(iterator)])
    iterator.close()

    def resume():
        with iter(user_batches(sf, files, shuffled=True)) as fresh:
            fresh.load_state_dict(state)
            return consume([next(fresh)])

    (first, epoch), results = alternate(resume, lambda: consume(batches))
    assert results[0] == expected
    return f"{first / epoch:.1%} ({first * 1e3:.1f} ms)"


def one_rank(files):
    batches = user_batches(sf, files, shuffled=True)
    jobs = (lambda: consume(batches.distribute(3, 8))), (lambda: consume(batches))
    (rank, whole), results = alternate(*jobs, clock=time.process_time)
    assert sum(consume(batches.distribute(r, 8).iterate(epoch=0)) for r in range(8)) == results[1]
    return f"{rank / whole:.1%}"


def memory_over_epochs(files):
    def resident():
        return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) / 1024

    batches, marks = user_batches(sf, files, shuffled=True), []
    for _ in range(50):
        consume(batches)
        marks.append(resident())
    return f"{marks[4]:.0f} MB, {marks[24]:.0f} MB, {marks[-1]:.0f} MB"


def waiting(files):
    """A small model's step is mostly Python, so it holds the GIL for most of its time."""
    import torch

    from seqfeed.torch import Loader

    torch.set_num_threads(1)
    table = torch.nn.Embedding(1000, 8)
    optimizer, figures = torch.optim.Adam(table.parameters()), []
    batches = user_batches(sf, files)
    gc.collect()  # Importing torch leaves a collection of 0.1 s due, which could fall anywhere.
    for name, dataset in (("as it is", batches), ("with prefetch", batches.prefetch(16))):
        waited, started, supply = 0.0, time.perf_counter(), iter(Loader(dataset))
        for _ in range(600):
            asked = time.perf_counter()
            ids = next(supply)["item_ids"]
            waited += time.perf_counter() - asked
            optimizer.zero_grad()
            (table(ids.values[:, :20] % 1000) * ids.mask[:, :20, None]).sum().backward()
            optimizer.step()
            sum(range(100_000))  # Pure Python, which never offers the GIL.
        share = waited / (time.perf_counter() - started)
        figures.append(f"{name} {waited / 600 * 1e3:.2f} ms a step ({share:.1%})")
    return "; ".join(figures)


def tenfold(root):
    folder = root / "tenfold"
    folder.mkdir(exist_ok=True)
    for path, copy in itertools.product(root.glob("users-*.tfrecord"), range(10)):
        if not (target := folder / f"{path.stem}-{copy}.tfrecord").exists():
            shutil.copy(path, target)
    return folder


def main(root):
    os.environ["SEQFEED_CACHE"] = str(root / ".cache")
    sizes = [folder / "users-*.tfrecord" for folder in (root, tenfold(root))]
    print("| | Reference data | Ten times as much |\n|---|---|---|")
    for title, figure in {
        "Two threads against one": threads,
        "Peak memory, schema inferred": lambda files: f"{peak_memory(files)[0]} MB",
        "With `batch_by_length`": lambda files: f"{peak_memory(files, BY_LENGTH)[0]} MB",
        "Fully shuffled": shuffled_memory,
        "Added by shuffle buffers of 20 and 40 MB": buffer_memory,
        "A full shuffle from disk, against one from the cache and a pass in order": from_disk,
        "From a state at 90% to the next batch, as a share of an epoch": resuming,
        "CPU time of one rank in eight, as a share of a whole pass": one_rank,
    }.items():
        print(f"| {title} | {' | '.join(map(figure, sizes))} |", flush=True)
    (ours, numpy), _ = alternate(*(lambda m=m: python(f"import {m}") for m in ("seqfeed", "numpy")))
    print(f"| Heap after 5, 25 and 50 shuffled epochs | {memory_over_epochs(sizes[0])} | |")
    print(
        f"| Starting Python and importing, against NumPy | {ours / numpy:.2f}x ({ours:.2f} s) | |"
    )
    print(f"| A PyTorch step's wait for data | {waiting(sizes[0])} | |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
