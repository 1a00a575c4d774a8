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
        yield from_arrow(decoder.DecodeBatch(_payloads[start : start + BATCH]))


def from_arrow(table):
    columns = {name: table[name] for name in table.schema.names}
    columns = {k: c.combine_chunks() if hasattr(c, "chunks") else c for k, c in columns.items()}
    batch = {}
    for name, column in columns.items():
        is_list = hasattr(column, "offsets")
        values = (column.flatten() if is_list else column).to_numpy(zero_copy_only=False)
        if name in (*SEQUENCES, "interests"):
            values = padded(values, np.diff(column.offsets), b"UNK" if name == "interests" else -1)
        batch[name] = values
    return batch["item_ids"]


def with_arrow(root):
    """The same rows in Arrow's own format, mapped from the disk."""
    import pyarrow as pa

    [table] = pa.ipc.open_stream(pa.memory_map(str(root / "users.arrow")))
    return (from_arrow(table.slice(start, BATCH)) for start in range(0, len(table), BATCH))


def with_datasets(root):
    """That file through Hugging Face's datasets in its fastest way, as Arrow batches."""
    import datasets

    rows = datasets.Dataset.from_file(str(root / "users.arrow"))
    return map(from_arrow, rows.with_format("arrow").iter(BATCH))


PEERS = {
    "arrow": with_arrow,
    "datasets": with_datasets,
    "tfrecord": with_tfrecord,
    "grain": with_grain,
    "tfx-bsl": with_tfx_bsl,
}
