"""Readers, writers and tf.io.gfile."""

import gzip
import os
import pickle
import zlib


def save(path, data):
    path.write_bytes(data)
    return str(path)


def write(tf, path, payloads, options=None):
    with tf.io.TFRecordWriter(str(path), options) as writer:
        for payload in payloads:
            writer.write(payload)
    return str(path)


def read(dataset):
    return list(dataset.as_numpy_iterator())


def tree(tmp):
    (tmp / "d" / "e").mkdir(parents=True)
    return save(tmp / "d" / "a.txt", b"one\r\ntwo\n\xc3\xa9"), save(tmp / "d" / "e" / "b", b"b")


def case_text_ends(tf, tmp):
    contents = [b"", b"\n", b"a\n\n", b"a\rb", b"\xef\xbb\xbfa\n", b"a\r\r\n"]
    return [read(tf.data.TextLineDataset(save(tmp / "t", data))) for data in contents]


def case_text_parallel_reads(tf, tmp):
    names = [save(tmp / n, zlib.compress(f"{n}1\n{n}2\n".encode())) for n in "abc"]
    return read(tf.data.TextLineDataset(names, "ZLIB", num_parallel_reads=2).batch(4))


def case_text_missing(tf, tmp):
    return read(tf.data.TextLineDataset(str(tmp / "absent")))


def case_text_unknown_compression(tf, tmp):
    return read(tf.data.TextLineDataset(save(tmp / "t", b"a"), "BROTLI"))


def case_fixed_length(tf, tmp):
    data = b"HHabcdefF"
    names = save(tmp / "a", data), save(tmp / "b", gzip.compress(data))
    make = tf.data.FixedLengthRecordDataset
    return read(make([names[0]] * 2, 3, 2, 1)), read(make(names[1], 2, 2, 1, None, "GZIP"))


def case_fixed_length_misfit(tf, tmp):
    return read(tf.data.FixedLengthRecordDataset(save(tmp / "a", b"abcd"), 3))


def case_records_of_no_files(tf, tmp):
    return read(tf.data.TFRecordDataset(tf.constant([], tf.string)))


def case_records_of_numbers(tf, tmp):
    return read(tf.data.TFRecordDataset([1]))


def case_records_of_directory(tf, tmp):
    return read(tf.data.TFRecordDataset(str(tmp)))


def case_records_of_matrix(tf, tmp):
    return read(tf.data.TFRecordDataset([[write(tf, tmp / n, [n])] for n in "ab"]))


def case_records_unknown_compression(tf, tmp):
    return read(tf.data.TFRecordDataset(write(tf, tmp / "r", [b"a"]), "BROTLI"))


def case_records_wrong_compression(tf, tmp):
    return read(tf.data.TFRecordDataset(write(tf, tmp / "r", [b"a"], "ZLIB"), "GZIP"))


def case_records_after_damage(tf, tmp):
    names = [save(tmp / "bad", b"x" * 40), write(tf, tmp / "good", [b"next"])]
    iterator = iter(tf.data.TFRecordDataset(names))
    try:
        next(iterator)
    except tf.errors.DataLossError:
        return list(iterator)
    return "no error"


def case_records_from_listed_files(tf, tmp):
    for name in "ab":
        write(tf, tmp / name, [name + "1", name + "2"])
    names = tf.data.Dataset.list_files(str(tmp / "*"), shuffle=False)
    variants = [
        tf.data.TFRecordDataset(names, num_parallel_reads=2),
        names.interleave(tf.data.TFRecordDataset, 2, num_parallel_calls=2),
        names.flat_map(lambda n: tf.data.TFRecordDataset(n).map(lambda r: r + "!")),
        tf.data.TFRecordDataset(names).concatenate(tf.data.Dataset.from_tensors("z")).batch(3),
        tf.data.Dataset.zip(tf.data.TFRecordDataset(names), tf.data.Dataset.range(3)).batch(2),
    ]
    return [(read(each), each.element_spec) for each in variants], len(names)


def case_writer_takes_tensor(tf, tmp):
    return read(tf.data.TFRecordDataset(write(tf, tmp / "r", [bytearray(b"a")])))


def case_writer_refuses_message(tf, tmp):
    return write(tf, tmp / "r", [tf.train.Example()])


def case_writer_dropped_without_close(tf, tmp):
    tf.io.TFRecordWriter(str(tmp / "r"), "GZIP").write(b"kept")
    return read(tf.data.TFRecordDataset(str(tmp / "r"), "GZIP"))


def case_writer_of_nothing(tf, tmp):
    names = {kind: write(tf, tmp / f"r{kind}", [], kind) for kind in ("", "GZIP", "ZLIB")}
    return [read(tf.data.TFRecordDataset(name, kind)) for kind, name in names.items()]


def case_writer_flush_after_close(tf, tmp):
    with tf.io.TFRecordWriter(str(tmp / "r")) as writer:
        pass
    writer.flush()


def case_writer_lowercase_compression(tf, tmp):
    return tf.io.TFRecordOptions("gzip")


