"""`DenseFeatures` and `SequenceFeatures` with TensorFlow's conventions, over `seqfeed.torch`'s."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from seqfeed.arrays import Padded, Ragged
from seqfeed.arrays.offsets import from_lengths, positions
from seqfeed.tf._columns import (
    BucketizedColumn,
    CategoricalColumn,
    EmbeddingColumn,
    Entries,
    Features,
    IndicatorColumn,
    NumericColumn,
    WeightedCategoricalColumn,
    entries,
)
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf.errors import InvalidArgumentError, ShapeError
from seqfeed.tf.keras._weights import backend, initial


class _Features:
    """`module` is the PyTorch module that does the work."""

    _sequential: ClassVar[bool]

    def __init__(
        self, feature_columns: Any, trainable: bool = True, name: str | None = None
    ) -> None:
        if isinstance(feature_columns, Mapping):
            raise ValueError("feature_columns should be a list, not a dict")
        given = feature_columns if isinstance(feature_columns, Iterable) else [feature_columns]
        self._columns = sorted(map(self._checked, given), key=lambda column: column.name)
        self.name, self.trainable = name, trainable
        native, torch = backend()
        layer = native.SequenceFeatures if self._sequential else native.DenseFeatures
        self.module = layer([self._translated(native.columns, c) for c in self._columns])
        for column in self._columns:
            if not isinstance(column, EmbeddingColumn):
                continue
            table = self.module.table(column.name)
            if column.shared is not None and column.shared.embedding is not None:
                table.weight = column.shared.embedding.weight
            elif column.initializer is not None:
                values = initial(column.initializer, tuple(table.weight.shape))
                table.weight.data = torch.from_numpy(values)
            if column.shared is not None:
                column.shared.embedding = table
            table.weight.requires_grad_(trainable and column.trainable)

    def _checked(self, column: Any) -> Any:
        if not isinstance(column, _READY):
            advice = "Wrap it with embedding_column or indicator_column"
            if not isinstance(column, CategoricalColumn):
                advice = "Use the functions of tf.feature_column"
            raise ValueError(f"a layer cannot take {column!r}. {advice}")
        return column

    def _translated(self, kinds: Any, column: Any) -> Any:
        if isinstance(column, NumericColumn):
            return kinds.Numeric(column.name, math.prod(column.shape))
        source = _source(column)
        ids = kinds.Identity(column.name, source.num_buckets, default=-1)
        weights = _weights_key(column) if isinstance(source, WeightedCategoricalColumn) else None
        if not isinstance(column, EmbeddingColumn):
            return kinds.Indicator(ids, weights=weights, name=column.name)
        options = {"combiner": column.combiner, "max_norm": column.max_norm, "name": column.name}
        return kinds.Embedding(ids, column.dimension, weights=weights, **options)

    def build(self, input_shape: Any = None) -> None:
        """The weights exist from the start, so this has nothing left to do."""

    def get_weights(self) -> list[Array]:
        """Return the embedding tables, in the order of their columns' names."""
        return [table.detach().numpy().copy() for table in self.module.parameters()]

    def set_weights(self, weights: Sequence[Any]) -> None:
        given, tables = [np.asarray(w, np.float32) for w in weights], [*self.module.parameters()]
        expected, found = ([tuple(w.shape) for w in each] for each in (tables, given))
        if found != expected:
            raise ValueError(f"expected weights of shapes {expected}, but found {found}")
        for table, values in zip(tables, given, strict=True):
            table.detach().numpy()[:] = values

    def _run(self, features: Features) -> Any:
        if not isinstance(features, Mapping):
            raise ValueError(f"features should be a dict, not {type(features).__name__}")
        batch: dict[str, Any] = {}
        for column in self._columns:
            if _source(column).sequential != self._sequential:
                raise ValueError(
                    f"{column.name} is not a sequence column; use the sequence_ functions of "
                    "tf.feature_column, or DenseFeatures"
                    if self._sequential
                    else f"{column.name} is a sequence column; use SequenceFeatures"
                )
            batch |= self._inputs(column, features)
        try:
            with backend()[1].no_grad():
                return self.module(batch)
        except ValueError as error:
            raise ShapeError(str(error)) from None

    def _inputs(self, column: Any, features: Features) -> dict[str, Any]:
        raise NotImplementedError

    def _report(self, values: Array, found: dict[Any, Any] | None) -> None:
        if found is not None:
            for column in self._columns:
                found[column] = Tensor(values[..., self.module.slices[column.name]])


