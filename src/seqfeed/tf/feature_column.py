"""`tf.feature_column`: columns for `DenseFeatures` and `SequenceFeatures`.

>>> words = categorical_column_with_vocabulary_list("tag", ["a", "b"], num_oov_buckets=3)
>>> words.num_buckets, embedding_column(words, 8).name
(5, 'tag_embedding')
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from seqfeed.arguments import one_of, whole
from seqfeed.arrays import Strings
from seqfeed.features import text_files
from seqfeed.features.ids import are_boundaries
from seqfeed.features.keys import as_keys
from seqfeed.tf import _columns
from seqfeed.tf._columns import CategoricalColumn, EmbeddingColumn, KeyedColumn, NumericColumn
from seqfeed.tf._missing_names import refuse
from seqfeed.tf._tensors.dtypes import DType, as_dtype, float32, int64, string

__all__ = [
    "bucketized_column", "categorical_column_with_hash_bucket", "categorical_column_with_identity",
    "categorical_column_with_vocabulary_file", "categorical_column_with_vocabulary_list",
    "embedding_column", "indicator_column", "make_parse_example_spec", "numeric_column",
    "sequence_categorical_column_with_hash_bucket", "sequence_categorical_column_with_identity",
    "sequence_categorical_column_with_vocabulary_file",
    "sequence_categorical_column_with_vocabulary_list", "sequence_numeric_column",
    "shared_embeddings", "weighted_categorical_column",
]  # fmt: skip


def numeric_column(
    key: str,
    shape: Any = (1,),
    default_value: Any = None,
    dtype: Any = float32,
    normalizer_fn: Callable[[Any], Any] | None = None,
) -> NumericColumn:
    """Return a column of numbers. `default_value` is for parsing, where a feature is absent."""
    sizes = shape if isinstance(shape, Iterable) else [shape]
    shape = tuple(whole(f"a size in the shape of {key}", size, 1) for size in sizes)
    if normalizer_fn is not None and not callable(normalizer_fn):
        raise TypeError(f"normalizer_fn must be callable, not {normalizer_fn!r}")
    if default_value is not None:
        if np.shape(default_value) not in ((), shape):
            raise ValueError(f"the default_value of {key} must be one number or of shape {shape}")
        default_value = _tuples(np.broadcast_to(default_value, shape).tolist())
    return NumericColumn(_key(key), shape, default_value, _number_type(dtype), normalizer_fn)


def sequence_numeric_column(
    key: str,
    shape: Any = (1,),
    default_value: float = 0.0,
    dtype: Any = float32,
    normalizer_fn: Callable[[Any], Any] | None = None,
) -> NumericColumn:
    """Return a column of sequences of numbers, padded with `default_value`."""
    column = numeric_column(key, shape, None, dtype, normalizer_fn)
    return replace(column, default_value=float(default_value), sequential=True)


def bucketized_column(source_column: NumericColumn, boundaries: Any) -> CategoricalColumn:
    """Return a column of the ranges that numbers fall in; a boundary belongs to the one above."""
    if not isinstance(source_column, NumericColumn) or source_column.sequential:
        raise ValueError(f"source_column must come from numeric_column, not {source_column!r}")
    if len(source_column.shape) != 1:
        raise ValueError(f"source_column must have one dimension, not {source_column.shape}")
    edges = tuple(boundaries)
    if not are_boundaries(edges):
        raise ValueError(f"boundaries must be a sorted list without repeats, not {boundaries}")
    return _columns.BucketizedColumn(source_column, edges)


def categorical_column_with_identity(
    key: str, num_buckets: int, default_value: int | None = None
) -> KeyedColumn:
    """Return a column of integers that are ids already; others become `default_value`."""
    size = whole("num_buckets", num_buckets, 1)
    if default_value is not None and not 0 <= default_value < size:
        raise ValueError(f"default_value {default_value} is not in [0, {size}), column {key}")
    column = _columns.IdentityCategoricalColumn(_key(key), int64, size)
    column.default_value = default_value
    return column


def categorical_column_with_hash_bucket(
    key: str, hash_bucket_size: int, dtype: Any = string
) -> KeyedColumn:
    """Return a column whose ids are the Fingerprint64 buckets of its values."""
    size = whole("hash_bucket_size", hash_bucket_size, 1)
    return _columns.HashedCategoricalColumn(_key(key), _key_type(dtype), size)


def categorical_column_with_vocabulary_list(
    key: str,
    vocabulary_list: Any,
    dtype: Any = None,
    default_value: int = -1,
    num_oov_buckets: int = 0,
) -> KeyedColumn:
    """Return a column whose ids are positions in a list, with any buckets for others after it."""
    values = as_keys(np.asarray(list(vocabulary_list), object))
    if not len(values):
        raise ValueError(f"the vocabulary_list of {key} must not be empty")
    found = string if isinstance(values, Strings) else int64
    dtype = found if dtype is None else _key_type(dtype)
    if dtype.is_integer != found.is_integer:
        raise ValueError(f"the dtype of {key} is {dtype.name}, but its vocabulary's {found.name}")
    if whole("num_oov_buckets", num_oov_buckets) and default_value != -1:
        raise ValueError(f"Can't specify both num_oov_buckets and default_value in {key}.")
    return _columns.VocabularyCategoricalColumn(
        _key(key), dtype, values, default_value, num_oov_buckets
    )


def categorical_column_with_vocabulary_file(
    key: str,
    vocabulary_file: text_files.Path,
    vocabulary_size: int | None = None,
    dtype: Any = string,
    default_value: int | None = None,
    num_oov_buckets: int = 0,
    file_format: str | None = None,
) -> KeyedColumn:
    """Return a column whose ids are line numbers, among the first `vocabulary_size` lines."""
    refuse("categorical_column_with_vocabulary_file", file_format=file_format)
    lines = text_files.read_lines(vocabulary_file, None)
    if vocabulary_size is not None and whole("vocabulary_size", vocabulary_size, 1) > len(lines):
        raise ValueError(f"{vocabulary_file} has {len(lines)} lines, not {vocabulary_size}")
    lines = lines[:vocabulary_size]
    values = lines if _key_type(dtype) is string else list(map(int, lines))
    default = -1 if default_value is None else default_value
    return categorical_column_with_vocabulary_list(key, values, dtype, default, num_oov_buckets)


def sequence_categorical_column_with_identity(
    key: str, num_buckets: int, default_value: int | None = None
) -> KeyedColumn:
    return _sequential(categorical_column_with_identity(key, num_buckets, default_value))


def sequence_categorical_column_with_hash_bucket(
    key: str, hash_bucket_size: int, dtype: Any = string
) -> KeyedColumn:
    return _sequential(categorical_column_with_hash_bucket(key, hash_bucket_size, dtype))


def sequence_categorical_column_with_vocabulary_list(
    key: str,
    vocabulary_list: Any,
    dtype: Any = None,
    default_value: int = -1,
    num_oov_buckets: int = 0,
) -> KeyedColumn:
    options = (dtype, default_value, num_oov_buckets)
    return _sequential(categorical_column_with_vocabulary_list(key, vocabulary_list, *options))


def sequence_categorical_column_with_vocabulary_file(
    key: str,
    vocabulary_file: text_files.Path,
    vocabulary_size: int | None = None,
    num_oov_buckets: int = 0,
    default_value: int | None = None,
    dtype: Any = string,
) -> KeyedColumn:
    options = (vocabulary_size, dtype, default_value, num_oov_buckets)
    return _sequential(categorical_column_with_vocabulary_file(key, vocabulary_file, *options))


def weighted_categorical_column(
    categorical_column: CategoricalColumn, weight_feature_key: str, dtype: Any = float32
) -> CategoricalColumn:
    """Return the column with a weight for each id, taken from another feature."""
    column, key = _categorical(categorical_column), _key(weight_feature_key)
    return _columns.WeightedCategoricalColumn(column, key, _number_type(dtype))


def indicator_column(categorical_column: CategoricalColumn) -> _columns.IndicatorColumn:
    """Return a column that counts each id."""
    return _columns.IndicatorColumn(_categorical(categorical_column))


def embedding_column(
    categorical_column: CategoricalColumn,
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    ckpt_to_load_from: str | None = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
    use_safe_embedding_lookup: bool = True,
) -> EmbeddingColumn:
    """Return a column of pooled vectors. `initializer(shape, dtype=...)` gives the table."""
    refuse(
        "embedding_column",
        use_safe_embedding_lookup=not use_safe_embedding_lookup,
        ckpt_to_load_from=ckpt_to_load_from,
        tensor_name_in_ckpt=tensor_name_in_ckpt,
    )
    one_of("combiner", combiner, "sum", "mean", "sqrtn")
    if initializer is not None and not callable(initializer):
        raise ValueError(f"initializer must be callable, not {initializer!r}")
    column, width = _categorical(categorical_column), whole("dimension", dimension, 1)
    return EmbeddingColumn(column, width, combiner, initializer, max_norm, trainable)


def shared_embeddings(
    categorical_columns: Iterable[CategoricalColumn],
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    shared_embedding_collection_name: str | None = None,
    *arguments: Any,
    **options: Any,
) -> list[EmbeddingColumn]:
    """Return an embedding column for each, all with one table. Options are `embedding_column`'s."""
    columns = [
        embedding_column(column, dimension, combiner, initializer, *arguments, **options)
        for column in categorical_columns
    ]
    sizes = {c.categorical_column.name: c.categorical_column.num_buckets for c in columns}
    if len(set(sizes.values())) > 1:
        raise ValueError(f"columns that share a table need one number of buckets, not {sizes}")
    table = _columns.SharedTable()
    return [replace(column, shared=table) for column in columns]


