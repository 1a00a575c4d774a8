"""The stage that decodes Examples and SequenceExamples."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from seqfeed import limits
from seqfeed.arrays.blocks import Block, Items, Loaded, LoadedBlock, Records
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.sequences import Sequences
from seqfeed.messages import absence, inference
from seqfeed.messages.decoding import Decoder
from seqfeed.messages.inference import Survey
from seqfeed.messages.layouts import FeatureLayout
from seqfeed.messages.schema import Schema, Seq
from seqfeed.pipeline.engine.chunks import Chunk, Feed, State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Deferred, Function
from seqfeed.pipeline.engine.run import Run, Session
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import OneToOne, Stage, Wanted, notes
from seqfeed.pipeline.stages.file_sources import RecordFiles
from seqfeed.workers import Once

_CHECKED_RECORDS, _CHECKED_BYTES = 1000, 1 << 20
_SAMPLED_AT_ONCE = 256

# Inference costs as much as a pass over the sample, and `interleave(read)` or a notebook asks for
# the same files again and again.
_surveys: dict[Hashable, Survey] = {}
_REMEMBERED = 1024


_Sampler: TypeAlias = Callable[[], Iterator[Records]]


def layouts(stage: Stage, run: Run) -> set[FeatureLayout]:
    """Return the layouts of the records that a recipe, or this pass over it, has parsed so far."""
    known = (each._layout.value for each in stage.walk() if isinstance(each, Parse))
    return {*filter(None, known), *notes(run.session, FeatureLayout).copy()}


@dataclass(frozen=True)
class _EachBatch:
    decode: Function

    def __call__(self, block: LoadedBlock) -> Loaded:
        batches: list[Any] = []
        for batch in block.elements():
            rows, error = self.decode(Items(list(batch)))
            if error:
                return Loaded(Items(batches), error)
            batches.append(rows.columns())
        return Loaded(Items(batches))


class _Pass:
    """A pass over a source whose first records can be looked at, and are then still delivered."""

    def __init__(self, source: Stage, run: Run, state: State = None) -> None:
        self._source, self._run = source, run
        self._feed = Feed(run.pull(source, state), state)
        self._head: deque[Chunk] = deque()
        self._error: Exception | None = None

    def peek(self, most_records: int, most_bytes: int) -> list[Block]:
        """Return the first blocks, without loading them."""
        count = size = 0
        while count < most_records and size < most_bytes and self._feed.available():
            chunk = self._feed.pull()
            assert chunk is not None
            self._head.append(chunk)
            count, size = count + chunk.size, size + chunk.block.nbytes
        return [chunk.block for chunk in self._head]

    def sample(self, most_bytes: int, most_records: float = math.inf) -> Iterator[Records]:
        """Yield the next records that begin within `most_bytes`, up to any bad data."""
        left = most_bytes
        while left > 0 and most_records > 0 and (chunks := self._load_more()):
            for chunk in chunks:
                records = self._records(loaded(chunk))
                sizes = records.ends - records.starts + 16
                if count := int((sizes.cumsum() - sizes < left).sum()):
                    yield records.slice(0, count)
                # What is no record ends the sample. Decoding raises in its place.
                left = left - int(sizes.sum()) if len(records) >= chunk.size else 0
                most_records -= len(records)

    def _load_more(self) -> list[Chunk]:
        chunks: list[Chunk] = []
        try:
            if not self._error and (pulled := self._feed.pull(_SAMPLED_AT_ONCE)):
                chunks.extend(load_in_order([pulled], self._run))
        except Exception as error:  # The pass raises it in its place.
            self._error = error
        self._head.extend(chunks)
        return chunks

    def _records(self, block: LoadedBlock) -> Records:
        if self._source.yields_batches(self._run):
            block = Items([record for batch in block.elements() for record in batch])
        return Records.leading(block)

    def __iter__(self) -> Iterator[Chunk]:
        while self._head:
            yield self._head.popleft()
        if self._error:
            raise self._error
        while chunk := self._feed.pull():
            yield chunk


@dataclass(frozen=True, eq=False)
class Parse(OneToOne):
    name = "parse"
    given: Schema | None
    #: The only features that later stages need, if that is known. `Sequences` asks for any one.
    only: Wanted | None = None
    _decoder: Once[tuple[Schema, Function]] = field(default_factory=Once)
    #: Known once a schema has been inferred, or the given one has been checked.
    _layout: Once[FeatureLayout] = field(default_factory=Once)
    _narrow: Once[Function] = field(default_factory=Once, init=False)

    def narrowed(self, wanted: Wanted) -> Stage:
        return replace(self, only=wanted)

    def widened(self) -> Stage:
        return self if self.only is None else replace(self, only=None)

    def arguments(self) -> dict[str, Any]:
        given = sorted((self.given or {}).items())  # `optional` changes no element.
        return {"schema": self.given and {k: replace(v, optional=False) for k, v in given}}

    def schema(self, run: Run) -> Schema:
        def sample() -> Iterator[Records]:
            # Writing asks for the schema first, and then goes on with the same run.
            begun = notes(run.session, _Pass)[self, run.but(halts=())] = _Pass(self.source, run)
            return begun.sample(inference.SAMPLE_BYTES)

        return self._decoding(run, sample)[0]

    def apply(self, run: Run, block: Block) -> Block:
        schema, decode = self._decoding(run, self._sample_apart)
        if self.only is not None:
            decode = self._narrow.get(partial(_narrowed, schema, decode, self.only))
        if self._layout.value:
            notes(run.session, FeatureLayout)[self._layout.value] = None
        return Deferred(block, _EachBatch(decode) if self.yields_batches(run) else decode)

    def stream(self, run: Run, state: State) -> Stream:
        begun = notes(run.session, _Pass) if state is None else {}
        chunks = begun.pop((self, run.but(halts=())), None) or _Pass(self.source, run, state)
        if self.given and not self._layout.value and state is None:
            if files := self._files():
                first = chunks.peek(_CHECKED_RECORDS, _CHECKED_BYTES)
                self._check_files(files, _starts([] if self.yields_batches(run) else first))
            else:
                some = chunks.sample(_CHECKED_BYTES, _CHECKED_RECORDS)
                self._check(some, chunks.sample(inference.SAMPLE_BYTES))
        if not self._files():
            # The sample is the start of epoch 0. What is not a file may not come a second time, so
            # a pass that begins there is itself the sample.
            at_start = state is None and run.epoch == 0
            own = partial(chunks.sample, inference.SAMPLE_BYTES)
            self._decoding(run, own if at_start else self._sample_apart)
        for chunk in chunks:
            yield chunk if chunk.error else Chunk(self.apply(run, chunk.block), chunk.marks)

    def fetch(self, run: Run, positions: Ints) -> Block:
        block = self.source.fetch(run, positions)
        if self.given and not self._layout.value:
            count = min(_CHECKED_RECORDS, self.known_size(run))
            first = [] if self.yields_batches(run) else [self.source.fetch(run, np.arange(count))]
            if files := self._files():
                self._check_files(files, _starts(first))
            else:
                some = [*_starts(first)] or self._sample_apart(_CHECKED_BYTES, _CHECKED_RECORDS)
                self._check(some, self._sample_apart())
        return self.apply(run, block)

    def _check_files(self, files: RecordFiles, first: Iterable[Records]) -> None:
        first = chain(first, files.sample(inference.SAMPLE_BYTES))
        self._check(first, files.sample(absence.SEARCHED_BYTES), in_files=True)

    def _check(
        self, first: Iterable[Records], further: Iterable[Records], in_files: bool = False
    ) -> None:
        assert self.given is not None
        survey = absence.check_keys(self.given, first, further, in_files)
        self._layout.value = FeatureLayout.of(self.given, survey)

    def _decoding(self, run: Run, sample: _Sampler) -> tuple[Schema, Function]:
        return self._decoder.get(partial(self._make_decoder, run, sample))

    def _make_decoder(self, run: Run, sample: _Sampler) -> tuple[Schema, Function]:
        if self.given is not None:
            return self.given, Decoder(self.given)
        key = self._sample_key()
        if (files := self._files()) is None:
            survey = Survey(sample())
        elif known := _surveys.get(key):
            survey = known
        else:
            survey = Survey(files.sample(inference.SAMPLE_BYTES), run.session.workers)
            if key and key == self._sample_key() and len(survey.features) <= _REMEMBERED:
                if len(_surveys) >= _REMEMBERED:
                    _surveys.clear()
                _surveys[key] = survey
        schema = survey.schema()
        self._layout.value = FeatureLayout.of(schema, survey)
        return schema, Decoder(schema, inferred=True)

    def _files(self) -> RecordFiles | None:
        # The files themselves are sampled where possible, so that every shard of them, every rank
        # and every epoch gets the same schema.
        stage = self.source.back_to(lambda each: each.changes_elements)
        return stage if isinstance(stage, RecordFiles) else None

    def _sample_key(self) -> Hashable:
        """Return all that the sample depends on, or None if that cannot be told."""
        source = self._files()
        if source is None or len(source.files) > _REMEMBERED:
            return None
        stamps = tuple(file.settled_stamp() for file in source.files)
        sizes = inference.SAMPLE_BYTES, limits.record_bytes, limits.inferred_features
        return (stamps, source.skip, source.codec, sizes) if all(stamps) else None

    def _sample_apart(
        self, most_bytes: int = 0, most_records: float = math.inf
    ) -> Iterator[Records]:
        with closing(Session(threads=1)) as session:
            begun = _Pass(self.source, Run(session))
            yield from begun.sample(most_bytes or inference.SAMPLE_BYTES, most_records)


def _narrowed(schema: Schema, whole: Function, only: Wanted) -> Function:
    """Return a decoder of only these features."""
    if any(name not in schema and name is not Sequences for name in only):
        return whole  # The error about that name can then show the right ones.
    kept = {name: schema[name] for name in only if name is not Sequences}
    if Sequences in only and not any(isinstance(feature, Seq) for feature in kept.values()):
        kept.update([item for item in schema.items() if isinstance(item[1], Seq)][:1])
    return Decoder(kept) if kept else whole


def _starts(blocks: list[Block]) -> Iterator[Records]:
    """Yield the first records of each block, loaded apart from the pass."""
    for block in blocks:
        fitting = _CHECKED_BYTES * len(block) // max(1, block.nbytes)
        if not block.serial:  # Looking at that now would call a user's function twice.
            count = min(len(block), _CHECKED_RECORDS, max(1, fitting))
            yield Records.leading(block.slice(0, count).load().block)
