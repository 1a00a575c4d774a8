"""Each way to install seqfeed, into a clean environment outside the checkout."""

import os
import subprocess
import sys
import tarfile
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]


def run(*command, folder):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_and_work(folder, *requirements):
    """Install into a new environment, run the main job there, and return its site-packages."""
    venv.create(folder / "env", symlinks=True)
    python = folder / "env" / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", *requirements, folder=folder)
    imported = Path(run(python, Path(__file__).with_name("main_job.py"), folder=folder).strip())
    assert imported.is_relative_to(folder)
    return imported.parents[1]


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """The sdist, and the wheel that is built from it, which shows that the sdist is complete."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, folder=folder)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


def test_the_wheel_installs_in_under_100_mb_and_does_the_main_job(dist, tmp_path):
    files = [
        path for path in install_and_work(tmp_path, dist["wheel"]).rglob("*") if path.is_file()
    ]
    assert sum(path.stat().st_size for path in files if path.suffix != ".pyc") < 100e6


def test_the_lowest_declared_versions_do_the_main_job(dist, tmp_path):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [requirement.replace(">=", "==") for requirement in declared]
    if sys.version_info >= (3, 12):
        pytest.skip("the lowest versions have wheels only for the lowest Python")
    site = install_and_work(tmp_path, dist["wheel"], *lowest)
    assert [path.name for path in site.glob("numpy-*")] == ["numpy-1.26.0.dist-info"]


def test_the_archives_hold_types_and_licence_but_no_leftovers(dist):
    wheel = zipfile.ZipFile(dist["wheel"]).namelist()
    assert {"seqfeed/py.typed", "seqfeed/_kernel.pyi"} <= set(wheel)
    assert [name.endswith(".so") for name in wheel].count(True) == 1
    assert any(name.endswith("licenses/LICENSE") for name in wheel)
    with tarfile.open(dist["sdist"]) as sdist:
        assert [name for name in sdist.getnames() if name.endswith((".so", ".pyc"))] == []


def test_a_git_url_installs_and_does_the_main_job(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    assert (install_and_work(tmp_path, f"git+{ROOT.as_uri()}") / "seqfeed" / "py.typed").exists()
