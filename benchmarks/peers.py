"""The reference Examples through other readers. Each decodes and pads every column."""

import numpy as np
from workloads import SCALARS, SEQUENCES

BATCH = 256


def files(root):
    return sorted(map(str, root.glob("users-*.tfrecord")))


def padded(values, lengths, fill):
    mask = np.arange(lengths.max()) < lengths[:, None]
    out = np.full(mask.shape, fill, values.dtype)
    out[mask] = values
    return out


def collate(rows):
    batch = {name: np.concatenate([row[name] for row in rows]) for name in (*SCALARS, "label")}
    for name in (*SEQUENCES, "interests"):
        lengths = np.array([len(row[name]) for row in rows])
        values = np.concatenate([row[name] for row in rows])
        batch[name] = padded(values, lengths, b"UNK" if name == "interests" else -1)
    return batch


def with_tfrecord(root):
    from tfrecord.reader import tfrecord_loader

    rows = []
    for path in files(root):
        for row in tfrecord_loader(path, None):
            # This reader gives a list of one string as bare bytes.
            row["interests"] = np.atleast_1d(row["interests"]).astype(object)
            rows.append(row)
            if len(rows) == BATCH:
                yield collate(rows)["item_ids"]
                rows = []
    if rows:
        yield collate(rows)["item_ids"]


def grain_row(record):
    from tfrecord.example_pb2 import Example

    feature = Example.FromString(record).features.feature
    row = {k: np.array(feature[k].int64_list.value, np.int64) for k in (*SCALARS, *SEQUENCES)}
    row["interests"] = np.array(feature["interests"].bytes_list.value, object)
    return row | {"label": np.array(feature["label"].float_list.value, np.float32)}


def with_grain(root):
    """Grain frames the records and batches; it has no decoder, so protobuf decodes."""
    import grain

    sources = [grain.experimental.TFRecordIterDataset(path) for path in files(root)]
    records = grain.experimental.InterleaveIterDataset(sources, cycle_length=1)
    return (batch["item_ids"] for batch in records.map(grain_row).batch(BATCH, batch_fn=collate))


_payloads = []


def with_tfx_bsl(root):
    """Only a decoder, so it gets the records from memory, already framed, at no cost."""
    from tfrecord.reader import tfrecord_iterator
    from tfx_bsl.cc.tfx_bsl_extension.coders import ExamplesToRecordBatchDecoder

    if not _payloads:
        _payloads.extend(
            bytes(record) for path in files(root) for record in tfrecord_iterator(path)
        )
    decoder = ExamplesToRecordBatchDecoder()
    for start in range(0, len(_payloads), BATCH):
        table = decoder.DecodeBatch(_payloads[start : start + BATCH])
        batch = {name: table[name].flatten().to_numpy() for name in (*SCALARS, "label")}
        for name in (*SEQUENCES, "interests"):
            values = table[name].flatten().to_numpy(zero_copy_only=False)
            fill = b"UNK" if name == "interests" else -1
            batch[name] = padded(values, np.diff(table[name].offsets), fill)
        yield batch["item_ids"]


PEERS = {"tfrecord": with_tfrecord, "grain": with_grain, "tfx-bsl": with_tfx_bsl}
