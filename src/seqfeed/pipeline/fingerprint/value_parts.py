"""The parts that make up a value of each kind, for fingerprints."""

from __future__ import annotations

import copyreg
import marshal
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, repeat
from types import FunctionType, ModuleType
from typing import Any, TypeAlias

import numpy as np

from seqfeed.pipeline.fingerprint import bytecode, provenance
from seqfeed.storage import digests

#: Values, each with a label that says how it is reached. Labels are for messages only.
Parts: TypeAlias = list[tuple[str, Any]]

ATOMS = frozenset({type(None), type(...), bool, int, float, complex, str, bytes})
CONTAINERS = frozenset({list, tuple, dict})
MARSHAL_VERSION = 2  # Later ones show which objects are shared or interned.

_PLAIN_DEPTH = 6
_PIECE_BYTES = 16 << 20
_STATEFUL = "it has no stable content"

#: What Python notes in a class about its source, or keeps there to save time.
_BOOKKEEPING = frozenset(
    ("__module__", "__doc__", "__firstlineno__", "__annotate_func__", "__annotate__")
) | {"_abc_impl", "_value2member_map_"}


class Opaque(Exception):
    """A value cannot be taken apart, for the reason given."""


class Unordered(list[Any]):
    """A part that stands for its members in any order."""


def parts(value: Any) -> Parts:
    """Return the values that, together with its class, determine this one."""
    kind = type(value)
    if kind in ATOMS:
        return _values(value)
    if kind in CONTAINERS:
        return _container(value)
    if hasattr(kind, "__fingerprint__"):
        return _values(kind.__fingerprint__(value))
    try:
        return _parts(value)
    except (Opaque, MemoryError):
        raise
    except Exception as error:  # Objects refuse to give their state with any kind of error.
        raise Opaque(f"{_STATEFUL} ({error})") from error


def _parts(value: Any) -> Parts:
    kind = type(value)
    if issubclass(kind, type):
        return _class(value)
    if callable(value) and (name := provenance.installed_name(value)):
        return _values(*name)
    if value is os.environ or any(value is each for each in (sys.stdout, sys.stderr)):
        return []
    # A subclass of the user's may keep more than its base class knows of.
    own = _attributes(value) if provenance.is_own(kind) else None
    for base in kind.__mro__:
        rule = _RULES.get(f"{str(base.__module__).partition('.')[0]}.{base.__name__}")
        if rule:
            return rule(value) + (own or [])
    if own is None and (issubclass(kind, Iterator) or hasattr(kind, "fileno")):
        raise Opaque(_STATEFUL)
    if own is not None and all(map(_adds_only_attributes, kind.__mro__)):
        return own
    return (own or []) + _reduced(value)


def _adds_only_attributes(kind: type) -> bool:
    stateless = kind is object or kind.__module__ in ("abc", "typing", "collections.abc")
    return stateless or provenance.is_own(kind)


def _values(*values: Any) -> Parts:
    return [("", value) for value in values]


def _named(values: Mapping[str, Any], label: str = "{}") -> Parts:
    return [*_values(tuple(values)), *((label.format(name), v) for name, v in values.items())]


def attributes(value: object, *left_out: str) -> dict[str, Any]:
    """Return what an object holds in its `__dict__` and its slots, a subclass's included."""
    state: Any = object.__getstate__(value)
    in_dict, in_slots = state if isinstance(state, tuple) else (state, None)
    found = {**(in_dict or {}), **(in_slots or {})}
    return {name: part for name, part in found.items() if name not in left_out}


def _attributes(value: Any, *left_out: str) -> Parts:
    return _named(attributes(value, *left_out), ".{}")


