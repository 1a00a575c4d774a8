"""Files that others wrote, beside what TensorFlow reads from them."""

import json
import runpy

import pytest
from support import plain

import seqfeed as sf


def flattened(value):
    return [x for item in value for x in flattened(item)] if isinstance(value, list) else [value]


def test_every_real_file_reads_as_in_tensorflow(shared_data):
    digests = runpy.run_path(str(shared_data / "digest.py"))
    expected = json.loads((shared_data / "expected.json").read_text())
    assert sorted(expected) == sorted(path.name for path in (shared_data / "records").iterdir())
    for name, facts in expected.items():
        path = shared_data / "records" / name
        payloads = list(sf.read_records(path))
        assert (len(payloads), digests["digest"](payloads)) == (facts["records"], facts["payloads"])
        if facts["kind"] == "other":
            with pytest.raises(sf.SchemaError, match="read_records"):
                list(sf.read(path))
            continue
        rows = [
            {key: flattened(value) for key, value in plain(row).items()} for row in sf.read(path)
        ]
        assert digests["feature_digests"](rows) == facts["features"], name
