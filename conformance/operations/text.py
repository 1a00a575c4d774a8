"""Strings, their encodings, and lookup tables."""

import numpy as np


def table(tf, keys, values, default):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)


def case_text_file_columns(tf, tmp):
    (tmp / "t").write_bytes(b"a,7,0.5\r\nb,8,1.5\nc,9,2")
    path, make = str(tmp / "t"), tf.lookup.TextFileInitializer
    by_name = make(path, tf.string, 0, tf.float32, 2, delimiter=",")
    by_line = make(path, tf.int64, -1, tf.string, -2, vocab_size=2)
    shifted = make(path, tf.int64, 1, tf.int64, -1, delimiter=",", value_index_offset=5)
    return (
        tf.lookup.StaticHashTable(by_name, -1.0).lookup(tf.constant(["c", "z"])),
        tf.lookup.StaticHashTable(by_line, "?").lookup(tf.constant([0, 2], tf.int64)),
        tf.lookup.StaticHashTable(shifted, -1).lookup(tf.constant([8], tf.int64)),
    )


def case_text_file_with_empty_line(tf, tmp):
    (tmp / "t").write_text("a\n\nb\n")
    lines = tf.lookup.TextFileInitializer(str(tmp / "t"), tf.string, -2, tf.int64, -1)
    return tf.lookup.StaticHashTable(lines, -1).size()


def case_text_file_missing(tf, tmp):
    lines = tf.lookup.TextFileInitializer(str(tmp / "t"), tf.string, -2, tf.int64, -1)
    return tf.lookup.StaticHashTable(lines, -1).size()


