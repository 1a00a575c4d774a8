import json
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seqfeed as sf
from seqfeed.tools.summary import Lengths

ROWS = [
    {"id": 1, "items": [4, 8, 15], "tags": ["a", "b"], "score": 0.5},
    {"id": 2, "items": [], "tags": ["a"], "score": float("nan")},
    {"id": 3, "items": [-2], "score": 0.1},
    {"id": 4, "items": [1, 1, 1, 1], "tags": ["a", b"\xff"], "score": 0.5},
]


def payloads(rows, **options):
    sf.write("scratch.tfrecord", rows, **options)
    return list(sf.read_records("scratch.tfrecord"))


def test_it_reports_types_gaps_ranges_and_commonest_values():
    sf.write("a.tfrecord.gz", ROWS, shards=2)
    found = sf.describe("a@2.tfrecord.gz")
    assert (found.kind, found.records, found.files) == ("Example", 4, 2)
    assert found.compression == ["gzip"]
    items, tags, score = (found.features[name] for name in ("items", "tags", "score"))
    assert (items.dtype, items.missing, items.empty) == ("int64", 0, 1)
    assert (items.values.min, items.values.max, items.values.mean) == (-2, 15, 29 / 8)
    assert items.lengths.counts == {0: 1, 1: 1, 3: 1, 4: 1}
    assert (tags.missing, tags.empty, tags.values.binary, tags.values.distinct) == (1, 0, True, 3)
    assert tags.values.commonest == [(b"a", 3, 1), (b"b", 1, 1), (b"\xff", 1, 1)]
    assert (score.values.min, score.values.max, score.values.not_finite) == (0.1, 0.5, 1)
    assert found.schema == sf.read("a@2.tfrecord.gz").schema


def test_it_says_what_a_length_would_cut_and_pad():
    sf.write("a.tfrecord", ROWS)
    [cut] = sf.describe("a.tfrecord", max_lengths=[2], batch_size=2).features["items"].cuts
    # Kept lengths 0, 1, 2, 2: the longer of two is 0, 1 or 2 with chances of 1, 3 and 12 in 16.
    assert cut == pytest.approx((2, 2 / 4, 3 / 8, 3 / 8, 1 - 1.25 / (27 / 16)))


def test_expected_padding_is_what_shuffled_batches_have():
    lengths = np.random.default_rng(0).lognormal(2, 0.9, 20_000).astype(int)
    dataset = sf.from_slices([[1] * n for n in lengths])
    [cut] = sf.describe(dataset, max_lengths=[60], batch_size=16).features["value"].cuts
    masks = [batch.mask for batch in dataset.padded_batch(16, max_length=60)]
    actual = 1 - sum(mask.sum() for mask in masks) / sum(mask.size for mask in masks)
    assert cut.padding_batched == pytest.approx(actual, abs=0.01)


@given(st.lists(st.integers(0, 5) | st.integers(0, 10**6), min_size=1), st.integers(1, 40))
def test_percentiles_and_histograms_agree_with_numpy(values, bins):
    lengths = Lengths(Counter(values))
    for percent in (50, 90, 99):
        assert lengths.percentile(percent) == sorted(values)[-(-percent * len(values) // 100) - 1]
    histogram = lengths.histogram(bins)
    assert len(histogram) <= bins + 2
    assert [b.records for b in histogram] == [
        sum(b.first <= value <= b.last for value in values) for b in histogram
    ]
    assert sum(b.records for b in histogram) == len(values)


@settings(max_examples=40)
@given(
    st.lists(
        st.fixed_dictionaries(
            {"n": st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 3), min_size=1)},
            optional={"s": st.lists(st.binary(max_size=40) | st.text(max_size=9).map(str.encode))},
        ),
        min_size=1,
        max_size=8,
    )
)
def test_statistics_agree_with_a_plain_count(rows):
    sf.write("a.tfrecord", rows)
    for found in (sf.describe("a.tfrecord"), sf.describe(sf.from_generator(lambda: rows))):
        for name in "ns":
            if counts := Counter(value for row in rows for value in row.get(name, ())):
                values = found.features[name].values
                assert (values.count, values.distinct) == (counts.total(), len(counts))
                ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:10]
                assert [each[:2] for each in values.commonest] == ranked
                sizes = list(counts) if name == "n" else list(map(len, counts))
                assert (values.min, values.max) == (min(sizes), max(sizes))
                broken = name == "s" and any(
                    s.decode(errors="replace").encode() != s for s in counts
                )
                assert values.binary == broken


