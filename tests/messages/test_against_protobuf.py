"""The decoder and the encoder beside the protobuf library."""

import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import field, values, varint

import seqfeed as sf
import seqfeed.tf as tf

KINDS = {"bytes": "bytes_list", "float32": "float_list", "int64": "int64_list"}
KEYS = ["", "a", "a key of more than 16 bytes: 1 the end", "a key of more than 16 bytes: 2 the end"]

integers = st.integers(0, 300) | st.integers(-(2**63), 2**63 - 1)
floats = st.floats(width=32, allow_nan=False)
unknown = st.sampled_from(
    [b"\x78\x01", field(9, b"\xff"), b"\x55abcd", b"\x51abcdefgh", b"\x4b\x08\x01\x4c"]
)


def joined(*parts):
    return st.lists(st.one_of(*parts, *parts, unknown), max_size=4).map(b"".join)


def within(number, bodies):
    return bodies.map(lambda body: field(number, body))


def features(dtype):
    """Features with unpacked numbers, several runs, several lists, and lists that get replaced."""
    lists = {
        "bytes": within(1, joined(within(1, st.binary(max_size=40)))),
        "float32": within(
            2,
            joined(
                floats.map(lambda x: b"\x0d" + struct.pack("<f", x)),
                within(1, st.lists(floats).map(lambda xs: struct.pack(f"<{len(xs)}f", *xs))),
            ),
        ),
        "int64": within(
            3,
            joined(
                integers.map(lambda n: b"\x08" + varint(n)),
                within(
                    1, st.lists(integers, max_size=40).map(lambda ns: b"".join(map(varint, ns)))
                ),
            ),
        ),
    }
    replaced = st.tuples(joined(*lists.values()), lists[dtype]).map(b"".join)
    return joined(lists[dtype]) | replaced


def entries(value):
    keys = within(1, st.sampled_from(KEYS).map(str.encode))
    return joined(within(1, st.lists(keys | within(2, value), max_size=4).map(b"".join)))


def messages(dtype):
    steps = joined(within(1, features(dtype)))
    return joined(within(1, entries(features(dtype))), within(2, entries(steps)))


MESSAGES = {dtype: st.lists(messages(dtype), min_size=1, max_size=3) for dtype in KINDS}


@pytest.mark.filterwarnings("ignore::seqfeed.DataWarning")
@pytest.mark.parametrize("dtype", KINDS)
@settings(max_examples=100)
@given(data=st.data())
def test_the_decoder_reads_what_protobuf_reads(dtype, data):
    records = data.draw(MESSAGES[dtype])
    schema = {f"c{key}": sf.Seq(dtype, key=key, part="context") for key in KEYS}
    schema |= {f"l{key}": sf.Seq(dtype, (None,), key=key, part="feature_lists") for key in KEYS}
    expected = []
    for message in map(tf.train.SequenceExample.FromString, records):
        context, lists = message.context.feature, message.feature_lists.feature_list
        row = {f"c{key}": list(getattr(context[key], KINDS[dtype]).value) for key in KEYS}
        row |= {
            f"l{k}": [list(getattr(s, KINDS[dtype]).value) for s in lists[k].feature] for k in KEYS
        }
        expected.append(row)
    # Long input takes the decoder's word-at-a-time paths, and the end of a buffer the others.
    assert values(sf.from_slices(records * 2).parse(schema)) == expected * 2


def feature(dtype, items):
    return {KINDS[dtype]: {"value": items}}


@given(
    st.lists(integers, min_size=1),
    st.lists(floats, min_size=1),
    st.lists(st.lists(st.binary(), min_size=1), min_size=1),
)
def test_the_encoder_writes_the_bytes_that_protobuf_writes(tmp_path_factory, ints, reals, steps):
    path = tmp_path_factory.getbasetemp() / "encoded"
    context = {"feature": {"f": feature("float32", reals), "i": feature("int64", ints)}}
    lists = {"feature_list": {"s": {"feature": [feature("bytes", step) for step in steps]}}}
    sf.write(path, [{"i": ints, "f": reals}])
    assert list(sf.read_records(path)) == [
        tf.train.Example(features=context).SerializeToString(deterministic=True)
    ]
    sf.write(path, [{"s": steps, "i": ints, "f": reals}], feature_lists=["s"])
    message = tf.train.SequenceExample(context=context, feature_lists=lists)
    assert list(sf.read_records(path)) == [message.SerializeToString(deterministic=True)]
