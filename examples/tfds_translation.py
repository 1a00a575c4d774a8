"""A TensorFlow translation pipeline, from `tfds.load` to padded batches of tokens.

    python examples/tfds_translation.py                                  # On made-up sentences.
    python examples/tfds_translation.py --data-dir ~/tensorflow_datasets

Only the two imports and the tokenizers are seqfeed's own.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from types import SimpleNamespace

import tfds_samples

import seqfeed.tf as tf
import seqfeed.tfds as tfds

MAX_TOKENS = 128
BUFFER_SIZE = 20_000
BATCH_SIZE = 64


def run(name: str, data_dir: str) -> None:
    examples, metadata = tfds.load(name, data_dir=data_dir, with_info=True, as_supervised=True)
    train_examples = examples["train"]
    tokenizers = SimpleNamespace(
        pt=tf.Tokenizer.train(train_examples.map(lambda pt, en: pt), vocab_size=8000),
        en=tf.Tokenizer.train(train_examples.map(lambda pt, en: en), vocab_size=8000),
    )

    def prepare_batch(pt, en):
        source = tokenizers.pt.tokenize(pt)[:, :MAX_TOKENS].to_tensor()
        target = tokenizers.en.tokenize(en)[:, : MAX_TOKENS + 1]
        return (source, target[:, :-1].to_tensor()), target[:, 1:].to_tensor()

    def make_batches(ds):
        return (
            ds.shuffle(BUFFER_SIZE)
            .batch(BATCH_SIZE)
            .map(prepare_batch, tf.data.AUTOTUNE)
            .prefetch(buffer_size=tf.data.AUTOTUNE)
        )

    for split in ("train", "validation"):
        pairs = tokens = 0
        for (pt, _), labels in make_batches(examples[split]):
            pairs, tokens = pairs + pt.shape[0], tokens + int(tf.math.count_nonzero(labels))
        print(f"{split}: {pairs} of {metadata.splits[split].num_examples} pairs, {tokens} labels")
    print("The last pair:", tokenizers.pt.detokenize(pt)[-1].numpy().decode())
    print("translates to:", tokenizers.en.detokenize(labels)[-1].numpy().decode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data-dir")
    parser.add_argument("--name", default="ted_hrlr_translate/pt_to_en")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not options.data_dir:
            tfds_samples.text_pairs(Path(scratch))
        run(options.name, options.data_dir or scratch)


if __name__ == "__main__":
    main()
