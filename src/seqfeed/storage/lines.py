"""From a text file to its lines."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing

import numpy as np

from seqfeed import _kernel, limits
from seqfeed.arrays import origins
from seqfeed.arrays.blocks import Records
from seqfeed.arrays.offsets import Bytes
from seqfeed.errors import DataError, LimitError
from seqfeed.storage import text_decoding
from seqfeed.storage.compression import Codec
from seqfeed.storage.files import File


def read(
    file: File, *, codec: Codec | None = None, raw: bool = False, encoding: str | None = None
) -> Generator[Records, None, None]:
    """Yield the lines, without their ends (LF or CRLF).

    The file is read as `text.as_utf8` has it. With `raw` it is read as TensorFlow does: only gzip
    and zlib are undone, and nothing is decoded.
    """
    number = offset = 0
    held: list[Bytes] = []

    def lines(data: Bytes) -> Iterator[Records]:
        nonlocal number, offset, held
        starts, ends, stop, _, _ = _kernel.scan_lines(data)
        held = [data[stop:]]
        if count := len(starts):
            numbers = np.arange(number, number + count)
            where = origins.make(count, origins.path_number(file.path), numbers, starts + offset)
            number, offset = number + count, offset + stop
            yield Records(data, starts, ends, where)

    with closing(file.open()) as reader:
        try:
            stream = (
                text_decoding.inflated(reader, codec)
                if raw or codec
                else text_decoding.unpacked(reader)
            )
            for piece in stream if raw else text_decoding.as_utf8(stream, encoding):
                held.append(np.frombuffer(piece, np.uint8))
                if b"\n" in piece:
                    yield from lines(_kernel.join(held))
                elif sum(map(len, held)) > limits.record_bytes:
                    limit = f"seqfeed.limits.record_bytes = {limits.record_bytes}"
                    raise LimitError(f"the line is longer than {limit}")
        except DataError as error:
            error.path, error.record, error.offset = file.path, number, offset
            raise
    if any(map(len, held)):
        yield from lines(_kernel.join([*held, b"\n"]))