def _reduced(value: Any) -> Parts:
    """Return what a copy of the value would be made from. Nothing is pickled."""
    reduce = copyreg.dispatch_table.get(type(value))
    recipe: Any = reduce(value) if reduce else value.__reduce_ex__(4)
    if isinstance(recipe, str):  # It is known by a name, which says nothing of a user's code.
        module = getattr(value, "__module__", type(value).__module__)
        if hasattr(value, "__wrapped__"):
            return [("the wrapped function", value.__wrapped__)]
        source = _source(module)
        return _values(recipe, source) + ([] if source else _attributes(value))
    make, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
    found = _values(make, arguments, items and list(items), pairs and list(pairs))
    if type(state) is dict and all(type(name) is str for name in state):
        return found + _named(state, ".{}")
    return found + _values(state)


def _container(value: Any) -> Parts:
    name = type(value).__name__
    if _is_plain(value):
        return _values(name, marshal.dumps(value, MARSHAL_VERSION))
    found = _values(name, len(value))
    if isinstance(value, dict):  # Its order counts, since code can see it.
        found += _values(list(value))
        labels = (f"[{key!r:.60}]" if type(key) in (str, bytes) else "a value" for key in value)
        return found + list(zip(labels, value.values(), strict=True))
    return found + [(f"[{at}]", item) for at, item in enumerate(value)]


def _is_plain(container: Any) -> bool:
    """Tell whether it is a shallow tree of atoms. Its leaves cost no Python."""
    level, seen = [container], set[int]()
    for _ in range(_PLAIN_DEPTH):
        mutable = {id(each) for each in level if type(each) is not tuple}
        if not seen.isdisjoint(mutable):  # Perhaps a cycle.
            return False
        seen |= mutable
        dicts = [each.values() for each in level if type(each) is dict]
        kinds = set(map(type, chain.from_iterable(level + dicts)))
        if kinds <= ATOMS:
            return True
        if not kinds <= ATOMS | CONTAINERS:
            return False
        level = [each for each in chain.from_iterable(level + dicts) if type(each) in CONTAINERS]
    return False


def _set(value: Any) -> Parts:
    members = Unordered(value)
    if not _is_plain(list(members)):
        return _values(members)
    return _values(b"".join(sorted(map(marshal.dumps, members, repeat(MARSHAL_VERSION)))))


def _function(function: FunctionType) -> Parts:
    found: Parts = [("", function.__name__), ("its defaults", function.__defaults__)]
    found += _named(function.__kwdefaults__ or {}, "the default of {!r}")
    module = function.__globals__.get("__name__")
    release = provenance.version(module)
    if release is None:
        found += _values(function.__code__) + _named(bytecode.outer_values(function))
    elif module == "functools" and hasattr(function, "registry"):
        return [*found, ("its registry", function.registry)]  # Beside it, singledispatch caches.
    else:  # A library made it, perhaps around the user's function or numbers.
        found += _values(module, release, function.__code__)
        found += _named(bytecode.closure(function), "variable {!r}")
    return found + _named(vars(function), ".{}")


def _class(kind: type) -> Parts:
    if not provenance.is_own(kind):
        return _values(kind.__module__, kind.__qualname__, _source(kind.__module__))
    members = {name: part for name, part in vars(kind).items() if _counts(name, part)}
    bases = [(f"its base {base.__name__}", base) for base in kind.__bases__]
    return _values(kind.__name__, type(kind)) + bases + _named(members, ".{}")


def _counts(name: str, member: Any) -> bool:
    """Tell a class's own members from the records that Python and frameworks keep in it."""
    if name in _BOOKKEEPING:
        return False
    if not (name.startswith("__") and name.endswith("__")) or name.endswith("_fields__"):
        return True
    return type(member) in ATOMS or callable(member) or isinstance(member, classmethod | property)


def _module(module: ModuleType) -> Parts:
    if source := _source(module.__name__):
        return _values(module.__name__, source)
    return _named(bytecode.namespace(vars(module)), ".{}")


def _source(module: str) -> str | None:
    """Return the version of an installed module, or a digest of the user's compiled one."""
    if release := provenance.version(module):
        return release
    path = getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or ""
    if not path.endswith((".so", ".pyd")):
        return None
    with open(path, "rb") as file:
        return digests.of(file.read(), 64)


