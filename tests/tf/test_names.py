"""The table of covered names is that of the module. Running this file writes it anew."""

import importlib
import inspect
from pathlib import Path

import pytest

import seqfeed.tf as tf

PAGE = Path(__file__).resolve().parents[2] / "docs" / "tensorflow-names.md"
HEADING = "| Namespace | Names |\n|---|---|\n"


def namespaces(module=tf, name="tf"):
    """Yield each public module with the names that it defines."""
    public = getattr(module, "__all__", None) or [n for n in vars(module) if n[0].isalpha()]
    found = {each: getattr(module, each) for each in sorted(public, key=str.lower)}
    inner = {each: value for each, value in found.items() if inspect.ismodule(value)}
    yield name, [each for each in found if each not in inner]
    for each, value in inner.items():
        yield from namespaces(value, f"{name}.{each}")


def table():
    removed = vars(importlib.import_module("seqfeed.tf._old_names"))
    (_, top), *rest = namespaces()
    rows = [
        ("`tf`", [name for name in top if name not in removed]),
        ("`tf`, removed in TensorFlow 2", [name for name in top if name in removed]),
        *((f"`{name}`", names) for name, names in rest if names),
    ]
    lines = [f"| {label} | {', '.join(f'`{name}`' for name in names)} |\n" for label, names in rows]
    return HEADING + "".join(lines)


def test_the_table_lists_exactly_the_names_that_exist():
    written = PAGE.read_text(encoding="utf-8")
    assert written.endswith(table()), "run: python tests/tf/test_names.py"


@pytest.mark.parametrize("namespace", [name for name, _ in namespaces()])
def test_a_missing_name_says_so_and_points_to_the_table(namespace):
    module = tf
    for part in namespace.split(".")[1:]:
        module = getattr(module, part)
    with pytest.raises(
        AttributeError, match=r"does not have tf.*\.no_such_name\. .*docs/tensorflow"
    ):
        _ = module.no_such_name


def test_removed_names_are_at_their_old_places_and_under_compat_v1():
    import seqfeed.tf.compat.v1 as v1

    for old in (tf, v1):
        words = old.string_split(["a b", "c"])
        assert old.sparse_tensor_to_dense(words, "-").numpy().tolist() == [
            [b"a", b"b"],
            [b"c", b"-"],
        ]
        assert old.to_float(1).dtype == tf.float32
    table = tf.contrib.lookup.index_table_from_tensor(["a", "b"])
    assert table.lookup(tf.constant(["b", "z"])).numpy().tolist() == [1, -1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: tf.sparse.reduce_sum(tf.sparse.from_dense([1]), output_is_sparse=True),
        lambda: tf.nest.flatten([1], expand_composites=True),
        lambda: tf.norm([[1.0]], 1, (0, 1)),
        lambda: tf.strings.regex_replace("a", r"\p{Han}", ""),
    ],
)
def test_an_argument_that_is_not_covered_is_refused(call):
    with pytest.raises(NotImplementedError, match=r"seqfeed\.tf"):
        call()


def test_a_program_can_ask_for_the_version_and_the_devices():
    assert tf.version.VERSION == tf.__version__ == "2.22.0"
    assert tf.config.list_physical_devices() == [("/physical_device:CPU:0", "CPU")]
    assert tf.config.list_physical_devices("CPU")[0].device_type == "CPU"
    assert tf.config.experimental.list_physical_devices("GPU") == []


def test_graph_mode_is_refused_with_advice():
    with pytest.raises(NotImplementedError, match="Remove this call"):
        tf.compat.v1.disable_v2_behavior()


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text(encoding="utf-8").split(HEADING)[0] + table(), encoding="utf-8")
