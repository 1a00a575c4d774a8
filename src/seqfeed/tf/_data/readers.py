"""The dataset classes that read files."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from seqfeed.tf._data import files
from seqfeed.tf._data.dataset import Dataset
from seqfeed.tf._data.iterators import NumpyIterator
from seqfeed.tf._io.failures import translating
from seqfeed.tf._io.files import open_binary
from seqfeed.tf._io.writer import TFRecordOptions


class TFRecordDataset(Dataset):
    """The records of TFRecord files. Compression that is not stated is detected.

    `num_parallel_reads` sets the order: that many files take turns, a record each.
    """

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(files.record_files(filenames, compression_type, num_parallel_reads))


class TextLineDataset(Dataset):
    """The lines of text files, without line ends or any other carriage return."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(files.text_files(filenames, compression_type, num_parallel_reads))


class FixedLengthRecordDataset(Dataset):
    """Records of one size, between each file's header and footer."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: Any,
        header_bytes: Any = None,
        footer_bytes: Any = None,
        buffer_size: Any = None,
        compression_type: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        sizes = record_bytes, header_bytes, footer_bytes
        super().__init__(
            files.fixed_length_files(filenames, *sizes, compression_type, num_parallel_reads)
        )


def tf_record_iterator(path: Any, options: Any = None) -> Iterator[bytes]:
    """Return the records of one file, as bytes."""
    compression = TFRecordOptions.get_compression_type_string(options)
    with translating():
        open_binary(path, "rb").close()
    return NumpyIterator(files.record_files(path, compression, None))
