"""Train two WordPiece vocabularies on a parallel file, and batch it in two ways.

    python examples/parallel_text.py por-eng.tsv

Each line of the file is a sentence, a tab, and its translation. The first way is the usual
translation pipeline of TensorFlow, word for word. The second is seqfeed's own, which pads far less.
"""

from __future__ import annotations

import argparse
from types import SimpleNamespace

import seqfeed as sf
import seqfeed.tf as tf

BUFFER_SIZE = 20_000
BATCH_SIZE = 64


def as_in_tensorflow(pairs: sf.Dataset, pt: sf.Tokenizer, en: sf.Tokenizer) -> tf.data.Dataset:
    tokenizers = SimpleNamespace(pt=tf.Tokenizer(pt), en=tf.Tokenizer(en))

    def tokenize_pairs(pt, en):
        return tokenizers.pt.tokenize(pt).to_tensor(), tokenizers.en.tokenize(en).to_tensor()

    rows = list(pairs)
    ds = tf.data.Dataset.from_tensor_slices(([r["pt"] for r in rows], [r["en"] for r in rows]))
    return (
        ds.cache()
        .shuffle(BUFFER_SIZE)
        .batch(BATCH_SIZE)
        .map(tokenize_pairs, num_parallel_calls=tf.data.AUTOTUNE)
        .prefetch(tf.data.AUTOTUNE)
    )


def natively(pairs: sf.Dataset, pt: sf.Tokenizer, en: sf.Tokenizer) -> sf.Dataset:
    return pairs.transform(pt=pt, en=en).cache().shuffle(seed=0).batch_by_length(BATCH_SIZE)


def show(name: str, way: str, batches: list[tuple]) -> None:
    # These vocabularies give the id 0 to padding and to nothing else.
    tokens = sum(int((ids != 0).sum()) for batch in batches for ids in batch)
    cells = sum(ids.size for batch in batches for ids in batch)
    rows = sum(len(batch[0]) for batch in batches)
    print(f"{name:<12}{way:<12}{rows:>9}{tokens:>11}{1 - tokens / max(cells, 1):>9.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    parser.add_argument("--vocab-size", type=int, default=8000)
    options = parser.parse_args()

    pairs = sf.read_table(options.file, format="tsv", names=["pt", "en"])
    train, validation = pairs.split([0.95, 0.05], key="pt")
    pt, en = (
        sf.Tokenizer.train(train, language, vocab_size=options.vocab_size)
        for language in ("pt", "en")
    )
    print(f"vocabularies of {len(pt)} and {len(en)} tokens")
    print(f"{'set':<12}{'way':<12}{'pairs':>9}{'tokens':>11}{'padding':>9}")
    for name, part in (("training", train), ("validation", validation)):
        show(name, "seqfeed.tf", list(as_in_tensorflow(part, pt, en).as_numpy_iterator()))
        show(name, "native", [(b["pt"].values, b["en"].values) for b in natively(part, pt, en)])


if __name__ == "__main__":
    main()
