"""Learning from a sample of records what they hold."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import NamedTuple

from seqfeed import _kernel, limits
from seqfeed.arrays.blocks import Records
from seqfeed.errors import LimitError
from seqfeed.messages.schema import DTYPES, Feature, Fixed, Schema, Seq, key_of, key_text

#: Data up to this size is looked at in full.
SAMPLE_BYTES = 64 << 20


class Observed(NamedTuple):
    """One key in one part of the records."""

    key: str
    is_list: bool
    dtype: str | None
    records: int  #: That have the key.
    with_kind: int  #: Of those, the ones in which it is more than a bare name.
    fewest: int  #: Values in a record or, for a feature list, in a step.
    most: int


class Survey:
    """The keys in a sample. Records that are not Examples are counted and otherwise left out."""

    def __init__(self, sample: Iterable[Records]) -> None:
        survey = _kernel.Survey(limits.inferred_features)
        self.complete = all(survey.add(block.data, block.starts, block.ends) for block in sample)
        self.records, self.unreadable = survey.records, survey.unreadable
        self.has_feature_lists = survey.with_lists > 0
        self.features = sorted(
            Observed(key_text(key), is_list, DTYPES[kind], *counts)
            for key, is_list, kind, *counts in survey.features()
        )
        #: Whether the records are other messages, which protobuf takes for empty Examples.
        self.foreign = not self.features and survey.only_unknown > 0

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
                width = seen.most if seen.fewest == seen.most > 0 else None
                step = () if width == 1 else (width,)
                while twice and ((name, False) in parts or (name, True) in parts or name in schema):
                    name += "_steps"
                key = seen.key if twice else None
                schema[name] = Seq(dtype, step, key=key, part="feature_lists" if twice else None)
            elif seen.with_kind == self.records and seen.fewest == seen.most == 1:
                schema[name] = Fixed(dtype)
            else:
                schema[name] = Seq(dtype, part="context" if twice else None)
        return schema

    def advice(self, key: str, feature: Feature) -> str | None:
        """Return what to say about a feature that the sample lacks, or None if it has it."""
        part = "context" if isinstance(feature, Fixed) else feature.part
        found = [seen for seen in self.features if seen.key == key]
        if any(part is None or seen.is_list == (part == "feature_lists") for seen in found):
            return None
        if found and found[0].is_list:
            return f' It is a feature list: declare it as Seq("{feature.dtype}").'
        if found:
            return " It is in the context, not among the feature lists."
        keys = sorted({seen.key for seen in self.features})
        if near := difflib.get_close_matches(key, keys, n=1, cutoff=0.5):
            return f" Did you mean {near[0]!r}?"
        if self.foreign:
            return " These records are not Examples: use read_records."
        return f" The keys are {str(keys[:20])[1:-1]}{', ...' * (len(keys) > 20)}." if keys else ""

    def complaints(self, schema: Schema) -> list[str]:
        """Return a message for each key of the schema that no record of the sample has."""
        return [
            f"{key_of(name, feature)!r} is in none of the first {self.records} records.{advice}"
            for name, feature in schema.items()
            if self.records and self.complete
            if (advice := self.advice(key_of(name, feature), feature)) is not None
        ]
