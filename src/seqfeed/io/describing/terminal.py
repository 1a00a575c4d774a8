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
from seqfeed.io.describing import wording
from seqfeed.io.describing.description import Description
from seqfeed.io.describing.summary import FeatureSummary

_BAR_CELLS, _BINS, _LISTED = 40, 10, 3


def plain(found: Description) -> str:
    stream = io.StringIO()
    show(found, Console(file=stream, width=100, color_system=None, force_jupyter=False))
    return "\n".join(line.rstrip() for line in stream.getvalue().splitlines())


def show(
    found: Description, console: Console, style: Literal["seqfeed", "tensorflow"] = "seqfeed"
) -> None:
    console.print(Text(printable(found.title), "bold"), soft_wrap=True)
    console.print(Text(wording.headline(found)))
    for note in found.notes:
        console.print(Text(f"\n{printable(note)}", "yellow"))
    if found.features:
        console.print()
        console.print(_features(found))
    groups = wording.sequence_groups(found)
    for names, summary in groups:
        unit = "Steps" if summary.widths else "Lengths"
        console.print(Text.assemble(f"\n{unit} of ", (", ".join(names), "bold")))
        for part in _lengths(summary, console):
            console.print(Padding(part, (0, 0, 0, 2), expand=False))
    if groups:
        console.print(Text(f"\n{wording.padding_legend(found)}", "dim"))
    if found.schema:
        # Never wrapped, so that it can be pasted.
        console.print(Text(f"\n{found.schema_code(style)}"), soft_wrap=True)


def table(headings: Sequence[str], right: Sequence[int] = ()) -> Table:
    """Return an empty table whose cells wrap, and never lose their ends."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at, heading in enumerate(headings):
        made.add_column(heading, justify="right" if at in right else "left", overflow="fold")
    return made


def _features(found: Description) -> Table:
    rows = []
    for label, summary in found.features.items():
        cells = list(map(Text, wording.feature_row(found, label, summary)))
        cells[0].stylize("bold")
        if (values := summary.values) and (listed := wording.worth_listing(values)[:_LISTED]):
            shares = [
                f"{wording.common_value(c, 24)} {wording.common_share(values, c)}" for c in listed
            ]
            cells[-1].append(f"\n{', '.join(shares)}", "dim")
        rows.append(cells)
    made = table(wording.FEATURE_HEADINGS, right=(2, 3, 4))
    for column in made.columns[1:-1]:
        column.no_wrap = True
    for row in rows:
        made.add_row(*row)
    return made


def _lengths(summary: FeatureSummary, console: Console) -> Iterator[RenderableType]:
    yield Text(wording.lengths_phrase(summary) + "\n")
    bins = summary.lengths.histogram(_BINS)
    tallest, total = max(each.records for each in bins), sum(each.records for each in bins)
    width = max(len(wording.bin_label(each)) for each in bins)
    cells = max(4, min(_BAR_CELLS, console.width - width - 12))
    for each in bins:
        eighths = max(round(8 * cells * each.records / tallest), each.records > 0)
        bar = "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip()
        if not console.encoding.startswith("utf"):
            bar = "#" * -(-eighths // 8)
        share = wording.percent(each.records / total)
        yield Text.assemble(f"{wording.bin_label(each):>{width}} {share:>5} ", (bar, "cyan"))
    yield Text(" ")
    cuts = table(wording.CUT_HEADINGS, right=range(5))
    for cut in summary.cuts:
        cuts.add_row(*map(Text, wording.cut_row(cut)))
    yield cuts
