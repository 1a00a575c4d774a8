"""What Lightning's training loop does to a loader without telling it.

It starts a pass before it names the epoch, loads no loader's state from the end of an epoch, and
reads one batch ahead of a loader that has no length.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from seqfeed.torch.callers import caller


class Start(NamedTuple):
    """Where Lightning is about to train."""

    epoch: int
    steps: int  #: Of that epoch, done before the checkpoint.
    unloaded: Any  #: The loader's state, if the checkpoint has one that Lightning passed over.


def start(loader: object) -> Start | None:
    """Return where training begins or resumes, if Lightning is setting this loader up for that."""
    loop = caller(".loops.fit_loop", "setup_data")
    loaders = getattr(getattr(loop, "_combined_loader", None), "flattened", [])
    if not any(each is loader for each in loaders):
        return None
    epochs, batches = loop.epoch_progress.current, loop.epoch_loop.batch_progress
    stateful = [each for each in loaders if hasattr(each, "load_state_dict")]
    states = zip(stateful, loop._combined_loader_states_to_load, strict=False)
    unloaded = next((state for each, state in states if each is loader), None)
    # Of its counts of epochs, only `started` stays true through a resume under `max_steps`.
    if not loop.restarting or not epochs.started:
        return Start(epochs.started, 0, unloaded if loop.is_resuming else None)
    if batches.is_last_batch and batches.total.completed < batches.total.processed:
        return Start(epochs.started, 0, None)  # It was saved at the end of the last step.
    return Start(epochs.started - 1, batches.current.processed, None)


def is_fetching() -> bool:
    """Say whether Lightning is starting a pass, where it hides an error behind one of its own."""
    return caller(".utilities.combined_loader", "__iter__") is not None


def reads_ahead() -> bool:
    """Say whether Lightning is asking for each batch one step before it uses it."""
    fetcher = caller(".loops.fetchers")
    return bool(getattr(fetcher, "prefetch_batches", 0)) and fetcher.length is None
