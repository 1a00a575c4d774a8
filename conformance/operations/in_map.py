"""Functions given to `map`: their results for each element, and their static shapes.

Each takes one element of `SIGNATURE`. The tests also run them on random elements, to hold the
replay on blocks equal to plain calls.
"""

SIGNATURE = {
    "n": ([], "int64"),
    "i": ([], "int32"),
    "x": ([], "float32"),
    "text": ([], "string"),
    "ids": ([None], "int64"),
    "scores": ([None], "float32"),
    "words": ([None], "string"),
    "frames": ([None, 2], "float32"),
    "triple": ([3], "int32"),
    "pair": ([2], "string"),
    "grid": ([2, 3], "float32"),
}
ELEMENTS = [
    {"n": 2, "i": 1, "x": 0.5, "text": "The cat, sat", "ids": [3, 0, 7, 7], "scores": [0.5, -1.0, 2.0, 4.0], "words": ["a b", "C"], "frames": [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], "triple": [1, 2, 0], "pair": ["a", "12"], "grid": [[1.0, 2.0, 3.0], [6.0, 5.0, 4.0]]},
    {"n": 0, "i": 0, "x": -2.0, "text": "\u00e9t\u00e9 1", "ids": [5], "scores": [1.5], "words": ["b"], "frames": [[0.0, -1.0]], "triple": [2, 2, 1], "pair": ["", "3"], "grid": [[0.0, 0.5, 0.0], [-1.0, 1.0, 2.0]]},
    {"n": 3, "i": 2, "x": 4.0, "text": "b", "ids": [1, 2, 1], "scores": [3.0, 2.0, 1.0], "words": ["a", "", "x y z"], "frames": [[1.0, 1.0], [2.0, 8.0]], "triple": [0, 1, 2], "pair": ["b", "-4"], "grid": [[1.0, 1.0, 1.0], [2.0, 2.0, 2.0]]},
]  # fmt: skip


def table(tf):
    pairs = tf.lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([0, 1], tf.int64))
    return tf.lookup.StaticVocabularyTable(pairs, 3)


def length(tf, value):
    return tf.shape(value)[0]


def with_shape(value, shape):
    value.set_shape(shape)
    return value


def words(tf, e):
    return tf.strings.split(e["words"])


def clipped_sum(tf, e):
    if e["n"] > 1:  # noqa: SIM108
        total = tf.reduce_sum(e["ids"])
    else:
        total = e["n"] - 1
    return total, e["triple"]


def first_or_all(tf, e):
    if e["x"] > 0:
        return e["triple"][:1]
    return e["triple"]


