"""Counting, verifying and repairing TFRecord files."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from seqfeed.arrays.blocks import Records
from seqfeed.io.read import OnDamage, skips
from seqfeed.io.targets import check_targets
from seqfeed.io.write import Writer, write_records
from seqfeed.records import framing
from seqfeed.records.framing import Damage
from seqfeed.records.signatures import OtherFormat
from seqfeed.storage import shard_names
from seqfeed.storage.files import File, Files, PathLike, StorageOptions
from seqfeed.storage.patterns import find
from seqfeed.tables import formats
from seqfeed.tools.file_progress import watching
from seqfeed.workers import INLINE, Task, Workers, default_threads

_TEXT_FORMATS = {"csv": "CSV", "tsv": "TSV", "jsonl": "JSON Lines"}


@dataclass(frozen=True)
class FileReport:
    path: str
    records: int  #: Whole ones.
    damage: list[Damage]  #: Each has `.start`, `.end`, `.record` and `.cause`.
    other_format: str | None = None  #: What the file is, if it is no TFRecord file at all.


@dataclass(frozen=True)
class Report:
    """What was found in some files. It is true if they are whole."""

    files: list[FileReport]

    @property
    def records(self) -> int:
        return sum(file.records for file in self.files)

    @property
    def damage(self) -> list[Damage]:
        return [damage for file in self.files for damage in file.damage]

    @property
    def ok(self) -> bool:
        return not any(file.damage for file in self.files)

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        """Return plain values, ready for `json.dumps`."""
        return {
            "ok": self.ok,
            "records": self.records,
            "damage": list(map(asdict, self.damage)),
            "files": [
                {"path": file.path, "records": file.records, "ok": not file.damage}
                for file in self.files
            ],
        }


def count(
    files: Files,
    *,
    on_damage: OnDamage = "raise",
    progress: bool = False,
    storage_options: StorageOptions = None,
) -> int:
    """Return the number of records in TFRecord files, with every checksum verified."""
    options: Any = {"progress": progress, "storage_options": storage_options}
    return sum(records for _, records in count_each(files, on_damage=on_damage, **options))


def count_each(
    files: Files,
    *,
    on_damage: OnDamage = "raise",
    progress: bool = False,
    storage_options: StorageOptions = None,
) -> list[tuple[str, int]]:
    """Return each file's path and number of records."""
    report = _inspect(find(files, storage_options), skips(on_damage), progress)
    for file in report.files:
        if file.other_format:
            raise OtherFormat.of(file.other_format, file.path)
    for damage in report.damage:
        damage.warn()
    return [(file.path, file.records) for file in report.files]


def verify(
    files: Files, *, progress: bool = False, storage_options: StorageOptions = None
) -> Report:
    """Check every checksum, and return each file's record count and every damaged range.

    >>> import seqfeed as sf
    >>> path = getfixture("tmp_path") / "a.tfrecord"
    >>> _ = sf.write(path, [b"one", b"two"]), path.write_bytes(path.read_bytes()[:-1])
    >>> report = verify(path)
    >>> report.ok, report.records, [(damage.start, damage.end) for damage in report.damage]
    (False, 1, [(19, 37)])
    """
    return _inspect(find(files, storage_options), True, progress)


def repair(
    files: Files,
    target: PathLike,
    *,
    compression: str | None = "auto",
    force: bool = False,
    progress: bool = False,
    storage_options: StorageOptions = None,
) -> Report:
    """Copy every whole record to `target`, in order, and return what `verify` would.

    The input is never changed. An existing target is an error unless `force` is true.
    """
    found, name = find(files, storage_options), os.fsdecode(target)
    check_targets((shard_names.expand(name) or [[name]])[0], found, force, storage_options)
    with (
        watching("Repairing", found, progress) as watched,
        closing(Workers(default_threads())) as workers,
        Writer(name, compression=compression, storage_options=storage_options) as writer,
    ):
        copy = partial(write_records, writer)
        return Report([_read(file, True, workers, copy) for file in watched])


def _inspect(files: Sequence[File], skip: bool, progress: bool) -> Report:
    with (
        watching("Reading", files, progress) as watched,
        closing(Workers(default_threads())) as pool,
    ):
        # With one file the threads unpack it; with more, each takes a file.
        inner = pool if len(files) == 1 else INLINE
        tasks: list[Task[FileReport]] = []
        try:
            tasks.extend(pool.submit(partial(_read, file, skip, inner)) for file in watched)
            return Report([task.result() for task in tasks])
        finally:  # Or an error or an interrupt would wait for the end of a large file.
            for task in reversed(tasks):
                task.abandon()


def _read(
    file: File, skip: bool, workers: Workers, use: Callable[[Records], None] = lambda _: None
) -> FileReport:
    records, damage = 0, []
    try:
        with closing(framing.read(file, skip=skip, workers=workers)) as findings:
            for found in findings:
                if isinstance(found, Damage):
                    damage.append(found)
                else:
                    use(found.records)
                    records += len(found.records)
    except OtherFormat as error:
        if not skip:
            raise
        name = _TEXT_FORMATS.get(formats.by_name(file.path)[0] or "")
        other = OtherFormat.of(name, is_table=True) if name and error.is_text else error
        whole = Damage(file.path, 0, 0, file.size(), other.cause)
        return FileReport(file.path, 0, [whole], other.what)
    return FileReport(file.path, records, damage)
