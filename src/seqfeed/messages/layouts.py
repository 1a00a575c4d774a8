"""How the records that a dataset came from held their features, which a copy keeps."""

from __future__ import annotations

from typing import NamedTuple

from seqfeed.messages.inference import Survey
from seqfeed.messages.schema import Fixed, Schema, Seq, key_of


class FeatureLayout(NamedTuple):
    """Each field holds names of columns."""

    feature_lists: frozenset[str] = frozenset()
    stepped: frozenset[str] = frozenset()  #: Sequences whose steps are not single values.
    fixed: frozenset[str] = frozenset()
    sparse: frozenset[str] = frozenset()  #: Empty only where a record did not have them.

    @staticmethod
    def of(schema: Schema, survey: Survey) -> FeatureLayout:
        lists, sparse = set(), set()
        for name, feature in schema.items():
            if isinstance(feature, Seq) and (seen := survey.find(key_of(name, feature), feature)):
                if seen.is_list:
                    lists.add(name)
                elif seen.fewest and seen.records < survey.records:
                    sparse.add(name)
        stepped = (name for name, each in schema.items() if isinstance(each, Seq) and each.step)
        fixed = (name for name, each in schema.items() if isinstance(each, Fixed))
        return FeatureLayout(
            frozenset(lists), frozenset(stepped), frozenset(fixed), frozenset(sparse)
        )

    def joined(self, other: FeatureLayout) -> FeatureLayout:
        return FeatureLayout(*(ours | theirs for ours, theirs in zip(self, other, strict=True)))
