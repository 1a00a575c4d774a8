"""What earlier releases stored still opens: gzip members, indexes and saved positions."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import resumed, values

import seqfeed as sf
from seqfeed.records import index
from seqfeed.storage.files import File

SAMPLES = Path(__file__).parent / "samples"
RECORDS = SAMPLES / "members-v1.tfrecord.gz"
ROWS = [{"n": n, "seq": list(range(n % 4))} for n in range(24)]
SCHEMA = {"n": sf.Fixed("int64"), "seq": sf.Seq("int64")}

# Together these have every kind of stage state.
RECIPES = {
    "files": lambda ds: ds.skip(1).shard(2, 1).take(10).map(dict).repeat(2).prefetch(),
    "permuted": lambda ds: ds.shuffle(seed=1).padded_batch(2, max_length=9, fill={"seq": -1}),
    "unseeded": lambda ds: ds.shuffle().transform(n=abs).cache(),
    "buffers": lambda ds: ds.shuffle(4, seed=2, chunks=True).filter(len).shuffle(99, seed=3),
    "splits": lambda ds: ds.split([0.8, 0.2])[0].split([0.8, 0.2], key="n")[0],
    "combined": lambda ds: sf.mix([ds.take(3).concatenate(ds), ds], [2, 1], seed=4).zip(ds),
    "nested": lambda ds: ds.interleave(lambda r: sf.from_slices(r["seq"]), 3, 2).batch(5).unbatch(),
    "ranks": lambda ds: ds.indexed().take(22).batch(3).distribute(1, 2),
    "generator": lambda _: sf.from_generator(lambda: range(9)),
    "by length": lambda ds: ds.batch_by_length(3),
    "packed": lambda ds: ds.map(lambda row: {"seq": row["seq"]}).pack(4),
}


def test_gzip_members(tmp_path):
    assert values(sf.read(RECORDS)) == ROWS
    data = RECORDS.read_bytes()
    (tmp_path / "cut").write_bytes(data[: data.rindex(b"\x1f\x8b\x08\x04")])
    with pytest.raises(sf.DamageError, match="last gzip member is missing"):
        list(sf.read(tmp_path / "cut"))


def test_index():
    data = np.frombuffer((SAMPLES / "members-v1.index").read_bytes(), np.uint8)
    file = File.at(RECORDS)
    size, _, digest = file.fingerprint()
    stored, fresh = index.parse(data, file, [size, "0", digest]), index.open_index(file, skip=False)
    assert (len(stored), stored.content, stored.codec) == (24, fresh.content, "gzip")
    for name in ("starts", "ends", "anchors"):
        assert np.array_equal(getattr(stored, name), getattr(fresh, name))


@pytest.mark.parametrize("name", RECIPES)
def test_saved_positions(name, tmp_path):
    stored = json.loads((SAMPLES / "states-v1.json").read_text())[name]
    dataset = RECIPES[name](sf.read(shutil.copy(RECORDS, tmp_path), SCHEMA))
    assert json.loads(json.dumps(values(resumed(dataset, stored["state"])))) == stored["rest"] != []


NEWER_RECIPES = {
    "content": lambda ds: ds.split([0.8, 0.2])[0].split([0.8, 0.2], key="n")[0].shuffle(seed=1),
    "draws": lambda ds: ds.random_map(lambda row, rng: rng.integers(99), seed=1),
    "by length": lambda ds: ds.repeat(2).batch_by_length(3),
}


@pytest.mark.parametrize("name", NEWER_RECIPES)
def test_saved_positions_of_version_2(name, tmp_path):
    stored = json.loads((SAMPLES / "states-v2.json").read_text())[name]
    dataset = NEWER_RECIPES[name](sf.read(shutil.copy(RECORDS, tmp_path), SCHEMA))
    assert values(resumed(dataset, stored["state"])) == stored["rest"] != []


def test_content_hashes(tmp_path, cache_folder):
    assert len(sf.read(shutil.copy(RECORDS, tmp_path)).split([0.5, 0.5])[0].indexed()) < 24
    [made] = cache_folder.glob("*.hashes")
    assert made.read_bytes() == (SAMPLES / "members-v1.hashes").read_bytes()
