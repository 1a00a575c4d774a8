"""Operations give what TensorFlow gave, in the cases of conformance/more_ops."""

import json
import runpy
from pathlib import Path

import pytest

import seqfeed.tf as tf

CONFORMANCE = Path(__file__).resolve().parents[2] / "conformance"
RUNNER = runpy.run_path(str(CONFORMANCE / "run.py"))
CASES = RUNNER["load_cases"](CONFORMANCE / "more_ops")
EXPECTED = json.loads((CONFORMANCE / "more_ops" / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", sorted({*CASES, *EXPECTED}))
def test_the_result_is_the_recorded_one(name):
    assert RUNNER["mismatch"](EXPECTED[name], RUNNER["execute"](CASES[name], tf)) is None
