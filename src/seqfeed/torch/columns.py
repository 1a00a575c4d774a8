"""Feature columns: descriptions of how a batch's features enter a model. They hold no weights.

`Numeric` passes numbers on. `Identity`, `Bucketized`, `Lookup` and `Hashed` give ids, which
`Embedding` or `Indicator` turn into vectors. `Lookup` and `Hashed` find their ids in the pipeline,
through `Encoder`, so that a model sees only tensors.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, get_args

import torch
from torch import Tensor

from seqfeed.arguments import one_of, whole
from seqfeed.features import Vocabulary
from seqfeed.features.ids import are_boundaries, or_default, outside
from seqfeed.torch.masks import refuse
from seqfeed.torch.pooling import Combiner
from seqfeed.torch.rows import Rows

__all__ = ["Bucketized", "Embedding", "Hashed", "Identity", "Indicator", "Lookup", "Numeric"]


class _Frozen:
    def _set(self, **fields: Any) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class _Source(_Frozen):
    key: str

    def __post_init__(self) -> None:
        _text("key", self.key)

    @property
    def input_key(self) -> str:
        """The key under which a module finds this column's tensor."""
        return self.key


@dataclass(frozen=True)
class Numeric(_Source):
    """Numbers as they are, `shape` of them in each row or step.

    In `DenseFeatures` a sequence needs a `combiner`, which pools its steps.
    """

    shape: Sequence[int] = ()
    _: KW_ONLY
    combiner: Combiner | None = None
    name: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = self.shape if isinstance(self.shape, Iterable) else [self.shape]
        self._set(shape=tuple(whole("a size in shape", size, 1) for size in sizes))
        if self.combiner is not None:
            one_of("combiner", self.combiner, *get_args(Combiner))
        pooled = f"{self.key}_{self.combiner}" if self.combiner else self.key
        self._set(name=_text("name", self.name or pooled))

    @property
    def width(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Identity(_Source):
    """Integers from 0 to `size - 1` that are ids already.

    Any other is an error, or becomes `default`. `default=-1` leaves it out.
    """

    size: int
    _: KW_ONLY
    default: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(size=whole("size", self.size, 1))
        if self.default is not None:
            self._set(default=whole("default", self.default, -1))
            if self.default >= self.size:
                raise ValueError(f"default should be below size, {self.size}, not {self.default}")

    def ids(self, rows: Rows) -> Tensor:
        if self.default is None:
            return _checked_ids(rows, self.size, "Raise the column's size, or set its default")
        ids: Tensor = or_default(_integers(rows), self.size, self.default)
        return ids


@dataclass(frozen=True)
class Bucketized(_Source):
    """Numbers by the range they fall in. A boundary belongs to the range above it; NaN to none."""

    boundaries: Sequence[float]

    def __post_init__(self) -> None:
        super().__post_init__()
        edges = tuple(int(x) if hasattr(x, "__index__") else float(x) for x in self.boundaries)
        if not are_boundaries(edges) or not all(map(math.isfinite, edges)):
            raise ValueError(f"boundaries should be finite and rise strictly, not {list(edges)}")
        self._set(boundaries=edges)

    @property
    def size(self) -> int:
        return len(self.boundaries) + 1

    def ids(self, rows: Rows) -> Tensor:
        values = rows.values.contiguous()
        if not values.is_floating_point():
            # As floats, neighbouring timestamps would be equal.
            whole = [math.ceil(edge) for edge in self.boundaries]
            values = values.long()
            return torch.bucketize(values, _beside(values, whole), right=True)
        values = values.to(torch.promote_types(values.dtype, torch.float32))
        edges = _beside(values, self.boundaries)
        return torch.where(values.isnan(), -1, torch.bucketize(values, edges, right=True))


@dataclass(frozen=True)
class _Encoded(_Source):
    _: KW_ONLY
    ids_key: str = ""

    def _prepare(self, suffix: str) -> None:
        super().__post_init__()
        self._set(ids_key=_text("ids_key", self.ids_key or f"{self.key}_{suffix}"))

    @property
    def input_key(self) -> str:
        return self.ids_key

    @property
    def size(self) -> int:
        raise NotImplementedError

    def ids(self, rows: Rows) -> Tensor:
        return _checked_ids(rows, self.size, "Was it encoded with other columns?")


@dataclass(frozen=True)
class Lookup(_Encoded):
    """Strings or integers by their `sf.Vocabulary` ids, which `Encoder` adds as `<key>_ids`."""

    vocabulary: Vocabulary

    def __post_init__(self) -> None:
        self._prepare("ids")
        if not isinstance(self.vocabulary, Vocabulary):
            raise TypeError(
                f"vocabulary should be an sf.Vocabulary, not a {type(self.vocabulary).__name__}"
            )
        self._set(_size=len(self.vocabulary))  # A plain number, for torch.compile.

    @property
    def size(self) -> int:
        return self._size  # type: ignore[attr-defined, no-any-return]


@dataclass(frozen=True)
class Hashed(_Encoded):
    """Strings or integers by their `sf.HashBuckets`, which `Encoder` adds as `<key>_buckets`."""

    buckets: int

    def __post_init__(self) -> None:
        self._prepare("buckets")
        self._set(buckets=whole("buckets", self.buckets, 1))

    @property
    def size(self) -> int:
        return self.buckets


Categorical = Identity | Bucketized | Lookup | Hashed


@dataclass(frozen=True)
class Embedding(_Frozen):
    """A learned vector of `width` numbers for each id.

    `weights` is the key of a feature with one factor for each id. Columns with one `shared` name
    use one table. `max_norm` shortens longer vectors before pooling, and leaves the table as it is.
    `sparse` asks for sparse gradients.
    """

    source: Categorical
    width: int
    _: KW_ONLY
    combiner: Combiner = "mean"
    weights: str | None = None
    shared: str | None = None
    max_norm: float | None = None
    sparse: bool = False
    name: str = ""

    def __post_init__(self) -> None:
        _check_pooled(self, "embedding")
        self._set(width=whole("width", self.width, 1), sparse=bool(self.sparse))
        if self.shared is not None:
            _text("shared", self.shared)
        if self.max_norm is not None:
            self._set(max_norm=float(self.max_norm))
            if not 0 < self.max_norm < math.inf:
                raise ValueError(f"max_norm should be a positive number, not {self.max_norm}")


@dataclass(frozen=True)
class Indicator(_Frozen):
    """A one-hot vector for each id. The combiner "sum" counts repeats, and "max" does not."""

    source: Categorical
    _: KW_ONLY
    combiner: Combiner = "sum"
    weights: str | None = None
    name: str = ""

    def __post_init__(self) -> None:
        _check_pooled(self, "indicator")

    @property
    def width(self) -> int:
        return self.source.size


Column = Numeric | Embedding | Indicator


def checked(columns: Iterable[Column]) -> tuple[Column, ...]:
    """Return the columns, having made sure that a model can take each."""
    found = tuple(columns)
    if not found:
        raise ValueError("at least one column is needed")
    for column in found:
        if isinstance(column, Categorical):
            raise TypeError(f"{column.key!r} gives ids; wrap it in an Embedding or an Indicator")
        if not isinstance(column, Column):
            raise TypeError(f"expected a Numeric, Embedding or Indicator, not {column!r}")
    return found


def same_ids(first: Categorical, second: Categorical) -> bool:
    """Tell whether two columns give each value the same id."""
    if isinstance(first, Lookup) and isinstance(second, Lookup):
        return first.vocabulary == second.vocabulary
    if isinstance(first, Bucketized) and isinstance(second, Bucketized):
        return first.boundaries == second.boundaries
    return type(first) is type(second) and first.size == second.size


def _text(what: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} should be a string, not {value!r}")
    return value


def _check_pooled(column: Embedding | Indicator, suffix: str) -> None:
    if not isinstance(column.source, Categorical):
        raise TypeError(
            f"source should be an Identity, Bucketized, Lookup or Hashed, not {column.source!r}"
        )
    one_of("combiner", column.combiner, *get_args(Combiner))
    if column.weights is not None:
        _text("weights", column.weights)
    column._set(name=_text("name", column.name or f"{column.source.key}_{suffix}"))


def _integers(rows: Rows) -> Tensor:
    # Empty lists have no type of their own.
    if rows.values.is_floating_point() and rows.values.numel():
        raise TypeError(f"{rows.key!r} should hold integer ids, not {rows.values.dtype}")
    return rows.values.long()


def _beside(values: Tensor, numbers: Sequence[float]) -> Tensor:
    # A blocking copy would wait for all the work that the device has been given.
    host = torch.tensor(numbers, dtype=values.dtype, device="cpu")
    return host.to(values.device, non_blocking=True)


def _checked_ids(rows: Rows, size: int, advice: str) -> Tensor:
    ids = _integers(rows)
    wrong = outside(ids, size)
    wanted = f"the ids of {rows.key!r} should be from 0 to {size - 1}"
    refuse(
        wrong if rows.present is None else wrong & rows.present,
        wanted,
        lambda at: f"{wanted}, but row {rows.row_of(at[0])} holds {int(ids[at])}. {advice}",
    )
    return ids
