"""Text to token batches: padding, packing, and a pass's time beside the bare tokenizers library.

    python benchmarks/text.py tatoeba-por-eng.tsv

A pass reads the file, tokenizes both columns and batches them. The library gets its sentences as
lists of str beforehand, and its time is that of `encode_batch` alone: no id is taken out.
"""

import argparse
import statistics
import time

import tokenizers

import seqfeed as sf

ROUNDS = 7
SIDES = ("pt", "en")


def padding(batches):
    iterator = iter(batches)
    for _ in iterator:
        pass
    return iterator.report()["padding"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    parser.add_argument("--tokenizer", default="google-bert/bert-base-multilingual-cased")
    options = parser.parse_args()

    def tokenized(*sides):
        table = sf.read_table(options.file, format="tsv", names=SIDES, columns=sides)
        return table.transform(**dict.fromkeys(sides, ours))

    ours = sf.Tokenizer(options.tokenizer)
    library = tokenizers.Tokenizer.from_pretrained(options.tokenizer)
    library = library.compile() if hasattr(library, "compile") else library
    rows = list(sf.read_table(options.file, format="tsv", names=SIDES))
    texts = [[row[side].decode() for row in rows] for side in SIDES]

    pairs = tokenized(*SIDES)
    found = [
        p
        for b in pairs.batch_by_length(64)
        for p in zip(*(b[s].to_list() for s in SIDES), strict=True)
    ]
    expected = zip(*([e.ids for e in library.encode_batch(each)] for each in texts), strict=True)
    assert sorted(found) == sorted(expected), "the ids differ from the library's"

    print("| Batches | Padding, in file order | Padding, shuffled |\n|---|---|---|")
    for name, source, batched in (
        ("padded_batch(64)", pairs, lambda ds: ds.padded_batch(64)),
        ("batch_by_length(64)", pairs, lambda ds: ds.batch_by_length(64)),
        ("batch_by_length(max_tokens=1024)", pairs, lambda ds: ds.batch_by_length(max_tokens=1024)),
        ("pack(128), pt", tokenized("pt"), lambda ds: ds.pack(128, max_length=128)),
        ("pack(128), en", tokenized("en"), lambda ds: ds.pack(128, max_length=128)),
        ("pack(128), both", pairs, lambda ds: ds.pack(128, max_length=128)),
    ):
        shares = padding(batched(source)), padding(batched(source.shuffle(seed=0)))
        print(f"| {name} | {shares[0]:.1%} | {shares[1]:.1%} |", flush=True)

    def bare(size):
        for each in texts:
            for start in range(0, len(each), size):
                library.encode_batch(each[start : start + size])

    bare_calls = {f"encode_batch, {n} a call": lambda n=n: bare(n) for n in (64, 2048, len(rows))}
    passes = {
        "batch_by_length(64)": lambda: padding(tokenized(*SIDES).batch_by_length(64)),
        "shuffle().batch_by_length(64)": lambda: padding(
            tokenized(*SIDES).shuffle(seed=0).batch_by_length(64)
        ),
        "pack(128).batch(64)": lambda: padding(
            tokenized(*SIDES).pack(128, max_length=128).batch(64)
        ),
    }
    times = {name: [] for name in bare_calls | passes}
    for _ in range(ROUNDS):
        for name, call in (bare_calls | passes).items():
            started = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - started)
    medians = {name: statistics.median(each) for name, each in times.items()}
    best = min(medians[name] for name in bare_calls)
    print(f"\n| tokenizers {tokenizers.__version__} | ms a pass | Against the fastest bare calls |")
    print("|---|---|---|")
    for name, seconds in medians.items():
        print(f"| {name} | {seconds * 1e3:.0f} | {seconds / best:.2f}x |")


if __name__ == "__main__":
    main()