def _builtin(function: Any) -> Parts:
    return [("", function.__name__), ("its object", function.__self__)]


def _descriptor(descriptor: Any) -> Parts:
    return _values(descriptor.__objclass__, descriptor.__name__)


def _array(value: Any) -> Parts:
    from hashlib import sha256

    array = np.asarray(value)
    found = _values(str(array.dtype), array.shape)
    if type(value) not in (np.ndarray, np.memmap):
        found += _attributes(value, "_fill_value") + _values(getattr(value, "fill_value", None))
    if array.dtype.names:  # The bytes between fields are arbitrary.
        return found + [(f"[{name!r}]", array[name]) for name in array.dtype.names]
    if array.dtype.hasobject:
        return found + _values(array.ravel().tolist())
    hasher = sha256()
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    count = _PIECE_BYTES // max(array.itemsize, 1) + 1
    for start in range(0, array.size if array.itemsize else 0, count):
        hasher.update(flat[start : start + count].view(np.uint8).data)
    return found + _values(hasher.digest())


def _scalar(value: Any) -> Parts:
    return _values(np.asarray(value)) if value.dtype.kind in "VmM" else _values(value.tobytes())


def _ufunc(value: np.ufunc) -> Parts:
    if value.__name__.endswith("(vectorized)"):
        raise Opaque("np.frompyfunc hides its function; np.vectorize does not")
    return _values(value.__name__, value.types)


def _tensor(value: Any) -> Parts:
    torch, tensor = sys.modules["torch"], value.detach().cpu()
    found = _values(str(tensor.dtype), str(tensor.layout))
    if tensor.is_nested:
        return found + _values(tensor.unbind())
    found += _values(tuple(tensor.shape))
    if tensor.is_quantized:
        return found + _values(tensor.int_repr(), tensor.dequantize())
    if tensor.layout != torch.strided:
        tensor = tensor.to_sparse_coo().coalesce()
        return found + _values(tensor.indices(), tensor.values())
    flat = tensor.resolve_conj().resolve_neg().contiguous().reshape(-1)
    return found + _values(flat.as_strided(flat.shape, (1,)).view(torch.uint8).numpy())


def _frame(frame: Any) -> Parts:
    columns = [(f"[{name!r}]", column.array) for name, column in frame.items()]
    return _values(frame.columns, frame.index, frame.attrs) + columns


def _index(index: Any) -> Parts:
    if index.nlevels > 1:
        return _values(*map(index.get_level_values, range(index.nlevels)))
    return _values(index.name, index.array)


def _pandas_array(array: Any) -> Parts:
    found = _values(str(array.dtype))
    if hasattr(array, "categories"):
        return found + _values(array.categories, array.ordered, array.codes)
    if hasattr(array, "asi8"):  # Times, which would otherwise become an object each.
        return found + _values(array.asi8)
    if type(array).__name__ in ("NumpyExtensionArray", "PandasArray"):
        return found + _values(np.asarray(array))
    missing = np.asarray(array.isna())
    return found + _values(missing, np.asarray(array[~missing]))


def _arrow(data: Any) -> Parts:
    arrow = sys.modules["pyarrow"]
    table = arrow.table(data if hasattr(data, "schema") else {"": data}).combine_chunks()
    sink = arrow.BufferOutputStream()
    with arrow.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return _values(digests.of(memoryview(sink.getvalue()), 64))


def _transformers_tokenizer(tokenizer: Any) -> Parts:
    """Leave out where it was loaded from, and the padding and truncation that each call sets."""
    import json

    if not hasattr(tokenizer, "backend_tokenizer"):
        return _reduced(tokenizer)
    definition = json.loads(tokenizer.backend_tokenizer.to_str())
    state = {**vars(tokenizer), "_tokenizer": definition | {"padding": None, "truncation": None}}

    def lasting(settings: dict[str, Any]) -> dict[str, Any]:
        passing = ("_file", "name_or_path", "deprecation_warnings")
        return {name: settings[name] for name in sorted(settings) if not name.endswith(passing)}

    return _named(lasting(state | {"init_kwargs": lasting(tokenizer.init_kwargs)}), ".{}")


