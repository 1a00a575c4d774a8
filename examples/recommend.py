"""Predict a customer's next purchases from a CSV log, and compare with the most popular items.

    python examples/recommend.py online-retail.csv.gz --ranks 2 --checkpoints run/

It trains under Lightning. Started again with the same --checkpoints, it goes on from the latest.

The log needs the columns in LOG. A fifth of the customers are held out: they give nothing to the
vocabulary, the model or the baseline. Each of their purchases but the first is predicted from the
ones before it, and an item that training never saw counts as a miss. That is easy within a basket,
the purchases with one timestamp, so their whole last basket is also predicted from earlier ones.
"""

import argparse
import tempfile
from pathlib import Path

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn

import seqfeed as sf
from seqfeed.torch import DenseFeatures, Loader, MaskedLSTM, SequenceFeatures, to_tensors
from seqfeed.torch.columns import Bucketized, Embedding, Identity, Numeric

TOP, WIDTH = 20, 64
RECENT, EARLIER = 21, 200  # Purchases that the LSTM reads, and those before, which are pooled.
STEPS = {"stock_code": "bytes", "unix_time": "int64", "quantity": "int64", "unit_price": "float32"}
LOG = {"customer_id": "bytes", **STEPS}


def read_purchases(log: str, path: Path) -> sf.Dataset:
    """Return one record a customer: the purchases, oldest first and without returns."""
    order = {"group_by": "customer_id", "order_by": "unix_time", "read_options": {"types": LOG}}
    sf.convert(log, path, columns=list(LOG), feature_lists=list(STEPS), **order)
    return sf.read(path).filter_steps(lambda c: c["quantity"] > 0)


def examples(customers: sf.Dataset, items: sf.Vocabulary) -> sf.Dataset:
    """Cut histories into runs that overlap by one step, so each purchase is predicted once."""
    return (
        customers.transform(stock_code=items)
        .assign(pause=lambda c: np.diff(c["unix_time"], prepend=c["unix_time"][:, :1]))
        .windows(EARLIER + RECENT, stride=RECENT - 1, min_length=2)
        .assign(earlier=lambda c: c["stock_code"][:, :-RECENT])
        .slice_steps(-RECENT, columns=[*STEPS, "pause"])
        .assign(log_price=lambda c: np.log1p(np.maximum(c["unit_price"], 0)))
    )


class Recommender(lightning.LightningModule):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.pooled = DenseFeatures([Embedding(Identity("earlier", size), WIDTH, shared="items")])
        columns = [
            Embedding(Identity("stock_code", size), WIDTH, shared="items"),
            Embedding(Bucketized("quantity", [2, 3, 6, 12, 24]), 4),
            Embedding(Bucketized("pause", [1, 86_400, 30 * 86_400]), 4),
            Numeric("log_price"),
        ]
        self.steps = SequenceFeatures(columns, share_with=self.pooled)
        self.lstm = MaskedLSTM(self.steps.output_size, WIDTH, return_sequences=True)
        self.mix = nn.Linear(2 * WIDTH + self.steps.output_size, WIDTH)
        self.bias = nn.Parameter(torch.zeros(size))

    def forward(self, batch: dict, steps: tuple) -> torch.Tensor:
        """Return every item's score after the steps at these rows and places."""
        values, lengths = self.steps(batch)
        recent = self.lstm(values, lengths, side="right")
        taste = self.pooled(batch).unsqueeze(1).expand_as(recent)
        wish = self.mix(torch.cat([recent, taste, values], 2)[steps])
        return nn.functional.linear(wish, self.pooled.table("earlier_embedding").weight, self.bias)

    def scores_and_targets(self, batch: dict) -> tuple[torch.Tensor, torch.Tensor]:
        followed = batch["stock_code"].mask[:, 1:].nonzero(as_tuple=True)
        return self(batch, followed), batch["stock_code"].values[:, 1:][followed]

    def scores_at_end(self, batch: dict) -> torch.Tensor:
        lengths = batch["stock_code"].lengths
        return self(batch, (torch.arange(len(lengths)), lengths - 1))

    def training_step(self, batch: dict) -> torch.Tensor:
        return nn.functional.cross_entropy(*self.scores_and_targets(batch))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.01)


