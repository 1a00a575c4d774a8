"""One real cluster of two nodes on loopback, shared by all these tests."""

import os
import runpy
import signal
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import s3_server

import seqfeed as sf

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    settings = {
        **s3_server.ENVIRONMENT,
        "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
        "SEQFEED_CACHE": str(tmp_path_factory.mktemp("cache")),
    }
    loopback_only = runpy.run_path(EXAMPLES / "local_ray.py")["loopback_only"]
    with loopback_only(), pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        ray = pytest.importorskip("ray")
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 200 << 20}
        nodes = Cluster()
        try:
            nodes.add_node(**node, include_dashboard=False)
            nodes.add_node(**node)
            ray.init(nodes.address, _node_ip_address="127.0.0.1", log_to_driver=False)
            nodes.wait_for_nodes()
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()


@pytest.fixture
def ray(cluster):
    import ray

    import seqfeed.ray  # noqa: F401

    return ray


def clips(count):
    return [
        {
            "id": n,
            "title": f"clip number {n % 7} é",
            "tags": ["a", "b", "c"][: n % 4],
            "frames": [[n + 0.5, step] for step in range(n % 3)],
            "clicks": [list(range(step)) for step in range(n % 4)],
        }
        for n in range(count)
    ]


LISTS = ["frames", "clicks"]


def records(files, **options):
    return Counter(sf.read_records(files, **options))


def test_ranges_small_files_and_compressed_files_give_every_record_once(ray, tmp_path):
    [inner] = sf.write(tmp_path / ".inner", [{"id": -1, "blob": b""}] * 4000)
    frames = Path(inner).read_bytes()
    rows = [{"id": n, "blob": b"x" * 200 if n % 1000 else frames} for n in range(6000)]
    sf.write(tmp_path / "large", rows[:5000])
    sf.write(tmp_path / "small", rows[5000:5500], shards=3)
    noise = [{**row, "blob": os.urandom(2000)} for row in rows[5500:]]
    sf.write(tmp_path / "packed-without-a-suffix", noise, compression="gzip")
    sf.write(tmp_path / "empty", [])
    dataset = sf.ray.read(tmp_path, split_bytes=300_000).materialize()
    assert dataset.num_blocks() >= 6
    assert sorted(dataset.take_all(), key=lambda row: row["id"]) == rows[:5500] + noise


@pytest.mark.parametrize("feature_lists", [[], LISTS])
def test_both_message_kinds_are_rewritten_byte_for_byte(ray, tmp_path, feature_lists):
    rows = [{k: v for k, v in row.items() if feature_lists or k not in LISTS} for row in clips(300)]
    sf.write(tmp_path / "in/a", rows, shards=3, feature_lists=feature_lists)
    expected = sf.write(tmp_path / "local", sf.read(tmp_path / "in"), feature_lists=feature_lists)
    dataset = sf.ray.read(tmp_path / "in", text=["title"], override_num_blocks=3)
    assert str(dataset.schema().base_schema.field("title").type) == "large_string"
    paths = sf.ray.write(tmp_path / "out/a.tfrecord.gz", dataset, feature_lists=feature_lists)
    assert paths == [f"{tmp_path}/out/a-0000{i}-of-00003.tfrecord.gz" for i in range(3)]
    assert sorted(map(str, (tmp_path / "out").iterdir())) == paths
    assert records(paths) == records(expected)


def test_columns_that_are_not_selected_are_not_decoded(ray, tmp_path):
    sf.write(tmp_path / "a", [{"a": 1, "b": 2, "bad": 3}, {"a": 4, "b": 5, "bad": 6}])
    schema = {"a": sf.Fixed("int64"), "b": sf.Fixed("int64"), "bad": sf.Fixed("bytes")}
    options = {"override_num_blocks": 1}
    dataset = sf.ray.read(tmp_path, schema, **options)
    chosen = sf.ray.read(tmp_path, schema, columns=["b", "a"], **options)
    for each in (chosen, dataset.select_columns(["b", "a"])):
        assert [list(row.items()) for row in each.take_all()] == [
            [("b", 2), ("a", 1)],
            [("b", 5), ("a", 4)],
        ]
    assert dataset.count() == 2
    with pytest.raises(Exception, match=r"record 0 \(byte 0\): 'bad' should hold bytes"):
        dataset.take_all()
    with pytest.raises(sf.SchemaError, match="no column 'c'"):
        dataset.select_columns(["a", "c"]).take_all()


