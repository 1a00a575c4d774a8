import pickle

import pandas as pd
import pytest

import seqfeed as sf

TEXTS = ["a b c d", "a", "b b b", "c"]


@pytest.fixture(scope="module")
def tokenizer():
    return sf.Tokenizer.train(TEXTS, max_length=4)


def test_fit_reads_a_dataset_once_and_leaves_its_epoch_alone():
    passes = []

    def rows():
        passes.append(1)
        yield from ({"seen": ["b", "a", "b"][:n], "next": "c", "other": None} for n in range(4))

    dataset = sf.from_generator(rows)
    assert sf.Vocabulary.fit(dataset, ["seen", "next"]).values == [b"b", b"c", b"a"]
    assert (passes, dataset.epoch) == ([1], 0)


def test_fit_takes_padded_batches_tuples_and_data_frames():
    batches = sf.from_slices({"ids": [[7], [0, 7, 7]], "y": [0, 0]}).padded_batch(2, fill=9)
    assert sf.Vocabulary.fit(batches, "ids").values == [7, 0]
    assert sf.Vocabulary.fit(sf.from_slices((["x"], ["y"])), 1).values == [b"y"]
    frame = pd.DataFrame({"tag": ["b", "a", "b"], "n": pd.array([1, None, 2])})
    assert (
        sf.Vocabulary.fit(frame, "tag")
        == sf.Vocabulary.fit(frame["tag"])
        == sf.Vocabulary(["b", "a"])
    )


def test_fit_says_what_it_needs():
    dataset = sf.from_slices({"a": [1], "b": [2]})
    with pytest.raises(sf.SchemaError, match="say which column to read, of 'a', 'b'"):
        sf.Vocabulary.fit(dataset)
    with pytest.raises(sf.SchemaError, match="no column 'c'"):
        sf.Tokenizer.train(dataset, "c")
    with pytest.raises(ValueError, match="endless"):
        sf.Vocabulary.fit(dataset.repeat(), "a")


def test_ids_are_the_same_before_and_after_padding_and_after_pickling():
    rows, ids = sf.from_slices({"tags": [["b"], ["a", "z"]]}), sf.Vocabulary(["a", "b"])
    before = pickle.loads(pickle.dumps(rows.transform(tags=ids).padded_batch(2, side="left")))
    after = rows.padded_batch(2, side="left", fill="a").transform(tags=ids)
    for tags in (before[0]["tags"], after[0]["tags"]):
        assert (tags.values.tolist(), tags.to_list()) == ([[0, 3], [2, 1]], [[3], [2, 1]])


@pytest.mark.parametrize("batched", [False, True])
def test_rows_that_a_tokenizer_cuts_are_in_the_report(tokenizer, batched):
    rows = sf.from_slices({"text": TEXTS * 1000})
    iterator = iter((rows.batch(64) if batched else rows).transform(text=tokenizer.tokenize))
    list(iterator)
    assert (
        iterator.report()["truncated"] == iterator.report()["columns"]["text"]["truncated"] == 2000
    )


def test_invalid_utf8_names_its_row_after_the_good_ones(tokenizer, tmp_path):
    texts = [b"a"] * 5000 + [b"caf\xe9", b"a"]
    rows = sf.from_slices({"text": texts})
    sf.write(tmp_path / "t.tfrecord", rows)
    sources = {
        "row 5000: 'text'": rows,
        "^row 5000": sf.from_generator(lambda: iter(rows)),
        r"t.tfrecord, record 5000 \(byte": sf.read(tmp_path / "t.tfrecord"),
    }
    for place, source in sources.items():
        seen = []
        with pytest.raises(sf.DataError, match=f"{place}.*not valid UTF-8"):
            seen.extend(source.transform(text=tokenizer))
        assert len(seen) == 5000
    with pytest.raises(sf.DataError, match=r"'text', row 8 of its batch: .*caf"):
        list(rows.batch(64).transform(text=tokenizer))


def test_saving_goes_to_urls_too(tokenizer, tmp_path):
    folder = f"memory://{tmp_path.name}"
    tokenizer.save(f"{folder}/tokenizer.json")
    assert sf.Tokenizer(f"{folder}/tokenizer.json", max_length=4)(TEXTS).equals(tokenizer(TEXTS))
    sf.Vocabulary([3]).save(f"{folder}/v.json")
    assert sf.Vocabulary.load(f"{folder}/v.json") == sf.Vocabulary([3])


def test_a_tokenized_column_is_padded_with_its_tokenizers_pad_id():
    class Lengths:
        pad_id = 9

        def __call__(self, column):
            return [[1] * len(text) for text in column]

    rows = sf.from_slices({"text": ["a", "bb"], "other": [[1], [1, 1]]}).transform(text=Lengths())
    for batches in (rows.padded_batch(2), rows.shuffle(1).batch_by_length(2)):
        batch = next(iter(batches))
        assert sorted(batch["text"].values.tolist()) == [[1, 1], [1, 9]]
        assert batch["other"].values.min() == 0
    assert next(iter(rows.pack(4)))["text"].tolist() == [1, 1, 1, 9]
    assert rows.padded_batch(2, fill=0)[0]["text"].values.tolist() == [[1, 0], [1, 1]]
