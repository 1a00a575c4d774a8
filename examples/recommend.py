"""Predict a customer's next purchase from a CSV log, and compare with the most popular items.

    python examples/recommend.py online-retail.csv.gz --ranks 2 --checkpoints run/

It trains under Lightning. Started again with the same --checkpoints, it goes on from the latest.

The log needs the columns customer_id, unix_time, stock_code, quantity and unit_price. Purchases
become one SequenceExample a customer. A fifth of the customers are held out: they give nothing to
the vocabulary, the model or the baseline. Each of their purchases but the first is predicted from
the ones before it, and an item that training never saw counts as a miss.

Purchases with one timestamp, a basket, keep the order of the file. Most purchases follow another in
their basket, which makes them easier, so the first purchases of baskets are also scored alone.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from pathlib import Path

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn

import seqfeed as sf
from seqfeed.torch import DenseFeatures, Encoder, Loader, MaskedLSTM, SequenceFeatures, to_tensors
from seqfeed.torch.columns import Bucketized, Embedding, Lookup, Numeric

TOP = 20
WINDOW = 20  # purchases that the LSTM reads
EARLIER = 200  # purchases before those, which are pooled
WIDTH = 64
LOG = {
    "customer_id": "bytes",
    "unix_time": "int64",
    "stock_code": "bytes",
    "quantity": "int64",
    "unit_price": "float32",
}
STEPS = ("item", "time", "quantity", "price")


def write_customers(log: str, path: Path) -> None:
    """Write each customer's purchases, oldest first and without returns, as one record."""
    table = sf.read_table(log, columns=list(LOG), types=LOG)
    rows = next(iter(table.batch(2**40)))
    customers = sf.Vocabulary.fit(rows["customer_id"])
    owners = customers(rows["customer_id"])
    order = np.lexsort([rows["unix_time"], owners])
    order = order[rows["quantity"][order] > 0]
    ids, lengths = np.unique(owners[order], return_counts=True)
    sources = ("stock_code", "unix_time", "quantity", "unit_price")
    histories = {
        name: sf.Ragged.from_lengths(rows[source][order], lengths)
        for name, source in zip(STEPS, sources, strict=True)
    }
    records = sf.from_slices({"customer": customers.lookup(ids), **histories})
    sf.write(path, records, feature_lists=STEPS)


def windows(customer: dict) -> sf.Dataset:
    """Cut a history into runs of steps, each with what came before and what comes next."""
    items, times = customer["item"], customer["time"]
    steps = {
        "item": items[:-1],
        "quantity": customer["quantity"][:-1],
        "log_price": np.log1p(customer["price"][:-1].clip(0)),
        "pause": np.diff(times, prepend=times[:1])[:-1],
        "next": items[1:],
        "opens_basket": np.diff(times) > 0,
    }
    starts = np.arange(0, len(items) - 1, WINDOW)
    offsets = np.append(starts, len(items) - 1)
    earlier = sf.Ragged(items, [0, len(items)]).take_ranges((starts - EARLIER).clip(0), starts)
    runs = {name: sf.Ragged(values, offsets) for name, values in steps.items()}
    owner = [customer["customer"]] * len(starts)
    return sf.from_slices({"customer": owner, "start": starts, "earlier": earlier, **runs})


