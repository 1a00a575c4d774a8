"""features.json: a tree of dicts whose leaves say what each feature is, in either of its forms."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seqfeed.arrays import nest
from seqfeed.features.decoder import OpenShape, checked_shape

# The key that a class's content has in the present form.
_KINDS = {
    "FeaturesDict": "features_dict",
    "Tensor": "tensor",
    "Scalar": "tensor",
    "Text": "text",
    "ClassLabel": "class_label",
    "Image": "image",
    "LabeledImage": "image",
    "Video": "video",
    "Audio": "audio",
    "AudioFeature": "audio",
    "BBoxFeature": "bounding_box",
    "Translation": "translation",
    "TranslationVariableLanguages": "translation",
    "Sequence": "sequence",
    "Dataset": "sequence",
}
_NOT_CONTENT = ("python_class_name", "description", "value_range")


@dataclass(frozen=True)
class Feature:
    """One feature that holds values. Its `kind` is "unknown" if it cannot be read."""

    key: str  #: The names that lead to it, joined by "/".
    kind: str
    dtype: str = "string"
    step_shape: OpenShape = ()
    #: The length of each sequence that it lies in, the outermost first.
    lengths: OpenShape = ()
    #: For each of those that TFDS delivers as a dataset, the number of names that lead to it.
    datasets: tuple[int, ...] = ()
    #: "bytes", "zlib", "image" or "audio" if each step is stored as one byte string.
    encoding: str | None = None
    optional: bool = False
    num_classes: int | None = None
    sample_rate: int | None = None
    names: tuple[str, ...] = ()  #: Those of its labels.
    label_file: str = ""
    fault: str = ""  #: What it is, if it is unknown.

    @property
    def shape(self) -> OpenShape:
        return (*self.lengths, *self.step_shape)

    def int2str(self, label: int) -> str:
        """Return a label's name, or its number as text if the labels have no names."""
        if not 0 <= label < (self.num_classes or len(self.names)):
            raise ValueError(f"{self.key!r} has no label {label}")
        return self.names[label] if self.names else str(int(label))

    def str2int(self, name: str | bytes) -> int:
        text = name.decode() if isinstance(name, bytes) else name
        if text in self.names:
            return self.names.index(text)
        if not self.names and text.isdecimal() and int(text) < (self.num_classes or 0):
            return int(text)
        raise ValueError(f"{self.key!r} has no label {text!r}")

    def __repr__(self) -> str:
        if self.fault:
            return f"unknown ({self.fault})"
        shown = ", ".join(self.names[:5]) + ", ..." * (len(self.names) > 5)
        classes = f", {self.num_classes} classes{shown and ': '}{shown}" * bool(self.num_classes)
        rate = f", {self.sample_rate} Hz" * bool(self.sample_rate)
        return f"{self.kind} {self.dtype} {list(self.shape)}{classes}{rate}"


def parse(node: Any) -> Any:
    """Return nested dicts of `Feature`s. What is malformed raises any built-in error."""
    return _node(node, (), Feature("", "unknown"))


def is_description(node: Any) -> bool:
    """Tell TFDS's features.json from another file of that name."""
    keys = _snake(node).keys() if isinstance(node, dict) else set()
    return "python_class_name" in keys or {"type", "content"} <= keys


def _snake(fields: dict[str, Any]) -> dict[str, Any]:
    return {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in fields.items()}


def _content(node: dict[str, Any]) -> tuple[str, str, Any]:
    """Return a node's class, its kind, and its content as in the present form."""
    node = _snake(node)
    name = str(node.get("type") or node.get("python_class_name", "")).rpartition(".")[2]
    if "type" in node:
        content, is_proto = node["content"], bool(node.get("proto_cls"))
        content = json.loads(content) if isinstance(content, str) else content
        proto = str(node.get("proto_cls")).rpartition(".")[2]
        kind = (
            _KINDS.get(name) or _KINDS.get(proto) or _KINDS.get(proto.removesuffix("Feature"), "")
        )
    else:
        kind = next((key for key in node if key not in _NOT_CONTENT), "")
        content, is_proto = node.get(kind, {}), kind != "json_feature"
        if not is_proto:
            kind, content = _KINDS.get(name, ""), json.loads(content["json"])
    if kind == "features_dict":
        return name, kind, content.get("features", {}) if is_proto else content
    if kind == "sequence" and is_proto:
        content = {"length": 0, **content}
    return name, kind, _snake(content) if kind in _KINDS.values() else {}


