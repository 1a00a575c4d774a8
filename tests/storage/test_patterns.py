"""The set of files is right, or it is an error."""

import errno
import gzip
import json
import os
import warnings

import fsspec
import pytest
from flaky_store import FlakyFileSystem
from support import framed

import seqfeed as sf
from seqfeed.storage import object_store
from seqfeed.storage.patterns import find

pytestmark = pytest.mark.filterwarnings("error::seqfeed.DataWarning")


class Place:
    def __init__(self, root):
        self.root = root

    def put(self, *names, content=b"x\n"):
        for name in names:
            with fsspec.open(f"{self.root}/{name}", "wb") as stream:
                stream.write(content)

    def find(self, *patterns):
        found = find([f"{self.root}/{pattern}" for pattern in patterns])
        return [file.path.removeprefix(f"{self.root}/") for file in found]


@pytest.fixture(params=["disk", "url"])
def place(request, tmp_path):
    yield Place(str(tmp_path) if request.param == "disk" else "memory://bucket")
    fsspec.filesystem("memory").store.clear()


@pytest.mark.parametrize(
    "pattern", ["t", "t/", "t/*", "t/*/", "t/y=*", "t/**", "t/**/*", "*/*/*/p*"]
)
def test_partitions_are_found_without_the_folders_and_files_of_tools(place, pattern):
    data = ["t/y=1/_m=1/p.csv", "t/y=1/_m=2/p.csv", "t/y=2/_m=1/p.csv"]
    place.put(*data, "t/_SUCCESS", "t/_temporary/0/p.csv", "t/y=1/.staging/p.csv", "t/README.md")
    place.put("t/y=1/_m=1/p.csv.crc", "t/y=1/_m=1/p.tfindex", "t/y=1/_m=1/.p.csv.crc")
    assert place.find(pattern) == data


def test_a_pattern_that_spells_out_a_side_file_finds_it(place):
    place.put("_a.csv", "b.csv", "b.idx", "_temporary/c.csv")
    assert place.find("*.csv") == ["_a.csv", "b.csv"]
    assert place.find("*.idx", "_temp*/*") == ["b.idx", "_temporary/c.csv"]


def test_data_in_other_subfolders_is_an_error_until_the_pattern_decides(place):
    place.put("d/a.csv", "d/notes/README.md")
    assert place.find("d") == place.find("d/*") == ["d/a.csv"]
    place.put("d/more/deep/b.csv")
    for pattern in "d", "d/*":
        with pytest.raises(sf.DataError, match="subfolders, such as 'more'"):
            place.find(pattern)
    assert place.find("d/*.csv") == ["d/a.csv"]
    assert place.find("d/**/*") == ["d/a.csv", "d/more/deep/b.csv"]


def test_a_folder_that_a_glob_matches_stands_for_its_files(place):
    place.put("a.csv", "b.csv/part-0", "b.csv/_SUCCESS")
    assert place.find("*.csv") == place.find("**/*.csv") == ["a.csv", "b.csv/part-0"]


def test_brackets_are_letters_of_a_name_where_one_has_them(place):
    place.put("run[1]/a[2]-x", "run[1]/a2-x", "run1/b", "run2/c")
    assert place.find("run[1]/*") == ["run[1]/a2-x", "run[1]/a[2]-x"]
    assert place.find("run[1]/a[2]-*") == ["run[1]/a[2]-x"]
    assert place.find("run[12]/*") == ["run1/b", "run2/c"]


def test_overlapping_patterns_give_each_file_once_and_a_repeated_one_twice(place):
    place.put("a", "b")
    assert place.find("b", "*", "a*") == ["b", "a"]
    assert place.find("a", "b", "a") == ["a", "b", "a"]


def test_linked_folders_are_read_once_even_in_a_circle(tmp_path):
    place = Place(str(tmp_path))
    place.put("d/v2/a")
    (tmp_path / "d/latest").symlink_to("v2")
    (tmp_path / "d/v2/up").symlink_to("..")
    assert place.find("d/**/*") == ["d/v2/a"]
    assert place.find("d/v2/a", "d/latest/a") == ["d/v2/a"]


def test_a_link_that_is_matched_with_its_target_is_left_out(tmp_path):
    place = Place(str(tmp_path))
    place.put("d/b", "d/c")
    for target, name in [("d/c", "d/a"), ("d/b", "e")]:
        os.symlink(tmp_path / target, tmp_path / name)
    assert place.find("d") == place.find("d/*") == place.find("d", "e*") == ["d/b", "d/c"]
    assert place.find("d", "d") == ["d/b", "d/c"] * 2
    assert place.find("d/a*") == ["d/a"]
    assert place.find("d/a", "d/c") == ["d/a", "d/c"]
    assert place.find("d/a", "d/c*") == ["d/a"]


