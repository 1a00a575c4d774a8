"""Datasets from files. As in TensorFlow, names are taken as they are and opened when reached."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from seqfeed.arrays import Strings
from seqfeed.arrays.blocks import Block, Records
from seqfeed.errors import DataError, blaming
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages.file_sources import FileSource, Lines, RecordFiles
from seqfeed.storage import compression
from seqfeed.storage.compression import Codec
from seqfeed.storage.files import File
from seqfeed.tf._data import interleaving, tensor_sources
from seqfeed.tf._data.blocks import Rearrange
from seqfeed.tf._data.passes import forgives, replayed
from seqfeed.tf._data.plan import Plan, Unbuilt, check_parallelism, dataset, plan_of, tracing, whole
from seqfeed.tf._io.files import glob
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import string
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf.errors import InvalidArgumentError, ShapeError

_STRING = TensorSpec([], string)


class _FileByFile(FileSource):
    """After a file's error it goes on with the next file, if the pass does."""

    def stream(self, run: Run, state: State) -> Stream:
        first, stage = 0, self
        while stage.files:
            last = None
            try:
                for last in super(_FileByFile, stage).stream(run, state):
                    yield last.wrap(partial(_shifted, first)) if first else last
                return
            except (DataError, OSError) as error:
                yield run.failure(error)
                begun = last.marks.at(last.size)[0] if last else state[0] if state else 0
                name = error.path if isinstance(error, DataError) else error.filename
                rest = enumerate(stage.files[begun:], begun)
                failed = next((i for i, file in rest if name in (file.path, file.location)), None)
                if failed is None:
                    raise
            first, state = first + failed + 1, None
            stage = replace(self, files=self.files[first:])


def _shifted(files: int, _: int, state: State) -> State:
    return [state[0] + files, *state[1:]]


@dataclass(frozen=True, eq=False)
class _Records(_FileByFile, RecordFiles):
    def stream(self, run: Run, state: State) -> Stream:
        if forgives(run) and not self.skip:
            return replace(self, skip=True).stream(run, state)
        return super().stream(run, state)


@dataclass(frozen=True, eq=False)
class _Lines(_FileByFile, Lines):
    pass


def codec_for(compression_type: Any, strict: bool = True) -> Codec | None:
    """Return None where no compression is stated, or unless `strict` none that is known."""
    name = b"" if compression_type is None else tensor(compression_type, string).numpy()
    codecs: dict[bytes, Codec | None] = {b"": None, b"GZIP": "gzip", b"ZLIB": "zlib"}
    if strict and name not in codecs:
        raise ShapeError(f'compression_type must be "", "GZIP" or "ZLIB", not {name.decode()!r}')
    return codecs.get(name)


def _names(filenames: Any) -> Tensor:
    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return os.fsencode(value) if isinstance(value, str | os.PathLike) else value

    names = tensor(plain(filenames), None, string)
    if names.dtype is not string:
        raise TypeError(f"file names must be strings, not {names.dtype.name}")
    return names


def read(filenames: Any, parallel_reads: Any, reader: Callable[[tuple[File, ...]], Stage]) -> Plan:
    """Return the elements of files one after another, or of several in turns."""
    reads = check_parallelism("num_parallel_reads", parallel_reads)
    cycle = interleaving.cycle_for(reads, reads) if reads else 1
    if hasattr(filenames, "_plan"):
        names = plan_of(filenames)
        if not (isinstance(names.spec, TensorSpec) and names.spec.is_compatible_with(_STRING)):
            raise TypeError(f"a dataset of file names must hold scalar strings, not {names.spec}")
    else:
        given = _names(filenames)
        if tracing():
            return Plan(Unbuilt(), _STRING)
        paths = given._array.reshape(-1)
        if cycle == 1 or len(paths) <= 1:
            return Plan(reader(tuple(map(File.at, paths))), _STRING)
        names = tensor_sources.from_tensor_slices(Tensor(paths, string))
    files = interleaving.interleaved(
        names, lambda name: dataset(read(name, None, reader)), cycle, 1, "read"
    )
    return files._replace(notes=names.notes)


def record_files(filenames: Any, compression_type: Any, parallel_reads: Any) -> Plan:
    codec = codec_for(compression_type, strict=False)
    return read(filenames, parallel_reads, partial(_Records, codec=codec))


def text_files(filenames: Any, compression_type: Any, parallel_reads: Any) -> Plan:
    plan = read(
        filenames, parallel_reads, partial(_Lines, codec=codec_for(compression_type), raw=True)
    )
    return plan.then(Rearrange(plan.stage, _STRING, _without_returns))


def _without_returns(lines: Strings) -> Strings:
    returns = np.flatnonzero(lines.data == ord("\r"))
    if not len(returns):
        return lines
    offsets = lines.offsets - np.searchsorted(returns, lines.offsets)
    return Strings.unchecked(np.delete(lines.data, returns), offsets)


@dataclass(frozen=True, eq=False)
class Divided(FileSource):
    """The base of sources that divide each file into records in a way of their own."""

    codec: Codec

    def records(self, file: File) -> Iterator[Block]:
        raise NotImplementedError

    def stream(self, run: Run, state: State) -> Stream:
        return replayed(self._all(), run, state)

    def _all(self) -> Iterator[Block | Exception]:
        for file in self.files:
            try:
                yield from self.records(file)
            except (DataError, OSError) as error:
                yield error


@dataclass(frozen=True, eq=False)
class _FixedLength(Divided):
    name = "fixed_length_records"
    record: int
    header: int
    footer: int

    def arguments(self) -> dict[str, Any]:
        return {"record": self.record, "header": self.header, "footer": self.footer}

    def records(self, file: File) -> Iterator[Block]:
        held, unwanted = np.empty(0, np.uint8), self.header
        misfit = DataError(
            f"the file is not {self.header} bytes, records of {self.record} bytes and "
            f"{self.footer} bytes more",
            path=file.path,
        )
        with closing(file.open()) as reader, blaming(file.path):
            body = reader.size - self.header - self.footer
            if self.codec == "none" and (body < 0 or body % self.record):
                raise misfit
            for piece in compression.unpacked(reader, self.codec):
                held = np.concatenate([held, piece[unwanted:]])
                unwanted = max(0, unwanted - len(piece))
                bounds = np.arange(max(0, len(held) - self.footer) // self.record + 1) * self.record
                yield Records(held, bounds[:-1], bounds[1:])
                held = held[bounds[-1] :]
        if len(held) != self.footer:
            raise misfit


def fixed_length_files(
    filenames: Any,
    record: Any,
    header: Any,
    footer: Any,
    compression_type: Any,
    parallel_reads: Any,
) -> Plan:
    reader = partial(
        _FixedLength,
        record=whole("record_bytes", record, 1),
        header=whole("header_bytes", 0 if header is None else header, 0),
        footer=whole("footer_bytes", 0 if footer is None else footer, 0),
        codec=codec_for(compression_type) or "none",
    )
    return read(filenames, parallel_reads, reader)


def listed_files(file_pattern: Any) -> Plan:
    patterns = _names(file_pattern)
    if tracing():
        return Plan(Unbuilt(), _STRING)
    flat = patterns._array.reshape(-1).tolist()
    if not (matches := sorted(map(os.fsencode, glob(flat)))):
        raise InvalidArgumentError(f"no file matches {', '.join(map(os.fsdecode, flat))}")
    return tensor_sources.from_tensor_slices(matches)
