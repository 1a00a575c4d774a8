"""The figures of a whole dataset, and its schema as code."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from seqfeed.arguments import one_of
from seqfeed.messages.schema import Feature, Fixed, Seq, key_bytes, key_of
from seqfeed.tools.json_values import to_json_value
from seqfeed.tools.summary import PERCENTILES, FeatureSummary, Values

_TENSORFLOW_TYPES = {"int64": "tf.int64", "float32": "tf.float32", "bytes": "tf.string"}

#: "other": records that are not Examples. "rows": the elements of any other dataset.
Kind = Literal["Example", "SequenceExample", "other", "rows"]


@dataclass(frozen=True, repr=False)
class Overview:
    """What a dataset holds."""

    title: str
    kind: Kind
    records: int
    features: dict[str, FeatureSummary]
    #: Reads every Example, unless `notes` says why none can. None if there are no Examples.
    schema: dict[str, Feature] | None
    batch_size: int  #: That `Cut.padding_batched` assumes.
    notes: list[str] = field(default_factory=list)
    not_examples: int = 0
    files: int = 0
    file_bytes: int = 0
    compression: list[str] = field(default_factory=list)
    record_bytes: tuple[int, float, int] | None = None  #: The least, the mean and the most.

    def schema_code(self, style: Literal["seqfeed", "tensorflow"] = "seqfeed") -> str:
        """Return Python that defines the schema, for `sf.read` or for TensorFlow's parsers."""
        one_of("style", style, "seqfeed", "tensorflow")
        if self.schema is None:
            raise ValueError(f"{self.title} holds no Examples, so it has no schema")
        if style == "seqfeed":
            return _assignment("schema", [f"{k!r}: {v}" for k, v in self.schema.items()])
        parts: tuple[list[str], list[str]] = [], []
        for name, feature in self.schema.items():
            summary = self.features.get(name)
            is_list = summary is not None and summary.is_list
            key = key_of(name, feature)
            shown = key if key_bytes(key).decode(errors="replace") == key else key_bytes(key)
            missing = summary is not None and summary.missing > 0
            parts[is_list].append(f"{shown!r}: tf.io.{_tensorflow(feature, is_list, missing)}")
        if self.kind != "SequenceExample":
            return _assignment("features", parts[0])
        return "\n".join(map(_assignment, ("context_features", "sequence_features"), parts))

    def to_dict(self) -> dict[str, Any]:
        """Return plain values, ready for `json.dumps`."""
        plain = dict(vars(self))
        plain["features"] = {name: _plain(summary) for name, summary in self.features.items()}
        if self.record_bytes:
            plain["record_bytes"] = dict(
                zip(("min", "mean", "max"), self.record_bytes, strict=True)
            )
        if self.schema is not None:
            plain["schema"] = {
                "seqfeed": self.schema_code(),
                "tensorflow": self.schema_code("tensorflow"),
            }
        return plain


def _assignment(name: str, entries: list[str]) -> str:
    lines = "".join(f"    {entry},\n" for entry in entries)
    return f"{name} = {{\n{lines}}}" if lines else f"{name} = {{}}"


def _tensorflow(feature: Feature, is_list: bool, missing: bool) -> str:
    dtype = _TENSORFLOW_TYPES[feature.dtype]
    if isinstance(feature, Fixed):
        default = feature.default
        given = "" if default is None else f", {list(default) if feature.shape else default!r}"
        return f"FixedLenFeature({list(feature.shape)}, {dtype}{given})"
    assert isinstance(feature, Seq)
    if not is_list or None in feature.step:
        return f"VarLenFeature({dtype})"
    return (
        f"FixedLenSequenceFeature({list(feature.step)}, {dtype}{', allow_missing=True' * missing})"
    )


def _plain(summary: FeatureSummary) -> dict[str, Any]:
    lengths = summary.lengths
    return {
        **vars(summary),
        "lengths": {
            "min": lengths.min,
            "mean": lengths.mean,
            "max": lengths.max,
            **{f"p{percent}": lengths.percentile(percent) for percent in PERCENTILES},
            "histogram": [each._asdict() for each in lengths.histogram(40)],
        },
        "widths": summary.widths and list(summary.widths),
        "by_type": list(map(_plain_values, summary.by_type)),
        "cuts": [cut._asdict() for cut in summary.cuts],
    }


def _plain_values(values: Values) -> dict[str, Any]:
    commonest = []
    for value, count, size in values.commonest:
        commonest.append({"value": to_json_value(value), "count": count})
        if isinstance(value, bytes) and size > len(value):
            commonest[-1]["size"] = size
    return {**vars(values), "commonest": commonest}
