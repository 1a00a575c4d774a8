"""Learning from a sample of records what they hold."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from seqfeed import _kernel, limits
from seqfeed.arguments import hint
from seqfeed.arrays.blocks import Records
from seqfeed.errors import LimitError
from seqfeed.messages.schema import DTYPES, Feature, Fixed, Seq, key_text
from seqfeed.workers import INLINE, Workers

#: Data up to this size is looked at in full.
SAMPLE_BYTES = 64 << 20


class Observed(NamedTuple):
    """One key in one part of the records."""

    key: str
    is_list: bool
    dtype: str | None
    records: int  #: That have the key.
    with_kind: int  #: Of those, the ones in which it is more than a bare name.
    fewest: int  #: Values in a record or a step; above `most` for feature lists without steps.
    most: int

    @property
    def step(self) -> tuple[int | None, ...]:
        """The shape of one step."""
        width = self.most if self.fewest == self.most > 0 else None
        return (width,) if self.is_list and width != 1 else ()

    def after(self, earlier: Observed) -> Observed:
        """Return what both saw. The type is that of the first values, or else empty list."""
        dtype = earlier.dtype if earlier.most or (earlier.dtype and not self.most) else self.dtype
        counts = self.records + earlier.records, self.with_kind + earlier.with_kind
        sizes = min(self.fewest, earlier.fewest), max(self.most, earlier.most)
        return Observed(self.key, self.is_list, dtype, *counts, *sizes)


def _survey(block: Records) -> tuple[_kernel.Survey, bool]:
    survey = _kernel.Survey(limits.inferred_features)
    return survey, survey.add(block.data, block.starts, block.ends)


class Survey:
    """The keys in a sample. Records that are not Examples are counted and otherwise left out."""

    def __init__(self, sample: Iterable[Records], workers: Workers = INLINE) -> None:
        self._found: dict[tuple[str, bool], Observed] = {}
        self.features: list[Observed] = []
        self.records = self.unreadable = 0
        self.complete = True
        self._merge(workers.ordered((partial(_survey, block), len(block.data)) for block in sample))

    def add(self, block: Records) -> None:
        if self.complete:
            self._merge([_survey(block)])

    def _merge(self, parts: Iterable[tuple[_kernel.Survey, bool]]) -> None:
        found = self._found
        for part, complete in parts:
            self.records += part.records
            self.unreadable += part.unreadable
            for key, is_list, kind, *counts in part.features():
                seen = Observed(key_text(key), is_list, DTYPES[kind], *counts)
                found[seen[:2]] = seen.after(found[seen[:2]]) if seen[:2] in found else seen
            if not complete or len(found) > 2 * limits.inferred_features:
                self.complete = False
                break
        self.complete &= len({key for key, _ in found}) <= limits.inferred_features
        self.features = [found[key] for key in sorted(found)]

    def find(self, key: str, feature: Feature) -> Observed | None:
        """Return what has been seen of a key, in the parts of the records that a feature reads."""
        part = "context" if isinstance(feature, Fixed) else feature.part
        in_lists = None if part == "context" else self._found.get((key, True))
        return in_lists or (None if part == "feature_lists" else self._found.get((key, False)))

    def schema(self) -> dict[str, Feature]:
        """Return a schema that reads every record of the sample, if any can."""
        if not self.complete:
            raise LimitError(
                "the records have more distinct features than seqfeed.limits.inferred_features = "
                f"{limits.inferred_features}. Pass a schema with those that you need."
            )
        parts = {(seen.key, seen.is_list) for seen in self.features}
        schema: dict[str, Feature] = {}
        for seen in self.features:
            name, dtype, twice = (
                seen.key,
                seen.dtype or "bytes",
                (seen.key, not seen.is_list) in parts,
            )
            if seen.is_list:
                while twice and ((name, False) in parts or (name, True) in parts or name in schema):
                    name += "_steps"
                key = seen.key if twice else None
                schema[name] = Seq(
                    dtype, seen.step, key=key, part="feature_lists" if twice else None
                )
            elif seen.with_kind == self.records and seen.fewest == seen.most == 1:
                schema[name] = Fixed(dtype)
            else:
                schema[name] = Seq(dtype, part="context" if twice else None)
        return schema

    def advice(self, key: str, feature: Feature) -> str | None:
        """Return what to say about a feature that the sample lacks, or None if it has it."""
        if self.find(key, feature):
            return None
        found = [seen for seen in self.features if seen.key == key]
        if found and found[0].is_list:
            return f' It is a feature list: declare it as Seq("{feature.dtype}").'
        if found:
            return " It is in the context, not among the feature lists."
        keys = sorted({seen.key for seen in self.features})
        if self.unreadable and not self.records:
            return " These records are not Examples: use read_records."
        return f" {hint(key, keys, 'keys')}" if keys else ""
