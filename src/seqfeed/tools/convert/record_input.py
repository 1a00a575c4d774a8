"""TFRecord files as a source for conversion, as far as that needs no Arrow."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain

from seqfeed import _kernel
from seqfeed.arrays.blocks import Records
from seqfeed.io.progress import progress_bar
from seqfeed.io.read import records_of
from seqfeed.messages.schema import key_bytes
from seqfeed.pipeline.access import blocks_of, running, stage_of
from seqfeed.pipeline.dataset import Dataset
from seqfeed.storage.files import File
from seqfeed.tools import json_values
from seqfeed.tools.file_progress import watching
from seqfeed.tools.measures import RecordMeasure
from seqfeed.tools.summary import FeatureSummary
from seqfeed.workers import Workers, default_threads

Blocks = Generator[Records, None, None]


@dataclass(frozen=True)
class RecordSource:
    files: Sequence[File]
    skip: bool
    progress: bool

    def blocks(self, label: str, seed: int | None = None) -> Blocks:
        """Yield the records in file order, or with a seed in random order."""
        with watching(label if seed is None else "Indexing", self.files, self.progress) as files:
            dataset = records_of(files, self.skip)
            if seed is None:
                yield from _blocks(dataset)
                return
            dataset = dataset.indexed().shuffle(seed=seed)
        with progress_bar(label, partial(len, dataset), self.progress) as advance:
            for block in _blocks(dataset):
                advance(len(block))
                yield block

    def measure(self) -> RecordMeasure:
        with (
            closing(Workers(default_threads())) as pool,
            closing(self.blocks("Scanning")) as blocks,
        ):
            return RecordMeasure(blocks, pool)


def _blocks(dataset: Dataset) -> Blocks:
    with running(dataset) as run:
        yield from map(Records.of, blocks_of(stage_of(dataset), run))


def json_blocks(blocks: Iterable[Records], summaries: list[FeatureSummary]) -> Blocks:
    """Yield each record as a line of JSON. Features that never hold a list are written bare."""
    scalars = [key_bytes(each.key) for each in summaries if each.is_scalar]

    def lines(block: Records) -> Records:
        data, offsets = _kernel.json_lines(block.data, block.starts, block.ends, scalars)
        return Records(data, offsets[:-1], offsets[1:])

    with closing(Workers(default_threads())) as pool:
        yield from pool.ordered((partial(lines, block), block.nbytes) for block in blocks)


def json_text(lines: Records) -> bytes:
    return json_values.made_safe(lines.columns().data.tobytes())


def sampled_json(
    blocks: Iterator[Records], sample_bytes: int, limit: int | None
) -> Iterator[bytes]:
    """Like `json_blocks` in one pass: the first records tell which features are single values."""
    held: list[Records] = []
    failure, count = None, 0
    try:
        for block in blocks:
            held.append(block)
            sample_bytes, count = sample_bytes - block.nbytes, count + len(block)
            if sample_bytes <= 0 or (limit is not None and count >= limit):
                break
    except (ValueError, OSError) as error:  # It belongs after the records that precede it.
        failure = error

    def wanted(left: float) -> Iterator[Records]:
        for block in chain(held, blocks):
            yield block if len(block) <= left else block.slice(0, int(left))
            if (left := left - len(block)) <= 0:
                return
        if failure:
            raise failure

    chosen = wanted(float("inf") if limit is None else limit)
    with closing(json_blocks(chosen, RecordMeasure(held).summaries())) as lines:
        yield from map(json_text, lines)
