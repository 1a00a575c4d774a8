"""Results as people read them."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from seqfeed.cli.console import draw, say, say_json
from seqfeed.storage import cache_folder, urls
from seqfeed.tools.describe import html_page
from seqfeed.tools.describe.phrases import counted, size

if TYPE_CHECKING:
    from seqfeed.tools.cache_listing import CacheEntry, Indexed
    from seqfeed.tools.convert.conversion import Conversion
    from seqfeed.tools.describe.description import Description
    from seqfeed.tools.verify import Report


def goes_to_file() -> bool:
    with suppress(OSError, ValueError):
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    return False


def is_our_page(path: str) -> bool:
    """Whether a file is an earlier page of ours, which may be replaced without asking."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as stream:
            return stream.read(len(html_page.OPENING)) == html_page.OPENING.encode()
    return False


def description(found: Description, style: Any) -> None:
    from seqfeed.tools.describe import terminal

    draw(lambda console: terminal.show(found, console, style))


def _damage(report: Report) -> str:
    """Print each range, and return their sum in words."""
    ranges = report.damage
    for each in ranges:
        where = f"bytes {each.start} to {each.end}, record {each.record}"
        say(f"{each.path}: {where}: {each.cause}")
    return f"{counted(len(ranges), 'damaged range')} ({size(sum(e.end - e.start for e in ranges))})"


def verification(report: Report) -> None:
    files = counted(len(report.files), "file")
    if report.ok:
        say(f"OK: {counted(report.records, 'record')} in {files}")
    foreign = [file for file in report.files if file.other_format]
    for file in foreign:
        say(f"{file.path}: {file.damage[0].cause}")
    rest = replace(report, files=[file for file in report.files if not file.other_format])
    if not rest.ok:
        damaged = sum(bool(file.damage) for file in rest.files)
        found = f"DAMAGED: {_damage(rest)} in {damaged:,} of {files}"
        say(f"{found}; `seqfeed repair` keeps the {counted(rest.records, 'whole record')}")
    if foreign:
        say(f"NOT TFRECORD: {len(foreign):,} of {files}")


def repair(report: Report, target: str) -> None:
    rest = "there was no damage" if report.ok else f"left out {_damage(report)}"
    say(f"Wrote {counted(report.records, 'record')} to {urls.shown(target)}; {rest}")


def conversion(done: Conversion) -> None:
    what = counted(done.records, "record" if done.format == "tfrecord" else "row")
    first, *others = map(urls.shown, done.paths)
    say(f"Wrote {what} to {first}" + f" and {counted(len(others), 'more shard')}" * bool(others))


def indexes(built: Sequence[Indexed]) -> None:
    records = counted(sum(each.records for each in built), "record")
    say(
        f"Indexed {records} in {counted(len(built), 'file')}; kept in {cache_folder.cache_folder()}"
    )


def cache(entries: Sequence[CacheEntry], *, removed: bool, as_json: bool) -> None:
    folder, total = cache_folder.cache_folder(), sum(entry.size for entry in entries)
    if as_json:
        return say_json(
            {"folder": str(folder), "size": total, "entries": list(map(asdict, entries))}
        )
    files = f"{counted(len(entries), 'file')} ({size(total)})"
    if removed:
        return say(f"Removed {files} from {folder}")
    for entry in entries:
        source = entry.source or os.path.basename(entry.path)
        say(f"{size(entry.size):>9}  {entry.kind:<10}  {source}")
    return say(f"{files} in {folder}")