class Journal(lightning.Callback):
    """Has each rank append a line a step: the epoch, the step, and what tells its runs apart."""

    def on_train_batch_start(self, trainer, module, batch, index) -> None:
        marks = batch["unix_time"].values[:, 0], batch["quantity"].values.sum(1)
        runs = map("{}:{}:{}".format, map(bytes.hex, batch["customer_id"].tolist()), *marks)
        with open(Path(trainer.default_root_dir, f"rank{trainer.global_rank}.txt"), "a") as file:
            print(trainer.current_epoch, trainer.global_step, *runs, file=file)


def train(model: Recommender, batches: sf.Dataset, options: argparse.Namespace) -> None:
    settings, latest = {"enable_checkpointing": False}, None
    if folder := options.checkpoints:
        folder.mkdir(parents=True, exist_ok=True)
        every = {"every_n_train_steps": options.save_every, "enable_version_counter": False}
        callbacks = [Journal(), ModelCheckpoint(folder, "latest", **every)]
        settings = {"callbacks": callbacks, "default_root_dir": folder}
        latest = next(folder.glob("latest.ckpt"), None)
    lightning.Trainer(
        accelerator="cpu",
        devices=options.ranks,
        max_epochs=options.epochs,
        logger=False,
        **settings,
    ).fit(model, Loader(batches), ckpt_path=latest)


@torch.no_grad()
def evaluate(model: Recommender, customers: sf.Dataset, items: sf.Vocabulary) -> None:
    def best(scores: torch.Tensor) -> np.ndarray:
        known = scores[:, items.first_id :]
        return known.topk(min(TOP, known.shape[1])).indices.numpy() + items.first_id

    def in_last_basket(c: dict) -> sf.Ragged:
        return c["unix_time"] == c["unix_time"].at(-1, default=0)[:, None]

    batches, found = examples(customers, items).padded_batch(32), {"all": [], "last basket": []}
    for scores, wanted in map(model.scores_and_targets, map(to_tensors, batches)):
        found["all"].append((best(scores), wanted.numpy()))
    serve = batches.serving()
    before = customers.assign(basket=lambda c: items(c["stock_code"])[in_last_basket(c)])
    before = before.filter_steps(lambda c: ~in_last_basket(c), columns=list(STEPS))
    for rows in before.where(lambda c: c["unix_time"].lengths > 0).batch(256):
        basket = rows.pop("basket")
        offers = best(model.scores_at_end(to_tensors(serve(rows))))
        found["last basket"].append((offers.repeat(basket.lengths, 0), basket.values))
    if not found["last basket"]:
        raise SystemExit("no held-out customer has two baskets; the log is too small")
    print(f"{f'hit rate at {TOP}':<16}{'purchases':>10}{'model':>8}{'most popular':>14}")
    for name, parts in found.items():
        offers, wanted = map(np.concatenate, zip(*parts, strict=True))
        popular = np.isin(wanted, items.first_id + np.arange(TOP)).mean()
        hit = (wanted == offers.T).any(0).mean()
        print(f"{name:<16}{len(wanted):>10}{hit:>8.3f}{popular:>14.3f}")

    known = {"stock_code": items.values[:1], "unix_time": [0], "quantity": [6], "unit_price": [2.5]}
    offers = best(model.scores_at_end(to_tensors(serve([known]))))  # One request.
    print("after", known["stock_code"], "offer", items.lookup(offers[0, :3]).tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", help="a CSV file of purchases")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--ranks", type=int, default=1, help="processes that train together")
    parser.add_argument("--checkpoints", type=Path, help="a folder to save in and resume from")
    parser.add_argument("--save-every", type=int, default=50, help="steps between checkpoints")
    options = parser.parse_args()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        customers = read_purchases(options.log, Path(folder) / "customers.tfrecord")
        seen, held_out = customers.split([0.8, 0.2], key="customer_id", seed=0)
        items = sf.Vocabulary.fit(seen, "stock_code")
        model = Recommender(len(items))
        train(model, examples(seen, items).shuffle(seed=0).padded_batch(32), options)
        if not model.global_rank:
            evaluate(model.eval(), held_out, items)


if __name__ == "__main__":
    main()
