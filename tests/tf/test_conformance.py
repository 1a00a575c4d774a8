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


def test_every_improvement_is_documented():
    page = (CONFORMANCE.parent / "docs" / "tensorflow.md").read_text("utf-8")
    assert [name for name in IMPROVED if f"`{name.partition('.')[2]}`" not in page] == []
