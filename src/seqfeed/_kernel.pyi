"""The loops, written in C++ (see kernel/). Every offset is checked before it is used."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Bytes: TypeAlias = NDArray[np.uint8]
_Ints: TypeAlias = NDArray[np.int64]
_Data: TypeAlias = _Bytes | bytes | bytearray | memoryview

# Payload starts and ends; where the scan stopped; why (frames.h); the length stated there.
_Scan: TypeAlias = tuple[_Ints, _Ints, int, int, int]

def empty(size: int, /) -> _Bytes: ...
def join(parts: Sequence[_Data], /) -> _Bytes: ...
def gather(parts: Sequence[tuple[_Data, _Ints, _Ints]], unit: int, /) -> tuple[_Bytes, _Ints]:
    """Copy the rows [start, end) of each part, counted in `unit` bytes; return data and offsets."""

class RecordHeap:
    """Records with `width` labels each, in memory of their own; see record_heap.h."""

    def __init__(self, width: int, /) -> None: ...
    @property
    def nbytes(self) -> int: ...
    def add(self, parts: Sequence[tuple[_Data, _Ints, _Ints]], labels: _Ints, /) -> _Ints: ...
    def remove(self, numbers: _Ints, /) -> tuple[tuple[_Bytes, _Ints], _Ints]: ...

def value_positions(starts: _Ints, ends: _Ints, extent: int, /) -> tuple[_Ints, _Ints]:
    """Return the positions in all the ranges [start, end), and offsets by range."""

def slice_spans(
    offsets: _Ints, start: int | _Ints, stop: int | _Ints, step: int, /
) -> tuple[_Ints, _Ints]:
    """This and the next six are described in steps.h."""

def spans(starts: int | _Ints, lengths: _Ints, step: int | _Ints, /) -> tuple[_Ints, _Ints]: ...
def true_positions(offsets: _Ints, mask: _Bytes, /) -> tuple[_Ints, _Ints]: ...
def locate_steps(
    offsets: _Ints, indices: int | _Ints, groups: _Ints | None, /
) -> tuple[_Ints, int]: ...
def interleave(offsets: Sequence[_Ints], /) -> tuple[_Ints, _Ints]: ...
def running_sums(
    offsets: _Ints, values: NDArray[Any], width: int, dtype: np.dtype[Any], /
) -> NDArray[Any]: ...
def sort_order(offsets: _Ints, values: NDArray[Any], width: int, /) -> _Ints: ...
def pad(
    columns: Sequence[tuple[Any, ...]], bounds: _Ints, max_bytes: int, /
) -> list[tuple[list[Any], list[_Ints], _Ints, int, _Ints]]:
    """Pad each batch of each column, given as an UnpaddedTuple of bind_arrays.cpp.

    Return the batches' values and lengths, and then the rest of PaddedColumn in pad.h.
    """

def pad_strings(
    data: _Data,
    offsets: _Ints,
    unit: int,
    starts: _Ints,
    ends: _Ints,
    width: int,
    fill: bytes,
    left: bool,
    /,
) -> tuple[_Bytes, _Ints]:
    """Return data and offsets of the rows of steps [start, end), each step `unit` strings."""

def mask(lengths: _Ints, width: int, left: bool, /) -> NDArray[np.bool_]: ...
def pack_strings(items: list[Any], /) -> tuple[_Bytes, _Ints] | None:
    """Return data and offsets, or None unless every item is bytes or str."""

def pack_integers(items: list[Any], /) -> _Ints | None:
    """Return the array, or None unless every item is a Python int that fits."""

def pack_arrays(items: list[Any], /) -> tuple[NDArray[Any] | list[Any], _Ints] | None:
    """Return the steps and offsets of arrays of one kind of numeric step, or None for other items.

    The steps of flat arrays of objects come as a list.
    """

def detach(value: Any, deepest: int, other: Callable[[Any, bool, int], Any], /) -> Any:
    """Copy dicts, tuples and arrays. What is not common goes to `other(value, True, depth)`."""

class Stack:
    """Copies elements into columns. `convert` is called with each leaf of an uncommon type."""

    def __init__(self, convert: Callable[[Any], Any], /) -> None: ...
    def add(self, element: Any, /) -> bool:
        """Add nothing unless it has the first one's layout, and only small arrays and strings."""

    def finish(self, make: Callable[[NDArray[Any], _Ints | None, _Ints | None], Any], /) -> Any:
        """Return the structure around `make(values, offsets of strings, offsets of rows)`."""

