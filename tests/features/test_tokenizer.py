"""These tests also run under tokenizers 0.2x: see test_tokenizer_hub.py."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tokenizers

import seqfeed as sf
from seqfeed.errors import DataError, SchemaError

TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "cat", "##s", "sat", ".", "cafe"]


@pytest.fixture
def vocab(tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join(TOKENS) + "\n")
    return tmp_path / "vocab.txt"


def test_texts_become_ragged_ids_between_start_and_end(vocab):
    tokenizer = sf.Tokenizer(vocab)
    ids = tokenizer.tokenize([b"The cats sat.", "", "Café dog"])
    assert ids.to_list() == [[2, 4, 5, 6, 7, 8, 3], [2, 3], [2, 9, 1, 3]]
    assert ids.dtype == np.int64
    assert (tokenizer.pad_id, tokenizer.start_id, tokenizer.end_id, len(tokenizer)) == (0, 2, 3, 10)
    assert tokenizer("cats").tolist() == [2, 5, 6, 3]
    assert tokenizer(["cats"], special_tokens=False).to_list() == [[5, 6]]
    assert tokenizer([]).to_list() == []


def test_each_text_of_a_deeper_column_gains_an_axis(vocab):
    tokenizer = sf.Tokenizer(vocab, special_tokens=False)
    rows = sf.Ragged.from_list([["cats", "the"], ["sat"]])
    assert tokenizer(rows).to_list() == [[[5, 6], [4]], [[7]]]
    assert tokenizer(rows.pad(fill="cat")).to_list() == [[[5, 6], [4]], [[7]]]
    assert tokenizer(np.array([["cats", "the"]])).to_list() == [[[5, 6], [4]]]
    assert tokenizer.detokenize(tokenizer(rows)).equals(rows)


def test_truncation_keeps_start_and_end(vocab):
    tokenizer, texts = sf.Tokenizer(vocab, max_length=4), ["the cats sat", "cat"]
    assert tokenizer(texts).to_list() == [[2, 4, 5, 3], [2, 5, 3]]
    assert tokenizer(texts, keep="last").to_list() == [[2, 6, 7, 3], [2, 5, 3]]
    assert tokenizer(texts, max_length=2).to_list() == [[2, 3], [2, 3]]
    with pytest.raises(ValueError, match="2 or more, since it counts start and end"):
        sf.Tokenizer(vocab, max_length=1)


def test_other_start_and_end_tokens_can_be_chosen(vocab):
    assert sf.Tokenizer(vocab, start_token="the", end_token=".")("cat").tolist() == [4, 5, 8]
    with pytest.raises(ValueError, match="no token '<s>'"):
        sf.Tokenizer(vocab, start_token="<s>")


def test_detokenize_and_lookup_go_back_and_ignore_padding(vocab):
    tokenizer = sf.Tokenizer(vocab)
    ids = tokenizer(["the cats sat.", "cat"])
    for column in (ids, ids.pad(fill=5, side="left"), ids.pad().values):
        assert tokenizer.detokenize(column).tolist() == [b"the cats sat.", b"cat"]
    assert tokenizer.detokenize(ids[1], special_tokens=True) == b"[CLS] cat [SEP]"
    assert tokenizer.lookup(ids[1:].pad(4)).values.tolist() == [[b"[CLS]", b"cat", b"[SEP]", b""]]
    for back in (tokenizer.detokenize, tokenizer.lookup):
        with pytest.raises(DataError, match="row 1: ids run from 0 to 9, but one is -100"):
            back([[4, 4], [5, -100]])


def test_invalid_utf8_names_its_row(vocab):
    tokenizer = sf.Tokenizer(vocab)
    with pytest.raises(DataError, match=r"row 2: .*not valid UTF-8 at its byte 3") as caught:
        tokenizer([b"a", b"b", b"caf\xe9 x"])
    assert caught.value.record == 2
    with pytest.raises(DataError, match="row 1: "):
        tokenizer([[b"a", b"b", b"c"], [b"\xc3", b"\xa9"]])
    with pytest.raises(SchemaError, match="takes strings, not int64"):
        tokenizer([1, 2])


def test_padding_and_truncation_stored_in_a_file_are_ignored(vocab, tmp_path):
    path = tmp_path / "tokenizer.json"
    sf.Tokenizer(vocab).save(path)
    stored = json.loads(path.read_text())
    stored["truncation"] = {
        "direction": "Right", "max_length": 3, "strategy": "LongestFirst", "stride": 0,
    }  # fmt: skip
    stored["padding"] = {
        "strategy": {"Fixed": 9}, "direction": "Right", "pad_to_multiple_of": None,
        "pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]",
    }  # fmt: skip
    path.write_text(json.dumps(stored))
    native = tokenizers.Tokenizer.from_file(str(path))
    for source in (path, str(tmp_path), native):
        assert sf.Tokenizer(source)(["the cats"]).to_list() == [[2, 4, 5, 6, 3]]
    assert native.padding is not None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_vocab_file_from_windows_gives_the_same_ids(tmp_path, encoding):
    (tmp_path / "v.txt").write_bytes("\r\n".join([*TOKENS, "", ""]).encode(encoding))
    tokenizer = sf.Tokenizer(tmp_path / "v.txt")
    assert (tokenizer("cats").tolist(), len(tokenizer)) == ([2, 5, 6, 3], 10)


def test_an_id_is_a_line_number_even_after_blank_and_repeated_lines(tmp_path):
    (tmp_path / "v.txt").write_text("[UNK]\na\n\n\nb\na\nc\n")
    assert sf.Tokenizer(tmp_path / "v.txt")("a b c").tolist() == [5, 4, 6]


@pytest.mark.parametrize(
    ("extra", "options", "expected"),
    [
        ([], {}, b"cafe"),
        (["café"], {}, "café".encode()),
        (["Café"], {}, "Café".encode()),
        (["Café"], {"lowercase": True}, b"cafe"),
    ],
)
def test_case_and_accents_are_kept_if_the_vocabulary_has_them(tmp_path, extra, options, expected):
    (tmp_path / "v.txt").write_text("\n".join(TOKENS + extra), "utf-8")
    tokenizer = sf.Tokenizer(tmp_path / "v.txt", **options)
    assert tokenizer.lookup(tokenizer("Café"))[1] == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"model": {', "cannot load this as a tokenizer.json"),
        (b'{"a": 0}', "cannot load this as a tokenizer.json"),
        (b"a\nb\n", r"needs the token \[UNK\]"),
        (b"\n\x0e\xff\xfe", "not valid utf-8"),
    ],
)
def test_a_file_that_is_no_tokenizer_is_named(tmp_path, content, cause):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(DataError, match=f"model.*{cause}"):
        sf.Tokenizer(tmp_path / "model")


def test_a_missing_file_is_not_taken_for_a_hub_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *a, **k: pytest.fail("asked"))
    for source in ("tokenizer.json", "models/vocab.txt", "./bert", tmp_path / "bert", tmp_path):
        with pytest.raises(FileNotFoundError):
            sf.Tokenizer(source)


def test_a_tokenizer_pickles_and_serves_several_threads(vocab):
    tokenizer = pickle.loads(pickle.dumps(sf.Tokenizer(vocab, max_length=4, keep="last")))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(tokenizer, [["the cats"] * 3000] * 4))
    assert all(ids.to_list() == [[2, 5, 6, 3]] * 3000 for ids in results)


CORPUS = ["Low, lower; lowest!", "Não é\tlow", "newer newest 序列", "lower newer"]


def test_training_gives_these_tokens_under_every_library_version_and_order():
    tokenizer = sf.Tokenizer.train(CORPUS, lowercase=True)
    assert tokenizer.lookup(tokenizer("Lower newest não 序")).tolist() == [
        b"[START]", b"lower", b"ne", b"##west", b"n", b"##a", b"##o", "序".encode(), b"[END]",
    ]  # fmt: skip
    assert repr(sf.Tokenizer.train(iter(CORPUS[::-1]), lowercase=True)) == repr(tokenizer)


def test_a_trained_tokenizer_keeps_case_and_accents_and_survives_saving(tmp_path):
    sf.Tokenizer.train(CORPUS).save(tmp_path / "tokenizer.json")
    tokenizer = sf.Tokenizer(tmp_path / "tokenizer.json")
    assert tokenizer.detokenize(tokenizer("Não é Low, wet")).decode() == "Não é Low, wet"
    assert [tokenizer.token_to_id(t) for t in ("[PAD]", "[UNK]", "[START]", "[END]")] == [
        0,
        1,
        2,
        3,
    ]


@pytest.mark.parametrize("size", [5, 20, 36])
def test_training_never_exceeds_the_size(size):
    assert len(sf.Tokenizer.train(CORPUS, vocab_size=size)) == size
