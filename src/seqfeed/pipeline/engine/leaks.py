"""Refusing to cut parts by position from elements that change their positions."""

from __future__ import annotations

from seqfeed.pipeline.engine.stage import Stage


def mover(stage: Stage, chosen: bool = False) -> Stage | None:
    """Return a stage that makes a position stand for another element in each epoch, if any does.

    `chosen` says that a later stage goes by the values, which then must not change either.
    """
    if stage.freezes or stage.repeats:  # The positions of a repetition span many epochs.
        return None
    if stage.draws and stage.each_epoch and (stage.reorders or chosen):
        return stage
    found = (mover(source, chosen or stage.by_value) for source in stage.inputs)
    return next(filter(None, found), None)


def refuse_leak(source: Stage, name: str) -> None:
    """Raise if the parts that the stage `name` cuts from `source` would overlap over the epochs."""
    if moving := mover(source):
        raise ValueError(
            f"{name}() after {moving.name}() would select other elements in every epoch, so its "
            f"parts would leak into each other. Use split(), or call {name}() before "
            f"{moving.name}(). For ranks use distribute(), and for resuming state_dict()."
        )
