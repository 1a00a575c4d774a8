"""Statistics as short phrases, which the terminal and the page share. Users' text is escaped."""

from __future__ import annotations

from typing import Any

from seqfeed.errors import printable
from seqfeed.tools.describe.overview import Overview
from seqfeed.tools.summary import PERCENTILES, Bin, Common, Cut, FeatureSummary, Values

_NOUNS = {"other": "record", "rows": "row"}  # The other kinds are nouns already.
FEATURE_HEADINGS = ("feature", "type", "length", "missing", "empty", "values")
CUT_HEADINGS = ("max_length", "records cut", "values cut", "padding, fixed", "padding, batched")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def size(count: float) -> str:
    """
    >>> size(999), size(1500), size(44_518_373)
    ('999 B', '1.5 kB', '44.5 MB')
    """
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.95 or unit == "TB":
            break
        count /= 1000
    return f"{count:.{int(unit != 'B')}f} {unit}"


def percent(fraction: float) -> str:
    """Only none is 0, and only all is 100.

    >>> [percent(x) for x in (0, 1e-9, 0.034, 0.5, 0.99999, 1)]
    ['0%', '<0.1%', '3.4%', '50%', '>99%', '100%']
    """
    if 0 < fraction < 0.001 or 0.99 < fraction < 1:
        return "<0.1%" if fraction < 0.5 else ">99%"
    return f"{fraction:.1%}" if 0 < fraction < 0.0995 else f"{fraction:.0%}"


def number(value: Any) -> str:
    """Without commas, which divide lists here, and which an id or a year does not have."""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.5g}"
    return str(value)


def headline(found: Overview) -> str:
    noun = "record" if found.not_examples else _NOUNS.get(found.kind, found.kind)
    parts = [counted(found.records, noun)]
    if found.not_examples and found.kind != "other":
        parts.append(counted(found.records - found.not_examples, found.kind))
    if found.files:
        parts += [counted(found.files, "file"), size(found.file_bytes)]
    if found.compression:
        parts.append(" and ".join(found.compression).replace("none", "uncompressed"))
    if found.record_bytes:
        least, mean, most = found.record_bytes
        spread = f" ({size(least)} to {size(most)})" * (size(least) != size(most))
        parts.append(f"{size(mean)} a record{spread}")
    return ", ".join(parts)


def name(text: str) -> str:
    return printable(text) if text.strip() == text and text else repr(text)


def feature_row(found: Overview, label: str, summary: FeatureSummary) -> list[str]:
    """Return the cells under `FEATURE_HEADINGS`."""
    total, lengths = found.records - found.not_examples, summary.lengths
    there = [n for n, count in lengths.counts.items() if n or summary.empty]
    length = _span(there[0], there[-1]) if there else "-"
    if summary.widths and summary.widths != (1, 1) and lengths.max:
        length += f" x {_span(*summary.widths)}"
    types = " or ".join(each.dtype for each in summary.by_type) or summary.dtype or "-"
    shares = [
        percent(count / total) if count else "-" for count in (summary.missing, summary.empty)
    ]
    values = "; ".join(map(values_phrase, summary.by_type)) or "-"
    return [name(label), types + " steps" * summary.is_list, length, *shares, values]


def _span(least: int, most: int) -> str:
    return f"{least:,}" if least == most else f"{least:,}-{most:,}"


def worth_listing(values: Values) -> list[Common]:
    """Return the commonest values, unless they say nothing that the range does not."""
    repeated = [each for each in values.commonest if each.occurrences > 1]
    if values.distinct == 1 or not repeated:
        return []
    return repeated if values.dtype == "bytes" else values.commonest


def values_phrase(values: Values) -> str:
    if values.dtype == "bytes":
        if values.distinct == 1 and values.commonest:
            return f"always {common_value(values.commonest[0], 40)}"
        distinct = "many" if values.distinct is None else f"{values.distinct:,}"
        kind = "binary" if values.binary else "text"
        return f"{distinct} distinct, {kind}, {_span(values.min, values.max)} B"
    if values.min is None:
        return "all NaN or infinite"
    if values.min == values.max:
        phrase = f"{'always ' * (not values.not_finite)}{number(values.min)}"
    else:
        phrase = f"{number(values.min)} to {number(values.max)}"
        if values.mean is not None and not isinstance(values.min, str):
            mean = f"{values.mean:.3g}" if abs(values.mean) < 100 else number(round(values.mean, 0))
            phrase += f", mean {mean}"
    if values.not_finite:
        phrase += f", {percent(values.not_finite / values.count)} NaN or infinite"
    return phrase


def common_value(common: Common, most: int) -> str:
    if not isinstance(common.value, bytes):
        return number(common.value)
    # A string's beginning may end within a character.
    for drop in range(4 if common.size > len(common.value) else 1):
        try:
            whole: str | bytes = common.value[: len(common.value) - drop].decode()
            break
        except UnicodeDecodeError:
            whole = common.value
    shown = whole[: most if isinstance(whole, str) else most // 3]
    return repr(shown) + "..." * (len(shown) < len(whole) or common.size > len(common.value))


def common_share(values: Values, common: Common) -> str:
    share = percent(common.occurrences / values.count)
    exact = share == percent((common.occurrences + values.undercount) / values.count)
    return share if exact else f"at least {share}"


def lengths_phrase(summary: FeatureSummary) -> str:
    lengths = summary.lengths
    middle = [f"p{each} {lengths.percentile(each):,}" for each in PERCENTILES]
    return ", ".join(
        [f"min {lengths.min:,}", *middle, f"max {lengths.max:,}", f"mean {lengths.mean:,.1f}"]
    )


def bin_label(each: Bin) -> str:
    return _span(each.first, each.last)


def cut_row(cut: Cut) -> list[str]:
    return [f"{cut.max_length:,}", *map(percent, cut[1:])]


def padding_legend(found: Overview) -> str:
    return (
        "Padding is the share of cells that hold no value. Fixed: every row is padded to "
        f"max_length. Batched: shuffled batches of {found.batch_size:,} are padded to their "
        "longest row."
    )


def sequence_groups(found: Overview) -> list[tuple[list[str], FeatureSummary]]:
    """Return the features whose lengths matter. Those with the same lengths are shown once."""
    groups: dict[Any, tuple[list[str], FeatureSummary]] = {}
    for label, summary in found.features.items():
        if summary.cuts:
            same = tuple(summary.lengths.counts.items())
            groups.setdefault(same, ([], summary))[0].append(name(label))
    return list(groups.values())
