"""The door through which the packages above the pipeline reach what a `Dataset` is made of."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager

from seqfeed.arrays.blocks import LoadedBlock
from seqfeed.pipeline.dataset import Dataset
from seqfeed.pipeline.engine.epochs import Progress
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import Stage


def stage_of(dataset: Dataset) -> Stage:
    """Return the last stage of a dataset's recipe. `Dataset(stage)` goes the other way."""
    return dataset._stage


def epochs_of(dataset: Dataset) -> Progress:
    """Return what counts a dataset's passes."""
    return dataset._progress


def running(dataset: Dataset, threads: int | None = None) -> AbstractContextManager[Run]:
    """Give a run of the dataset's next epoch, which does not count as a pass."""
    return dataset._run(threads)


def blocks_of(stage: Stage, run: Run) -> Iterator[LoadedBlock]:
    """Yield all of a stage's elements, in loaded blocks."""
    return map(loaded, load_in_order(run.pull(stage, None), run))
