"""The decoder and the survey, against the protobuf library. The input is one record.

Protobuf is given the maps as what they are on the wire, lists of entries, with each value left
serialized. That is because seqfeed does not look inside features that are unrequested or
superseded, and because protobuf's implementations disagree about entries with unknown fields.
"""

import struct

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.message import DecodeError
from support import field, varint

import seqfeed as sf
from seqfeed.arrays.blocks import Records
from seqfeed.messages.decoding import Decoder
from seqfeed.messages.inference import Survey
from seqfeed.messages.schema import key_text

_MESSAGES = {
    "Record": ["Map context", "Map lists"],
    "Map": ["*Entry entries"],
    "Entry": ["bytes key", "*bytes pieces"],
    "Steps": ["*bytes steps"],
    "Feature": ["|Bytes bytes", "|Floats float32", "|Ints int64"],
    "Unopened": ["*bytes bytes", "*bytes float32", "*bytes int64"],
    "Bytes": ["*bytes value"],
    "Floats": ["*fixed32 value"],  # As bits, so that every NaN is compared exactly.
    "Ints": ["*int64 value"],
}


def _classes():
    file = descriptor_pb2.FileDescriptorProto(name="reference.proto")
    for name, fields in _MESSAGES.items():
        text = f"name: '{name}' " + "oneof_decl {name: 'kind'}" * (name == "Feature")
        for number, each in enumerate(fields, 1):
            kind, label = each.lstrip("*|").split()
            kind = f"type: TYPE_{kind.upper()}" if kind.islower() else f"type_name: '.{kind}'"
            rule = "label: LABEL_" + ("REPEATED" if each[0] == "*" else "OPTIONAL")
            choice = "oneof_index: 0" * (each[0] == "|")
            text += f" field {{name: '{label}' number: {number} {kind} {rule} {choice}}}"
        text_format.Parse(text, file.message_type.add())
    found = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return {n: message_factory.GetMessageClass(d) for n, d in found.message_types_by_name.items()}


PROTO = _classes()
REFUSED, EITHER = object(), object()


def merged(name, pieces):
    message = PROTO[name]()
    for piece in pieces:
        message.MergeFromString(piece)
    return message


def feature_of(pieces):
    """Return a Feature's kind and values, or what the decoder may do if it is malformed."""
    try:
        feature = merged("Feature", pieces)
    except DecodeError:
        try:  # The fault may lie in a list that one of another kind supersedes.
            return EITHER if len(merged("Unopened", pieces).ListFields()) > 1 else REFUSED
        except DecodeError:
            return REFUSED
    kind = feature.WhichOneof("kind")
    return kind, list(getattr(feature, kind).value) if kind else []


def steps_of(pieces):
    try:
        return [feature_of([step]) for step in merged("Steps", pieces).steps]
    except DecodeError:
        return [REFUSED]


def as_bits(column):
    if isinstance(column, sf.Ragged):
        return column.with_flat_values(as_bits(column.flat_values))
    return column.view(np.uint32) if column.dtype == np.float32 else column


def block_of(record, slack):
    """Return the record twice over. With slack after it, the decoder takes its wide loads."""
    data = np.frombuffer(record * 2 + b"\xff" * slack, np.uint8).copy()
    return Records(data, np.array([0, len(record)]), np.array([len(record), 2 * len(record)]))


def compare(block, key, feature, found):
    """Decode one key and compare with protobuf's Features: one, or one for each step."""
    decoded, error = Decoder({key: feature}, as_tensorflow=True)(block)
    if EITHER in found:
        return
    fixed = isinstance(feature, sf.Fixed)
    width = 1 if fixed else feature.step[0] if feature.step else None
    if REFUSED in found or any(
        kind not in (None, feature.dtype) or width not in (None, len(values))
        for kind, values in found
    ):
        assert error and not len(decoded), (key, feature, found)
        return
    assert not error, (error, found)
    rows = [values for _, values in found]
    expected = rows[0][0] if fixed else rows if feature.step else rows[0]
    assert as_bits(decoded.columns()[key]).tolist() == [expected] * 2, (key, feature, found)


