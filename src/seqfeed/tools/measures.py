"""One pass that takes the measure of serialized records, or of columns."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from seqfeed import _kernel, limits
from seqfeed.arrays import convert, nest, origins
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Items, LoadedBlock, Records
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.shapes import shape_at
from seqfeed.arrays.strings import Strings
from seqfeed.errors import DataError, LimitError
from seqfeed.messages.inference import Observed, Survey
from seqfeed.messages.schema import DTYPES, Feature, key_bytes, key_text
from seqfeed.tools.summary import Common, FeatureSummary, Lengths, Values
from seqfeed.workers import INLINE, Workers

COMMONEST = 10


class Measure:
    """What all the elements that were added hold."""

    def __init__(self) -> None:
        self._profile = _kernel.Profile()
        self.records = 0

    @property
    def others(self) -> int:
        """The records that are not Examples."""
        return self._profile.counts[2]

    def summaries(
        self, max_lengths: Sequence[int] | None = (), batch_size: int = 1
    ) -> list[FeatureSummary]:
        """Return the features, with the cuts at `max_lengths`, or with None at likely lengths."""
        summaries, features = [], self._profile.features(COMMONEST)
        for key, is_list, records, bare, kind, *widths, counts, kinds in features:
            name, empty = key_text(key), counts.get(0, 0)
            missing = self.records - self.others - records + bare
            lengths = Lengths({**counts, 0: empty + missing})
            by_type = sorted(
                (self._values(name, *each) for each in kinds), key=lambda v: -v.records
            )
            varies = lengths.max > 1 and len(lengths.counts) > 1
            wanted = lengths.candidates() if max_lengths is None and varies else max_lengths or ()
            summaries.append(
                FeatureSummary(
                    name,
                    by_type[0].dtype if by_type else self._dtype(name, kind),
                    is_list,
                    missing,
                    bare,
                    empty,
                    lengths,
                    self._widths(name, is_list, *widths),
                    by_type,
                    [lengths.cut(length, batch_size) for length in wanted if lengths.max > 1],
                )
            )
        return summaries

    def _dtype(self, name: str, kind: int) -> str | None:
        return DTYPES[kind]

    def _widths(self, name: str, is_list: bool, fewest: int, most: int) -> tuple[int, int] | None:
        return (fewest, most) if is_list else None

    def _shown(self, name: str, value: Any) -> Any:
        return value

    def _where(self, record: int) -> str:
        return ""

    def _values(
        self, name: str, kind: int, records: int, first: int, count: int, *rest: Any
    ) -> Values:
        not_finite, least, greatest, total, binary, distinct, undercount, commonest = rest
        finite, shown = count - not_finite, partial(self._shown, name)
        if DTYPES[kind] != "bytes":
            least, greatest = (shown(least), shown(greatest)) if finite else (None, None)
            commonest = [(shown(value), *others) for value, *others in commonest]
        return Values(
            self._dtype(name, kind) or "",
            records,
            self._where(first),
            count,
            least,
            greatest,
            total / finite if finite and math.isfinite(total) else None,
            not_finite,
            binary,
            distinct,
            # A count within the error may belong to a value that is not common at all.
            [Common(*each) for each in commonest if each[1] > undercount],
            undercount,
        )

    def _check_size(self) -> None:
        if self._profile.keys > limits.inferred_features:
            raise LimitError(
                "there are more distinct features than seqfeed.limits.inferred_features = "
                f"{limits.inferred_features}"
            )


class RecordMeasure(Measure):
    """Needs no schema, so no record can contradict one."""

    def __init__(self, blocks: Iterable[Records], workers: Workers = INLINE) -> None:
        super().__init__()
        self._places: dict[int, Ints | None] = {}
        self.first_other = b""  #: The beginning of the first record that is not an Example.
        self.bytes, self.smallest, self.largest = 0, math.inf, 0
        jobs = ((partial(_profiled, block), block.nbytes) for block in blocks if len(block))
        for block, profile in workers.ordered(jobs):
            for record in self._profile.merge(profile):
                row = record - self.records
                self._places[record] = None if block.origins is None else block.origins[[row]]
            if profile.counts[2] == self.others > 0:
                self.first_other = block.take([profile.counts[3]]).elements()[0][:60]
            sizes = block.ends - block.starts
            self.records, self.bytes = self.records + len(block), self.bytes + int(sizes.sum())
            self.smallest = min(self.smallest, int(sizes.min()))
            self.largest = max(self.largest, int(sizes.max()))
            self._check_size()

    @property
    def with_lists(self) -> int:
        return self._profile.counts[1]

    @property
    def where_other(self) -> str:
        return self._where(self._profile.counts[3])

    def schema(self, summaries: list[FeatureSummary]) -> dict[str, Feature]:
        """Return what `read` would infer from all the records, in the order of `summaries`."""
        survey = Survey([])
        survey.records = self.records - self.others
        for each in summaries:
            there = survey.records - each.missing
            sizes = each.widths or (each.lengths.min, each.lengths.max)
            survey.features.append(
                Observed(each.key, each.is_list, each.dtype, there, there, *sizes)
            )
        return survey.schema()

    def summaries(
        self, max_lengths: Sequence[int] | None = (), batch_size: int = 1
    ) -> list[FeatureSummary]:
        return sorted(super().summaries(max_lengths, batch_size), key=lambda s: (s.key, s.is_list))

    def _shown(self, name: str, value: Any) -> Any:
        return float(str(np.float32(value))) if isinstance(value, float) else value

    def _where(self, record: int) -> str:
        origins.blame(error := DataError("", record=record), self._places.get(record), 0)
        return error.place


def _profiled(block: Records) -> tuple[Records, _kernel.Profile]:
    return block, _kernel.Profile.of(block.data, block.starts, block.ends)


class ColumnMeasure(Measure):
    """Nested names are joined with dots, and a lone value is called "value"."""

    def __init__(self, blocks: Iterable[LoadedBlock]) -> None:
        super().__init__()
        self._dtypes: dict[tuple[str, int], np.dtype[Any]] = {}
        self._steps: dict[str, tuple[int, int]] = {}
        for block in blocks:
            self.records += len(block)
            if isinstance(block, Items):
                self._add_items(block)
            else:
                for path, column in nest.walk(block.columns()):
                    self._add(path, column)
            self._check_size()

    def _add_items(self, block: Items) -> None:
        # Python's elements need not agree with each other, in their keys or their types.
        groups: defaultdict[tuple[Any, ...], list[Any]] = defaultdict(list)
        for element in block.items:
            for path, item in nest.walk(element):
                if item is not None:
                    groups[path, type(item), getattr(item, "dtype", None)].append(item)
        for (path, *_), items in groups.items():
            self._add(path, convert.stack(items, shape_at(block.shapes, path)))

    def _add(self, path: nest.Path, column: Any) -> None:
        name = ".".join(map(str, path)) or "value"
        column = column.to_ragged() if isinstance(column, Padded) else column
        flat = column.flat_values if isinstance(column, Ragged) else column
        if isinstance(column, Ragged):
            lengths, steps = column.lengths, column.values
            widths = steps.lengths if isinstance(steps, Ragged) else None
            shape = () if widths is not None else steps.shape[1:]
        else:
            lengths = np.full(len(column), column.shape[1] if column.ndim > 1 else 1)
            widths, shape = None, column.shape[2:]
        if shape:
            widths = np.array([math.prod(shape)])
        if widths is not None and len(widths):
            fewest, most = self._steps.get(name, (int(widths[0]),) * 2)
            self._steps[name] = min(fewest, int(widths.min())), max(most, int(widths.max()))
        kind, data, offsets = _for_kernel(flat)
        if flat.size and not isinstance(flat, Strings):
            known = self._dtypes.setdefault((name, kind), flat.dtype)
            if known != flat.dtype and {known.kind, flat.dtype.kind} <= set("biuf"):
                self._dtypes[name, kind] = np.promote_types(known, flat.dtype)
        lengths = np.ascontiguousarray(lengths, np.int64)
        self._profile.add_column(key_bytes(name), kind, data, offsets, lengths)

    def _dtype(self, name: str, kind: int) -> str | None:
        return str(self._dtypes[name, kind]) if (name, kind) in self._dtypes else DTYPES[kind]

    def _widths(self, name: str, is_list: bool, fewest: int, most: int) -> tuple[int, int] | None:
        return self._steps.get(name)

    def _shown(self, name: str, value: Any) -> Any:
        dtype = self._dtypes[name, 2 if isinstance(value, float) else 3]
        if dtype.kind in "mM":
            return str(np.int64(value).view(dtype))
        if dtype.kind == "f":
            return float(str(dtype.type(value)))
        return bool(value) if dtype.kind == "b" else value


def _for_kernel(flat: Any) -> tuple[int, Any, Ints | None]:
    """Return the kind, the data and the offsets. What has no order or counts has the kind 0."""
    if isinstance(flat, Strings):
        return DTYPES.index("bytes"), flat.data, np.ascontiguousarray(flat.offsets)
    values, kind = flat.reshape(-1), flat.dtype.kind
    if kind not in "biufmM":
        return 0, b"", None
    if kind in "mM":
        values = values[~np.isnat(values)]
    exact = kind != "f" and not (kind == "u" and values.max(initial=0) >= 2**63)
    values = values.astype(np.int64 if exact else np.float64)
    return DTYPES.index("int64" if exact else "float32"), offset_math.raw(values), None