class Recommender(lightning.LightningModule):
    def __init__(self, items: sf.Vocabulary) -> None:
        super().__init__()
        self.pooled = DenseFeatures([Embedding(Lookup("earlier", items), WIDTH, shared="items")])
        self.steps = SequenceFeatures(
            [
                Embedding(Lookup("item", items), WIDTH, shared="items"),
                Embedding(Bucketized("quantity", [2, 3, 6, 12, 24]), 4),
                Embedding(Bucketized("pause", [1, 86_400, 30 * 86_400]), 4),
                Numeric("log_price"),
            ],
            share_with=self.pooled,
        )
        self.lstm = MaskedLSTM(self.steps.output_size, WIDTH, return_sequences=True)
        self.mix = nn.Linear(2 * WIDTH + self.steps.output_size, WIDTH)
        self.bias = nn.Parameter(torch.zeros(len(items)))

    def forward(self, batch: dict) -> torch.Tensor:
        """Return every item's score after each real step, as [real steps, items]."""
        values, lengths = self.steps(batch)
        recent = self.lstm(values, lengths, side="right")
        taste = self.pooled(batch).unsqueeze(1).expand_as(recent)
        wish = self.mix(torch.cat([recent, taste, values], 2)[batch["next"].mask])
        return nn.functional.linear(wish, self.steps.table("item_embedding").weight, self.bias)

    def training_step(self, batch: dict) -> torch.Tensor:
        loss = nn.functional.cross_entropy(self(batch), batch["next"].values[batch["next"].mask])
        self.log("loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.01)


class Journal(lightning.Callback):
    """Has each rank append a line for each step: epoch, step and each run's customer and start."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def on_train_batch_start(self, trainer, module, batch, index) -> None:
        runs = zip(batch["customer"].tolist(), batch["start"].tolist(), strict=True)
        names = (f"{customer.hex()}:{start}" for customer, start in runs)
        with open(self.folder / f"rank{trainer.global_rank}.txt", "a") as file:
            print(trainer.current_epoch, trainer.global_step, *names, file=file)


def train(model: Recommender, batches: sf.Dataset, options: argparse.Namespace) -> None:
    callbacks, latest = [], None
    if folder := options.checkpoints:
        folder.mkdir(parents=True, exist_ok=True)
        every = {"every_n_train_steps": options.save_every, "enable_version_counter": False}
        callbacks = [Journal(folder), ModelCheckpoint(folder, "latest", **every)]
        latest = next(folder.glob("latest.ckpt"), None)
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=options.ranks,
        max_epochs=options.epochs,
        callbacks=callbacks,
        enable_checkpointing=bool(folder),
        logger=False,
    )
    trainer.fit(model, Loader(batches), ckpt_path=latest)


@torch.no_grad()
def evaluate(model: Recommender, batches: sf.Dataset, first_id: int) -> None:
    results = []
    for batch in map(to_tensors, batches):
        real = batch["next"].mask
        # Counted from the commonest item; unknown items are negative, so nothing matches them.
        wanted = batch["next"].values[real] - first_id
        scores = model(batch)[:, first_id:]
        hit = (scores.topk(min(TOP, scores.shape[1])).indices == wanted[:, None]).any(1)
        popular = (wanted >= 0) & (wanted < TOP)
        results.append(torch.stack([hit, popular, batch["opens_basket"].values[real]]))
    if not results:
        raise SystemExit("no held-out customer has two purchases; the log is too small")
    hit, popular, opens = torch.cat(results, 1)
    print(f"{f'hit rate at {TOP}':<18}{'purchases':>10}{'model':>8}{'most popular':>14}")
    for name, chosen in (("all", torch.ones_like(opens)), ("first of a basket", opens)):
        ours, baseline = (found[chosen].float().mean() for found in (hit, popular))
        print(f"{name:<18}{int(chosen.sum()):>10}{ours:>8.3f}{baseline:>14.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", help="a CSV file of purchases")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--ranks", type=int, default=1, help="processes that train together")
    parser.add_argument("--checkpoints", type=Path, help="a folder to save in and resume from")
    parser.add_argument("--save-every", type=int, default=50, help="steps between checkpoints")
    options = parser.parse_args()
    torch.manual_seed(0)
    started = time.perf_counter()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "customers.tfrecord"
        write_customers(options.log, path)
        seen, held_out = sf.read(path).split([0.8, 0.2], key="customer", seed=0)
        items = sf.Vocabulary.fit(seen, "item")
        model = Recommender(items)
        encode = Encoder([*model.pooled.columns, *model.steps.columns])

        def batches(examples: sf.Dataset) -> sf.Dataset:
            return examples.padded_batch(32).transform(next=items).map(encode)

        train(model, batches(seen.flat_map(windows).cache().shuffle(seed=0)), options)
        if model.global_rank:
            return
        evaluate(model.eval(), batches(held_out.flat_map(windows)), items.first_id)
    print(f"{time.perf_counter() - started:.0f} s, {time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main()
