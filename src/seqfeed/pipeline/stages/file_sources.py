"""Sources that read files."""

from __future__ import annotations

import errno
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, cast

import numpy as np

from seqfeed.arrays.blocks import Block, Loaded, Records
from seqfeed.arrays.offsets import Ints
from seqfeed.errors import DataError, StateError
from seqfeed.pipeline.engine.chunks import Chunk, Marks, State, Stream
from seqfeed.pipeline.engine.lanes import chained
from seqfeed.pipeline.engine.lazy_blocks import Refs
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import JOB_BYTES, Skippable
from seqfeed.pipeline.engine.stage import SourceDigest, Stage, spans
from seqfeed.pipeline.stages.take_skip_repeat import labelled
from seqfeed.records import framing, plain_files
from seqfeed.records.framing import Damage, Place
from seqfeed.records.random_access import Cursors, IndexedFiles, LateDamage, Maps, View
from seqfeed.records.unpacking import Anchor
from seqfeed.storage import lines
from seqfeed.storage.compression import Codec
from seqfeed.storage.downloads import RANGE_BYTES
from seqfeed.storage.files import File, identify, in_turn
from seqfeed.storage.local_reader import Replaced
from seqfeed.workers import Once, Workers

_MOST_SAMPLED_FILES = 64
_LANE_BYTES = 256 << 10
_WORTH_A_REQUEST = 128 << 10  # Bytes in a record.


@dataclass(frozen=True, eq=False)
class FileSource(Stage):
    files: tuple[File, ...]

    @property
    def files_read(self) -> tuple[File, ...]:
        return self.files

    def facts(self) -> object:
        return [file.fingerprint() for file in self.files]

    def identities(self) -> Iterator[SourceDigest]:
        for size, digest in identify(self.files):
            yield SourceDigest(size, digest)


@dataclass(frozen=True, eq=False)
class Lines(FileSource):
    """Its state is [file, lines delivered from it]."""

    name = "read_lines"
    codec: Codec | None = None
    raw: bool = False
    encoding: str | None = None

    def arguments(self) -> dict[str, Any]:
        return {"encoding": self.encoding} if self.encoding else {}

    def stream(self, run: Run, state: State) -> Stream:
        first, done = state or (0, 0)
        for number, file in enumerate(in_turn(self.files[first:]), first):
            count, unwanted = 0, done if number == first else 0
            blocks = lines.read(file, codec=self.codec, raw=self.raw, encoding=self.encoding)
            with closing(blocks):
                for block in blocks:
                    chunk = Chunk.counted(block, count).wrap(partial(labelled, number))
                    if unwanted < count + len(block):
                        yield chunk.slice(max(0, unwanted - count), len(block))
                    count += len(block)


