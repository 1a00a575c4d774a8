"""A description as HTML, with plots made of boxes. All text passes through `_tag`'s escaping."""

from __future__ import annotations

import html
from collections.abc import Iterable, Iterator, Sequence

from seqfeed.errors import printable
from seqfeed.tools.describe import phrases
from seqfeed.tools.describe.overview import Overview
from seqfeed.tools.summary import FeatureSummary, Values

# Colours derive from the text's own, so the fragment suits light and dark notebooks alike.
_STYLE = """
.seqfeed { --line: #8884; --soft: #8881; --bar: #3b82c4; font: 14px/1.45 system-ui, sans-serif;
  max-width: 1100px; margin: 0 auto; overflow-wrap: anywhere }
.seqfeed * { box-sizing: border-box }
.seqfeed h1 { font-size: 22px; margin: 0 0 2px }
.seqfeed h2 { font-size: 17px; margin: 32px 0 10px }
.seqfeed h3 { font-size: 14px; margin: 0 0 4px }
.seqfeed p { margin: 0 0 10px }
.seqfeed .quiet { opacity: .72 }
.seqfeed .note { border-left: 4px solid #d9962b; background: #d9962b22; padding: 8px 12px }
.seqfeed .scroll { overflow-x: auto }
.seqfeed table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
.seqfeed th, .seqfeed td { padding: 5px 10px; text-align: left; vertical-align: top;
  border-bottom: 1px solid var(--line); overflow-wrap: normal }
.seqfeed th { font-weight: 600; vertical-align: bottom }
.seqfeed .right { text-align: right }
.seqfeed td.right { white-space: nowrap }
.seqfeed .features td:first-child { font-weight: 600; overflow-wrap: anywhere; min-width: 9em }
.seqfeed .card { border: 1px solid var(--line); border-radius: 6px; padding: 14px; min-width: 0 }
.seqfeed .wide { margin-bottom: 14px }
.seqfeed .pair, .seqfeed .cards { display: grid; gap: 14px 28px;
  grid-template-columns: repeat(auto-fit, minmax(min(400px, 100%), 1fr)) }
.seqfeed .cards { gap: 14px;
  grid-template-columns: repeat(auto-fill, minmax(min(320px, 100%), 1fr)) }
.seqfeed .plot { display: flex; gap: 2px; height: 150px; margin: 22px 0 26px;
  border-bottom: 1px solid #888; font-size: 11px; white-space: nowrap }
.seqfeed .bin { flex: 1; display: flex; align-items: flex-end; position: relative; min-width: 0 }
.seqfeed .bin:hover { background: var(--soft) }
.seqfeed .bin i { display: block; width: 100%; background: var(--bar) }
.seqfeed .bin.tail { margin-left: 10px }
.seqfeed .bin.tail i { background: #d9962b }
.seqfeed .bin span, .seqfeed .bin b { position: absolute; left: 0; top: 100%; padding-top: 3px }
.seqfeed .bin b { top: -20px; font-weight: 400 }
.seqfeed .bin.tail span, .seqfeed .bin:last-child b { left: auto; right: 0 }
.seqfeed .shares { display: grid; grid-template-columns: fit-content(55%) 1fr auto; gap: 2px 8px;
  align-items: center; font-size: 13px }
.seqfeed .shares span { overflow: hidden; text-overflow: ellipsis; white-space: pre }
.seqfeed .shares i { display: block; height: 10px; min-width: 1px; background: var(--bar) }
.seqfeed pre { background: var(--soft); border-radius: 6px; padding: 12px; margin: 0;
  overflow-x: auto; font-size: 12.5px; user-select: all }
"""
OPENING = (
    '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
    '<meta name="generator" content="seqfeed describe">'
)
_BINS, _LABELS = 32, 6


class _Html(str):
    """Markup of our own, as opposed to text."""


def _tag(name: str, *children: str, **attributes: str) -> _Html:
    given = "".join(f' {k.rstrip("_")}="{html.escape(v)}"' for k, v in attributes.items() if v)
    inner = "".join(each if isinstance(each, _Html) else html.escape(each) for each in children)
    return _Html(f"<{name}{given}>{inner}</{name}>")


def document(found: Overview) -> str:
    return (
        f"{OPENING}\n"
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta name="color-scheme" content="light dark">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"{_tag('title', printable(found.title))}</head>\n"
        f'<body style="margin: 28px 20px">{fragment(found)}</body></html>\n'
    )