class DenseFeatures(_Features):
    """The columns of a batch as one matrix, in the order of their names.

    >>> from seqfeed.tf.feature_column import numeric_column
    >>> DenseFeatures([numeric_column("z"), numeric_column("a")])({"z": [1], "a": [2]}).numpy()
    array([[2., 1.]], dtype=float32)
    """

    _sequential = False

    def __call__(
        self,
        features: Features,
        cols_to_output_tensors: dict[Any, Any] | None = None,
        training: bool | None = None,
    ) -> Tensor:
        values = self._run(features).numpy()
        self._report(values, cols_to_output_tensors)
        return Tensor(values)

    def _inputs(self, column: Any, features: Features) -> dict[str, Any]:
        if isinstance(column, NumericColumn):
            return {column.name: column.matrix(features)}
        found = _ids(column, features)
        if math.prod(found.shape[1:-1]) > 1:
            raise ShapeError(f"{column.name} should be [batch, ids], not of shape {found.shape}")
        lengths = np.bincount(found.indices[:, 0], minlength=found.shape[0])
        parts = {column.name: found.values, _weights_key(column): found.weights}
        return {k: Ragged.from_lengths(v, lengths) for k, v in parts.items() if v is not None}


class SequenceFeatures(_Features):
    """The sequence columns of a batch as `(values [batch, steps, width], lengths)`.

    A row's length is its last present step plus one, so left padding and gaps count as steps.
    """

    _sequential = True

    def __call__(self, features: Features, training: bool | None = None) -> tuple[Tensor, Tensor]:
        values, lengths = (part.numpy() for part in self._run(features))
        padding = np.arange(values.shape[1]) >= lengths[:, None]
        for column in self._columns:
            if isinstance(column, NumericColumn):
                values[padding, self.module.slices[column.name]] = column.default_value
        return Tensor(values), Tensor(lengths)

    def _inputs(self, column: Any, features: Features) -> dict[str, Any]:
        if isinstance(column, NumericColumn):
            found, width = entries(column.read(features)), math.prod(column.shape)
            cells = math.prod(found.shape[1:])
            if cells % width:
                raise ShapeError(f"{column.name} of shape {found.shape} has no steps of {width}")
            values = np.full(found.shape, column.default_value, np.float32)
            values[tuple(found.indices.T)] = found.values
            values = values.reshape(found.shape[0], cells // width, width)
            steps = np.ravel_multi_index(tuple(found.indices.T), found.shape) % cells // width
        else:
            found = _ids(column, features)
            rows, steps = found.indices[:, 0], found.indices[:, 1]
            counts = np.bincount(rows * found.shape[1] + steps)
            values = np.full((*found.shape[:2], counts.max(initial=1)), -1)
            values[rows, steps, positions(from_lengths(counts))] = found.values
        lengths = np.zeros(found.shape[0], np.int64)
        np.maximum.at(lengths, found.indices[:, 0], steps + 1)
        return {column.name: Padded(values, lengths)}


_READY = (NumericColumn, BucketizedColumn, EmbeddingColumn, IndicatorColumn)


def _source(column: Any) -> Any:
    return getattr(column, "categorical_column", column)


def _weights_key(column: Any) -> str:
    return f"the weights of {column.name}"


def _ids(column: Any, features: Features) -> Entries:
    source = _source(column)
    found: Entries = source.ids(features)
    beyond = np.flatnonzero(found.values >= source.num_buckets)
    if len(beyond) and isinstance(column, EmbeddingColumn):
        raise InvalidArgumentError(
            f"{column.name}: row {found.indices[beyond[0], 0]} holds the id "
            f"{found.values[beyond[0]]}, which is not in [0, {source.num_buckets})"
        )
    return found