def test_a_link_in_another_partition_is_read(tmp_path):
    (place := Place(str(tmp_path))).put("d/day=1/a", "d/day=2/b")
    os.symlink(tmp_path / "d/day=1/a", tmp_path / "d/day=2/a")
    assert place.find("d") == ["d/day=1/a", "d/day=2/a", "d/day=2/b"]


@pytest.mark.parametrize("pattern", ["d", "d/day=*", "d/day=*/a", "d/*/a*", "d/**/a"])
def test_a_partition_whose_link_leads_nowhere_is_an_error(tmp_path, pattern):
    (place := Place(str(tmp_path))).put("d/day=1/a")
    os.symlink(tmp_path / "unmounted", tmp_path / "d/day=2")
    with pytest.raises(FileNotFoundError, match=r"link.*day=2"):
        place.find(pattern)
    assert place.find("d/day=1*/a") == ["d/day=1/a"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_equal_files_that_a_cache_keeps_once_are_all_read(tmp_path, link):
    place = Place(str(tmp_path))
    place.put("blob", "d/a")
    for name in ("d/b", "d/c"):
        link(tmp_path / "blob", tmp_path / name)
    assert place.find("d") == ["d/a", "d/b", "d/c"]


def test_a_set_of_names_has_one_order(tmp_path):
    paths = sf.write(tmp_path / "a", [b"%d" % n for n in range(9)], shards=9)
    assert list(sf.read_records(set(paths))) == [b"%d" % n for n in range(9)]


@pytest.mark.parametrize("pattern", ["d", "d/*", "d/a*.csv", "**/*"])
@pytest.mark.parametrize("lost", range(3))
def test_a_missing_shard_is_named(place, pattern, lost):
    place.put(*(f"d/a-0000{n}-of-00003.csv" for n in range(3) if n != lost))
    with pytest.raises(FileNotFoundError, match=f"1 of the 3 shards.*d/a-0000{lost}-of-00003.csv"):
        place.find(pattern)


def test_some_shards_can_be_asked_for(place):
    names = [f"a-0000{n}-of-00004" for n in range(4)]
    place.put(*names[:3])
    assert place.find(*names[::2]) == place.find("a-0000[02]-*") == names[::2]
    assert place.find(names[1]) == place.find("*-00001-of-*") == [names[1]]


def test_other_writers_whole_sets_are_accepted(place):
    place.put("one/a-0001-of-0002", "one/a-0002-of-0002", "n0/a-00000-of-00002")
    place.put("n1/a-00001-of-00002", *(f"hub/a-0000{n}-of-00002-{str(n) * 16}.pq" for n in (0, 1)))
    assert [len(place.find(pattern)) for pattern in ("one", "n*/*", "hub")] == [2, 2, 2]


def test_shards_of_two_writes_are_refused_unless_both_are_named(place):
    names = ["a-00000-of-00001", "a-00000-of-00002", "a-00001-of-00002"]
    place.put(*names)
    with pytest.raises(sf.DataError, match="two different writes"):
        place.find("a*")
    assert place.find("a@2") == names[1:]
    with warnings.catch_warnings(action="ignore"):
        assert place.find(*names) == names


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_an_emptied_shard_is_an_error_but_one_that_got_no_record_is_not(place, suffix):
    sf.write(f"{place.root}/few/a{suffix}", [b"1", b"2"], shards=3)
    assert len(place.find("few")) == 3
    paths = sf.write(f"{place.root}/d/a{suffix}", [b"x"] * 6, shards=3)
    place.put(f"d/a-00002-of-00003{suffix}", content=b"")
    for files in f"{place.root}/d", f"{place.root}/d/a@3{suffix}", paths:
        with pytest.raises(sf.DataError, match=r"a-00002-of-00003.*(is empty|no bytes)"):
            sf.read_records(files)
    assert len(list(sf.read_records(paths[:2]))) == 4


@pytest.mark.parametrize(
    ("name", "cause"), [("a.csv.gz", "come twice"), ("b.csv.part", "still being written")]
)
def test_leftovers_of_copying_are_errors(place, name, cause):
    place.put("d/a.csv", f"d/{name}")
    with pytest.raises(sf.DataError, match=f"{name}: .*{cause}"):
        place.find("d")


@pytest.mark.parametrize("pattern", ["*/a", "**/*", "day=*", ""])
def test_a_failed_listing_is_retried_and_a_forbidden_one_is_an_error(monkeypatch, pattern):
    monkeypatch.setattr(object_store, "FIRST_PAUSE_SECONDS", 0.0001)
    FlakyFileSystem.reset()
    FlakyFileSystem.objects = {f"b/day={n}/a": b"x" for n in range(3)}
    failures = [ConnectionError()]

    def fault(*request):
        if request == ("ls", "b/day=1") and failures:
            raise failures.pop()

    monkeypatch.setattr(FlakyFileSystem, "fault", fault)
    assert (len(find(f"flaky://b/{pattern}")), failures) == (3, [])
    failures.append(PermissionError())
    with pytest.raises(PermissionError, match="flaky://b/day=1"):
        find(f"flaky://b/{pattern}")


def test_a_forbidden_folder_on_a_disk_is_an_error(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):  # Permissions would not stop the superuser.
        if path.endswith("/b"):
            raise PermissionError(errno.EACCES, "denied", path)
        return real(path)

    Place(str(tmp_path)).put("a/x", "b/x")
    with monkeypatch.context() as patch, pytest.raises(PermissionError):
        patch.setattr(os, "scandir", scandir)
        find(tmp_path / "*/x")


def commit(place, number, *actions):
    text = "".join(json.dumps(action) + "\n" for action in actions)
    place.put(f"t/_delta_log/{number:020}.json", content=text.encode())


@pytest.mark.parametrize("pattern", ["t", "t/**/*.parquet", "t/k=a b", "t/*/p*", "**/*"])
def test_a_delta_table_gives_the_files_that_its_log_keeps(place, pattern):
    place.put(*(f"t/k=a b/p{name}.parquet" for name in ("old", "new", "failed")))
    old, new = ({"path": f"k=a%20b/p{name}.parquet"} for name in ("old", "new"))
    commit(place, 0, {"add": old})
    commit(place, 1, {"remove": old}, {"add": new})
    assert place.find(pattern) == ["t/k=a b/pnew.parquet"]


@pytest.mark.parametrize(
    ("number", "action", "cause"),
    [
        (1, {"add": {"path": "k=1/lost.parquet"}}, "names what is missing"),
        (1, {"add": {"path": "a.parquet", "deletionVector": {"cardinality": 1}}}, "deletion"),
        (1, {"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "mapping"),
        (1, {"protocol": {"readerFeatures": ["future"]}}, "future"),
        (7, {}, "commits are gone"),
    ],
)
def test_a_delta_table_that_cannot_be_read_rightly_is_refused(place, number, action, cause):
    place.put("t/a.parquet")
    commit(place, 0, {"add": {"path": "a.parquet"}})
    commit(place, number, action)
    with pytest.raises((sf.DataError, FileNotFoundError), match=f"Delta table.*{cause}"):
        place.find("t")


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("a", b"\x28\xb5\x2f\xfd" + b"\1" * 9 + framed([b"stored"]), "Zstandard"),
        ("a", b"a".ljust(257, b"\0") + b"ustar".ljust(255, b"\0") + framed([b"x"]), "tar"),
        ("a", gzip.compress(b"Obj\1" + b"\2" * 20), "Avro"),
        ("a.tfrecord.snappy", b"\0\0\1\0\0\0\0\x40" + b"\1" * 20, "Snappy"),
    ],
)
def test_another_format_is_named_and_never_skipped_as_damage(tmp_path, name, content, what):
    (path := tmp_path / name).write_bytes(content)
    records = sf.read_records(path, on_damage="skip")
    for action in lambda: list(records), records.indexed, lambda: sf.count(path, on_damage="skip"):
        with pytest.raises(sf.DataError, match=f"not a TFRecord file: it is .*{what}"):
            action()
    assert what in sf.verify(path).files[0].other_format


@pytest.mark.parametrize(
    ("mark", "kind"), [("t/metadata/v1.metadata.json", "Iceberg"), ("t/data/.hoodie/x", "Hudi")]
)
def test_other_tables_with_versions_are_refused(place, mark, kind):
    place.put("t/data/k=1/a.parquet", mark)
    with pytest.raises(sf.DataError, match=kind):
        place.find("t/data")


@pytest.mark.parametrize("other", ["a-00000-of-00001.csv", "a-00000-of-00001.csv.gz", "a.csv.xz"])
def test_one_name_in_two_forms_is_an_error_unless_both_are_named(place, other):
    place.put("d/a.csv.gz", "d/b.csv", f"d/{other}")
    with pytest.raises(sf.DataError, match="come twice"):
        place.find("d")
    assert len(place.find("d/a.csv.gz", f"d/{other}")) == 2


def test_a_folder_with_only_subfolders_says_so(tmp_path):
    sf.write(tmp_path / "train/a.tfrecord", [{"user": "a"}])
    with pytest.raises(FileNotFoundError, match="subfolders"):
        sf.read(tmp_path)