def unpack_strings(data: _Data, starts: _Ints, ends: _Ints, /) -> list[bytes]: ...
def crc32c(data: _Data, /, previous: int = 0) -> int: ...
def crc32c_portable(data: _Data, /) -> int: ...
def crc32c_uses_hardware() -> bool: ...
def uses_avx2() -> bool: ...
def scan_frames(data: _Data, max_length: int, /) -> _Scan: ...
def check_frames(data: _Data, offsets: _Ints, /) -> _Scan: ...
def scan_lines(data: _Data, /) -> _Scan: ...
def find_header(data: _Data, max_length: int, /) -> int: ...
def write_frames(data: _Data, starts: _Ints, ends: _Ints, /) -> tuple[_Bytes, _Ints]: ...

_Found = tuple[str, int, int, int, int]  # As LocalFile in local_file.h.

def total_length(starts: _Ints, ends: _Ints, /) -> int: ...
def look_at_files(paths: Sequence[str], /) -> list[tuple[int, int, int, int] | None]:
    """Return what follows each path in a `_Found`, or None where `stat` fails."""

def map_file(descriptor: int, size: int, /) -> _Bytes: ...

class Locator:
    def __init__(self, files: Sequence[tuple[_Ints, _Ints, int]], /) -> None:
        """Take each file's frame starts, frame ends and size."""

    def locate(self, numbers: _Ints, /) -> tuple[_Ints, _Ints, _Ints, _Ints]:
        """Return the files, the numbers and starts in them, and offsets by frame size."""

class MappedFiles:
    """The maps of one LocalFiles, made on need and kept as long as this is."""

class LocalFiles:
    def __init__(self, files: Sequence[_Found], /) -> None:
        """Take each file's path and version. Frames in a file without a path are left unread."""

    def read(
        self, files: _Ints, starts: _Ints, offsets: _Ints, /, maps: MappedFiles | None = None
    ) -> tuple[_Bytes, int, int]:
        """Return the frames; a file that failed, or -1; errno, or 0 if it has changed."""

def fail_at_exit(message: bytes, /) -> None:
    """Once Python has shut down, print this and exit with status 1. An empty message cancels it."""

class Decoder:
    def __init__(
        self, requests: Sequence[tuple[Any, ...]], watch: bool, as_tensorflow: bool, /
    ) -> None: ...
    def decode(
        self, pieces: Sequence[tuple[_Data, _Ints, _Ints]], /
    ) -> tuple[list[tuple[Any, ...]], int, tuple[int, int, int, int], list[tuple[bytes, int]]]:
        """The tuples follow Decoded in decode.h."""

class Crew:
    """Shares out its queues' tasks; see crew.h. The caller of `take` is one of the `threads`."""

    def __init__(self, threads: int, /) -> None: ...
    def help(self) -> bool: ...
    def serve(self) -> bool: ...
    def add_errands(self, count: int, /) -> None: ...
    def is_short_handed(self) -> bool: ...
    def stop(self) -> None: ...

class ReadQueue:
    """Reads plain files ahead on a crew's threads. For use by one thread at a time."""

    def __init__(
        self, crew: Crew, files: Sequence[_Found], offset: int, piece_bytes: int, max_length: int, /
    ) -> None: ...
    def take(self) -> tuple[_Bytes, _Ints, _Ints, _Ints, int, list[int], bool] | None:
        """Return a Piece of read_queue.h: data, starts, ends, bounds, file, counts, stops."""

    def close(self) -> None: ...

class BatchPlan:
    def __init__(
        self,
        decoder: Decoder | None,
        outputs: Sequence[tuple[Any, ...]],
        strings: type,
        ragged: type,
        padded: type,
        unpadded_rows: type,
        /,
    ) -> None:
        """Take an OutputTuple of bind_plan.h for each column, and the columns' classes."""

class BatchJob:
    def __init__(
        self,
        plan: BatchPlan,
        bounds: _Ints,
        held: Sequence[tuple[_Data, _Ints, _Ints]],
        stored: tuple[Locator, LocalFiles, MappedFiles | None, _Ints] | None,
        max_bytes: int,
        /,
    ) -> None:
        """The records are `held` in buffers, or else `stored` in files under these numbers."""

    @staticmethod
    def of_columns(
        plan: BatchPlan, bounds: _Ints, whole: list[Any], steps: list[Any], max_bytes: int, /
    ) -> BatchJob:
        """For a plan without a decoder. See `Steps` in bind_batches.cpp, and `from_columns`."""

    def make(self) -> list[Any]:
        """Return each batch as a dict of columns, or None where anything is amiss."""

class BatchQueue:
    """Makes the batches of its jobs on a crew's threads. For use by one thread at a time."""

    def __init__(self, crew: Crew, room: int, /) -> None: ...
    def add(self, job: BatchJob, /) -> None: ...
    def take(self) -> list[Any]:
        """Return one or more of the oldest job's next batches, as `BatchJob.make` would."""

    def close(self) -> None: ...

