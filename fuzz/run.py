"""Fuzz seqfeed's own parsers, guided by coverage of both the Python and the kernel.

    python fuzz/run.py [--seconds 600] [TARGET ...]

It needs clang with its sanitizer runtime, and the dependency group `fuzz`. The instrumented build,
each target's corpus and log, and any failing input are kept under build/fuzz. To run one input
again, with its traceback: python fuzz/run.py --replay FILE TARGET
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests" / "helpers"))

import instrumented  # noqa: E402
from targets import NAMES  # noqa: E402

FOLDER = HERE.parent / "build" / "fuzz"


def prepare():
    """Build the kernel, and return the environment in which a worker finds it."""
    import atheris

    # Atheris brings ASan's runtime only, so undefined behaviour traps instead of calling UBSan's.
    flags = "-fsanitize=fuzzer-no-link -fsanitize-trap=undefined"
    site = instrumented.stage(FOLDER, "clang++", flags)
    return instrumented.environment(site, Path(atheris.path(), "asan_with_fuzzer.so"), "clang++")


def fuzz(name, seconds, environment):
    """Run one target, print a line about it, and return whether it held."""
    corpus, log = FOLDER / "corpus" / name, FOLDER / f"{name}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    options = [
        f"-max_total_time={seconds}",
        f"-artifact_prefix={FOLDER}/{name}-",
        "-timeout=60",
        "-print_final_stats=1",
    ]
    with log.open("w") as stream:
        command = [sys.executable, HERE / "worker.py", name, corpus, *options]
        worker = subprocess.Popen(command, env=environment, stdout=stream, stderr=stream)
        _, status, usage = os.wait4(worker.pid, 0)
    text = log.read_text(errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", text) or [0]
    edges = re.findall(r" cov: (\d+)", text) or [0]
    verdict = f"FAILED, see {log}" if status else "nothing found"
    print(
        f"{name}: {int(runs[-1]):,} inputs in {usage.ru_utime + usage.ru_stime:.0f} s of CPU, "
        f"{edges[-1]} edges, {verdict}",
        flush=True,
    )
    return not status


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(NAMES))
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--jobs", type=int, default=2, help="targets to run at a time")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run this input only")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(NAMES):
        parser.error(f"there is no target {unknown.pop()!r}; there are {', '.join(NAMES)}")
    if arguments.replay and len(arguments.targets) != 1:
        parser.error("--replay needs exactly one target")
    environment = prepare()
    if arguments.replay:
        command = [sys.executable, HERE / "worker.py", *arguments.targets, arguments.replay]
        return subprocess.call(command, env=environment)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        one = partial(fuzz, seconds=arguments.seconds, environment=environment)
        return 0 if all(list(pool.map(one, arguments.targets or NAMES))) else 1


if __name__ == "__main__":
    sys.exit(main())
