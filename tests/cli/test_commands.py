"""head, cat, count, verify, repair, index and cache."""

import fcntl
import json
import os
from pathlib import Path

import numpy as np
import pytest

import seqfeed as sf


@pytest.fixture
def damaged():
    """Ten frames of 24 bytes: the third has a wrong byte, and the last is cut."""
    sf.write("bad.tfrecord", [b"record %d" % i for i in range(10)])
    data = bytearray(Path("bad.tfrecord").read_bytes()[:-5])
    data[48 + 14] ^= 1
    Path("bad.tfrecord").write_bytes(data)
    return bytes(data)


def test_cat_writes_strict_json_that_cannot_steer_a_terminal(run):
    rows = [
        {
            "f": [1.0, 0.1, np.nan, -np.inf],
            "id": -(2**63),
            "s": [b"\xff\x00", 'é"\n\x1b\x9b\u202e'],
        },
        {"f": [], "id": 2},
    ]
    sf.write("a.tfrecord", [{**row, "steps": [[1], []]} for row in rows], feature_lists=["steps"])
    assert run("cat", "a.tfrecord").stdout.splitlines() == [
        '{"f":[1.0,0.1,{"$float":"NaN"},{"$float":"-Infinity"}],"id":-9223372036854775808,'
        r'"s":[{"$base64":"/wA="},"é\"\n\u001b\u009b\u202e"],"steps":[[1],[]]}',
        '{"f":[],"id":2,"steps":[[1],[]]}',
    ]
    run("convert", "a.tfrecord", "a.parquet")
    second = json.loads(run("cat", "a.parquet").stdout.splitlines()[1])
    assert second == {"f": [], "id": 2, "s": None, "steps": [[1], []]}
    assert run("head", "-n1", "a.parquet").stdout == run("head", "-n1", "a.tfrecord").stdout


def test_cat_prints_records_that_contradict_each_other(run):
    for name, value in (("a", 1), ("b", "x")):
        sf.write(f"{name}.tfrecord", [{"x": value}])
    sf.write("c.tfrecord", [b"plain text"])
    assert run("cat", ".").stdout == '{"x":1}\n{"x":"x"}\n{"$record":"plain text"}\n'


def test_head_stops_before_damage_and_cat_after_the_whole_records(run, damaged):
    two = '{"$record":"record 0"}\n{"$record":"record 1"}\n'
    assert run("head", "-n", 2, "bad.tfrecord").stdout == two
    assert run("head", "-n", 0, "bad.tfrecord").stdout == ""
    result = run("cat", "bad.tfrecord", status=1)
    assert result.stdout == two and "record 2 (byte 48)" in result.stderr
    assert run("cat", "bad.tfrecord", "--skip-damage").stdout.count("\n") == 8


def test_count_gives_a_bare_number_or_each_file(run, damaged):
    sf.write("a.gz", [b"x"] * 11, shards=2)
    assert run("count", "a@2.gz").stdout == "11\n"
    each = " 6 a-00000-of-00002.gz\n 5 a-00001-of-00002.gz\n11 total\n"
    assert run("count", "a*", "--each").stdout == each
    assert json.loads(run("count", "a*", "--json").stdout)["files"][1]["records"] == 5
    assert run("count", "bad.tfrecord", status=1).stdout == ""
    skipped = run("count", "bad.tfrecord", "--skip-damage")
    assert (skipped.stdout, skipped.stderr.count("warning")) == ("8\n", 2)


def test_verify_lists_every_range(run, damaged):
    sf.write("good.tfrecord", [b"x"])
    assert run("verify", "good.tfrecord").stdout == "OK: 1 record in 1 file\n"
    lines = run("verify", ".", status=1).stdout.splitlines()
    assert lines[0].startswith("bad.tfrecord: bytes 48 to 72, record 2: the checksum")
    assert lines[2].startswith("DAMAGED: 2 damaged ranges (43 B) in 1 of 2 files")
    report = json.loads(run("verify", ".", "--json", status=1).stdout)
    assert [(each["start"], each["end"]) for each in report["damage"]] == [(48, 72), (216, 235)]
    assert (report["records"], [file["ok"] for file in report["files"]]) == (9, [False, True])


def test_verify_says_what_another_kind_of_file_is(run, damaged):
    Path("a.csv").write_text("user,n\nann,1\n")
    assert run("verify", "a.csv", status=1).stdout.splitlines() == [
        "a.csv: this is not a TFRecord file: it is CSV "
        "(describe, head, cat and convert read tables)",
        "NOT TFRECORD: 1 of 1 file",
    ]
    run("convert", "a.csv", "a.parquet")
    said = run("verify", ".", status=1).stdout
    assert "it is Parquet" in said and "2 damaged ranges (43 B) in 1 of 3 files" in said
    assert said.endswith("NOT TFRECORD: 2 of 3 files\n")


def test_repair_convert_and_index_print_json(run, damaged):
    def printed(*arguments):
        return json.loads(run(*arguments, "--json").stdout)

    report = printed("repair", "bad.tfrecord", "good.gz")
    assert [(each["start"], each["end"]) for each in report.pop("damage")] == [(48, 72), (216, 235)]
    assert report == {
        "ok": False,
        "records": 8,
        "files": [{"path": "bad.tfrecord", "records": 8, "ok": False}],
        "output": "good.gz",
    }
    paths = ["b-00000-of-00002", "b-00001-of-00002"]
    converted = printed("convert", "good.gz", "b", "--shards", 2)
    assert converted == {"paths": paths, "format": "tfrecord", "records": 8}
    built = printed("index", "b@2")
    assert all(os.path.isfile(file.pop("index")) for file in built["files"])
    assert built == {"records": 8, "files": [{"path": path, "records": 4} for path in paths]}


