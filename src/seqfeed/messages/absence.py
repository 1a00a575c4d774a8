"""Telling a key that records merely lack from one that is misspelt in a user's schema."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from seqfeed import arguments
from seqfeed.arrays.blocks import Records
from seqfeed.errors import SchemaError, warn
from seqfeed.messages.decoding import Decoder
from seqfeed.messages.inference import Survey
from seqfeed.messages.schema import Feature, Fixed, Schema, Seq, as_code, key_of

#: How much of the files is searched for a key that looks misspelt, before that is an error.
SEARCHED_BYTES = 1 << 30
#: A file, or so many records, with nothing but unknown fields holds another kind of message.
_FOREIGN_RECORDS = 10


def check_keys(
    schema: Schema, first: Iterable[Records], further: Iterable[Records], in_files: bool
) -> Survey:
    """Raise for a key that no record has while another seems meant, and warn of other absent ones.

    `first` is read until every key has been met, and `further` only for keys that look misspelt.
    Returns the survey of what was read.
    """
    survey, absent, start = Survey([]), _left_empty(schema), None
    for block in first:
        survey.add(block)
        start = start or block
        if not (absent := [name for name in absent if not _has(survey, schema, name)]):
            break
    if not survey.records:
        foreign = in_files or survey.unreadable >= _FOREIGN_RECORDS
        if start and foreign and (error := Decoder({}, inferred=True)(start).error):
            raise error
        return survey
    suspects = [name for name in absent if _meant(survey, schema, name)]
    for block in further if suspects else ():
        survey.add(block)
        if all(_has(survey, schema, name) for name in suspects):
            break
    absent = [name for name in absent if survey.complete and not _has(survey, schema, name)]
    if meant := {name: each for name in absent if (each := _meant(survey, schema, name))}:
        name = next(iter(meant))
        key, other = key_of(name, schema[name]), key_of(name, meant[name])
        advice = survey.advice(key, schema[name]) if key == other else f" Did you mean {other!r}?"
        raise SchemaError(
            f"{key!r} is in none of the records that were searched.{advice} To read that, pass "
            f"schema={as_code(schema, meant)}. If it is meant to be absent or very rare, declare "
            f"it as {dataclasses.replace(schema[name], optional=True)}."
        )
    for name in absent:
        key = key_of(name, schema[name])
        warn(
            f"{key!r} is in none of the first records, and is read as declared where it is absent."
            f"{survey.advice(key, schema[name])} If that is expected, add optional=True."
        )
    return survey


def _left_empty(schema: Schema) -> list[str]:
    """Return the names whose absence the decoder would not report."""
    return [
        name
        for name, feature in schema.items()
        if not feature.optional
        if (feature.default is not None if isinstance(feature, Fixed) else not feature.required)
    ]


def _has(survey: Survey, schema: Schema, name: str) -> bool:
    return survey.find(key_of(name, schema[name]), schema[name]) is not None


def _meant(survey: Survey, schema: Schema, name: str) -> Feature | None:
    """Return the declaration that reads what an absent feature seems to stand for."""
    feature = schema[name]
    key, keys = key_of(name, feature), [key_of(*each) for each in schema.items()]
    if near := arguments.meant(key, {seen.key for seen in survey.features}.difference(keys)):
        return dataclasses.replace(feature, key=near)
    if keys.count(key) == 1:
        for seen in survey.features:
            if seen.key == key:  # In the record's other part.
                return Seq(feature.dtype, seen.step, key=feature.key)
    return None
