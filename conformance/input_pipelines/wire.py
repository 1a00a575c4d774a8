"""Parsing of unusual but possible wire bytes."""

import struct


def varint(number):
    out = b""
    while number > 0x7F:
        out, number = out + bytes([number & 0x7F | 0x80]), number >> 7
    return out + bytes([number])


def field(number, body):
    return varint(number << 3 | 2) + varint(len(body)) + body


def ints(*values):
    return field(3, field(1, b"".join(map(varint, values))) if values else b"")


def entry(key, value):
    return field(1, field(1, key) + field(2, value))


def context(value, key=b"x"):
    return field(1, entry(key, value))


def steps(*features):
    return field(2, entry(b"x", b"".join(field(1, feature) for feature in features)))


def described(tf, kind):
    io = tf.io
    return {
        "fixed": io.FixedLenFeature([], tf.int64),
        "default": io.FixedLenFeature([], tf.int64, 9),
        "varlen": io.VarLenFeature(tf.int64),
        "floats": io.VarLenFeature(tf.float32),
        "strings": io.VarLenFeature(tf.string),
        "ragged": io.RaggedFeature(tf.int64),
        "steps": io.FixedLenSequenceFeature([], tf.int64),
        "optional steps": io.FixedLenSequenceFeature([], tf.int64, True),
    }[kind]


def example(data, kind, key="x"):
    return lambda tf, tmp: tf.io.parse_single_example(data, {key: described(tf, kind)})


def in_context(data, kind):
    return lambda tf, tmp: tf.io.parse_single_sequence_example(data, {"x": described(tf, kind)})


def in_lists(data, kind):
    return lambda tf, tmp: tf.io.parse_single_sequence_example(data, {}, {"x": described(tf, kind)})


FLOAT = struct.pack("<f", 1.5)

# fmt: off
case_kindless_required = example(context(b""), "fixed")
case_kindless_ragged = example(context(b""), "ragged")
case_kindless_padded = example(context(b""), "optional steps")
case_empty_list_padded = example(context(ints()), "optional steps")
case_empty_packed_run = example(context(field(3, field(1, b""))), "varlen")
case_empty_key = example(context(ints(1), b""), "fixed", "")
case_text_key = example(context(ints(1), "\u00e9/\u4e2d".encode()), "fixed", "\u00e9/\u4e2d")
case_key_is_a_prefix = example(context(ints(1), b"xy"), "default")
case_duplicate_then_kindless = example(context(ints(1)) + context(b""), "default")
case_duplicate_of_other_type_first = example(context(field(1, field(1, b"a"))) + context(ints(2)), "fixed")
case_overlong_varint = example(context(field(3, field(1, b"\x81\x80\x00"))), "varlen")
case_varint_of_eleven_bytes = example(context(field(3, field(1, b"\xff" * 10 + b"\x01"))), "varlen")
case_unfinished_varint = example(context(field(3, field(1, b"\x01\x80"))), "varlen")
case_string_cut_short = example(context(field(1, b"\x0a\x05ab")), "strings")
case_long_string = lambda tf, tmp: tf.strings.length(example(context(field(1, field(1, b"z" * 70000))), "strings")(tf, tmp)["x"].values)  # noqa: E731
case_trailing_garbage = example(context(ints(1)) + b"\x07", "fixed")
case_length_beyond_the_end = example(b"\x0a\x7f", "default")
case_one_unpacked_float = example(context(field(2, b"\x0d" + FLOAT)), "floats")
case_wrong_type_ragged = example(context(field(2, field(1, FLOAT))), "ragged")
case_example_as_context = in_context(context(ints(1, 2)), "ragged")
case_context_kindless_default = in_context(context(b""), "default")
case_context_kindless_varlen = in_context(context(b""), "varlen")
case_context_wrong_type = in_context(context(ints(1)), "floats")
case_context_too_many = in_context(context(ints(1, 2)), "fixed")
case_context_duplicate = in_context(context(ints(1)) + context(ints(2)), "fixed")
case_context_after_lists = in_context(steps(ints(5)) + context(ints(1)), "fixed")
case_context_key_only_in_lists = in_context(steps(ints(5)), "default")
case_list_key_only_in_context = in_lists(context(ints(5)), "optional steps")
case_list_key_in_both = in_lists(context(ints(5)) + steps(ints(1), ints(2)), "steps")
case_list_empty_step = in_lists(steps(ints(1), ints()), "steps")
case_list_kindless_step = in_lists(steps(ints(1), b""), "steps")
case_list_kindless_step_ragged = in_lists(steps(b"", ints(1)), "ragged")
case_list_only_empty_steps = in_lists(steps(ints(), ints()), "varlen")
case_list_mixed_types = in_lists(steps(ints(1), field(2, field(1, FLOAT))), "varlen")
case_list_empty_step_of_wrong_type = in_lists(steps(ints(1), field(2, b"")), "varlen")
case_list_unpacked_steps = in_lists(steps(field(3, b"\x08\x05\x08\x06")), "ragged")
case_list_missing_ragged = in_lists(b"", "ragged")
case_list_cut_short = in_lists(steps(ints(1), ints(2))[:-1], "steps")
case_list_without_width = lambda tf, tmp: str(tf.io.FixedLenSequenceFeature([0], tf.int64))  # noqa: E731
# fmt: on


def decoded(tf, records, names, types):
    from google.protobuf import descriptor_pb2

    files = descriptor_pb2.FileDescriptorSet()
    visit = files.file.add(name="visit.proto").message_type.add(name="Visit")
    visit.field.add(name="ids", number=1, type="TYPE_INT64", label="LABEL_REPEATED")
    visit.field.add(
        name="page", number=2, type="TYPE_STRING", label="LABEL_OPTIONAL", default_value="/"
    )
    visit.field.add(
        name="next", number=3, type_name=".Visit", type="TYPE_MESSAGE", label="LABEL_REPEATED"
    )
    visit.field.add(name="rate", number=4, type="TYPE_FLOAT", label="LABEL_OPTIONAL")
    source = b"bytes://" + files.SerializeToString()
    return tuple(tf.io.decode_proto(records, "Visit", names, types, descriptor_source=source))


def case_decode_proto_pads_with_defaults(tf, tmp):
    records = [
        b"\x08\x05\x0a\x02\x06\x07\x12\x01a\x12\x01b",
        b"",
        b"\x1a\x02\x08\x01\x1a\x00\x25\0\0\0\x3f",
    ]
    fields = ["page", "ids", "next", "rate"], [tf.string, tf.int64, tf.string, tf.float32]
    rows = tf.data.Dataset.from_tensor_slices(records).map(lambda r: decoded(tf, r, *fields)[1][1])
    return decoded(tf, records, *fields), rows.element_spec, list(rows)


def case_decode_proto_of_an_unknown_field(tf, tmp):
    return decoded(tf, [b""], ["day"], [tf.int64])


def case_decode_proto_as_another_type(tf, tmp):
    return decoded(tf, [b""], ["ids"], [tf.string])


def case_decode_proto_cut_short(tf, tmp):
    return decoded(tf, [b"\x12\x05a"], ["page"], [tf.string])
