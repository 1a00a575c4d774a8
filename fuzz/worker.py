"""One target under Atheris: worker.py TARGET CORPUS_OR_FILE [libFuzzer's options]."""

import importlib
import logging
import os
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "helpers"))


def main(name, corpus, *options):
    with atheris.instrument_imports(include=["seqfeed"], enable_loader_override=False):
        import seqfeed
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    # libFuzzer ends the process itself, so the folder lies where the next run clears it.
    scratch = Path(os.environ["PYTHONPATH"], "seqfeed", "scratch")
    assert Path(seqfeed.__file__).parent == scratch.parent, "this is not the instrumented package"
    scratch.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=scratch))
    os.environ.update(SEQFEED_CACHE=str(folder / "cache"), SEQFEED_THREADS="1")
    target = importlib.import_module(f"targets.{name}").Target(folder)
    if os.path.isdir(corpus):
        for number, seed in enumerate(target.seeds()):
            Path(corpus, f"seed-{number}").write_bytes(seed)
    # Naming each newly covered function would spend the first minute in the symbolizer.
    defaults = f"-max_len={target.longest}", "-print_funcs=0"
    atheris.Setup([sys.argv[0], corpus, *defaults, *options], target.check)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