def case_version_1_records(tf, tmp):
    old = tf.compat.v1.python_io
    options = old.TFRecordOptions(old.TFRecordCompressionType.GZIP)
    with old.TFRecordWriter(str(tmp / "r"), options) as writer:
        writer.write(b"a")
    found = list(old.tf_record_iterator(str(tmp / "r"), options))
    return found, old.TFRecordOptions.get_compression_type_string(options)


def case_dataset_writer(tf, tmp):
    source = tf.data.Dataset.range(3).map(tf.io.serialize_tensor)
    tf.data.experimental.TFRecordWriter(str(tmp / "r"), "GZIP").write(source)
    stored = tf.data.TFRecordDataset(str(tmp / "r"), "GZIP")
    return list(stored.map(lambda data: tf.io.parse_tensor(data, tf.int64)))


def case_cache_file(tf, tmp):
    source = tf.data.Dataset.range(3).map(lambda x: ({"b": tf.range(x), "a": x > 0}, "s"))
    cached = source.cache(str(tmp / "cache"))
    return list(cached), list(cached.padded_batch(2)), len(os.listdir(tmp)) > 0


def case_read_and_write_file(tf, tmp):
    tf.io.write_file(str(tmp / "new" / "f"), b"\x00\xff")
    names = tf.data.Dataset.from_tensors(str(tmp / "new" / "f"))
    found = tf.io.matching_files(str(tmp / "new" / "*"))
    return list(names.map(tf.io.read_file)), found.shape[0], names.map(tf.io.read_file).element_spec


def case_read_missing_file(tf, tmp):
    return tf.io.read_file(str(tmp / "absent"))


def case_gfile_reading(tf, tmp):
    name, _ = tree(tmp)
    with tf.io.gfile.GFile(name) as text, tf.io.gfile.GFile(name, "rb") as binary:
        first = text.readline(), text.tell(), text.readlines(), text.size()
        binary.seek(5)
        return first, binary.read(2), list(binary), binary.read()


def case_gfile_writing(tf, tmp):
    for mode, data in (("w", "\u00e9\n"), ("ab", b"x"), ("a", b"y"), ("ab", "z")):
        with tf.io.gfile.GFile(tmp / "f", mode) as file:
            file.write(data)
    return (tmp / "f").read_bytes()


def case_gfile_wrong_direction(tf, tmp):
    return tf.io.gfile.GFile(tree(tmp)[0]).write("a")


def case_gfile_missing(tf, tmp):
    return tf.io.gfile.GFile(str(tmp / "absent")).read()


def case_gfile_listing(tf, tmp):
    gfile, (name, _) = tf.io.gfile, tree(tmp)
    save(tmp / "d" / ".hidden", b"")
    walked = [(os.path.relpath(p, tmp), d, sorted(f)) for p, d, f in gfile.walk(str(tmp / "d"))]
    matches = sorted(os.path.relpath(p, tmp) for p in gfile.glob(str(tmp / "d" / "*")))
    flags = gfile.exists(name), gfile.exists(name + "x"), gfile.isdir(name), gfile.isdir(tmp)
    sizes = gfile.stat(name).length, gfile.stat(str(tmp)).is_directory
    return walked, matches, sorted(gfile.listdir(tmp / "d")), flags, sizes, gfile.join("a", "b")


def case_gfile_changes(tf, tmp):
    gfile, (first, second) = tf.io.gfile, tree(tmp)
    for make in (gfile.makedirs, gfile.makedirs, gfile.mkdir):
        make(str(tmp / "x" / "y"))
    gfile.copy(first, str(tmp / "x" / "c"))
    gfile.rename(second, str(tmp / "x" / "c"), overwrite=True)
    gfile.remove(first)
    gfile.rmtree(str(tmp / "d"))
    return sorted(str(p.relative_to(tmp)) for p in tmp.rglob("*")), (tmp / "x/c").read_bytes()


def case_gfile_copy_onto_file(tf, tmp):
    return tf.io.gfile.copy(*tree(tmp))


def case_gfile_remove_missing(tf, tmp):
    return tf.io.gfile.remove(str(tmp / "absent"))


def case_gfile_rmtree_missing(tf, tmp):
    return tf.io.gfile.rmtree(str(tmp / "absent"))


def case_gfile_listdir_missing(tf, tmp):
    return tf.io.gfile.listdir(str(tmp / "absent"))


def case_gfile_mkdir_without_parent(tf, tmp):
    return tf.io.gfile.mkdir(str(tmp / "a" / "b"))


def case_messages_pickle_and_name(tf, tmp):
    message = tf.train.Example(features={"feature": {"a": {"float_list": {"value": [0.5]}}}})
    return pickle.loads(pickle.dumps(message)) == message, message.DESCRIPTOR.full_name


def case_messages_as_text_and_json(tf, tmp):
    from google.protobuf import json_format, text_format

    text = (
        'feature_lists { feature_list { key: "a" value { feature { int64_list { value: 1 } } } } }'
    )
    message = text_format.Parse(text, tf.train.SequenceExample())
    return json_format.MessageToDict(message), message.SerializeToString()


def case_messages_from_tensors(tf, tmp):
    return str(tf.train.Int64List(value=tf.constant([1, 2]))), str(
        tf.train.FloatList(value=tf.constant([0.5]))
    )
