import subprocess
import sys
from pathlib import Path

import seqfeed as sf

DEMO = [sys.executable, str(Path(__file__).parents[1] / "examples" / "demo.py")]


def test_the_demo_writes_reads_and_pads():
    output = subprocess.check_output(DEMO, text=True)
    assert "Padded([[" in output
    assert "Read and padded 100,000 records" in output


def test_the_demo_runs_on_a_users_files_and_explains_bad_ones(tmp_path):
    sf.write(tmp_path / "a", {"x": [[1], [2, 3]]}, shards=2)
    assert "lengths=[1, 2]" in subprocess.check_output([*DEMO, f"{tmp_path}/a-*"], text=True)
    (tmp_path / "b").write_text("not records at all")
    failed = subprocess.run([*DEMO, tmp_path / "b"], text=True, capture_output=True)
    assert (failed.returncode, failed.stderr.startswith("OtherFormat")) == (1, True)