def fragment(found: Overview) -> str:
    return _tag("style", _Html(_STYLE)) + _tag("div", *_sections(found), class_="seqfeed")


def _sections(found: Overview) -> Iterator[str]:
    yield _tag("h1", printable(found.title))
    yield _tag("p", phrases.headline(found), class_="quiet")
    yield from (_tag("p", printable(note), class_="note") for note in found.notes)
    if found.features:
        yield _tag("h2", "Features")
        rows = [phrases.feature_row(found, *each) for each in found.features.items()]
        yield _table(phrases.FEATURE_HEADINGS, rows, right=(2, 3, 4), class_="features")
    if groups := phrases.sequence_groups(found):
        yield _tag("h2", "Lengths")
        yield _tag("p", phrases.padding_legend(found), class_="quiet")
        yield from (_lengths(names, summary) for names, summary in groups)
    cards = [
        _commonest(label, values)
        for label, summary in found.features.items()
        for values in summary.by_type
        if phrases.worth_listing(values)
    ]
    if cards:
        yield _tag("h2", "Commonest values")
        yield _tag("div", *cards, class_="cards")
    if found.schema:
        yield _tag("h2", "Schema")
        native = _tag("h3", "For sf.read"), _tag("pre", found.schema_code())
        theirs = _tag("h3", "For TensorFlow"), _tag("pre", found.schema_code("tensorflow"))
        yield _tag("div", *native, class_="wide")
        yield _tag("div", *theirs)


def _table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[int], class_: str = ""
) -> str:
    def row(kind: str, cells: Sequence[str]) -> str:
        return _tag(
            "tr", *(_tag(kind, c, class_="right" * (i in right)) for i, c in enumerate(cells))
        )

    body = _tag("tbody", *(row("td", cells) for cells in rows))
    table = _tag("table", _tag("thead", row("th", headings)), body, class_=class_)
    return _tag("div", table, class_="scroll")


def _lengths(names: list[str], summary: FeatureSummary) -> str:
    bins = summary.lengths.histogram(_BINS)
    tallest = max(bins, key=lambda each: each.records)
    total, every = sum(each.records for each in bins), -(-len(bins) // _LABELS)
    widths = [each.last - each.first for each in bins]
    has_tail = len(bins) > 1 and widths[-1] > max(widths[:-1])
    boxes = []
    for at, each in enumerate(bins):
        label, share = phrases.bin_label(each), phrases.percent(each.records / total)
        is_tail = has_tail and each is bins[-1]
        height = max(100 * each.records / tallest.records, 0.7 * (each.records > 0))
        parts = [_tag("i", style=f"height:{height:.1f}%")]
        if is_tail:
            parts.append(_tag("span", label))
        elif at % every == 0 and (not at or at + every + has_tail <= len(bins)):
            parts.append(_tag("span", f"{each.first:,}"))
        if each is tallest:
            parts.append(_tag("b", f"{share} of records"))
        hint = f"length {label}: {phrases.counted(each.records, 'record')} ({share})"
        boxes.append(_tag("div", *parts, class_="bin" + " tail" * is_tail, title=hint))
    plot = _tag("div", *boxes, class_="plot")
    cuts = _table(phrases.CUT_HEADINGS, map(phrases.cut_row, summary.cuts), right=range(5))
    return _tag(
        "section",
        _tag("h3", ", ".join(names)),
        _tag("p", phrases.lengths_phrase(summary), class_="quiet"),
        _tag("div", plot, cuts, class_="pair"),
        class_="card wide",
    )


def _commonest(label: str, values: Values) -> str:
    listed, cells = phrases.worth_listing(values), []
    for each in listed:
        shown = phrases.common_value(each, 80)
        bar = _tag("i", style=f"width:{100 * each.occurrences / listed[0].occurrences:.1f}%")
        cells += [
            _tag("span", shown, title=shown),
            _tag("div", bar, title=phrases.counted(each.occurrences, "time")),
            _tag("span", phrases.common_share(values, each), class_="right quiet"),
        ]
    return _tag(
        "section",
        _tag("h3", phrases.name(label)),
        _tag("p", phrases.values_phrase(values), class_="quiet"),
        _tag("div", *cells, class_="shares"),
        class_="card",
    )
