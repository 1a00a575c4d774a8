"""Example, SequenceExample and their parts, as protobuf classes.

They live in a descriptor pool of their own, so TensorFlow can be imported in the same process.

>>> Feature(int64_list=Int64List(value=[1, 2])).SerializeToString().hex()
'1a040a020102'
"""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_PACKAGE = "tensorflow"
_SCALARS = ("bytes", "float", "int64", "string")


def _add_field(message: Any, name: str, kind: str, repeated: bool = False, **more: Any) -> None:
    """Add a field with the next free number."""
    field = message.field.add(name=name, number=len(message.field) + 1, **more)
    field.label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
    if kind in _SCALARS:
        field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
    else:
        field.type, field.type_name = _Field.TYPE_MESSAGE, f".{_PACKAGE}.{kind}"


def _add_map(message: Any, name: str, kind: str) -> None:
    entry = message.nested_type.add(name=f"{kind}Entry")
    entry.options.map_entry = True
    _add_field(entry, "key", "string")
    _add_field(entry, "value", kind)
    _add_field(message, name, f"{message.name}.{entry.name}", repeated=True)


def _definitions() -> descriptor_pb2.FileDescriptorProto:
    file = descriptor_pb2.FileDescriptorProto(
        name="seqfeed/example.proto", package=_PACKAGE, syntax="proto3"
    )
    add = file.message_type.add
    feature = add(name="Feature")
    feature.oneof_decl.add(name="kind")
    for kind in ("bytes", "float", "int64"):
        _add_field(add(name=f"{kind.title()}List"), "value", kind, repeated=True)
        _add_field(feature, f"{kind}_list", f"{kind.title()}List", oneof_index=0)
    _add_map(add(name="Features"), "feature", "Feature")
    _add_field(add(name="FeatureList"), "feature", "Feature", repeated=True)
    _add_map(add(name="FeatureLists"), "feature_list", "FeatureList")
    _add_field(add(name="Example"), "features", "Features")
    sequence = add(name="SequenceExample")
    _add_field(sequence, "context", "Features")
    _add_field(sequence, "feature_lists", "FeatureLists")
    return file


_classes = message_factory.GetMessages([_definitions()])


def _message_class(name: str) -> Any:
    made = _classes[f"{_PACKAGE}.{name}"]
    made.__module__ = __name__  # Where pickle looks for it.
    return made


BytesList = _message_class("BytesList")
FloatList = _message_class("FloatList")
Int64List = _message_class("Int64List")
Feature = _message_class("Feature")
Features = _message_class("Features")
FeatureList = _message_class("FeatureList")
FeatureLists = _message_class("FeatureLists")
Example = _message_class("Example")
SequenceExample = _message_class("SequenceExample")