def check_survey(survey, parts):
    """`parts` maps (key, is_list) to protobuf's Features, all of which are well formed."""
    assert (survey.records, survey.unreadable) == (2, 0)
    assert {(seen.key, seen.is_list) for seen in survey.features} == set(parts)
    for seen in survey.features:
        found = parts[seen.key, seen.is_list]
        counts = [len(values) for _, values in found] or [0]
        kinds = [k for k, values in found if values] or [k for k, _ in found if k] or [None]
        assert (seen.dtype, seen.most) == (kinds[0], max(counts)), seen
        assert seen.fewest == min(counts) if found else seen.fewest > seen.most, seen


def entry(key, value):
    return field(1, field(1, key) + field(2, value))


class Target:
    longest = 400

    def __init__(self, folder):
        self._anything = Decoder({"x": sf.Seq("int64")})

    def seeds(self):
        numbers = [0, 1, 300, -1, 2**35, 2**56, *range(70)]
        ints = field(3, field(1, b"".join(map(varint, numbers))))
        floats = field(2, field(1, struct.pack("<2f", 1.5, -2)) + b"\x0d\0\0\x80\x3f")
        words = field(1, field(1, b"a") + field(1, b"") + field(1, b"long" * 10))
        loose = field(3, b"\x08\x05\x08\x80\x01")
        unknown = b"\x20\x01\x29" + bytes(8) + b"\x33\x08\x01\x34\x3d" + bytes(4)
        ids = [field(1, field(3, field(1, varint(n)))) for n in (7, 300, 2**55, 2**56, 0)]
        frame = field(1, field(2, field(1, struct.pack("<9f", *range(9)))))
        return [
            field(2, entry(b"i", b"".join(ids)) + entry(b"f", frame * 3)),
            field(1, entry(b"x", ints)),
            field(1, entry(b"a long name for a feature", floats) + entry(b"word", words)),
            field(1, entry(b"x", loose)) + field(2, entry(b"x", field(1, loose) + field(1, b""))),
            field(2, entry(b"f", field(1, floats) * 2) + entry(b"w", field(1, words))),
            field(1, entry(b"x", floats + unknown + loose) + entry(b"x", words) + unknown),
            field(1, field(1, field(2, loose) + unknown + field(1, b"x") + field(2, loose))),
            field(1, b"".join(entry(bytes([k]), b"") for k in range(20))) + unknown,
        ]

    def check(self, data):
        block = block_of(data, 0 if len(data) % 2 else 128)
        survey = Survey([block])
        try:
            record = merged("Record", [data])
        except DecodeError:
            assert self._anything(block).error and survey.unreadable == 2
            return
        context = {key_text(e.key): e.pieces for e in record.context.entries}
        lists = {key_text(e.key): e.pieces for e in record.lists.entries}
        parts = {(key, False): [feature_of(pieces)] for key, pieces in context.items()}
        parts |= {(key, True): steps_of(pieces) for key, pieces in lists.items()}
        for (key, is_list), found in list(parts.items())[-4:]:
            kinds = {each[0] for each in found if isinstance(each, tuple)} - {None}
            for dtype in sorted(kinds) or ["bytes", "float32", "int64"]:
                part = "feature_lists" if is_list else "context"
                compare(block, key, sf.Seq(dtype, (None,) * is_list, part=part), found)
                if not is_list:
                    compare(block, key, sf.Fixed(dtype), found)
                elif found and isinstance(found[0], tuple) and (width := len(found[0][1])):
                    compare(block, key, sf.Seq(dtype, (width,), part=part), found)
        if not all(isinstance(each, tuple) for found in parts.values() for each in found):
            return
        if survey.unreadable and not record.HasField("context"):
            return  # Field 1 is a number, so this is taken for another message.
        if survey.unreadable and not any([*context.values(), *lists.values()]):
            return  # So is one with unknown fields and no feature.
        check_survey(survey, parts)
        if all(len({k for k, values in found if values}) <= 1 for found in parts.values()):
            error = Decoder(survey.schema(), inferred=True)(block).error
            assert not error, error