def test_damage_is_an_error_or_is_skipped(ray, tmp_path):
    [path] = sf.write(tmp_path / "a", [{"id": n} for n in range(100)])
    data = bytearray(Path(path).read_bytes())
    data[len(data) * 3 // 4 + 14] ^= 1
    Path(path).write_bytes(data)
    with pytest.raises(Exception, match=r"record 75 .*checksum"):
        sf.ray.read(path, split_bytes=len(data) // 2).take_all()
    ids = sorted(row["id"] for row in sf.ray.read(path, on_damage="skip").take_all())
    assert ids == [n for n in range(100) if n != 75]


def test_mistakes_show_before_any_task_runs(ray, tmp_path):
    sf.write(tmp_path / "other", [b"\xff not a message"])
    with pytest.raises(sf.SchemaError, match="not an Example"):
        sf.ray.read(tmp_path / "other")
    sf.write(tmp_path / "a", [{"label": 1}], shards=2)
    with pytest.raises(sf.SchemaError, match="Did you mean 'label'"):
        sf.ray.read(tmp_path / "a@2", {"lable": sf.Seq("int64")})
    with pytest.raises(sf.SchemaError, match="cannot be text"):
        sf.ray.read(tmp_path / "a@2", text=["label"])
    with pytest.raises(FileExistsError, match="overwrite=True"):
        sf.ray.write(tmp_path / "a", sf.ray.read(tmp_path / "a@2"))
    with pytest.raises(ValueError, match="TFRecord bytes"):
        sf.ray.write(tmp_path / "b.csv", sf.ray.read(tmp_path / "a@2"))


def test_checkpoints_are_refused_since_a_failed_job_keeps_no_rows(ray, tmp_path):
    from ray.data.checkpoint import CheckpointConfig

    data = ray.data.range(4)
    data.context.checkpoint_config = CheckpointConfig("id", str(tmp_path / "checkpoints"))
    with pytest.raises(ValueError, match="checkpoint_config"):
        sf.ray.write(tmp_path / "out" / "a", data)
    assert not (tmp_path / "out").exists()
    data.context.checkpoint_config = None
    assert len(list(sf.read(sf.ray.write(tmp_path / "out" / "a", data)))) == 4


def test_a_copy_keeps_sequences_of_vectors(ray, tmp_path):
    source = sf.write(tmp_path / "a", [{"xy": [[1, 2], [3, 4]]}], feature_lists=["xy"])
    assert records(sf.ray.write(tmp_path / "b", sf.ray.read(source))) == records(source)


@pytest.mark.parametrize("batch_format", ["pyarrow", "numpy", "pandas"])
def test_column_functions_work_in_map_batches(ray, tmp_path, batch_format):
    rows = [{k: row[k] for k in ("id", "title", "tags")} for row in clips(20)]
    local = sf.read(sf.write(tmp_path / "a", rows))
    functions = {
        "id": sf.HashBuckets(1000),
        "title": sf.Tokenizer.train(local, "title", vocab_size=60),
        "tags": sf.Vocabulary(["b", "a"]),
    }
    dataset = sf.ray.read(tmp_path, override_num_blocks=1)
    mapped = dataset.map_batches(sf.ray.Transform(**functions), batch_format=batch_format)
    expected = [{k: v.tolist() for k, v in row.items()} for row in local.transform(**functions)]
    assert [
        {k: np.asarray(v).tolist() for k, v in row.items()} for row in mapped.take_all()
    ] == expected
    assert expected[3]["tags"] == [3, 2, 1]


def test_batches_are_padded_for_torch(ray, tmp_path):
    sf.write(tmp_path / "a", [{"id": n, "items": [7, 8, 9][:n]} for n in range(4)])
    dataset = sf.ray.read(tmp_path, override_num_blocks=1).materialize()
    pad = sf.ray.PadBatch(max_length=2, keep="last", side="left", fill=-1, device="cpu")
    for source in (dataset, dataset.select_columns(["items"])):
        [batch] = source.iter_torch_batches(batch_size=4, collate_fn=pad)
        assert batch["items"].values.tolist() == [[-1, -1], [-1, 7], [7, 8], [8, 9]]
        assert batch["items"].lengths.tolist() == [0, 1, 2, 2]
        assert batch["items"].mask.tolist()[1] == [False, True]
    from seqfeed.torch import rows

    assert rows.read(batch, "items", batch["items"].mask.device).lengths.tolist() == [0, 1, 2, 2]


def test_nulls_tensors_and_untyped_lists_are_written_as_on_one_machine(ray, tmp_path):
    import pyarrow as pa

    rows = [{"x": None, "y": [], "z": "a"}, {"x": 1, "y": [], "z": None}]
    paths = sf.ray.write(f"{tmp_path}/nulls/", ray.data.from_arrow(pa.Table.from_pylist(rows)))
    assert paths == [f"{tmp_path}/nulls/part-00000-of-00001.tfrecord"]
    assert records(paths) == records(sf.write(tmp_path / "a", rows))

    def tensors(_):
        uneven = np.array([np.ones((1, 2), int), np.ones((3, 2), int)], object)
        return {"even": np.arange(12).reshape(2, 3, 2), "uneven": uneven}

    names = ["even", "uneven"]
    dataset = ray.data.range(1, override_num_blocks=1).map_batches(tensors)
    paths = sf.ray.write(tmp_path / "tensors", dataset, feature_lists=names)
    assert records(paths) == records(sf.write(tmp_path / "b", tensors(0), feature_lists=names))


def test_a_failed_job_keeps_the_old_shards_and_a_good_one_replaces_them_all(ray, tmp_path):
    old = sf.write(tmp_path / "a", [{"id": -1}] * 5, shards=5)

    def fail_late(batch):
        assert batch["id"][0] < 2, "bad batch"
        return batch

    def change_type(batch):
        return {"id": batch["id"] / 2 if batch["id"][0] else batch["id"]}

    source = ray.data.range(3, override_num_blocks=3)
    for function, message in [(fail_late, "bad batch"), (change_type, "int64 in one block")]:
        with pytest.raises(Exception, match=message):
            sf.ray.write(tmp_path / "a", source.map_batches(function), overwrite=True)
        assert sorted(map(str, tmp_path.iterdir())) == old
    sf.ray.write(tmp_path / "a", source, overwrite=True)
    assert sorted(row["id"] for row in sf.read(tmp_path)) == [0, 1, 2]
    [empty] = sf.ray.write(tmp_path / "a", source.filter(lambda _: False), overwrite=True)
    assert [(str(path), path.stat().st_size) for path in tmp_path.iterdir()] == [(empty, 0)]


def rewrite_while_a_worker_is_killed(ray, source, target, signs, unfinished, **options):
    """One task stops after some of its blocks have gone to its writer, and is killed there."""

    def stall_once(batch):
        (signs / ray.get_runtime_context().get_node_id()).touch()
        if 3999 in batch["id"].to_pylist() and not (signs / "victim").exists():
            (signs / "next").write_text(str(os.getpid()))
            (signs / "next").rename(signs / "victim")
            time.sleep(120)
        return batch

    killed, over = [], threading.Event()

    def kill():
        while not over.wait(0.05):
            if (signs / "victim").exists():
                killed.append(unfinished())
                os.kill(int((signs / "victim").read_text()), signal.SIGKILL)
                return

    signs.mkdir()
    dataset = sf.ray.read(source, override_num_blocks=4, split_bytes=None, **options)
    dataset.context.target_max_block_size = 1 << 20
    dataset = dataset.map_batches(stall_once, batch_format="pyarrow", batch_size=None)
    threading.Thread(target=kill, daemon=True).start()
    try:
        paths = sf.ray.write(target, dataset, **options)
    finally:
        over.set()
    assert killed == [True]
    assert len(list(signs.iterdir())) == 1 + 2  # Both nodes took part.
    return paths


def wide_rows():
    return [{"id": n, "blob": b"%04d" % n * 2500} for n in range(4000)]


def test_a_worker_that_is_killed_loses_and_repeats_nothing(ray, tmp_path):
    source = sf.write(tmp_path / "in", wide_rows(), shards=4)

    def unfinished():
        return any(path.stat().st_size for path in tmp_path.glob("out/.*/.3-*.partial"))

    target, signs = tmp_path / "out/a", tmp_path / "signs"
    paths = rewrite_while_a_worker_is_killed(ray, source, target, signs, unfinished)
    assert sorted(map(str, (tmp_path / "out").iterdir())) == paths
    assert records(paths) == records(source)


def test_the_same_holds_on_s3_where_no_upload_is_left_open(ray, tmp_path):
    s3fs = pytest.importorskip("s3fs")
    with s3_server.running_server(tmp_path) as port:
        options = {"storage_options": s3_server.options_for(port) | {"default_block_size": 5 << 20}}
        source = sf.write("s3://tests/in/a", wide_rows(), shards=4, **options)
        client = s3fs.S3FileSystem(**options["storage_options"], use_listings_cache=False)
        target, signs = "s3://tests/out/a", tmp_path / "signs"

        def unfinished():
            return any("/3-" in each["Key"] for each in client.list_multipart_uploads("tests"))

        paths = rewrite_while_a_worker_is_killed(ray, source, target, signs, unfinished, **options)
        assert [f"s3://{name}" for name in client.find("tests/out")] == paths
        assert client.list_multipart_uploads("tests") == []
        assert records(paths, **options) == records(source, **options)
        divided = sf.ray.read(source[0], split_bytes=3_000_000, columns=["id"], **options)
        assert sorted(row["id"] for row in divided.take_all()) == list(range(0, 4000, 4))


def test_the_example_makes_the_same_records_as_one_machine(
    ray, cluster, tmp_path, monkeypatch, capsys
):
    sf.write(tmp_path / "in/a", clips(500), shards=2, feature_lists=LISTS)
    script = str(EXAMPLES / "ray_tokenize.py")
    arguments = ["in", "out/a.gz", "--column", "title", "--check", "--feature-lists", *LISTS]
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setenv("RAY_ADDRESS", cluster.address)
    monkeypatch.setattr(sys, "argv", [script, *arguments])
    runpy.run_path(script, run_name="__main__")
    assert "all 500 records are the same as on one machine" in capsys.readouterr().out
    tokenizer = sf.Tokenizer("out/a.gz.tokenizer.json")
    assert next(iter(sf.read("out/a-*")))["title"][0] == tokenizer.start_id
