"""Every case gives what TensorFlow gave, or what its folder's improved.json puts in its place."""

import json
import runpy
from pathlib import Path

import pytest

import seqfeed.tf as tf

CONFORMANCE = Path(__file__).resolve().parents[2] / "conformance"
RUNNER = runpy.run_path(str(CONFORMANCE / "run.py"))
WARNINGS = {
    "cases": "ignore::seqfeed.DataWarning",
    "input_pipelines": "ignore::seqfeed.DataWarning",
    "operations": "error",
    "preprocessing": "error",
    "real_programs": "error",
}
CASES, EXPECTED, IMPROVED = {}, {}, {}
for folder in WARNINGS:
    improved = CONFORMANCE / folder / "improved.json"
    for table, found in [
        (CASES, RUNNER["load_cases"](CONFORMANCE / folder)),
        (EXPECTED, json.loads((CONFORMANCE / folder / "expected.json").read_text("utf-8"))),
        (IMPROVED, json.loads(improved.read_text("utf-8")) if improved.exists() else {}),
    ]:
        table.update({f"{folder}/{name}": value for name, value in found.items()})


def case(name):
    return pytest.param(name, marks=pytest.mark.filterwarnings(WARNINGS[name.partition("/")[0]]))


@pytest.mark.parametrize("name", [case(name) for name in sorted({*CASES, *EXPECTED})])
def test_the_result_is_the_recorded_one(name):
    wanted = IMPROVED.get(name, EXPECTED[name])
    assert RUNNER["mismatch"](wanted, RUNNER["execute"](CASES[name], tf)) is None


#: The words with which the manual describes each improvement.
DESCRIBED = {
    "parts_after_shuffle": "parts that are cut after a shuffle",
    "truncated_last_record": "A record's header",
    "gzip_cut_short": "a gzip stream is cut",
    "gzip_without_trailer": "a gzip stream is cut",
    "ignore_errors_after_bad_crc": "`ignore_errors` meets a bad checksum",
    "gzip_is_not_detected": "Compression is not stated",
    "two_packed_runs": "two packed runs",
    "unknown_field_inside_features": "unknown fields",
    "duplicate_then_kindless": "a repeated key",
    "length_beyond_the_end": "cut within its first field",
    "context_kindless_default": "A context feature has no type",
    "padded_batch_python_int_for_int64": "A Python number pads a column",
    "sequence_empty_batch": "A batch of SequenceExamples is empty",
    "bucket_python_len": "`len` of a sequence",
}


def test_every_improvement_is_documented():
    page = (CONFORMANCE.parent / "docs" / "tensorflow.md").read_text("utf-8")
    assert [name for name in IMPROVED if DESCRIBED[name.partition(".")[2]] not in page] == []
