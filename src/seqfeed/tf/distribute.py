"""`tf.distribute`, as far as an input function meets it."""

from __future__ import annotations

from dataclasses import dataclass

__all__ = ["InputContext", "has_strategy"]


@dataclass(frozen=True)
class InputContext:
    """Tells an input function which of several pipelines it makes."""

    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        size, spare = divmod(global_batch_size, self.num_replicas_in_sync)
        if spare:
            raise ValueError(
                f"{self.num_replicas_in_sync} replicas cannot share a batch of {global_batch_size}"
            )
        return size


def has_strategy() -> bool:
    return False