@dataclass(frozen=True, eq=False)
class RecordFiles(FileSource):
    """TFRecord files, read from start to end. Its state is [file, *Place]."""

    name = "read_records"
    skip: bool = False
    budget: int | None = None
    codec: Codec | None = None  #: None to detect it for each file.

    def arguments(self) -> dict[str, Any]:
        return {"on_damage": "skip" if self.skip else "raise"}

    def indexed(self, by_value: bool) -> Stage:
        return IndexedRecordFiles(self.files, self.skip, self.budget)

    def stream(self, run: Run, state: State) -> Stream:
        first, position, member_offset, offset, record = state or (0, 0, 0, 0, 0)
        if min(first, position, member_offset, offset, record) < 0:
            raise StateError("no pass over these files reaches the position that was saved")
        place, slowly = Place(Anchor(position, member_offset), offset, record), 1
        files, may_be_plain = self.files, self.codec in (None, "none")
        while first < len(files):
            start = first, place
            if may_be_plain:
                first, place = yield from _plainly(files, first, place, run.session.workers)
            # The longer the kernel can do nothing, the more files go by before it is asked again.
            slowly = 8 * slowly if (first, place) == start else 1
            later = range(first + slowly, len(files)) if may_be_plain else ()
            stop = next((number for number in later if files[number].is_local), len(files))
            yield from self._read(run, first, stop, place)
            first, place = stop, Place()

    def _read(self, run: Run, first: int, end: int, place: Place) -> Stream:
        workers = run.session.workers
        lanes = (
            _bundled(self._findings(start, stop, place if start == first else Place(), workers))
            for start, stop in pairwise(self._lane_bounds(first, end))
        )
        with closing(chained(lanes, workers, _span)) as findings:
            for found in findings:
                if isinstance(found, Damage):
                    run.session.skip(found, self.budget)
                else:
                    yield found

    def _lane_bounds(self, first: int, end: int) -> Iterator[int]:
        """Cut the files into parts that are read at the same time.

        Small files stay together, and so do URLs, which are fetched ahead by other means.
        """
        for number in range(first, end):
            before = number > first and self.files[number - 1].found
            if number == first or (before and before.size >= _LANE_BYTES):
                yield number
        yield end

    def _findings(
        self, first: int, stop: int, place: Place, workers: Workers
    ) -> Generator[Chunk | Damage, None, None]:
        for number, file in enumerate(in_turn(self.files[first:stop]), first):
            for found in framing.read(
                file, skip=self.skip, place=place, codec=self.codec, workers=workers
            ):
                if isinstance(found, Damage):
                    yield found
                else:
                    at = partial(_state_after, number, found.first, found.bounds, found.anchors)
                    yield Chunk(found.records, Marks.of(len(found.records), at))
            place = Place()

    def sample(self, most: int) -> Iterator[Records]:
        """Yield every record if they take at most `most` bytes, else the first of many files.

        What cannot be read is left for the pass itself to report.
        """
        rest, total = list(self.files), 0
        with suppress(OSError):
            for file in rest:
                if (total := total + file.size()) > most:
                    break
        left = most if total <= most else 0
        with closing(in_turn(tuple(rest))) as coming, _passing_over_failures():
            while rest and left > 0:
                del rest[0]
                for block in self._head(next(coming), left):
                    left -= block.nbytes
                    yield block
        count = min(len(rest), _MOST_SAMPLED_FILES)
        for i in range(count):
            yield from self._head(
                rest[i * (len(rest) - 1) // max(1, count - 1)], most // 2 // count
            )

    def _head(self, file: File, most: int) -> Iterator[Records]:
        file = replace(file, peek=most < RANGE_BYTES // 2)
        findings = framing.read(file, skip=self.skip, codec=self.codec)
        with _passing_over_failures(), closing(findings):
            for found in findings:
                if not isinstance(found, Damage):
                    yield found.records
                    if (most := most - found.records.nbytes) <= 0:
                        return


@contextmanager
def _passing_over_failures() -> Iterator[None]:
    try:
        yield
    except Replaced:
        raise
    except (DataError, OSError) as error:
        # The pass might not meet this one again, and ranks would then infer different schemas.
        if isinstance(error, OSError) and error.errno == errno.EIO:
            raise


def _state_after(number: int, first: int, bounds: Ints, anchors: list[Anchor], count: int) -> State:
    anchor, offset, record = framing.place_after(count, first, bounds, anchors)
    return [number, *anchor, offset, record]


def _plainly(
    files: tuple[File, ...], first: int, place: Place, workers: Workers
) -> Generator[Chunk, None, tuple[int, Place]]:
    with closing(plain_files.read(files, first, place, workers)) as pieces:
        while True:
            try:
                records, places = next(pieces)
            except StopIteration as end:
                return cast(tuple[int, Place], end.value)
            yield Chunk(records, Marks.of(len(records), partial(_state_among, places)))
            del records


def _state_among(places: plain_files.Places, count: int) -> State:
    number, (anchor, offset, record) = places.after(count)
    return [number, *anchor, offset, record]


def _bundled(
    findings: Generator[Chunk | Damage, None, None],
) -> Generator[Chunk | Damage, None, None]:
    """Join the chunks of small files, each of which would otherwise cost as much as a large one."""
    held: list[Chunk] = []
    size, enough, failure = 0, JOB_BYTES // 4, None  # The first is wanted at once.
    with closing(findings):
        try:
            for found in findings:
                if isinstance(found, Chunk):
                    held.append(found)
                    size += _span(found) + 1024
                if held and (size >= enough or isinstance(found, Damage)):
                    yield Chunk.join(held)
                    held, size, enough = [], 0, JOB_BYTES
                if isinstance(found, Damage):
                    yield found
        except Exception as error:
            failure = error
    if held:
        yield Chunk.join(held)
    if failure:
        raise failure


def _span(found: Chunk | Damage) -> int:
    if isinstance(found, Damage):
        return JOB_BYTES
    assert isinstance(found.block, Records)
    return sum(int(ends[-1] - starts[0]) for _, starts, ends in found.block.pieces)


@dataclass(frozen=True)
class _RecordStore:
    view: View
    fragile: bool
    budget: int | None

    @property
    def element_bytes(self) -> int:
        return self.view.element_bytes

    def for_kernel(self, numbers: Ints) -> tuple[Any, ...] | None:
        return self.view.for_kernel(numbers)

    def load(self, numbers: Ints) -> Loaded:
        block, error = self.view.load(numbers)
        if self.fragile and isinstance(error, LateDamage):
            error = Skippable(error.damage, self.budget)
        return Loaded(block, error)


@dataclass(frozen=True, eq=False)
class IndexedRecordFiles(RecordFiles):
    """TFRecord files with their index. Its state is the number of records delivered."""

    _index: Once[IndexedFiles] = field(default_factory=Once)

    def arguments(self) -> dict[str, Any]:
        return {**super().arguments(), "indexed": True}

    def indexed(self, by_value: bool) -> Stage:
        return self

    def index(self, run: Run | None = None) -> IndexedFiles:
        options = {"workers": run.session.workers} if run else {}
        return self._index.get(partial(IndexedFiles, self.files, skip=self.skip, **options))

    def identities(self) -> Iterator[SourceDigest]:
        for index in self.index().indexes:
            yield SourceDigest(index.size, f"{len(index)}:{index.content:08x}")

    def size(self, run: Run) -> int:
        return len(self.index(run))

    @property
    def addressable(self) -> bool:
        return True

    def runs(self, run: Run) -> tuple[Ints, Ints]:
        return self.index(run).runs

    def stream(self, run: Run, state: State) -> Stream:
        files, start = self.index(run), state or 0
        copied = files.unseekable
        in_full = not run.defer or (run.access == "runs" and not _singly(run, files))
        if in_full:  # Only to begin in the middle of a file is a copy of it needed.
            within = int(np.searchsorted(files.firsts, start, "right")) - 1
            copied &= {within} if start > files.firsts[within] else set()
        store = self._store(run, copied)
        if not (in_full and store.view.elsewhere):
            for positions in spans(start, len(files)):
                yield Chunk.counted(Refs(store, positions), int(positions[0]))
            return
        cuts = [start, *files.runs[0][files.runs[0] > start].tolist()]
        with closing(Cursors(sequential=True)) as cursors:
            chunks = (
                Chunk.counted(_read(store, np.arange(a, b), cursors), a) for a, b in pairwise(cuts)
            )
            yield from run.session.workers.ahead(chunks)

    def fetch(self, run: Run, positions: Ints) -> Block:
        files = self.index(run)
        if run.access != "runs":
            copied = files.indirect if run.access == "scattered" else files.compressed
            return Refs(self._store(run, copied), positions)
        store = self._store(run, frozenset())
        if run.defer and (not store.view.elsewhere or _singly(run, files)):
            return Refs(store, positions)
        return _read(store, positions, run.session.resource(Cursors, Cursors))

    def _store(self, run: Run, copied: frozenset[int]) -> _RecordStore:
        files = self.index(run)
        if (
            files.damage
            and (files.damage[-1].path, files.damage[-1].start) not in run.session.skipped
        ):
            for damage in files.damage:
                run.session.skip(damage, self.budget)
        view = files.view(copied, run.session.workers)
        if run.access == "scattered":
            view = run.session.resource(Maps, Maps).of(view)
        return _RecordStore(view, self.skip and not run.strict, self.budget)


def _singly(run: Run, files: IndexedFiles) -> bool:
    """Whether a rank is better off fetching its scattered records one by one than whole runs."""
    return run.shared and not files.compressed and files.record_bytes >= _WORTH_A_REQUEST


def _read(store: _RecordStore, numbers: Ints, cursors: Cursors) -> Block:
    """Return the records now. If one fails, return references, which fail in the right place."""
    block, error = store.view.load(numbers, cursors)
    return Refs(store, numbers) if error else block
