"""A job for torchrun: FOLDER OUTPUT [STEP at which the last rank is killed]."""

import os
import signal
import sys
from pathlib import Path

import torch

import seqfeed as sf
from seqfeed.torch import Loader

EPOCHS = 3


def main(folder, output, fatal_step=None):
    torch.distributed.init_process_group("gloo")
    rank, checkpoint = torch.distributed.get_rank(), Path(output, "checkpoint.pt")
    torch.manual_seed(0)
    bag = torch.nn.EmbeddingBag(50, 1, mode="sum")
    model = torch.nn.parallel.DistributedDataParallel(bag)
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    loader, step = Loader(sf.read(folder).shuffle(seed=0).batch_by_length(8, window=64)), 0
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        step = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    torch.distributed.barrier()
    for epoch in range(loader.epoch, EPOCHS):
        for batch in loader:
            items, _, mask = batch["items"]
            error = model(items, per_sample_weights=mask.float())[:, 0] - batch["label"]
            optimizer.zero_grad()
            error.square().mean().backward()
            optimizer.step()
            step += 1
            with open(Path(output, f"rank{rank}.log"), "a") as log:
                print(step, epoch, *batch["id"].tolist(), file=log)
            if rank == 0 and step % 4 == 0:
                states = {name: part.state_dict() for name, part in parts.items()}
                torch.save({"step": step, **states}, checkpoint.with_suffix(".new"))
                checkpoint.with_suffix(".new").replace(checkpoint)
            if rank == 1 and str(step) == fatal_step:
                os.kill(os.getpid(), signal.SIGKILL)
    torch.save(bag.weight.detach(), Path(output, f"weights{rank}.pt"))
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
