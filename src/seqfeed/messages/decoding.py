"""Serialized records to columns."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import origins
from seqfeed.arrays.blocks import NOT_A_RECORD, Columns, Items, Loaded, LoadedBlock, Records
from seqfeed.arrays.columns import Column
from seqfeed.arrays.offsets import Bytes, Ints
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError
from seqfeed.messages.inference import Survey
from seqfeed.messages.schema import (
    DTYPES,
    Feature,
    Fixed,
    Schema,
    Seq,
    as_code,
    key_bytes,
    key_of,
    stored_dtype,
)

# As in kernel/decode.h.
_FIXED, _STEPS, _VARYING_STEPS = range(3)
_MALFORMED, _FOREIGN, _MISSING, _KIND, _COUNT, _BOTH_PARTS, _NOT_A_LIST, _MISFIT = range(1, 9)

_NO_EXAMPLE = "the record is not an Example or a SequenceExample."
NOT_AN_EXAMPLE = f"{_NO_EXAMPLE} To get its bytes, use read_records."


class Decoder:
    """Decodes records by a schema, on any number of threads at once.

    With an `inferred` schema other features are an error, and its errors show a schema to pass.
    `as_tensorflow` refuses an empty list of the wrong type, takes any message for an Example, and
    gives no advice about schemas.

    >>> record = bytes.fromhex("0a0d0a0b0a017812061a040a020102")
    >>> Decoder({"x": Seq("int64")})(Items([record, b""])).block.columns()
    {'x': Ragged([[1, 2], []])}
    """

    def __init__(
        self, schema: Schema, *, inferred: bool = False, as_tensorflow: bool = False
    ) -> None:
        self.schema, self._inferred, self._advises = dict(schema), inferred, not as_tensorflow
        self._identity = tuple(self.schema.items()), inferred, as_tensorflow
        self._hash = hash(self._identity)
        requests = [_request(name, feature) for name, feature in self.schema.items()]
        self.kernel = _kernel.Decoder(requests, inferred, as_tensorflow)

    def __call__(self, block: LoadedBlock) -> Loaded:
        """Return a dict of columns for the records before the first bad one, and its error."""
        records = Records.leading(block)
        parts, count, failure, strangers = self.kernel.decode(records.pieces)
        cause = None
        if strangers and strangers[0][1] < count:
            count = strangers[0][1]
            cause = self._unexpected(records.slice(count, count + 1))
        elif failure[0]:
            cause = self._cause(records.slice(count, count + 1), *failure)
        tree = {
            name: _column(feature, count, *part)
            for (name, feature), part in zip(self.schema.items(), parts, strict=True)
        }
        where = None if records.origins is None else records.origins[:count]
        error = SchemaError(NOT_A_RECORD) if count < len(block) else None
        if cause:
            error = SchemaError(cause)
            origins.blame(error, records.origins, count)
        return Loaded(Columns(tree, count, where), error)

    def empty_columns(self) -> dict[str, Any]:
        """Return columns without rows, which show the type and shape of each."""
        return dict(self(Items([])).block.columns())

    def _unexpected(self, record: Records) -> str:
        known = {key_of(name, feature) for name, feature in self.schema.items()}
        survey = Survey([record])
        if not survey.records:
            return NOT_AN_EXAMPLE
        late = {
            name: Seq(each.dtype, optional=True)
            if isinstance(each, Fixed)
            else dataclasses.replace(each, optional=True)
            for name, each in survey.schema().items()
            if key_of(name, each) not in known
        }
        return (
            f"{next(iter(late))!r} was in none of the records from which the schema was inferred. "
            f"To read it, pass schema={as_code(self.schema, late)}. To leave it out, pass the same "
            "without it, which is ds.schema."
        )

    def _cause(self, record: Records, fault: int, request: int, step: int, found: int) -> str:
        if fault in (_MALFORMED, _FOREIGN):
            return NOT_AN_EXAMPLE if self._advises else _NO_EXAMPLE
        name, feature = list(self.schema.items())[request]
        key = key_of(name, feature)
        what = repr(key) if step < 0 else f"step {step} of {key!r}"
        better: Feature = Seq(feature.dtype, (None,) if step >= 0 else (), key=feature.key)
        if fault == _KIND:
            better = dataclasses.replace(feature, dtype=DTYPES[found], **_no_default(feature))
            cause = f"{what} should hold {feature.dtype} but holds {DTYPES[found]}."
            advice = f" If it does in every record, declare it as {better}."
        elif fault == _COUNT:
            unit = _unit(feature)
            exact = isinstance(feature, Fixed) or (step >= 0 and None not in feature.step)
            wanted = f"{unit} value{'s' * (unit != 1)}" if exact else f"a multiple of {unit} values"
            cause = f"{what} should hold {wanted} but holds {found}."
            advice = f" If its {'length' if step < 0 else 'width'} varies, declare it as {better}."
        elif fault == _MISFIT:
            better = dataclasses.replace(feature, dtype="int64")
            cause = f"{what} holds {found}, which does not fit {feature.dtype}."
            advice = f" If that value is right, declare it as {better}."
        elif fault == _MISSING:
            cause = f"{what} is missing."
            cause += "" if self._inferred else Survey([record]).advice(key, feature) or ""
            advice = f" If it may be, give it a default or declare it as {better}."
        elif fault == _BOTH_PARTS:
            better = Seq(feature.dtype, (None,), key=feature.key, part="feature_lists")
            cause = f"{what} is both a context feature and a feature list."
            advice = ' Choose one with part="context" or part="feature_lists".'
        else:
            cause = f"{what} is a plain feature, which has no steps of varying width."
            advice = f" Declare it as {better}."
        if self._inferred:
            shown = as_code(self.schema, {name: better})
            advice = (
                f" The schema was inferred from other records. For this one, pass schema={shown}"
            )
        return cause + advice * self._advises

    # Blocks that wait for equal decoders can be merged, whichever datasets they came from.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Decoder) and self._identity == other._identity

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, self._identity


def _restore(
    items: tuple[tuple[str, Feature], ...], inferred: bool, as_tensorflow: bool
) -> Decoder:
    return Decoder(dict(items), inferred=inferred, as_tensorflow=as_tensorflow)


def _no_default(feature: Feature) -> dict[str, Any]:
    return {"default": None} if isinstance(feature, Fixed) else {}


def _item_shape(feature: Feature) -> tuple[int, ...]:
    if isinstance(feature, Fixed):
        return tuple(feature.shape)
    return tuple(feature.step[1:] if feature.step[:1] == (None,) else feature.step)


def _unit(feature: Feature) -> int:
    return math.prod(_item_shape(feature))


def _request(name: str, feature: Feature) -> tuple[Any, ...]:
    stored = stored_dtype(feature.dtype)
    head = key_bytes(key_of(name, feature)), DTYPES.index(stored)
    integer = np.dtype(feature.dtype if stored == "int64" else "int64")
    tail = integer.itemsize, integer.kind == "i"
    if isinstance(feature, Seq):
        layout = _VARYING_STEPS if None in feature.step else _STEPS
        parts = feature.part != "feature_lists", feature.part != "context"
        return *head, layout, _unit(feature), *parts, feature.required, None, *tail
    fallback = None
    if feature.default is not None:
        fallback = list(feature.default) if feature.shape else [feature.default]
        if stored != "bytes":
            fallback = [np.array(fallback, stored).tobytes()]
    return *head, _FIXED, _unit(feature), True, False, True, fallback, *tail


def _column(
    feature: Feature,
    count: int,
    data: Bytes,
    strings: Ints | None,
    steps: Ints | None,
    rows: Ints | None,
) -> Column:
    # The kernel may have added a part of a failed record, which these sizes leave out.
    levels = []
    for offsets in (rows, steps):
        if offsets is not None:
            levels.append(offsets[: count + 1])
            count = int(offsets[count])
    shape = (count, *_item_shape(feature))
    column: Column = (
        np.ndarray(shape, feature.dtype, data)
        if strings is None
        else Strings.unchecked(data, strings[: math.prod(shape) + 1], shape)
    )
    for offsets in reversed(levels):
        column = Ragged.unchecked(column, offsets)
    return column
