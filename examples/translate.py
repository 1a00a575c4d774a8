"""Train a small Transformer on a parallel file, with plain batches and with batches by length.

    python examples/translate.py por-eng.tsv

Each line of the file is a sentence, a tab, and its translation. Both runs start from the same
weights and take the same number of steps. Speed is counted in real tokens, without padding.
"""

from __future__ import annotations

import argparse
import time

import torch
from torch import Tensor, nn

import seqfeed as sf
from seqfeed.torch import Loader, PaddedTensor

MAX_LENGTH = 128
BATCH_SIZE = 64


class Translator(nn.Module):
    def __init__(self, source_ids: int, target_ids: int, width: int) -> None:
        super().__init__()
        self.source = nn.Embedding(source_ids, width)
        self.target = nn.Embedding(target_ids, width)
        self.position = nn.Embedding(MAX_LENGTH, width)
        options = {"dim_feedforward": 4 * width, "dropout": 0.0, "batch_first": True}
        self.encoder = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(width, 4, **options), 2, enable_nested_tensor=False
        )
        self.decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(width, 4, **options), 2)
        self.head = nn.Linear(width, target_ids)

    def encode(self, source: PaddedTensor) -> Tensor:
        steps = self.source(source.values) + self.position.weight[: source.values.shape[1]]
        return self.encoder(steps, src_key_padding_mask=~source.mask)

    def decode(self, begun: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        # Padding is on the right, so the causal mask already hides it from the real steps.
        width = begun.shape[1]
        future = torch.ones(width, width, dtype=torch.bool, device=begun.device).triu(1)
        steps = self.target(begun) + self.position.weight[:width]
        return self.decoder(steps, memory, future, memory_key_padding_mask=~mask)

    def losses(self, source: PaddedTensor, target: PaddedTensor) -> Tensor:
        """Return the cross entropy of each real token of the target but its first."""
        states = self.decode(target.values[:, :-1], self.encode(source), source.mask)
        real = target.mask[:, 1:]
        wanted = target.values[:, 1:][real]
        return nn.functional.cross_entropy(self.head(states[real]), wanted, reduction="none")


def train(model: Translator, loader: Loader) -> float:
    """Return the real tokens a second, with the time that the pipeline takes."""
    optimizer = torch.optim.AdamW(model.parameters(), 2e-3, fused=True)
    tokens, started = 0, time.perf_counter()
    for batch in loader:
        optimizer.zero_grad()
        # A mean would give each token of a short batch more weight than one of a long batch.
        (model.losses(batch["source"], batch["target"]).sum() / BATCH_SIZE).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 10.0)
        optimizer.step()
        tokens += int(batch["source"].lengths.sum() + batch["target"].lengths.sum())
    return tokens / (time.perf_counter() - started)


@torch.no_grad()
def translate(model: Translator, source: PaddedTensor, tokenizer: sf.Tokenizer) -> str:
    """Return the greedy translation of a batch's only row."""
    memory, ids = model.encode(source), [tokenizer.start_id]
    while ids[-1] != tokenizer.end_id and len(ids) < MAX_LENGTH:
        states = model.decode(torch.tensor([ids], device=memory.device), memory, source.mask)
        ids.append(int(model.head(states[0, -1]).argmax()))
    return tokenizer.detokenize(ids).decode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--vocab-size", type=int, default=4000)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()

    pairs = sf.read_table(options.file, format="tsv", names=["source", "target"])
    parts = pairs.split([0.95, 0.05], key="source")
    settings = {"vocab_size": options.vocab_size, "max_length": MAX_LENGTH}
    tokenizers = {
        side: sf.Tokenizer.train(parts[0], side, **settings) for side in ("source", "target")
    }
    training, validation = (part.transform(**tokenizers).cache().indexed() for part in parts)
    print(f"{len(training)} pairs for training, {len(validation)} for validation")
    shuffled = training.shuffle(seed=0)
    ways = {
        "padded_batch": shuffled.padded_batch(BATCH_SIZE),
        "batch_by_length": shuffled.batch_by_length(BATCH_SIZE),
    }
    held_out = Loader(validation.batch_by_length(BATCH_SIZE), device=options.device)
    print(f"{'batches':<17}{'padding':>8}{'real tokens/s':>15}{'validation loss':>17}")
    for name, batches in ways.items():
        torch.manual_seed(0)
        model = Translator(*map(len, tokenizers.values()), options.width).to(options.device)
        loader = Loader(batches.repeat(options.epochs), device=options.device)
        speed = train(model, loader)
        with torch.no_grad():
            loss = torch.cat([model.losses(b["source"], b["target"]) for b in held_out]).mean()
        print(f"{name:<17}{loader.report()['padding']:>8.1%}{speed:>15.0f}{loss:>17.3f}")
    for batch in Loader(validation.take(3).padded_batch(1), device=options.device):
        text = tokenizers["source"].detokenize(batch["source"].values[0].tolist()).decode()
        print(repr(text), "->", repr(translate(model, batch["source"], tokenizers["target"])))


if __name__ == "__main__":
    main()
