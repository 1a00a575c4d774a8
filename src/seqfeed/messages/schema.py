"""What a record is expected to hold: a dict from names to `Fixed` and `Seq`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from seqfeed.arguments import one_of, whole
from seqfeed.arrays import nest

#: By the field's number in Feature.
DTYPES = (None, "bytes", "float32", "int64")
#: Records hold these as int64. A value that does not fit is an error.
NARROW_DTYPES = ("int32", "int16", "int8", "uint32", "uint16", "uint8")


def dtype_name(dtype: Any) -> str:
    """Return the name of a feature's type for any usual spelling of it."""
    spellings = {"string": "bytes", "str": "bytes", "float": "float32", "int": "int64"}
    name = str(getattr(dtype, "__name__", dtype))
    name = spellings.get(name, name)
    if name not in DTYPES + NARROW_DTYPES:
        raise ValueError(
            "dtype must be 'int64', 'float32', 'bytes' or a narrower type of integer such as "
            f"'int32', not {dtype!r}"
        )
    return name


def stored_dtype(dtype: str) -> str:
    """Return the type in which records hold a feature's values."""
    return "int64" if dtype in NARROW_DTYPES else dtype


def _sizes(shape: Any) -> tuple[Any, ...]:
    return (shape,) if shape is None or isinstance(shape, int | np.integer) else tuple(shape)


@dataclass(frozen=True, repr=False)
class Fixed:
    """A feature of one size. `default` stands in where it is absent or has no kind.

    A single default fills the whole shape. `key` is the name in the file, if that is another.

    >>> Fixed("float32", (2,), default=0)
    sf.Fixed("float32", shape=(2,), default=[0.0, 0.0])
    """

    dtype: Any
    shape: Any = ()
    default: Any = None
    _: KW_ONLY
    key: str | None = None
    optional: bool = False  #: Whether it is no mistake if every record lacks the key.

    def __post_init__(self) -> None:
        if self.optional and self.default is None:
            raise ValueError("an optional Fixed feature needs a default")
        if None in _sizes(self.shape):
            raise ValueError("the shape of a Fixed feature has no unknown size: use Seq")
        set_ = object.__setattr__
        set_(self, "dtype", dtype_name(self.dtype))
        set_(self, "shape", tuple(whole("a size", size) for size in _sizes(self.shape)))
        if self.default is not None:
            values = self._default_values()
            set_(self, "default", tuple(values) if self.shape else values[0])

    def _default_values(self) -> list[Any]:
        given, size = np.asarray(self.default, object), math.prod(self.shape)
        values = [x.item() if isinstance(x, np.generic) else x for x in given.reshape(-1)]
        values = values if given.ndim else values * size
        if len(values) != size:
            raise ValueError(
                f"the shape {self.shape} needs {size} default values, not {len(values)}"
            )
        if self.dtype == "bytes" and all(isinstance(x, bytes | str) for x in values):
            return [x.encode() if isinstance(x, str) else x for x in values]
        if self.dtype == "float32" and all(isinstance(x, int | float) for x in values):
            return [float(x) for x in values]
        if stored_dtype(self.dtype) == "int64":
            span = np.iinfo(self.dtype)
            if all(isinstance(x, int) and span.min <= x <= span.max for x in values):
                return [int(x) for x in values]
        raise ValueError(f"{self.default!r} cannot be the default of a feature of {self.dtype}")

    def __repr__(self) -> str:
        default = None if self.default is None else _literal(self.default)
        return _call(self, shape=self.shape and repr(self.shape), default=default)


@dataclass(frozen=True, repr=False)
class Seq:
    """A feature or feature list of any length. Where it is absent, it is empty.

    `step` is the shape of one step: `(8,)` for vectors, `(None,)` for steps of varying width.
    `part` is needed only where a SequenceExample has the key in both of its parts.

    >>> Seq("int64", step=(None,))
    sf.Seq("int64", step=(None,))
    """

    dtype: Any
    step: Any = ()
    _: KW_ONLY
    key: str | None = None
    part: Literal["context", "feature_lists"] | None = None
    required: bool = False  #: Whether an absent key is an error.
    optional: bool = False  #: Whether it is no mistake if every record lacks the key.

    def __post_init__(self) -> None:
        if self.optional and self.required:
            raise ValueError("a feature cannot be both optional and required")
        step = _sizes(self.step)
        if None in step[1:]:
            raise ValueError("only the first size of a step may be None")
        one_of("part", self.part, None, "context", "feature_lists")
        sizes = tuple(None if size is None else whole("a size", size) for size in step)
        object.__setattr__(self, "dtype", dtype_name(self.dtype))
        object.__setattr__(self, "step", sizes)

    def __repr__(self) -> str:
        step, part = self.step and repr(self.step), self.part and f'"{self.part}"'
        return _call(self, step=step, part=part, required=self.required and "True")


Feature: TypeAlias = Fixed | Seq
Schema: TypeAlias = Mapping[str, Feature]


def checked(schema: Any, depth: int = 0) -> dict[str, Any]:
    """Return a user's schema, whose dicts may nest, as dicts of our own."""
    if not isinstance(schema, Mapping):
        raise TypeError(f"a schema is a dict from names to Fixed or Seq, not {schema!r}")
    nest.check_depth(depth)
    for name, feature in schema.items():
        if not isinstance(name, str) or not isinstance(feature, Fixed | Seq | Mapping):
            raise TypeError(f"a schema maps names to Fixed or Seq, not {name!r} to {feature!r}")
    return {k: checked(v, depth + 1) if isinstance(v, Mapping) else v for k, v in schema.items()}


def flattened(schema: Mapping[str, Any]) -> dict[str, Feature]:
    """Return a schema without inner dicts. Within a dict "a", the name "b" becomes "a/b"."""
    flat: dict[str, Feature] = {}
    for path, feature in nest.walk(dict(schema)):
        if flat.setdefault(name := "/".join(path), feature) != feature:
            raise ValueError(f"the schema declares {name!r} in two ways")
    return flat


def as_code(schema: Schema, changes: Schema) -> str:
    """Return a schema with changes as Python, for an error to show."""
    amended = {**schema, **changes}
    return str(amended) if len(amended) <= 30 else f"{{**ds.schema, {str(changes)[1:]}"


def key_of(name: str, feature: Feature) -> str:
    return name if feature.key is None else feature.key


def key_bytes(key: str) -> bytes:
    return key.encode(errors="surrogateescape")


def key_text(key: bytes) -> str:
    return key.decode(errors="surrogateescape")


def _literal(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return (
        f'float("{value}")'
        if isinstance(value, float) and not math.isfinite(value)
        else repr(value)
    )


def _call(feature: Feature, **options: Any) -> str:
    options["key"] = feature.key is not None and repr(feature.key)
    options["optional"] = feature.optional and "True"
    given = "".join(f", {name}={text}" for name, text in options.items() if text)
    return f'sf.{type(feature).__name__}("{feature.dtype}"{given})'
