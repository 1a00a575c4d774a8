"""Writing TFRecord files in place, record by record."""

from __future__ import annotations

import os
import threading
import weakref
from dataclasses import dataclass
from typing import Any, Self

from seqfeed.arrays import Strings
from seqfeed.records.frame_writer import FrameWriter
from seqfeed.storage.compression import Codec
from seqfeed.storage.files import File
from seqfeed.storage.outputs import naming
from seqfeed.tf._io.failures import translating
from seqfeed.tf._io.files import open_binary, path_text
from seqfeed.tf._io.record_columns import as_records
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf.errors import FailedPreconditionError

_HELD_BYTES = 256 << 10
_CODECS: dict[str, Codec] = {"": "none", "GZIP": "gzip", "ZLIB": "zlib"}


class TFRecordCompressionType:
    """TensorFlow 1's numbers for the kinds of compression."""

    NONE, ZLIB, GZIP = range(3)


@dataclass
class TFRecordOptions:
    """The compression of a file. The other fields tune zlib, and change no record."""

    compression_type: Any = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    def __post_init__(self) -> None:
        self.get_compression_type_string(self.compression_type)

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        """Return "", "GZIP" or "ZLIB" for options, one of those names, or its number."""
        kind = options.compression_type if isinstance(options, TFRecordOptions) else options
        if kind in (None, 0, 1, 2):
            return ("", "ZLIB", "GZIP")[kind or 0]
        if kind not in list(_CODECS):
            raise ValueError(f'the compression must be "", "GZIP" or "ZLIB", not {kind!r}')
        return str(kind)


class _Output:
    """The open file, apart from the writer so that it can be finished when that is dropped."""

    def __init__(self, path: Any, codec: Codec) -> None:
        self.held: list[bytes] = []
        self.held_bytes, self.process = 0, os.getpid()
        self.file = File.at(path_text(path))
        self.stream = open_binary(path, "wb")
        self.frames = FrameWriter(self.stream, codec)

    def pass_on(self) -> None:
        if self.held:
            records, self.held, self.held_bytes = Strings.from_list(self.held), [], 0
            with naming(self.file):
                self.frames.write(as_records(records))

    def finish(self) -> None:
        if self.process == os.getpid():  # A forked child must not write its parent's records.
            with naming(self.file), self.stream:
                self.pass_on()
                self.frames.finish()


class TFRecordWriter:
    """Writes records to `path` itself, so a reader sees all that has been flushed.

    `seqfeed.Writer` instead publishes a file only when it is whole.
    """

    def __init__(self, path: Any, options: Any = None) -> None:
        codec = _CODECS[TFRecordOptions.get_compression_type_string(options)]
        with translating():
            self._output = _Output(path, codec)
        self._finish = weakref.finalize(self, self._output.finish)
        self._lock, self._closed = threading.Lock(), False

    def write(self, record: Any) -> None:
        if type(record) is not bytes:
            record = _as_bytes(record)
        output = self._output
        with self._lock:
            if self._closed:
                raise FailedPreconditionError("the writer is closed")
            output.held.append(record)
            output.held_bytes += len(record) + 16
            if output.held_bytes >= _HELD_BYTES:
                with translating():
                    output.pass_on()

    def flush(self) -> None:
        with self._lock, translating(), naming(self._output.file):
            if self._closed:
                raise FailedPreconditionError("the writer is closed")
            self._output.pass_on()
            self._output.frames.flush()

    def close(self) -> None:
        with self._lock, translating():
            self._closed = True
            self._finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _as_bytes(record: Any) -> bytes:
    value = record.numpy() if isinstance(record, Tensor) else record
    if isinstance(value, str):
        return value.encode()
    if not isinstance(value, bytes | bytearray | memoryview):
        raise TypeError(
            f"a record is bytes, not {type(record).__name__}; a message has SerializeToString()"
        )
    return bytes(value)
