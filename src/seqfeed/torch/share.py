"""One rank's part of a dataset."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import torch.distributed

from seqfeed.arguments import one_of
from seqfeed.pipeline.access import stage_of
from seqfeed.pipeline.dataset import Dataset
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages.distribute import REMAINDERS, Remainder, require_equal_steps


@dataclass(frozen=True)
class Share:
    """The ranks are looked up at each use, because a loader is often made before the group is."""

    dataset: Dataset
    rank: int | None
    world_size: int | None
    remainder: Remainder
    #: By rank and world size. Where nothing draws, the count of epochs lives with these.
    _stages: dict[tuple[int, int], Stage] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if hasattr(self.dataset, "to_native"):
            raise TypeError("this is a seqfeed.tf dataset: pass dataset.to_native() instead")
        if not isinstance(self.dataset, Dataset):
            raise TypeError(f"a seqfeed Dataset is needed, not a {type(self.dataset).__name__}")
        if (self.rank is None) != (self.world_size is None):
            raise TypeError("give both rank and world_size, or neither")
        one_of("remainder", self.remainder, *REMAINDERS)
        if self.world_size not in (None, 1) and self._is_distributed():
            raise ValueError("this dataset is already distributed, so give no rank and world_size")
        self.stage()  # What no rank could run is refused now.

    def _is_distributed(self) -> bool:
        return any(stage.share for stage in stage_of(self.dataset).walk())

    def is_partial(self) -> bool:
        """Say whether some of the batches go to other ranks."""
        return any(stage.share and stage.share[1] > 1 for stage in self.stage().walk())

    def among(self, rank: int, world_size: int) -> Share:
        """Return the share of this rank, unless the user has chosen one."""
        if self.rank is not None or self._is_distributed():
            return self
        return replace(self, rank=rank, world_size=world_size)

    def settled(self) -> Share:
        """Return a share that no longer needs this process's group."""
        return self.among(*place) if (place := _place_in_group()) else self

    def stage(self) -> Stage:
        if (place := _place_in_group()) and place[1] > 1 and self.remainder != "uneven":
            require_equal_steps(stage_of(self.dataset))
        share = self.settled()
        rank, world_size = share.rank, share.world_size
        if rank is None or world_size is None or (rank, world_size) == (0, 1):
            return stage_of(self.dataset)
        if (rank, world_size) not in self._stages:
            divided = self.dataset.distribute(rank, world_size, remainder=self.remainder)
            self._stages[rank, world_size] = stage_of(divided)
        return self._stages[rank, world_size]

    def size(self) -> int:
        return len(Dataset(self.stage()))


def _place_in_group() -> tuple[int, int] | None:
    group = torch.distributed
    joined = group.is_available() and group.is_initialized()
    return (group.get_rank(), group.get_world_size()) if joined else None
