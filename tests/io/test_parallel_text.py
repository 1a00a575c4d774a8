import gzip

import pytest

import seqfeed as sf


def test_lines_pair_up_however_each_file_was_saved(tmp_path):
    (tmp_path / "pt").write_bytes('não\r\n\r\n"sim\r\n'.encode("utf-16"))
    (tmp_path / "en").write_bytes(gzip.compress(b"no\nnone\ry\xe2\x80\xa8\nyes"))
    pairs = [("não".encode(), b"no"), (b"", b"none\ry\xe2\x80\xa8"), (b'"sim', b"yes")]
    assert list(sf.read_parallel([tmp_path / "pt", tmp_path / "en"])) == pairs
    rows = sf.read_parallel({"pt": tmp_path / "pt", "en": tmp_path / "en"})
    assert list(rows) == [{"pt": pt, "en": en} for pt, en in pairs]


@pytest.mark.parametrize(("left", "right"), [(3, 2), (2, 3), (0, 1)])
def test_unequal_line_counts_are_an_error(tmp_path, monkeypatch, left, right):
    (tmp_path / "pt").write_text("a\n" * left)
    (tmp_path / "en").write_text("b\n" * right)
    files, cause = [tmp_path / "pt", tmp_path / "en"], f"pt has {left}, but .*en has {right}"
    with pytest.raises(sf.DataError, match=cause):
        sf.read_parallel(files)
    monkeypatch.setattr("seqfeed.io.parallel_text._COUNTED_BYTES", 0)
    rows, seen = sf.read_parallel(files), []
    with pytest.raises(sf.DataError, match=cause):
        seen.extend(rows)
    assert len(seen) == min(left, right)


def test_shards_must_match_one_by_one_and_not_only_in_total(tmp_path):
    for name, count in {"1.pt": 1, "2.pt": 2, "1.en": 2, "2.en": 1}.items():
        (tmp_path / name).write_text("a\n" * count)
    with pytest.raises(sf.DataError, match=r"1\.pt has 1, but .*1\.en has 2"):
        sf.read_parallel([tmp_path / "*.pt", tmp_path / "*.en"])
    with pytest.raises(sf.DataError, match=r"equally many files, not \[2, 1\]"):
        sf.read_parallel([tmp_path / "*.pt", tmp_path / "1.en"])