# fmt: off
FUNCTIONS = {
    "structure": lambda tf, e: ({"a": e["n"], "b": (e["words"], 1.5, "t")}, [1, 2], None),
    "arithmetic": lambda tf, e: (e["ids"] * 2 + e["n"], e["n"] - e["ids"], e["ids"] // 2 % 3, e["ids"] / 2, -e["triple"] ** 2),
    "broadcasts": lambda tf, e: (e["frames"] * [1.0, 2.0] + e["x"], e["grid"] - e["grid"][0], e["scores"][:, None] * e["grid"][0], e["grid"][:, :1] * e["scores"], e["scores"][:, None] + e["scores"]),
    "two_sequences": lambda tf, e: tf.cast(e["ids"], tf.float32) * e["scores"],
    "sequence_of_one_broadcasts": lambda tf, e: e["ids"] + e["ids"][:1],
    "float_functions": lambda tf, e: (tf.math.log1p(tf.abs(e["scores"])), tf.round(e["x"]), tf.sigmoid(e["frames"]), tf.clip_by_value(e["scores"], 0, 2), tf.math.is_nan(tf.sqrt(e["x"]))),
    "comparisons": lambda tf, e: (e["ids"] > e["n"], e["words"] == "a", e["text"] != e["pair"], (e["x"] > 0) & ~(e["n"] == 3)),
    "casts": lambda tf, e: (tf.cast(e["scores"], tf.int32), tf.cast(e["ids"], tf.bool), tf.cast(e["n"], tf.float64), tf.saturate_cast(e["ids"] * 100, tf.uint8)),
    "where": lambda tf, e: (tf.where(e["ids"] > 2, e["ids"], -1), tf.where(e["words"] == "", "?", e["words"]), tf.where(e["x"] > 0, e["triple"], 0)),
    "where_indices": lambda tf, e: (tf.where(e["ids"] > 2), tf.where(e["grid"] > 1)),
    "slices": lambda tf, e: (e["ids"][:2], e["ids"][-2:], e["ids"][1:], e["ids"][:-1], e["words"][::-1], e["ids"][1::2], e["ids"][-2::-2], e["ids"][...]),
    "slices_within": lambda tf, e: (e["frames"][:, 0], e["frames"][1:, ::-1], e["frames"][..., None], e["ids"][None], e["words"][:, None], e["grid"][1, 1:], e["pair"][0]),
    "slices_by_value": lambda tf, e: (e["ids"][: e["n"]], e["words"][-e["i"] :], e["triple"][e["i"] : 3], e["grid"][:, : e["i"]], tf.reshape(e["ids"][:: e["i"] + 1], [-1])),
    "items": lambda tf, e: (e["ids"][0], e["words"][-1], e["frames"][0], e["frames"][-1, 1], e["triple"][e["i"]]),
    "slice_function": lambda tf, e: (tf.slice(e["frames"], [1, 0], [-1, 1]), tf.slice(e["triple"], [e["i"]], [1])),
    "shapes": lambda tf, e: (tf.shape(e["frames"]), length(tf, e["words"]), tf.size(e["frames"]), tf.rank(e["ids"]), tf.shape(e["grid"], tf.int64)),
    "reshapes": lambda tf, e: (tf.reshape(e["frames"], [-1]), tf.reshape(e["words"], [-1, 1]), tf.reshape(e["grid"], [-1, 2]), tf.reshape(e["n"], [1]), tf.reshape(e["frames"], [2, -1]), tf.reshape(e["ids"], [length(tf, e["ids"]), 1])),
    "axes": lambda tf, e: (tf.expand_dims(e["ids"], -1), tf.expand_dims(e["words"], 0), tf.expand_dims(e["x"], 0), tf.squeeze(e["frames"][:, :1], 1), tf.transpose(e["frames"]), tf.squeeze(e["grid"][:1])),
    "concat": lambda tf, e: (tf.concat([[1], e["ids"], [e["n"]]], 0), tf.concat([e["pair"], e["words"]], -1), tf.concat([e["frames"], e["frames"]], 1), tf.concat([e["grid"], e["grid"]], 0)),
    "stack": lambda tf, e: (tf.stack([e["ids"], e["ids"] + 1], 1), tf.stack([e["x"], 1.0]), tf.stack([e["words"], e["words"]]), tuple(tf.unstack(e["frames"], axis=1))),
    "split": lambda tf, e: (*tf.split(e["frames"], 2, 1), *tf.split(e["ids"], [1, -1]), *tf.split(e["triple"], [2, 1])),
    "pad": lambda tf, e: (tf.pad(e["ids"], [[1, 2]], constant_values=-1), tf.pad(e["words"], [[0, 1]]), tf.pad(e["frames"], [[1, 0], [0, 1]]), tf.pad(e["triple"], [[2, 0]], "REFLECT")),
    "pad_to_length": lambda tf, e: tf.ensure_shape(tf.pad(e["ids"][:3], [[0, 3 - length(tf, e["ids"][:3])]]), [3]),
    "pad_frames_by_value": lambda tf, e: tf.pad(e["frames"], [[e["i"], 0], [0, 0]], constant_values=e["x"]),
    "set_shape": lambda tf, e: with_shape(tf.concat([e["ids"], [0, 0]], 0)[:2], [2]),
    "tile_repeat_roll": lambda tf, e: (tf.tile(e["ids"], [2]), tf.repeat(e["words"], 2), tf.roll(e["ids"], 1, 0), tf.reverse(e["frames"], [0]), tf.tile([e["n"]], [e["i"]]), tf.repeat(e["triple"], e["triple"])),
    "made_to_size": lambda tf, e: (tf.ones_like(e["ids"]), tf.zeros_like(e["words"]), tf.fill([e["i"]], e["text"]), tf.zeros([e["i"], 2]), tf.ones(tf.shape(e["frames"]), tf.int32), tf.fill([2], e["x"])),
    "ranges": lambda tf, e: (tf.range(length(tf, e["ids"])), tf.range(e["n"], -1, -2), tf.range(1.0, 2.0 + tf.abs(e["x"]))),
    "one_hot": lambda tf, e: (tf.one_hot(e["n"], 3), tf.one_hot(e["ids"], 4, dtype=tf.int32), tf.one_hot(e["ids"], 2, axis=0), tf.reduce_max(tf.one_hot(e["ids"], 8), 0)),
    "sequence_mask": lambda tf, e: (tf.sequence_mask(e["n"], 3), tf.sequence_mask(e["ids"], 2), tf.sequence_mask(e["triple"]), tf.sequence_mask(e["i"])),
    "reductions": lambda tf, e: (tf.reduce_sum(e["ids"]), tf.reduce_mean(e["scores"]), tf.reduce_max(e["frames"], 0), tf.reduce_min(e["frames"]), tf.reduce_sum(e["frames"], 1), tf.reduce_any(e["ids"] > 6), tf.reduce_prod(e["triple"], keepdims=True), tf.reduce_mean(e["ids"])),
    "statistics": lambda tf, e: (tf.math.reduce_std(e["scores"]), tf.math.count_nonzero(e["ids"]), tf.argmax(e["scores"]), tf.argmin(e["grid"], 1), tf.cumsum(e["ids"], exclusive=True), tf.nn.softmax(e["scores"]), tf.math.l2_normalize(e["frames"], -1)),
    "gather": lambda tf, e: (tf.gather(["p", "q", "r"], e["triple"]), tf.gather(tf.range(10.0), e["ids"]), tf.gather(e["frames"], [0, 0]), tf.gather(e["grid"], e["i"], axis=1), tf.gather_nd(e["grid"], [[1, 2]])),
    "boolean_mask": lambda tf, e: (tf.boolean_mask(e["ids"], e["ids"] > 2), e["words"][e["words"] != "a"], tf.boolean_mask(e["grid"], e["triple"] > 0, axis=1), e["frames"][e["frames"][:, 0] > 1]),
    "ordering": lambda tf, e: (tf.sort(e["ids"], direction="DESCENDING"), tf.argsort(e["scores"], stable=True), tuple(tf.math.top_k(e["triple"], 2)), tuple(tf.unique(e["ids"])), tf.searchsorted([0.0, 2.0], e["scores"]), tf.math.bincount(e["triple"])),
    "windows": lambda tf, e: tf.signal.frame(e["ids"], 2, 1),
    "strings": lambda tf, e: (tf.strings.lower(e["text"]), tf.strings.upper(e["words"]), tf.strings.length(e["words"]), tf.strings.regex_replace(e["text"], "[^a-z ]", ""), tf.strings.substr(e["words"], 0, 1), e["text"] + "!", tf.strings.join([e["text"], e["words"]], "_")),
    "numbers_and_text": lambda tf, e: (tf.strings.to_number(e["pair"][1], tf.int64), tf.strings.as_string(e["ids"]), tf.strings.reduce_join(e["words"], separator="|"), tf.strings.format("{} of {}", (e["n"], e["ids"]))),
    "splitting": lambda tf, e: (tf.strings.split(e["text"]), words(tf, e), tf.strings.split(e["pair"], "1"), tf.strings.unicode_decode(e["text"], "UTF-8"), tf.strings.bytes_split(e["text"])),
    "ngrams": lambda tf, e: (tf.strings.ngrams(e["words"], 2), tf.strings.ngrams(words(tf, e), [1, 2])),
    "lookups": lambda tf, e: (e["table"].lookup(e["words"]), e["table"].lookup(e["text"]), e["table"].lookup(words(tf, e)), tf.strings.to_hash_bucket_fast(e["pair"], 7)),
    "raw_bytes": lambda tf, e: (tf.io.decode_raw(e["text"], tf.uint8), tf.io.decode_raw(e["pair"], tf.int16, fixed_length=4), tf.io.parse_tensor(tf.io.serialize_tensor(e["frames"]), tf.float32)),
    "csv": lambda tf, e: tuple(tf.io.decode_csv(e["pair"][1] + ",,x", [0, 1.5, ""])),
    "ragged_parts": lambda tf, e: (words(tf, e).to_tensor("-"), words(tf, e).row_lengths(), words(tf, e).flat_values, words(tf, e)[:, :1], words(tf, e)[0], words(tf, e).to_tensor(shape=[2, 3]), words(tf, e).to_sparse(), words(tf, e).nrows()),
    "ragged_arithmetic": lambda tf, e: (tf.strings.length(words(tf, e)) * e["i"] + 1, tf.reduce_sum(tf.strings.length(words(tf, e)), 1), tf.strings.reduce_join(words(tf, e), -1, separator="+"), tf.concat([words(tf, e), e["words"][:, None]], 1)),
    "ragged_constructors": lambda tf, e: (tf.RaggedTensor.from_row_lengths(e["triple"], [e["i"], 3 - e["i"]]), tf.RaggedTensor.from_tensor(e["grid"], padding=0.0), tf.ragged.range(e["triple"]), tf.ragged.stack([e["ids"], e["ids"][1:]]), tf.ragged.boolean_mask(e["grid"], e["grid"] > 1)),
    "sparse": lambda tf, e: (tf.sparse.from_dense(e["ids"]), tf.sparse.to_dense(tf.sparse.from_dense(e["grid"]), -1), tf.SparseTensor([[e["n"]]], [e["x"]], [12]), tf.sparse.to_dense(words(tf, e).to_sparse())),
    "cond": lambda tf, e: (tf.cond(e["n"] > 1, lambda: e["ids"][1:], lambda: e["ids"] * 2), tf.cond(e["x"] > 0, lambda: {"a": e["text"], "b": 1}, lambda: {"a": "no", "b": e["i"]})),
    "cond_guards_a_failure": lambda tf, e: tf.cond(length(tf, e["ids"]) > 2, lambda: e["ids"][2], lambda: tf.constant(-1, tf.int64)),
    "cond_of_two_shapes": lambda tf, e: tf.cond(e["i"] > 0, lambda: e["triple"], lambda: tf.cond(e["x"] > 0, lambda: e["triple"][1:], lambda: e["triple"][:1])),
    "case": lambda tf, e: (tf.case([(e["n"] > 2, lambda: e["x"]), (e["n"] > 1, lambda: -e["x"])], lambda: tf.constant(0.0)), tf.switch_case(e["i"], [lambda: e["n"], lambda: e["n"] * 10])),
    "while_loop": lambda tf, e: tuple(tf.while_loop(lambda k, s: k < e["i"], lambda k, s: (k + 1, s + e["x"]), (0, 1.0))),
    "while_loop_that_grows": lambda tf, e: tf.while_loop(lambda k, s: k < e["i"], lambda k, s: [k + 1, tf.concat([s, [k]], 0)], [0, e["triple"]], [tf.TensorShape([]), tf.TensorShape([None])])[1],
    "map_fn": lambda tf, e: (tf.map_fn(lambda f: f * e["x"], e["frames"]), tf.map_fn(tf.strings.length, e["words"], fn_output_signature=tf.int32)),
    "python_functions": lambda tf, e: (tf.py_function(lambda w: len(w.numpy()), [e["words"]], tf.int64), tf.numpy_function(lambda a: a[::-1], [e["ids"]], tf.int64) + 1, tf.function(lambda a: a * 2)(e["n"])),
    "assertion": lambda tf, e: (tf.debugging.assert_non_negative(e["ids"]), e["n"])[1],
    "python_branch": clipped_sum,
    "python_branch_of_two_shapes": first_or_all,
}
# fmt: on


def _case(function):
    def case(tf, tmp):
        specs = {key: tf.TensorSpec(*parts) for key, parts in SIGNATURE.items()}
        source = tf.data.Dataset.from_generator(lambda: iter(ELEMENTS), output_signature=specs)
        extra = {"table": table(tf)}

        def apply(element):
            return function(tf, dict(element, **extra))

        mapped = source.map(apply)
        flat = [spec for spec in tf.nest.flatten(mapped.element_spec) if hasattr(spec, "dtype")]
        return list(mapped), flat

    return case


globals().update({f"case_{name}": _case(function) for name, function in FUNCTIONS.items()})