# fmt: off
CASES = {
    "split": lambda tf: (tf.strings.split([["a b"], ["c"]]), tf.strings.split(tf.ragged.constant([["a b"], []])), tf.strings.split("a<>b<>", "<>"), tf.strings.split(" a b  c ", maxsplit=1), tf.strings.split("a b c", maxsplit=0), tf.strings.split(tf.constant([], tf.string)), tf.strings.split(""), tf.strings.split("", ","), tf.strings.split("a\u00a0b\x0bc"), tf.strings.split("a,b", tf.constant(",")), tf.strings.split("a ", maxsplit=1)),
    "split_shapes": lambda tf: (tf.strings.split([["a b"], ["c"]]).shape.as_list(), tf.strings.split(["a"]).row_splits),
    "split_numbers": lambda tf: (tf.strings.split(tf.constant(1))),
    "characters": lambda tf: (tf.strings.bytes_split(["\u00e9", ""]), tf.strings.unicode_split("\u00e9a", "UTF-8"), tf.strings.unicode_split([["ab"]], "UTF-8"), tf.strings.unicode_decode(["\u00e9", ""], "UTF-8"), tf.strings.unicode_decode(b"a\xffb", "UTF-8"), tf.strings.unicode_decode(b"a\xff\n", "UTF-8", "ignore", replace_control_characters=True), tf.strings.unicode_decode(b"\xff", "UTF-8", replacement_char=63)),
    "strict_decoding": lambda tf: (tf.strings.unicode_decode(b"\xff", "UTF-8", "strict")),
    "encoding": lambda tf: (tf.strings.unicode_encode([233, 97], "UTF-8"), tf.strings.unicode_encode(tf.ragged.constant([[97], []]), "UTF-8"), tf.strings.unicode_encode([[97, 0xD800]], "UTF-16-BE"), tf.strings.unicode_transcode(b"\xe9", "ISO-8859-1", "UTF-8")),
    "case": lambda tf: (tf.strings.upper("\u00e9a"), tf.strings.upper("\u00e9\u00df", "utf-8"), tf.strings.lower(tf.ragged.constant([["A"], []])), tf.strings.strip(["\t a b\r\n", ""]), tf.strings.length(tf.ragged.constant([["ab"], []])), tf.strings.length(b"a\0")),
    "substr": lambda tf: (tf.strings.substr(["hello", "hi"], -2, 5), tf.strings.substr("hello", [0, 1], [1, 2]), tf.strings.substr("ab", 2, 1), tf.strings.substr("\u00e9t\u00e9", 1, 2, "UTF8_CHAR"), tf.strings.substr("abc", 1, -1), tf.strings.substr("", 0, 1), tf.strings.substr(tf.ragged.constant([["abc"], []]), 1, 1)),
    "substr_too_far": lambda tf: (tf.strings.substr("ab", 3, 1)),
    "substr_too_far_back": lambda tf: (tf.strings.substr("ab", -3, 1)),
    "join": lambda tf: (tf.strings.join(["a", "b"]), tf.strings.join([tf.ragged.constant([["a"], []]), "x"], "-"), tf.strings.join([["a"], ["b"]], separator=", "), tf.strings.join([b"a\0", b"\0"]), "<" + tf.constant(["a"]) + ">", tf.strings.join(tf.constant(["a", "b"]), "+"), tf.constant(b"a\0") + tf.constant(b"\0")),
    "join_unlike_shapes": lambda tf: (tf.strings.join([["a", "b"], ["a", "b", "c"]])),
    "reduce_join": lambda tf: ([tf.strings.reduce_join([["a", "b"], ["c", "d"]], axis, separator="-") for axis in (None, 0, -1, [0, 1], [1, 0], [])], tf.strings.reduce_join([["a", "b"]], 1, True), tf.strings.reduce_join(tf.constant([], tf.string)), tf.strings.reduce_join("a"), tf.strings.reduce_join(tf.zeros([2, 0], tf.string), 1)),
    "reduce_join_ragged": lambda tf: ([tf.strings.reduce_join(tf.ragged.constant([["a", "b"], [], ["c"]]), axis, separator="-") for axis in (None, 0, 1)]),
    "regex_replace": lambda tf: (tf.strings.regex_replace("a.b, c!", "[[:punct:]]", ""), tf.strings.regex_replace("aaa", "a", "b", False), tf.strings.regex_replace("ab", "(a)(b)", r"\2\1\0"), tf.strings.regex_replace("abxd", "x*", "-"), tf.strings.regex_replace("a\n", "a$", "b"), tf.strings.regex_replace("\u00e9 1a", r"\w", "_"), tf.strings.regex_replace("\u00e9 1a", r"\p{L}", "_"), tf.strings.regex_replace("\u00e9", ".", "x"), tf.strings.regex_replace("a  b\t", r"\s+", " "), tf.strings.regex_replace("Ab", "(?i)a", r"\\"), tf.strings.regex_replace("<br />x", "<br />", " ")),
    "regex_classes": lambda tf: (tf.strings.regex_replace("a-]^\\[b", r"[!\"\#\$%\&'\(\)\*\+,\-\./:;<=>\?@\[\\\]\^_`\{\|\}\~]", ""), tf.strings.regex_replace("a, \u00bfb?", "[.?!,\u00bf]", r" \0 "), tf.strings.regex_replace("a1 _\u00e9", r"[^\w\s]", ""), tf.strings.regex_replace("a1 b", r"[\D]", ""), tf.strings.regex_replace("a]", "[]]", ""), tf.strings.regex_replace("ab AB", "a(?i)b", "x"), tf.strings.regex_replace("a.b", r"\Q.\E|\x{62}", "_"), tf.strings.regex_replace("to top", r"\bto\b", "_"), tf.strings.regex_replace("a\u00c9!", r"[^\p{Lu}\pP]", "")),
    "regex_corners": lambda tf: (tf.strings.regex_replace(b"a\xffb", ".", "-"), tf.strings.regex_replace(b"a\xff", "[^b]", "-"), tf.strings.regex_replace("a{b", "a{,2}", "-"), tf.strings.regex_replace("a-b!", r"[\w-.]", "x"), tf.strings.regex_replace("a,-", "[+--]", "x"), tf.strings.regex_replace("a(?=&&", "[(?=&&]", ""), tf.strings.regex_replace("a b", r"\s*", "-"), tf.strings.regex_replace("aXb", "(?P<n>x)|(X)", r"<\1\2>"), tf.strings.regex_replace("a\nb", "(?s)a.b", "-")),
    "regex_full_match": lambda tf: (tf.strings.regex_full_match(["ab", "abc", "ab\n"], "a."), tf.strings.regex_full_match("ab", "a|ab"), tf.strings.regex_full_match(tf.ragged.constant([["1"], []]), r"\d+")),
    "regex_invalid": lambda tf: (tf.strings.regex_replace("a", "(", "")),
    "regex_lookahead": lambda tf: (tf.strings.regex_replace("a", "a(?=b)", "")),
    "to_number": lambda tf: (tf.strings.to_number(["1e40", "-inf", ".5", "5.", "+1", "0x10", "Infinity"]), tf.strings.to_number("0.1", tf.float64), tf.strings.to_number([" 7 ", "+3", "-2147483648"], tf.int32), tf.strings.to_number(tf.ragged.constant([["1"], []]))),
    "to_number_empty": lambda tf: (tf.strings.to_number("")),
    "to_number_underscore": lambda tf: (tf.strings.to_number("1_0")),
    "to_number_too_large": lambda tf: (tf.strings.to_number("2147483648", tf.int32)),
    "as_string": lambda tf: (tf.strings.as_string([1.5, 1e10]), tf.strings.as_string(3.14159, 2), tf.strings.as_string(5, width=3, fill="0"), tf.strings.as_string([True, False]), tf.strings.as_string(1234.5, scientific=True), tf.strings.as_string(0.1, shortest=True), tf.as_string(tf.constant(7, tf.int64), width=3), tf.strings.as_string("a"), tf.strings.as_string([np.nan, np.inf])),
    "as_string_precision_of_integer": lambda tf: (tf.strings.as_string(1, 2)),
    "format": lambda tf: (tf.strings.format("{} and {}", (tf.constant(1), tf.constant([1.5, 2.0]))), tf.strings.format("{}", tf.range(10)), tf.strings.format("{}", tf.constant("a")), tf.strings.format("{}", tf.constant(["a"])), tf.strings.format("{}", tf.reshape(tf.range(8), [2, 2, 2])), tf.strings.format("{}", tf.constant(0.1)), tf.strings.format("{}", tf.constant([True])), tf.strings.format("{}", tf.zeros([0])), tf.strings.format("{}", tf.reshape(tf.range(8), [4, 2]), summarize=1), tf.strings.format("{}", tf.constant([0.1], tf.float64))),
    "ngrams": lambda tf: (tf.strings.ngrams(["a", "b", "c"], [1, 2], "_"), tf.strings.ngrams(["a"], 3), tf.strings.ngrams(["a"], 3, preserve_short_sequences=True), tf.strings.ngrams([["a", "b"]], 3, pad_values="#"), tf.strings.ngrams(tf.ragged.constant([["a", "b"], []]), 3, pad_values=("<", ">"), padding_width=1), tf.strings.ngrams(tf.ragged.constant([["a"], []]), 2, pad_values="#")),
    "hash_buckets": lambda tf: (tf.strings.to_hash_bucket_fast(tf.ragged.constant([["a"], []]), 100), tf.strings.to_hash_bucket_fast("a", 100), tf.strings.to_hash_bucket_fast(tf.constant([], tf.string), 3)),
    "older_hash": lambda tf: (tf.strings.to_hash_bucket(["", "a", "eight ch", "more than sixteen bytes"], 2**62)),
    "hash_bucket_of_numbers": lambda tf: (tf.strings.to_hash_bucket_fast(tf.constant([1]), 3)),
    "base64": lambda tf: (tf.io.encode_base64([b"\xfb\xff", b"a"]), tf.io.encode_base64("a", True), tf.io.decode_base64(["-_8", "YQ=="])),
    "base64_invalid": lambda tf: (tf.io.decode_base64("+/8")),
    "decode_raw": lambda tf: (tf.io.decode_raw("", tf.int32), tf.io.decode_raw([[b"ab"]], tf.uint8), tf.io.decode_raw(b"\0\1", tf.bool), tf.io.decode_raw(b"\0\x3c", tf.float16), tf.io.decode_raw([b"\1"], tf.int16, False, 4), tf.io.decode_raw(tf.constant([], tf.string), tf.uint8)),
    "decode_raw_unlike_sizes": lambda tf: (tf.io.decode_raw([b"a", b"ab"], tf.uint8)),
    "decode_csv": lambda tf: (tf.io.decode_csv('1,,"a,""b"""', [0, 0.5, ""]), tf.io.decode_csv(["1;x", "NA;"], [[7], ["?"]], ";", na_value="NA"), tf.io.decode_csv("1,2,3", [tf.constant([], tf.int64), tf.constant([], tf.float64)], select_cols=[0, 2]), tf.io.decode_csv('"a",b', ["", ""], use_quote_delim=False), tf.io.decode_csv(" 1 , a", [[0], [""]]), tf.io.decode_csv("1,", [[], [2.0]])),
    "decode_csv_required_field": lambda tf: (tf.io.decode_csv(",1", [tf.constant([], tf.int32), 0])),
    "decode_csv_too_few_fields": lambda tf: (tf.io.decode_csv("1", [0, 0])),
    "decode_csv_too_many_fields": lambda tf: (tf.io.decode_csv("1,2", [0])),
    "decode_csv_not_a_number": lambda tf: (tf.io.decode_csv("1.5", [0])),
    "decode_csv_stray_quote": lambda tf: (tf.io.decode_csv('a"b', [""])),
    "decode_csv_empty_line": lambda tf: (tf.io.decode_csv("", [""])),
    "decode_csv_line_break": lambda tf: (tf.io.decode_csv("1,2\n", [0, 0])),
    "serialize_tensor": lambda tf: ([tf.io.serialize_tensor(v) for v in (tf.constant(1, tf.int64), tf.constant("a"), tf.constant([], tf.string), tf.constant([[1]], tf.uint8), tf.constant([0.5], tf.float16), tf.constant([1.0], tf.float64), tf.zeros([2, 0]))]),
    "parse_listed_values": lambda tf: (tf.io.parse_tensor(b"\x08\x03\x12\x04\x12\x02\x08\x03\x3a\x02\x01\x02", tf.int32), tf.io.parse_tensor(b"\x08\x01\x12\x04\x12\x02\x08\x02", tf.float32)),
    "parse_tensor_of_garbage": lambda tf: (tf.io.parse_tensor(b"\xff\xff", tf.int32)),
    "tables": lambda tf: (table(tf, tf.constant([5, 6], tf.int64), ["a", "b"], "?").lookup(tf.constant([[6, 7]], tf.int64)), table(tf, ["a"], [0.5], 0).lookup(tf.constant(["a", ""])), table(tf, [1, 1], [2, 2], 0).size(), table(tf, ["a"], [1], 0).lookup(tf.SparseTensor([[1]], ["a"], [2])), table(tf, ["a"], [1], 0).export(), table(tf, ["a"], [1], 0).lookup(tf.constant([], tf.string)), table(tf, ["a"], [1], 0).key_dtype.name),
    "table_with_two_values_for_a_key": lambda tf: (table(tf, ["a", "a"], [1, 2], 0).size()),
    "table_with_wrong_key_dtype": lambda tf: (table(tf, tf.constant([1], tf.int64), ["a"], "").lookup(tf.constant([1]))),
    "table_with_unlike_lengths": lambda tf: (table(tf, ["a", "b"], [1], 0).size()),
    "vocabulary_of_integers": lambda tf: (tf.lookup.StaticVocabularyTable(tf.lookup.KeyValueTensorInitializer([7], [0], tf.int64, tf.int64), 9).lookup(tf.constant([7, 8, -1], tf.int64)), tf.lookup.StaticVocabularyTable(None, 4).lookup(tf.constant(["a"]))),
    "vocabulary_with_int32_ids": lambda tf: (tf.lookup.StaticVocabularyTable(tf.lookup.KeyValueTensorInitializer(["a"], [0]), 1)),
    "vocabulary_without_buckets": lambda tf: (tf.lookup.StaticVocabularyTable(None, 0)),
    "version_1": lambda tf: (tf.compat.v1.string_split(["a b  c", ""]), tf.compat.v1.string_split(["a,b;;c"], ",;", skip_empty=False), tf.compat.v1.string_split(["ab"], ""), tf.compat.v1.strings.split(["a b"]), tf.compat.v1.strings.split("a b", result_type="RaggedTensor"), tf.compat.v1.string_to_number("1", tf.int32), tf.compat.v1.string_join(["a", "b"], " "), tf.compat.v1.decode_raw("a", tf.uint8), tf.compat.v1.decode_csv("1", [[0]]), tf.compat.v1.string_to_hash_bucket_fast(["a"], 9), tf.compat.v1.reduce_join(["a", "b"], 0), tf.compat.v1.strings.lower("A")),
}
# fmt: on


def _case(expression):
    return lambda tf, tmp: expression(tf)


globals().update({f"case_{name}": _case(expression) for name, expression in CASES.items()})
