"""The stage that decodes Examples and SequenceExamples."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seqfeed import limits
from seqfeed.arrays.blocks import Block, Items, Loaded, LoadedBlock, Records
from seqfeed.arrays.offsets import Ints
from seqfeed.errors import DataError, SchemaError, warn
from seqfeed.messages import inference
from seqfeed.messages.decoding import NOT_AN_EXAMPLE, Decoder
from seqfeed.messages.inference import Survey
from seqfeed.messages.schema import Schema
from seqfeed.pipeline.chunks import Chunk, Feed, State, Stream
from seqfeed.pipeline.lazy import Deferred, Function
from seqfeed.pipeline.reading import RecordFiles
from seqfeed.pipeline.run import Run, Session
from seqfeed.pipeline.settle import loaded, settle
from seqfeed.pipeline.stage import OneToOne
from seqfeed.workers import Once

_CHECKED_RECORDS, _CHECKED_BYTES = 1000, 1 << 20

# Inference costs as much as a pass over the sample, and `interleave(read)` or a notebook asks for
# the same files again and again.
_surveys: dict[Hashable, Survey] = {}
_REMEMBERED = 1024


def _refuse(block: LoadedBlock) -> Loaded:
    return Loaded(Items([]), SchemaError(NOT_AN_EXAMPLE))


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


@dataclass(frozen=True, eq=False)
class Parse(OneToOne):
    name = "parse"
    given: Schema | None
    _decoder: Once[tuple[Schema, Function]] = field(default_factory=Once)
    _checked: Once[bool] = field(default_factory=Once)

    def arguments(self) -> dict[str, Any]:
        return {"schema": self.given and dict(sorted(self.given.items()))}

    def schema(self, run: Run) -> Schema:
        return self._decoder.get(lambda: self._make_decoder(run))[0]

    def apply(self, run: Run, block: Block) -> Block:
        decode = self._decoder.get(lambda: self._make_decoder(run))[1]
        return Deferred(block, _EachBatch(decode) if self.batched else decode)

    def stream(self, run: Run, state: State) -> Stream:
        feed, head = Feed(run.pull(self.source, state), state), []
        if self.given and not self._checked.value and state is None:
            count = size = 0
            while count < _CHECKED_RECORDS and size < _CHECKED_BYTES and feed.available():
                chunk = feed.pull()
                assert chunk is not None
                head.append(chunk)
                count, size = count + chunk.size, size + chunk.block.nbytes
            self._check([chunk.block for chunk in head])
        while chunk := (head.pop(0) if head else feed.pull()):
            yield chunk if chunk.error else Chunk(self.apply(run, chunk.block), chunk.marks)

    def fetch(self, run: Run, positions: Ints) -> Block:
        block = self.source.fetch(run, positions)
        if self.given and not self._checked.value:
            count = min(_CHECKED_RECORDS, self.known_size(run))
            self._check([self.source.fetch(run, np.arange(count))])
        return self.apply(run, block)

    def _check(self, blocks: list[Block]) -> None:
        """Warn of keys that none of the first records has: they are probably misspelled."""
        self._checked.value = True
        sample = []
        for block in blocks:
            fitting = _CHECKED_BYTES * len(block) // max(1, block.nbytes)
            count = min(len(block), _CHECKED_RECORDS, max(1, fitting))
            with suppress(DataError):
                # Looking at a serial block now would call a user's function twice.
                if not block.serial and not self.batched:
                    sample.append(Records.of(block.slice(0, count).load().block))
        for complaint in Survey(sample).complaints(self.given or {}):
            warn(complaint)

    def _make_decoder(self, run: Run) -> tuple[Schema, Function]:
        if self.given is not None:
            return self.given, Decoder(self.given)
        key = self._sample_key()
        if (survey := _surveys.get(key)) is None:
            survey = Survey(self._sample(), run.session.workers)
            if key and key == self._sample_key() and len(survey.features) <= _REMEMBERED:
                if len(_surveys) >= _REMEMBERED:
                    _surveys.clear()
                _surveys[key] = survey
        schema = survey.schema()
        return schema, _refuse if survey.foreign else Decoder(schema, inferred=True)

    def _files(self) -> RecordFiles | None:
        # The files themselves are sampled where possible, so that every shard of them, every rank
        # and every epoch gets the same schema.
        stage = self.source
        while len(stage.inputs) == 1 and not stage.changes_elements:
            stage = stage.inputs[0]
        return stage if isinstance(stage, RecordFiles) else None

    def _sample_key(self) -> Hashable:
        """Return all that the sample depends on, or None if that cannot be told."""
        source = self._files()
        if source is None or len(source.files) > _REMEMBERED:
            return None
        stamps = tuple(file.settled_stamp() for file in source.files)
        sizes = inference.SAMPLE_BYTES, limits.record_bytes, limits.inferred_features
        return (stamps, source.skip, source.codec, sizes) if all(stamps) else None

    def _sample(self) -> Iterator[Records]:
        left = inference.SAMPLE_BYTES
        if source := self._files():
            yield from source.sample(left)
            return
        with closing(Session(threads=1)) as session, suppress(DataError, OSError):
            for chunk in settle(Run(session).pull(self.source, None), Run(session)):
                block = loaded(chunk)
                yield Records.of(
                    Items([r for b in block.elements() for r in b]) if self.batched else block
                )
                if (left := left - block.nbytes) <= 0:
                    return