def test_a_late_contradiction_is_reported_with_its_place(monkeypatch):
    monkeypatch.setattr("seqfeed.messages.inference.SAMPLE_BYTES", 1000)
    late = payloads([{"x": [0.5, 1.5], "new": "a"}])
    sf.write("a.tfrecord", [*payloads([{"x": 1}]) * 50_000, *late, b"\xffnot a message"])
    found = sf.describe(sf.read("a.tfrecord"))
    assert (found.records, found.not_examples, found.features["new"].missing) == (50_002, 1, 50_000)
    assert (
        "int64 in 50,000 of the records, but float32 in 1 (first in a.tfrecord, record 50000 "
        in found.notes[0]
    )
    assert "The first is a.tfrecord, record 50001 " in found.notes[1]


def test_many_distinct_strings_are_counted_within_a_stated_error(monkeypatch):
    words = [b"often" if i % 10 == 0 else b"word number %d" % i for i in range(200_000)]
    sf.write("a.tfrecord", {"w": words, "n": np.arange(200_000)})
    found = []
    for threads in "13":
        monkeypatch.setenv("SEQFEED_THREADS", threads)
        found.append(sf.describe("a.tfrecord").to_dict())
    assert found[0] == found[1]
    [values], [numbers] = (found[0]["features"][name]["by_type"] for name in "wn")
    [often] = values["commonest"]
    assert values["distinct"] is None and 0 < values["undercount"] < 20
    assert often["value"] == "often"
    assert 20_000 - values["undercount"] <= often["count"] <= 20_000
    assert (numbers["distinct"], numbers["commonest"], numbers["max"]) == (None, [], 199_999)


def test_any_dataset_is_described_by_its_rows():
    data = {
        "ids": [[1], [2, 3], []],
        "nested": ({"flag": [True, False, True]},),
        "image": np.zeros((3, 4, 2), np.uint8),
        "day": np.array(["2024-01-02", "NaT", "2023-05-06"], "datetime64[D]"),
    }
    for dataset in (sf.from_slices(data), sf.from_slices(data).padded_batch(2).prefetch()):
        found = sf.describe(dataset)
        assert (found.kind, found.records) == ("rows", 3)
        assert found.features["ids"].lengths.counts == {0: 1, 1: 1, 2: 1}
        assert found.features["nested.0.flag"].values.commonest == [(True, 2, 0), (False, 1, 0)]
        assert (found.features["image"].dtype, found.features["image"].widths) == ("uint8", (2, 2))
        assert found.features["day"].values.max == "2024-01-02"
        assert "nested.0.flag" in str(found) and "<table" in found._repr_html_()
        json.dumps(found.to_dict(), allow_nan=False)
    odd = sf.describe(sf.from_generator(lambda: [{"a": 1}, {"a": "x", "b": object()}, {"a": None}]))
    assert [each.dtype for each in odd.features["a"].by_type] == ["bytes", "int64"]
    assert (odd.features["a"].missing, odd.features["b"].missing) == (1, 2)
    with pytest.raises(ValueError, match="endless"):
        sf.describe(sf.from_slices([1]).repeat())


def test_a_selection_or_a_schema_is_respected():
    sf.write("a.tfrecord", ROWS)
    assert sf.describe(sf.read("a.tfrecord").skip(2).take(1)).features["id"].values.min == 3
    assert list(sf.describe(sf.read("a.tfrecord", {"id": sf.Fixed("int64")})).features) == ["id"]
    assert sf.describe(sf.read("a.tfrecord").filter(lambda row: row["id"] > 1)).records == 3
    assert sf.describe(sf.read("a.tfrecord").take(0)).notes == ["There are no records."]