def _node(node: dict[str, Any], path: tuple[str, ...], outer: Feature) -> Any:
    nest.check_depth(len(path) + len(outer.lengths))
    name, kind, content = _content(node)
    file = "-".join(part.replace("/", ".") for part in path) + ".labels.txt"
    leaf = replace(outer, key="/".join(path), kind=kind, label_file=file)
    if kind == "features_dict":
        return {key: _node(child, (*path, key), outer) for key, child in content.items()}
    if kind == "sequence":
        datasets = (*outer.datasets, len(path)) if name == "Dataset" else outer.datasets
        lengths = (*outer.lengths, *_shape([content.get("length")]))
        return _node(content["feature"], path, replace(outer, lengths=lengths, datasets=datasets))
    if content.get("use_encoder"):
        return replace(leaf, kind="unknown", fault=f"a {name} with one of TFDS's former encoders")
    if kind == "translation":
        varies = content.get("variable_languages_per_example") or name.endswith("Languages")
        keys = ["language", "translation"] if varies else content["languages"]
        text = replace(leaf, kind="text", lengths=(*leaf.lengths, *[None] * bool(varies)))
        return {key: replace(text, key="/".join((*path, key))) for key in keys}
    return _leaf(leaf, name, content)


def _leaf(leaf: Feature, name: str, content: dict[str, Any]) -> Feature:
    kind, shape = leaf.kind, _shape(content.get("shape"))
    if kind == "text":
        return leaf
    if kind == "bounding_box":
        return replace(leaf, dtype="float32", step_shape=(4,))
    if kind == "class_label":
        return replace(
            leaf, dtype="int64", num_classes=int(content.get("num_classes") or 0) or None
        )
    if kind in ("image", "video"):
        if kind == "video":
            shape = shape or (None, None, None, 3)
            leaf, shape = replace(leaf, lengths=(*leaf.lengths, shape[0])), shape[1:]
        labels = content.get("labels") or _snake(content.get("label") or {}).get("num_classes")
        classes = len(labels) if isinstance(labels, list) else int(labels or 0) or None
        leaf = replace(leaf, dtype=content.get("dtype", "uint8"), num_classes=classes)
        return replace(leaf, step_shape=shape or (None, None, 3), encoding="image")
    if kind not in ("tensor", "audio"):
        return replace(leaf, kind="unknown", fault=f"of the kind {name or kind!r}")
    dtype, encoding = content["dtype"], str(content.get("encoding") or "none").lower()
    encoding = "audio" if content.get("lazy_decode") else encoding
    if dtype in ("string", "str", "object"):
        dtype = "string"
    elif dtype == "bfloat16" and encoding == "none":
        dtype = "float32"  # As it is stored. NumPy has no such type.
    elif dtype not in np.sctypeDict or np.dtype(dtype).kind not in "biuf" + "c" * (
        encoding != "none"
    ):
        return replace(leaf, kind="unknown", fault=f"a tensor of {dtype!r}")
    if encoding not in ("none", "bytes", "zlib", "audio"):
        return replace(leaf, kind="unknown", fault=f"a tensor in the encoding {encoding!r}")
    sizes = shape if len(leaf.lengths) > 1 else (*leaf.lengths, *shape)
    if encoding == "none" and sizes.count(None) > (len(leaf.lengths) <= 1):
        return replace(leaf, kind="unknown", fault="a tensor whose sizes TFDS does not store")
    return replace(
        leaf,
        dtype=dtype,
        step_shape=shape,
        encoding=None if encoding == "none" else encoding,
        optional=bool(content.get("optional")),
        sample_rate=int(content.get("sample_rate") or 0) or None,
    )


def _shape(given: Any) -> OpenShape:
    sizes = given.get("dimensions", []) if isinstance(given, dict) else given or []
    return checked_shape([None if size is None else int(size) for size in sizes])
