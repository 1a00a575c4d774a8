"""Keras's functions from lists and series to padded arrays and datasets of windows."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from seqfeed.arguments import one_of, whole
from seqfeed.arrays import Ragged
from seqfeed.tf._data.dataset import Dataset
from seqfeed.tf._ops.creation import one_hot
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.lifting import batchwise
from seqfeed.tf._tensors.operation import dense
from seqfeed.tf._tensors.tensor import Array, Tensor


def pad_sequences(
    sequences: Any,
    maxlen: int | None = None,
    dtype: Any = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: Any = 0.0,
) -> Array:
    """Return the rows as one array. Both padding and cutting happen at the front by default.

    >>> pad_sequences([[1], [2, 3, 4]], maxlen=2).tolist()
    [[0, 1], [3, 4]]
    """
    one_of("padding", padding, "pre", "post")
    one_of("truncating", truncating, "pre", "post")
    if isinstance(value, str) and np.dtype(dtype).kind not in "OSU":
        raise ValueError(f"the dtype {dtype} cannot hold {value!r}; use dtype=object for strings")
    try:
        lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
    except TypeError:
        raise ValueError("sequences should be a list of lists or arrays") from None
    rows = [row for row in sequences if len(row)]
    if np.dtype(dtype).kind in "iuf" and all(type(r) is list and type(r[0]) is int for r in rows):
        flat = np.fromiter(itertools.chain.from_iterable(rows), dtype, lengths.sum())
    else:
        flat = np.concatenate([np.asarray(row, dtype) for row in rows] or [np.empty(0, dtype)])
    width = int(lengths.max(initial=0)) if maxlen is None else whole("maxlen", maxlen)
    places = Ragged.from_lengths(np.arange(len(flat)), lengths)
    places = places.truncate(width, "last" if truncating == "pre" else "first")
    if flat.dtype.kind in "SU":  # Wide enough for the longest.
        dtype = np.append(flat, np.array(value, dtype)).dtype
    result = np.full((len(lengths), width, *flat.shape[1:]), value, dtype)
    real = np.arange(width) < places.lengths[:, None]
    result[real[:, ::-1] if padding == "pre" else real] = flat[places.values]
    return result


def to_categorical(x: Any, num_classes: int | None = None) -> Any:
    """Return a one-hot vector for each class: float32 for a tensor, and otherwise float64."""
    ids = x if isinstance(x, Tensor) else np.array(x, np.int64)
    ids = ids[..., 0] if len(ids.shape) > 1 and ids.shape[-1] == 1 else ids
    width = num_classes or int(np.max(ids)) + 1
    if isinstance(ids, Tensor):
        return one_hot(ids, width)
    result = np.zeros((*ids.shape, width))
    np.put_along_axis(result, ids[..., None], 1, -1)
    return result


def timeseries_dataset_from_array(
    data: Any,
    targets: Any,
    sequence_length: int,
    sequence_stride: int = 1,
    sampling_rate: int = 1,
    batch_size: int | None = 128,
    shuffle: bool = False,
    seed: int | None = None,
    start_index: int | None = None,
    end_index: int | None = None,
) -> Any:
    """Return batches of windows. `targets[i]` belongs to the window that starts at step i.

    >>> [w.numpy().tolist() for w in timeseries_dataset_from_array([5, 6, 7], None, 2)]
    [[[5, 6], [6, 7]]]
    """
    first, end = start_index or 0, len(data) if end_index is None else end_index
    if not 0 <= first < end <= len(data):
        raise ValueError(f"start_index and end_index must rise within the {len(data)} steps")
    rate, stride = (
        whole("sampling_rate", sampling_rate, 1),
        whole("sequence_stride", sequence_stride, 1),
    )
    steps = np.arange(whole("sequence_length", sequence_length, 1)) * rate
    series = tensor(data)[first:end]
    labels = None if targets is None else tensor(targets)[first:end]
    count = min(len(series) - int(steps[-1]), len(series if labels is None else labels))

    def taken(values: Tensor, start: Any, offsets: Array) -> Any:
        def kernel(starts: Array, lead: int = 0) -> Any:
            return values._array[np.add.outer(starts, offsets)]

        shape = *[None] * offsets.ndim, *values.shape[1:]
        return dense("gather", kernel, [start], values.dtype, lambda: shape, batchwise)

    def window(start: Any) -> Any:
        found = taken(series, start, steps)
        return found if labels is None else (found, taken(labels, start, np.array(0)))

    starts = Dataset.range(0, count, stride)
    windows = (starts.shuffle(max(len(starts), 1), seed) if shuffle else starts).map(window)
    return windows if batch_size is None else windows.batch(batch_size)