def test_a_table_keeps_its_gaps(run):
    Path("a.csv").write_text("n,word\n1,a\n,b\n3,a\n")
    n = json.loads(run("describe", "a.csv", "--json").stdout)["features"]["n"]
    assert (n["dtype"], n["missing"], n["by_type"][0]["max"]) == ("int64", 1, 3)


def test_damage_stops_it_unless_it_is_skipped(run):
    sf.write("a.tfrecord", ROWS)
    Path("a.tfrecord").write_bytes(Path("a.tfrecord").read_bytes()[:-3])
    assert "a.tfrecord, record 3" in run("describe", "a.tfrecord", status=1).stderr
    shown = run("describe", "a.tfrecord", "--skip-damage").stdout
    assert "3 Examples" in shown and "1 damaged range was skipped" in shown


HOSTILE = [
    "\x1b[2J\x9b",
    "[bold red]x[/]",
    "[/nothing]",
    "<script>alert(1)</script>",
    '"><img src=x>',
    ":smile:",
]


def test_names_and_values_stay_text(run):
    sf.write("<b>.tfrecord", [{text: [text] * n for text in HOSTILE} for n in (1, 2, 3)])
    shown = run("describe", "<b>.tfrecord", "--html", "page.html").stdout
    assert not {"\x1b", "\x9b"} & set(shown)
    assert all(text in shown for text in [r"\x1b[2J\x9b", *HOSTILE[1:]])

    tags, attributes, texts = set(), set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, given: (tags.add(tag), attributes.update(dict(given)))
    parser.handle_data = texts.append
    parser.feed(Path("page.html").read_text())
    assert not tags & {"script", "img", "link"} and not attributes & {"src", "href"}
    assert {"<b>.tfrecord", *HOSTILE[1:]} <= set(texts)


def test_the_page_replaces_only_an_earlier_page(run):
    sf.write("a.tfrecord", ROWS)
    run("describe", "a.tfrecord", "--html", "page.html")
    run("describe", "a.tfrecord", "--html", "page.html")
    Path("mine.html").write_text("mine")
    assert "--force" in run("describe", "a.tfrecord", "--html", "mine.html", status=2).stderr
    run("describe", "a.tfrecord", "--html", "a.tfrecord", "--force", status=2)
    assert (Path("mine.html").read_text(), sf.count("a.tfrecord")) == ("mine", 4)


def test_every_real_file_is_described(run, shared_data):
    for path in sorted((shared_data / "records").iterdir()):
        shown, found = run("describe", path).stdout, sf.describe(path)
        assert found.records == len(list(sf.read_records(path)))
        foreign = path.name.startswith(("events", "plain"))
        assert ("are not Examples" in shown) == foreign == (found.schema is None)
        if not foreign:
            pasted = {"sf": sf}
            exec(shown[shown.index("schema = {") :], pasted)
            assert pasted["schema"] == sf.read(path).schema


@pytest.mark.parametrize("name", ["a.csv", "a.tfrecord"])
@pytest.mark.parametrize("call", [sf.describe, sf.json_lines, sf.read, sf.count, sf.build_index])
def test_an_unknown_on_damage_is_refused(name, call):
    Path("a.csv").write_text("n\n1\n")
    sf.write("a.tfrecord", ROWS)
    with pytest.raises(ValueError, match="on_damage must be"):
        list(call(name, on_damage="bogus"))


def test_damage_cannot_be_skipped_in_a_table():
    Path("a.csv").write_text("n\n1\n")
    with pytest.raises(ValueError, match="only in TFRecord files"):
        sf.describe("a.csv", on_damage="skip")


@pytest.mark.parametrize("batching", ["batch", "padded_batch"])
def test_batches_from_flat_map_count_by_their_rows(batching):
    rows = sf.from_slices({"x": np.arange(3), "ids": [[1], [2, 3], []]})
    found = sf.describe(sf.from_slices([1, 2]).flat_map(lambda _: getattr(rows, batching)(2)))
    assert found.records == 6
    assert found.to_dict()["features"] == sf.describe(rows.repeat(2)).to_dict()["features"]
