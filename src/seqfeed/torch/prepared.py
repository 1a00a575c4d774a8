"""A `Loader` that takes part in Accelerate's bookkeeping, and gathering from uneven steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import torch

from seqfeed.arrays import columns
from seqfeed.arrays.blocks import Columns
from seqfeed.pipeline.access import running, stage_of
from seqfeed.pipeline.dataset import Dataset
from seqfeed.torch import tensors
from seqfeed.torch.iterable_dataset import IterableDataset
from seqfeed.torch.loader import Loader

Source = Dataset | IterableDataset | Loader


class PreparedLoader(Loader):
    """The batches of a source for one process of an `accelerate.Accelerator`."""

    remainder = -1  # Tells Accelerate that no row was repeated to fill the last step.

    def __init__(self, source: Source, accelerator: Any) -> None:
        if isinstance(source, Loader):
            vars(self).update(source.__getstate__())
        elif isinstance(source, IterableDataset):
            super().__init__(source._share.dataset, threads=source._threads, ragged=source._ragged)
            self._share = source._share
        else:
            super().__init__(source)
        # Ranks that share a model by its tensors or its context need the same batches.
        twins = getattr(accelerator.parallelism_config, "non_data_parallel_size", 1)
        ranks = accelerator.process_index // twins, accelerator.num_processes // twins
        self._share, self._gradients = self._share.among(*ranks), accelerator.gradient_state
        self._skipped = 0

    @property
    def is_batched(self) -> bool:
        return stage_of(self._share.dataset).batched

    def rows(self) -> int | None:
        """Return the rows of an epoch on all ranks together, if that is known."""
        dataset = self._share.dataset
        with running(dataset) as run:
            return stage_of(dataset).rows(run)

    def collate(self, size: int, function: Callable[[list[Any]], Any], drop_last: bool) -> None:
        """Make batches of a source of rows, as a DataLoader would."""
        remainder = "drop" if drop_last else self._share.remainder
        batches = self._share.dataset.batch(size, drop_last)
        self._share = replace(self._share, dataset=batches, remainder=remainder)

        def finish(batch: Any) -> Any:
            rows = Columns(batch, columns.row_count(batch)).elements()
            return function([tensors.to_tensors(row) for row in rows])

        self._finish = finish

    def convert(self, function: Callable[[Any], Any]) -> None:
        """Pass each batch, as tensors, through a function."""
        ragged = self._ragged
        self._finish = lambda batch: function(tensors.to_tensors(batch, ragged=ragged))

    def resume_after(self, steps: int) -> None:
        """Have the next pass leave out its first steps, unless a loaded position does so."""
        if not self._saved or self._saved["position"] is None:
            self._skipped = steps
        elif not steps:  # A position after an epoch's last batch is also the next epoch's start.
            with self._opened() as rest:
                spent = not list(islice(rest, 1))
            if spent:
                Loader.set_epoch(self, self.epoch + 1)

    def __iter__(self) -> Iterator[Any]:
        skipped, self._skipped = self._skipped, 0
        self._gradients._add_dataloader(self)
        try:
            yield from islice(super().__iter__(), skipped, None)
        finally:
            self._gradients._remove_dataloader(self)

    @property
    def end_of_dataloader(self) -> bool:
        """Whether this is the last step, at which Accelerate applies accumulated gradients."""
        return self._pass is not None and self._pass.is_spent()


def gather_rows(accelerator: Any, tensor: torch.Tensor) -> torch.Tensor:
    """Return the rows of all processes, of which each may have another number."""
    tensor = tensor.reshape(1) if tensor.ndim == 0 else tensor
    sizes = accelerator.gather(torch.tensor([len(tensor)], device=tensor.device)).tolist()
    filler = tensor.new_zeros(max(sizes) - len(tensor), *tensor.shape[1:])
    parts = accelerator.gather(torch.cat([tensor, filler])).tensor_split(len(sizes))
    return torch.cat([part[:size] for part, size in zip(parts, sizes, strict=True)])
