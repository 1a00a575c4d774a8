"""What the readers and writers do beyond the cases recorded from TensorFlow."""

import subprocess
import sys
import threading

import pytest

import seqfeed as sf
import seqfeed.tf as tf


def read(dataset):
    return list(dataset.as_numpy_iterator())


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_many_records_come_back_through_both_interfaces(tmp_path, compression):
    records = [b"%d" % n * (n % 50) for n in range(20_000)]
    with tf.io.TFRecordWriter(tmp_path / "r", compression) as writer:
        for record in records:
            writer.write(record)
    assert read(tf.data.TFRecordDataset(tmp_path / "r", compression)) == records
    assert list(sf.read_records(tmp_path / "r")) == records


def test_threads_may_share_a_writer(tmp_path):
    with tf.io.TFRecordWriter(tmp_path / "r") as writer:
        threads = [
            threading.Thread(
                target=lambda n=n: [writer.write(bytes([n]) * 999) for _ in range(500)]
            )
            for n in range(3)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert sorted(sf.read_records(tmp_path / "r")) == [
        bytes([n]) * 999 for n in range(3) for _ in range(500)
    ]


def test_a_writer_left_open_is_finished_at_exit_and_tensorflow_is_not_imported(tmp_path):
    program = (
        "import sys, seqfeed.tf as tf; w = tf.io.TFRecordWriter(sys.argv[1], 'GZIP'); "
        "w.write(b'a'); assert 'tensorflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "r"], check=True)
    assert list(sf.read_records(tmp_path / "r")) == [b"a"]


def test_urls_work_wherever_paths_do(tmp_path):
    folder, gfile = f"memory://{tmp_path.name}", tf.io.gfile
    with tf.io.TFRecordWriter(f"{folder}/a.gz", "GZIP") as writer:
        writer.write(b"one")
    gfile.copy(f"{folder}/a.gz", f"{folder}/b.gz")
    gfile.rename(f"{folder}/b.gz", f"{folder}/c.gz")
    assert gfile.listdir(folder) == ["a.gz", "c.gz"]
    names = tf.data.Dataset.list_files(f"{folder}/*.gz")
    assert read(tf.data.TFRecordDataset(names)) == [b"one", b"one"]
    gfile.rmtree(folder)
    assert not gfile.exists(f"{folder}/a.gz")


def test_ignore_errors_passes_over_a_missing_file_and_can_say_so(tmp_path):
    paths = [sf.write(tmp_path / name, [name.encode()])[0] for name in "ab"]
    dataset = tf.data.TFRecordDataset([paths[0], str(tmp_path / "absent"), paths[1]])
    with pytest.warns(sf.DataWarning, match="left out.*absent"):
        assert read(dataset.ignore_errors(log_warning=True)) == [b"a", b"b"]


def test_damage_names_the_file_and_the_record(tmp_path):
    sf.write(tmp_path / "r", [b"a", b"b"])
    (tmp_path / "r").write_bytes((tmp_path / "r").read_bytes()[:-1])
    with pytest.raises(tf.errors.DataLossError, match=r"r, record 1 \(byte 17\)"):
        read(tf.data.TFRecordDataset(tmp_path / "r"))


def test_a_cache_file_spares_the_next_program_its_work(tmp_path):
    seen = []

    def make():
        numbers = tf.data.Dataset.range(3)
        noted = numbers.map(
            lambda n: tf.numpy_function(lambda v: seen.append(v) or v, [n], tf.int64)
        )
        return noted.map(lambda n: tf.reshape(n, [])).cache(str(tmp_path / "cache"))

    assert read(make()) == read(make()) == seen == [0, 1, 2]


def test_old_gfile_names_take_their_old_arguments(tmp_path):
    tf.gfile.MakeDirs(dirname=str(tmp_path / "d"))
    with tf.gfile.Open(str(tmp_path / "d" / "a"), "w") as file:
        file.write("text")
    tf.compat.v1.gfile.Rename(oldname=str(tmp_path / "d" / "a"), newname=str(tmp_path / "b"))
    assert tf.read_file(str(tmp_path / "b")).numpy() == b"text"


def test_contrib_transformations_run():
    numbers, old = tf.data.Dataset.range(5), tf.contrib.data
    windows = numbers.apply(old.sliding_window_batch(3, window_shift=2))
    assert [x.tolist() for x in read(windows)] == [[0, 1, 2], [2, 3, 4]]
    pairs = numbers.apply(old.batch_and_drop_remainder(2))
    assert [x.tolist() for x in read(pairs)] == [[0, 1], [2, 3]]
    assert read(pairs.apply(old.unbatch())) == [0, 1, 2, 3]


def test_mistakes_are_named():
    with pytest.raises(AttributeError, match="no option 'determinstic'"):
        tf.data.Options().determinstic = False
    with pytest.raises(AttributeError, match=r"does not have tf\.data\.Dataset\.snapshot"):
        _ = tf.data.Dataset.range(1).snapshot
    with pytest.raises(TypeError, match=r"Dataset is needed, not Tensor"):
        tf.data.Dataset.range(1).flat_map(lambda x: x)
    with pytest.raises(TypeError, match="cannot pad a component of uint8"):
        tf.data.Dataset.from_tensors(tf.zeros([1], tf.uint8)).padded_batch(1, padding_values=-1)


def test_csv_records_may_span_lines_and_pieces_of_a_large_file(tmp_path):
    (tmp_path / "t.csv").write_bytes(
        b"".join(b'%d,"a\r\n%b"\r\n' % (n, b"z" * 999) for n in range(3000))
    )
    rows = read(tf.data.experimental.CsvDataset(tmp_path / "t.csv", [tf.int32, tf.string]))
    assert rows == [(n, b"a\r\n" + b"z" * 999) for n in range(3000)]
    (tmp_path / "t.csv").write_bytes(b'1,"open\n2,b\n')
    with pytest.raises(tf.errors.InvalidArgumentError, match="ends within a quoted field"):
        read(tf.data.experimental.CsvDataset(tmp_path / "t.csv", [0, ""]))