def make_parse_example_spec(feature_columns: Iterable[Any]) -> dict[str, Any]:
    """Return the `features` argument with which `parse_example` gives these columns their input."""
    spec: dict[str, Any] = {}
    for column in feature_columns:
        if not hasattr(type(column), "parse_example_spec"):
            raise ValueError(f"expected a feature column, not {column!r}")
        for key, wanted in column.parse_example_spec.items():
            if spec.setdefault(key, wanted) != wanted:
                raise ValueError(f"the columns parse {key} both as {spec[key]} and as {wanted}")
    return spec


def _sequential(column: KeyedColumn) -> KeyedColumn:
    column.sequential = True
    return column


def _key(key: Any) -> str:
    if not isinstance(key, str):
        raise ValueError(f"a key must be a string, not {key!r}")
    return key


def _key_type(dtype: Any) -> DType:
    found = as_dtype(dtype)
    if found is not string and not found.is_integer:
        raise ValueError(f"dtype must be string or an integer type, not {found.name}")
    return found


def _number_type(dtype: Any) -> DType:
    found = as_dtype(dtype)
    if not (found.is_integer or found.is_floating):
        raise ValueError(f"dtype must be an integer or floating type, not {found.name}")
    return found


def _categorical(column: Any) -> CategoricalColumn:
    if not isinstance(column, CategoricalColumn):
        raise ValueError(f"expected a categorical column, not {column!r}")
    return column


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
