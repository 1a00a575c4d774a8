"""Making batches in worker processes, in the order of one process."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import torch.utils.data

from seqfeed.arrays.blocks import Items
from seqfeed.pipeline.engine.chunks import Chunk, Marks, State, Stream
from seqfeed.pipeline.engine.epochs import Progress
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.seeds import Seed
from seqfeed.pipeline.engine.stage import OneToOne, Stage
from seqfeed.pipeline.stages.take_skip_repeat import Shard
from seqfeed.storage import digests
from seqfeed.torch import tensors
from seqfeed.workers import default_threads


@dataclass(frozen=True, eq=False)
class _Turns(Shard):
    """One worker's batches. It decodes and maps no others, unless their values are needed."""

    def stream(self, run: Run, state: State) -> Stream:
        # A record that only one worker found damaged would put that worker out of step.
        return super().stream(run.but(defer=True, strict=True, shared=True), state)


def own_turns(stage: Stage, threads: int | None) -> tuple[Stage, int]:
    """Return what falls to this process, if it is a DataLoader's worker, and its thread count."""
    worker = torch.utils.data.get_worker_info()
    if worker is None or worker.num_workers == 1:
        return stage, threads or default_threads()
    threads = threads or max(1, default_threads() // worker.num_workers)
    return _Turns(stage, worker.num_workers, worker.id), threads


@dataclass(frozen=True, eq=False)
class _Rest(OneToOne):
    """What follows a position."""

    start: State

    def stream(self, run: Run, state: State) -> Stream:
        return run.pull(self.source, self.start if state is None else state)


@dataclass(frozen=True, eq=False)
class InWorkers(OneToOne):
    """Its source's elements and positions, computed by the processes of a `DataLoader`."""

    options: Mapping[str, Any]  #: Of the `DataLoader`.
    threads: int | None

    def stream(self, run: Run, state: State) -> Stream:
        session = run.session
        progress = Progress(run.epoch, session.entropy)
        job = _Job(_Rest(self.source, state), progress, session.seeds, self.threads)
        generator = _generator_for(self.source, run.epoch, state)
        for message in torch.utils.data.DataLoader(
            job, None, collate_fn=_unchanged, generator=generator, **self.options
        ):
            if "batch" in message:
                session.used_entropy |= message["used_entropy"]
                yield Chunk(Items([message["batch"]]), _only_mark(message["position"]))
                continue
            session.dropped = message["dropped"]
            session.skipped.update(message["skipped"])
            for column, tally in message["padding"].items():
                session.tally(column, *tally)


@dataclass(eq=False)
class _Job(torch.utils.data.IterableDataset[dict[str, Any]]):
    """Yields each of a worker's batches with the position after it, and at last its counts."""

    stage: Stage
    progress: Progress
    seeds: dict[Seed, int]
    threads: int | None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        stage, threads = own_turns(self.stage, self.threads)
        with closing(self.progress.session(stage, threads)) as session:
            session.seeds, run = self.seeds, Run(session, self.progress.epoch)
            for chunk in load_in_order(run.pull(stage, None), run):
                for count, batch in enumerate(loaded(chunk).elements(), 1):
                    yield {
                        "batch": tensors.packed(batch),
                        "position": chunk.marks.at(count),
                        "used_entropy": session.used_entropy,
                    }
        yield {name: getattr(session, name) for name in ("dropped", "skipped", "padding")}


def _generator_for(stage: Stage, epoch: int, start: State) -> torch.Generator:
    """Return what seeds the workers' global generators, otherwise for each pass and each rank.

    It follows `torch.manual_seed`, but draws nothing from the generator that the model uses.
    """
    ranks = [each.share[0] for each in stage.walk() if each.share]
    seed = digests.of(repr((torch.initial_seed(), epoch, ranks, start)).encode())
    return torch.Generator().manual_seed(int(seed, 16))


def _only_mark(position: State) -> Marks:
    return Marks.of(1, lambda _: position)


def _unchanged(message: Any) -> Any:
    return message