def test_repair_keeps_every_whole_record_and_never_touches_its_input(run, damaged):
    assert "left out 2 damaged ranges" in run("repair", "bad.tfrecord", "good.gz").stdout
    assert list(sf.read_records("good.gz")) == [b"record %d" % i for i in (0, 1, 3, 4, 5, 6, 7, 8)]
    assert "--force" in run("repair", "bad.tfrecord", "good.gz", status=2).stderr
    os.symlink("bad.tfrecord", "soft")
    os.link("bad.tfrecord", "hard")
    for name in ("bad.tfrecord", "./bad.tfrecord", "soft", "hard", f"file://{os.getcwd()}/hard"):
        assert "is an input" in run("repair", "bad.tfrecord", name, "--force", status=2).stderr
    assert Path("bad.tfrecord").read_bytes() == damaged


def test_the_cache_lists_and_clears_only_our_own_files(run, cache_folder):
    sf.write("a.gz", [b"x"] * 3)
    sf.write("b.tfrecord", [b"x"] * 4)
    assert "7 records in 2 files" in run("index", ".", "--unpack").stdout
    theirs = [cache_folder / name for name in ("notes.txt", "my.index", "data.unpacked", "sub")]
    for path in theirs[:3]:
        path.write_text("mine")
    theirs[3].mkdir()
    entries = json.loads(run("cache", "--json").stdout)["entries"]
    listed = sorted((Path(entry["source"]).name, entry["kind"]) for entry in entries)
    assert listed == [("a.gz", "copy"), ("a.gz", "index"), ("b.tfrecord", "index")]
    assert "Removed 2 files" in run("cache", "clear", "a.gz").stdout
    assert "b.tfrecord" in run("cache", "list").stdout

    unfinished = cache_folder / f".{'0' * 32}.index.partial"
    with open(unfinished, "wb") as building:
        fcntl.flock(building, fcntl.LOCK_EX)
        assert [entry.kind for entry in sf.clear_cache()] == ["index"]
    assert [entry.kind for entry in sf.clear_cache()] == ["unfinished"]
    assert sorted(cache_folder.iterdir()) == sorted(theirs)


def test_every_command_takes_urls_and_storage_options(run):
    from fsspec import register_implementation
    from fsspec.implementations.memory import MemoryFileSystem

    class Locked(MemoryFileSystem):
        protocol, store, pseudo_dirs = "locked", {}, [""]

        def __init__(self, key=None, **options):
            if key != "1234":
                raise PermissionError("wrong key")
            super().__init__(**options)

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("locked://"))

    register_implementation("locked", Locked, clobber=True)
    Path("a.csv").write_text("n\n1\n2\n")
    key, url = ("-s", "key=1234"), "locked://data/a.tfrecord.gz"
    assert "wrong key" in run("convert", "a.csv", url, status=2).stderr
    run("convert", "a.csv", url, *key)
    assert "--force" in run("convert", "a.csv", url, *key, status=2).stderr
    assert "is an input" in run("convert", "locked://data/*", url, "--force", *key, status=2).stderr
    run("convert", url, "locked://out/a.parquet", *key)
    run("repair", url, "locked://out/b", *key)
    assert run("cat", "locked://out/a.parquet", *key).stdout == '{"n":1}\n{"n":2}\n'
    assert run("head", "-n1", "locked://out/b", *key).stdout == '{"n":1}\n'
    assert run("count", url, *key).stdout == "2\n"
    assert "2 Examples" in run("describe", url, "--html", "locked://out/a.html", *key).stdout
    assert "OK" in run("verify", url, *key).stdout
    run("index", url, *key)
    assert "Removed 1 file" in run("cache", "clear", url, *key).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("count nothing\x1b[2J", r"nothing\x1b[2J: no file matches"),
        ("convert a.csv b.xlsx", "Pass --to one of"),
        ("convert a.csv b.gz --group-by usr", "no column 'usr', though --group-by names it"),
        ("convert a.csv b.gz --compression zstd", "should be one of none, gzip, zlib"),
        ("convert a.csv b.gz --order-by user --shuffle", "shuffled or ordered"),
        ("convert a.csv b.gz --read types={'user':'int64'}", "a.csv, record 0: line 2"),
        ("convert a.csv b.gz --read colour=1", "'colour' is not an option"),
        ("convert a.csv b.gz --feature-lists user", "must be a list of steps"),
        ("convert a.csv .", "must name a file"),
        ("cat a.csv -s hunter2", "NAME=VALUE"),
    ],
)
def test_an_error_is_one_line_and_leaves_nothing(run, arguments, message):
    Path("a.csv").write_text("user,n\nann,1\n")
    result = run(*arguments.split(" "), status=2)
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert (result.stdout, os.listdir()) == ("", ["a.csv"])


def test_advice_is_spelled_as_flags_and_leaves_the_users_text_alone(run):
    Path("a.csv").write_text("id,note\n1,a\n2,b\n3,x,y\n")
    assert "--read 'skip_rows=[that line]'" in run("convert", "a.csv", "b.gz", status=2).stderr
    Path("a.csv").write_text("id,note\n1,2\n2,group_by=\n")
    message = run("convert", "a.csv", "b.gz", "-r", "types={'note':'int64'}", status=2).stderr
    assert "holds 'group_by='" in message and """--read 'types={"note": "bytes"}'""" in message
    with pytest.raises(sf.SchemaError, match=r"""types={'note': "bytes"} to read"""):
        list(sf.read_table("a.csv", types={"note": "int64"}))