class Survey:
    """For use by one thread at a time."""

    records: int
    unreadable: int
    def __init__(self, max_features: int, /) -> None: ...
    def add(self, data: _Data, starts: _Ints, ends: _Ints, /) -> bool: ...
    def features(self) -> list[tuple[bytes, bool, int, int, int, int, int]]:
        """Return key, is a list, kind, records, records with a kind, fewest and most values."""

class Profile:
    keys: int
    counts: tuple[int, int, int, int]  # Records, with lists, not Examples, the first of those.
    @staticmethod
    def of(data: _Data, starts: _Ints, ends: _Ints, /) -> Profile: ...
    def add_column(
        self, key: bytes, kind: int, data: _Data, offsets: _Ints | None, lengths: _Ints, /
    ) -> None:
        """Add int64, float64 or strings, and the lengths of their rows."""

    def merge(self, other: Profile, /) -> list[int]:
        """Add later records; return those that are the first of a kind, or the first others."""

    def features(self, commonest: int, /) -> list[tuple[Any, ...]]:
        """The tuples follow Tally and Values in profile.h."""

def presence(
    data: _Data, starts: _Ints, ends: _Ints, features: Sequence[tuple[bytes, bool]], /
) -> _Bytes:
    """For each (key, is a list) and each record: 0 if absent, 1 if there, 2 if without a kind."""

def json_lines(
    data: _Data, starts: _Ints, ends: _Ints, scalars: Sequence[bytes], /
) -> tuple[_Bytes, _Ints]: ...
def encode(
    sources: Sequence[tuple[Any, ...]], rows: int, sequence_example: bool, /
) -> tuple[_Bytes, _Ints]:
    """The tuples follow Source in encode.h."""

def draw(key: int, counter: int, /) -> int: ...
def draw_each(key: int, counters: _Ints, /) -> NDArray[np.uint64]: ...
def hash_each(key: int, data: _Data, offsets: _Ints, /) -> NDArray[np.uint64]: ...
def hash_texts(key: int, data: _Data, offsets: _Ints, /) -> NDArray[np.uint64]:
    """Like `hash_each`, but an integer in plain digits has that integer's draw, and "" has 0."""

def fold_hashes(hashes: NDArray[np.uint64], offsets: _Ints, /) -> NDArray[np.uint64]:
    """Return a hash of each row of hashes, or 0 where all of them are 0."""

def draw_steps(keys: NDArray[np.uint64], offsets: _Ints, /) -> NDArray[np.uint64]: ...
def draw_negatives(
    keys: NDArray[np.uint64],
    offsets: _Ints,
    excluded: list[tuple[_Ints, _Ints]],
    low: int,
    high: int,
    sums: _Ints,
    /,
) -> tuple[_Ints, int]:
    """Return an id for each step, and -1; or the first row for which none is left."""

def permute(key: int, size: int, positions: _Ints, /) -> _Ints: ...
def choose_slots(key: int, slots: int, first_step: int, count: int, /) -> _Ints: ...
def exchange(held: _Ints, slots: _Ints, first_input: int, /) -> _Ints: ...
def held_before(key: int, slots: int, step: int, /) -> _Ints: ...
def first_fit(sizes: _Ints, capacities: _Ints, /) -> _Ints:
    """Return the first bin with room for each item in turn. `sizes` is [items, columns], flat."""

class Table:
    def __init__(self, data: _Data, offsets: _Ints | None, /) -> None:
        """Number distinct strings from 0. With no offsets, each key is eight bytes."""

    def find(self, data: _Data, offsets: _Ints | None, /) -> _Ints:
        """Return each key's number, or -1."""

def number_keys(data: _Data, offsets: _Ints | None, /) -> _Ints:
    """Return the number that each key would have in a Table of them."""

def fingerprint_texts(data: _Data, offsets: _Ints, /) -> NDArray[np.uint64]:
    """Return FarmHash's Fingerprint64 of each string."""

def fingerprint_integers(integers: _Ints, /) -> NDArray[np.uint64]:
    """Return FarmHash's Fingerprint64 of each integer's decimal text."""

def decode_strings(data: _Data, offsets: _Ints, /) -> list[str]:
    """Return the strings before the first that is not UTF-8."""

def pack_rows(
    rows: Iterable[list[int]], before: Sequence[int], after: Sequence[int], /
) -> tuple[_Ints, _Ints]:
    """Return values and offsets of the rows, each between `before` and `after`."""

def split_fields(
    data: _Data, starts: _Ints, ends: _Ints, delimiter: int, quotes: bool, /
) -> tuple[tuple[_Bytes, _Ints], _Ints]:
    """This and the next two are described in fields.h."""

def read_integers(data: _Data, starts: _Ints, ends: _Ints, /) -> tuple[_Ints, _Ints]: ...
def read_reals(data: _Data, starts: _Ints, ends: _Ints, /) -> tuple[NDArray[np.float64], _Ints]: ...
