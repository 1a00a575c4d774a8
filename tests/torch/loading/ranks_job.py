"""Checks that need two ranks, in one launch, since starting the frameworks is most of the time.

    torchrun ranks_job.py FOLDER [CHECK...]

Each rank writes the outcome of each check to FOLDER. All ranks assert on the records of all.
"""

import gc
import importlib
import json
import os
import sys
import time
import traceback
import warnings
from datetime import timedelta
from pathlib import Path

import torch

MODULES = ("ranks_checks", "accelerate_checks", "lightning_checks", "trainer_checks")


def main(folder, *wanted):
    warnings.simplefilter("ignore")
    torch.distributed.init_process_group("gloo", timeout=timedelta(seconds=120))
    outcomes, rank = {}, torch.distributed.get_rank()
    for module in MODULES:
        if wanted and not any(name.startswith(module) for name in wanted):
            continue
        for name, check in vars(importlib.import_module(module)).items():
            label = f"{module}.{name}"
            if not name.startswith("check_") or not label.startswith(wanted or ""):
                continue
            Path(folder, label).mkdir(exist_ok=True)
            os.chdir(Path(folder, label))
            gc.freeze()  # The frameworks collect garbage at each start, which is slow.
            started = time.perf_counter()
            try:
                check()
                outcomes[label] = "passed"
            except Exception:
                outcomes[label] = traceback.format_exc()
            spent = time.perf_counter() - started
            print(f"{rank} {label}, {spent:.1f} s: {outcomes[label]}\n", end="")
            Path(folder, f"rank{rank}.json").write_text(json.dumps(outcomes))
            torch.distributed.barrier()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