def _nothing(value: Any) -> Parts:
    return []


#: By package and class name, so that no library has to be imported. Subclasses follow their base.
_RULES: dict[str, Callable[[Any], Parts]] = {
    "builtins.function": _function,
    "builtins.code": lambda code: _values(*bytecode.behaviour(code)),
    "builtins.module": _module,
    "builtins.method": lambda method: [("", method.__func__), ("self", method.__self__)],
    "builtins.builtin_function_or_method": _builtin,
    "builtins.getset_descriptor": _descriptor,
    "builtins.member_descriptor": _descriptor,
    "builtins.staticmethod": lambda method: _values(method.__func__),
    "builtins.classmethod": lambda method: _values(method.__func__),
    "builtins.property": lambda each: _values(each.fget, each.fset, each.fdel),
    "builtins.set": _set,
    "builtins.frozenset": _set,
    "builtins.mappingproxy": lambda mapping: _values(dict(mapping)),
    "builtins.dict_keys": lambda view: _values(list(view)),
    "builtins.dict_values": lambda view: _values(list(view)),
    "builtins.dict_items": lambda view: _values(list(view)),
    "builtins.memoryview": lambda view: _values(view.format, view.shape, view.tobytes()),
    "functools.partial": lambda call: [
        ("its function", call.func),
        ("its arguments", call.args),
        *_named(call.keywords, "its argument {!r}"),
    ],
    "enum.Enum": lambda member: _values(member._name_, member._value_),
    "pathlib.PurePath": lambda path: _values(str(path), getattr(path, "storage_options", None)),
    "weakref.ReferenceType": lambda reference: _values(reference()),
    "weakref.WeakKeyDictionary": lambda mapping: _values(dict(mapping)),
    "weakref.WeakValueDictionary": lambda mapping: _values(dict(mapping)),
    "_regex.Pattern": lambda pattern: _values(pattern.pattern, pattern.flags, pattern.named_lists),
    "_json.Scanner": _nothing,  # Its decoder holds the settings.
    "google.Descriptor": lambda message: _values(message.full_name, message.file),
    "google.EnumDescriptor": lambda enum: _values(enum.full_name, enum.file),
    "google.FileDescriptor": lambda file: _values(file.serialized_pb, list(file.dependencies)),
    "_struct.Struct": lambda layout: _values(layout.format),
    "_hashlib.HASH": lambda hasher: _values(hasher.name, hasher.digest()),
    "numpy.ndarray": _array,
    "numpy.generic": _scalar,
    "numpy.ufunc": _ufunc,
    "numpy.vectorize": lambda function: _attributes(function, "_ufunc", "__doc__", "__module__"),
    "torch.Tensor": _tensor,
    "pandas.DataFrame": _frame,
    "pandas.Series": lambda series: _values(series.name, series.index, series.array),
    "pandas.Index": _index,
    "pandas.ExtensionArray": _pandas_array,
    "pyarrow.Array": _arrow,
    "pyarrow.ChunkedArray": _arrow,
    "pyarrow.RecordBatch": _arrow,
    "pyarrow.Table": _arrow,
    "tokenizers.Tokenizer": lambda each: _values(
        each.to_str(), getattr(each, "encode_special_tokens", None)
    ),
    "transformers.PreTrainedTokenizerBase": _transformers_tokenizer,
    # These have no effect on results.
    "logging.Filterer": _nothing,
    "logging.LoggerAdapter": _nothing,
    "loguru.Logger": _nothing,
    "tqdm.tqdm": _nothing,
    "_thread.lock": _nothing,
    "_thread.RLock": _nothing,
    "threading.Condition": _nothing,
    "threading.Semaphore": _nothing,
    "multiprocessing.SemLock": _nothing,
    "filelock.BaseFileLock": _nothing,
}
