"""A description as text. Every string goes through `Text`, so that none is read as markup."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from typing import Literal

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from seqfeed.errors import printable
from seqfeed.tools.describe import phrases
from seqfeed.tools.describe.overview import Overview
from seqfeed.tools.summary import FeatureSummary, Values

_BAR_CELLS, _BINS, _LISTED = 40, 10, 4


def plain(found: Overview) -> str:
    stream = io.StringIO()
    show(found, Console(file=stream, width=100, color_system=None, force_jupyter=False))
    return "\n".join(line.rstrip() for line in stream.getvalue().splitlines())


def show(
    found: Overview, console: Console, style: Literal["seqfeed", "tensorflow"] = "seqfeed"
) -> None:
    console.print(Text(printable(found.title), "bold"), soft_wrap=True)
    console.print(Text(phrases.headline(found)))
    for note in found.notes:
        console.print(Text(f"\n{printable(note)}", "yellow"))
    if found.features:
        console.print()
        console.print(_features(found, console.width))
    groups = phrases.sequence_groups(found)
    for names, summary in groups:
        unit = "Steps" if summary.widths else "Lengths"
        console.print(Text.assemble(f"\n{unit} of ", (", ".join(names), "bold")))
        for part in _lengths(summary, console):
            console.print(Padding(part, (0, 0, 0, 2), expand=False))
    if groups:
        console.print(Text(f"\n{phrases.padding_legend(found)}", "dim"))
    if found.schema:
        # Never wrapped, so that it can be pasted.
        console.print(Text(f"\n{found.schema_code(style)}"), soft_wrap=True)


def table(headings: Sequence[str], right: Sequence[int] = ()) -> Table:
    """Return an empty table whose cells wrap, and never lose their ends."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at, heading in enumerate(headings):
        made.add_column(heading, justify="right" if at in right else "left", overflow="fold")
    return made


def _features(found: Overview, width: int) -> Table:
    rows = [phrases.feature_row(found, *each) for each in found.features.items()]
    # A narrow terminal has no room for a column that says nothing.
    kept = [at for at in range(5) if at < 3 or width >= 100 or any(r[at] != "-" for r in rows)]
    room = width - sum(
        max(len(r[at]) for r in [phrases.FEATURE_HEADINGS, *rows]) + 2 for at in kept
    )
    made = table([phrases.FEATURE_HEADINGS[at] for at in [*kept, -1]], right=range(2, len(kept)))
    for column in made.columns[1:-1]:
        column.no_wrap = True
    for row, summary in zip(rows, found.features.values(), strict=True):
        values = Text(row[-1])
        if summary.values and (listing := _listing(summary.values, room)):
            values.append(f"\n{listing}", "dim")
        made.add_row(Text(row[0], "bold"), *(Text(row[at]) for at in kept[1:]), values)
    return made


def _listing(values: Values, room: int) -> str:
    """Return as many of the commonest values as fit on a line, or else an example of text."""
    listed = phrases.worth_listing(values)[:_LISTED]
    parts = [f"{phrases.common_value(c, 24)} {phrases.common_share(values, c)}" for c in listed]
    while parts[1:] and len(", ".join(parts)) > room:
        parts.pop()
    if not parts and values.dtype == "bytes" and not values.binary and values.commonest[1:]:
        return f"such as {phrases.common_value(values.commonest[0], max(12, room - 13))}"
    return ", ".join(parts)


def _lengths(summary: FeatureSummary, console: Console) -> Iterator[RenderableType]:
    yield Text(phrases.lengths_phrase(summary) + "\n")
    bins = summary.lengths.histogram(_BINS)
    tallest, total = max(each.records for each in bins), sum(each.records for each in bins)
    width = max(len(phrases.bin_label(each)) for each in bins)
    cells = max(4, min(_BAR_CELLS, console.width - width - 12))
    for each in bins:
        eighths = max(round(8 * cells * each.records / tallest), each.records > 0)
        bar = "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip()
        if not console.encoding.startswith("utf"):
            bar = "#" * -(-eighths // 8)
        share = phrases.percent(each.records / total)
        yield Text.assemble(f"{phrases.bin_label(each):>{width}} {share:>5} ", (bar, "cyan"))
    yield Text(" ")
    cuts = table(phrases.CUT_HEADINGS, right=range(5))
    for cut in summary.cuts:
        cuts.add_row(*map(Text, phrases.cut_row(cut)))
    yield cuts
