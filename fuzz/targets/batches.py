"""The kernel's fastest paths against its plainest. The input is a choice of options, then records.

Records that lie in one buffer take the tight loops, and are padded in the same call or from
their columns. Each alone in a buffer of its own size takes the general decoder, and is padded here
as a list.
"""

import numpy as np
from support import field, varint

import seqfeed as sf
from seqfeed import _kernel
from seqfeed.arrays.blocks import Records
from seqfeed.arrays.padding import Padding
from seqfeed.messages.decoding import Decoder
from seqfeed.pipeline.engine.fusion import padding_of, plan_batches

from .messages import as_bits, entry

BETWEEN = b"\xfe\xfd"
INTEGERS = ["int64", "int32", "uint8", "int16"]


def schema_for(choice):
    return {
        "n": sf.Fixed("int64", default=-3),
        "i": sf.Seq(INTEGERS[choice & 3]),
        "f": sf.Seq("float32", (2,)),
        "a long name for words": sf.Seq("bytes"),
    }


def rows_of(column):
    return as_bits(column.to_ragged() if isinstance(column, sf.Padded) else column).tolist()


def check_padding(column, rows, fill, padding):
    kept = [row[: padding.max_length] for row in rows]
    assert rows_of(column) == kept
    width = max(map(len, kept))
    gaps = [[fill] * (width - len(row)) for row in kept]
    pairs = zip(gaps, kept, strict=True) if padding.side == "left" else zip(kept, gaps, strict=True)
    assert as_bits(column.values).tolist() == [first + second for first, second in pairs]


class Target:
    longest = 1200

    def __init__(self, folder):
        pass

    def seeds(self):
        def record(numbers, words):
            features = {
                b"n": field(3, field(1, varint(numbers[0]))),
                b"i": field(3, field(1, b"".join(map(varint, numbers)))),
                b"f": field(2, field(1, bytes(range(8 * len(words))))),
                b"a long name for words": field(1, b"".join(field(1, word) for word in words)),
            }
            return field(1, b"".join(entry(*pair) for pair in features.items()))

        small = record(range(70), [b"a", b""])
        mixed = record([300, 1, 2**14, 9] * 20, [b"long" * 10, b"b", b"c"])
        large = record([2**27, -1, 2**40, 5] * 4, [])
        other = field(1, entry(b"x", b"") + entry(b"i", field(3, b"")))
        lists = field(2, entry(b"i", field(1, field(3, field(1, varint(200)))) * 9))
        groups = [[small, mixed, small], [mixed, large, other], [other, lists, small, b""]]
        return [bytes([k]) + BETWEEN.join(group) for group in groups for k in (0, 5, 26, 35)]

    def check(self, data):
        choice, payloads = sum(data[:1]), data[1:].split(BETWEEN)
        decoder = Decoder(schema_for(choice), inferred=bool(choice & 32))
        expected, error = [], None
        for payload in payloads:
            alone = np.frombuffer(payload, np.uint8).copy()
            block, error = decoder(Records(alone, np.array([0]), np.array([len(alone)])))
            if error:
                break
            expected.append({name: rows_of(column)[0] for name, column in block.columns().items()})
        by_column = {name: [row[name] for row in expected] for name in decoder.schema}

        offsets = np.cumsum([0, *map(len, payloads)])
        buffer = np.frombuffer(b"".join(payloads) + b"\x0a" * 100, np.uint8).copy()
        records = Records(buffer, offsets[:-1], offsets[1:])
        block, found = decoder(records)
        assert str(found) == str(error)
        assert {name: rows_of(column) for name, column in block.columns().items()} == by_column

        side, most = "left" if choice & 4 else "right", 3 if choice & 8 else None
        fills = {"i": (7, 7), "f": (0, [0, 0]), "a long name for words": (b"UNK", b"UNK")}
        paddings = {
            name: (Padding(most, side=side, fill=fill), np.zeros(3, np.int64))
            for name, (fill, _) in fills.items()
        }
        plan, bounds = plan_batches(decoder, paddings), np.array([0, len(records)])
        [batch] = _kernel.BatchJob(plan.kernel, bounds, records.pieces, None, 1 << 30).make()
        assert (batch is None) == bool(error)
        batches = [batch] if batch else []
        if len(block):
            columns, bounds = block.columns(), np.array([0, len(block)])
            loaded = padding_of(list(columns.values()), bounds, plan_batches(columns, paddings))
            batches += loaded.job.make()
        for batch in batches:
            assert batch["n"].tolist() == by_column["n"]
            for name, (_, step) in fills.items():
                check_padding(batch[name], by_column[name], step, paddings[name][0])
