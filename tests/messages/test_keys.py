"""Features that come late, keys that never come, and records that are no Examples."""

import re
import warnings

import pytest
from support import field, until_error, values

import seqfeed as sf

SOURCES = {
    "files": lambda records: records,
    "shuffled": lambda records: records.shuffle(seed=0),
    "filtered": lambda records: records.filter(lambda _: True),
    "mapped": lambda records: records.map(lambda record: record),
    "batches": lambda records: records.batch(1),
    "memory": lambda records: sf.from_slices(list(records)),
    "generator": lambda records: sf.from_generator(lambda: iter(records)),
}


@pytest.fixture
def records(tmp_path):
    return lambda rows, **options: sf.read_records(sf.write(tmp_path / "a", rows, **options))


def shown_schema(error):
    return eval(re.search(r"schema=({.*?})\.", str(error))[1])


@pytest.mark.parametrize("threads", [1, 3])
def test_a_late_feature_is_an_error_whose_schema_reads_it(records, monkeypatch, threads):
    monkeypatch.setattr("seqfeed.messages.inference.SAMPLE_BYTES", 1000)
    monkeypatch.setattr("seqfeed.storage.compression.PIECE_BYTES", 64 << 10)
    source = records([{"x": 1}] * 20_000 + [{"x": 1, "late": 7}] * 2)
    seen, error = until_error(source.parse().iterate(threads=threads), sf.SchemaError)
    assert (len(seen), error.record, "'late' was in none" in str(error)) == (20_000, 20_000, True)
    assert values(source.parse(shown_schema(error)).skip(20_001)) == [{"x": 1, "late": [7]}]
    assert values(source.parse(source.parse().schema).skip(20_001)) == [{"x": 1}]


@pytest.mark.parametrize("source", SOURCES)
def test_a_misspelt_key_is_an_error_in_every_pass_and_shows_the_schema(records, source):
    found = SOURCES[source](records([{"items": [1]}] * 5))
    dataset = found.parse({"itmes": sf.Seq("int64")})
    for _ in range(2):
        with pytest.raises(sf.SchemaError, match=r"Did you mean 'items'.*optional=True") as caught:
            list(dataset)
    assert shown_schema(caught.value) == {"itmes": sf.Seq("int64", key="items")}


@pytest.mark.parametrize(
    ("name", "feature", "cause"),
    [
        ("Label", sf.Fixed("int64", default=0), "Did you mean 'label'"),
        ("steps", sf.Fixed("int64", default=0), "It is a feature list"),
        ("label", sf.Seq("int64", part="feature_lists"), "in the context"),
    ],
)
def test_a_default_hides_no_mistake_even_from_random_access(records, name, feature, cause):
    source = records([{"label": 1, "steps": [1]}], feature_lists=["steps"])
    with pytest.raises(sf.SchemaError, match=cause):
        source.parse({name: feature}).indexed()[0]


@pytest.mark.parametrize("source", ["files", "mapped", "generator"])
def test_a_rare_key_beside_a_similar_one_is_read(records, source):
    found = SOURCES[source](records([{"item": 1}] * 3000 + [{"items": [2]}]))
    with warnings.catch_warnings(action="error"):
        rows = values(found.parse({"items": sf.Seq("int64")}))
    assert rows == [{"items": []}] * 3000 + [{"items": [2]}]


def test_optional_says_that_absence_is_meant_and_keeps_saved_positions(records):
    source = records([{"items": [1]}] * 2)
    with warnings.catch_warnings(action="error"):
        assert values(source.parse({"item": sf.Seq("int64", optional=True)})) == [{"item": []}] * 2
    before = iter(source.parse({"label": sf.Fixed("int64", default=9)}))
    with pytest.warns(sf.DataWarning, match="'label' is in none"):
        next(before)
    after = iter(source.parse({"label": sf.Fixed("int64", default=9, optional=True)}))
    after.load_state_dict(before.state_dict())
    assert values(after) == [{"label": 9}]


EXAMPLE = field(1, field(1, field(1, b"x") + field(2, field(3, field(1, b"\x01")))))
OTHERS = {
    "ranking list": field(1, EXAMPLE) * 2 + field(2, EXAMPLE),
    "ranking list without documents": field(2, EXAMPLE),
    "other fields": field(3, b"text") + b"\x20\x01",
    "other fields within": field(1, b"\x08\x01\x10\x02"),
}


@pytest.mark.parametrize("schema", [None, {"x": sf.Seq("int64")}, {"x": sf.Fixed("int64", (), 0)}])
@pytest.mark.parametrize("kind", OTHERS)
def test_other_kinds_of_message_are_refused(records, kind, schema):
    with pytest.raises(sf.SchemaError, match=r"record 0.*read_records"):
        list(records([OTHERS[kind]]).parse(schema))


@pytest.mark.parametrize("schema", [None, {"x": sf.Seq("int64")}])
def test_a_ranking_list_among_examples_is_refused(records, schema):
    with pytest.raises(sf.SchemaError, match=r"record 2.*read_records"):
        list(records([EXAMPLE, b"", OTHERS["ranking list"]]).parse(schema))
