"""`tf.data.Options`. They tune TensorFlow's runtime, and none of them changes the elements.

The order here is always the deterministic one, which every setting allows.
"""

from __future__ import annotations

import enum
from typing import Any, ClassVar, Self


class AutoShardPolicy(enum.IntEnum):
    OFF, AUTO, FILE, DATA, HINT = range(-1, 4)


class AutotuneAlgorithm(enum.Enum):
    DEFAULT, HILL_CLIMB, GRADIENT_DESCENT, MAX_PARALLELISM, STAGE_BASED = range(5)


class ExternalStatePolicy(enum.Enum):
    WARN, IGNORE, FAIL = range(3)


class _Group:
    """Named settings, each None until it is set. A misspelled one is an error."""

    _settings: ClassVar[str] = ""
    _groups: ClassVar[dict[str, type[_Group]]] = {}
    _aliases: ClassVar[dict[str, str]] = {}

    def __init__(self) -> None:
        vars(self).update(dict.fromkeys(self._settings.split()))
        vars(self).update({name: group() for name, group in self._groups.items()})

    def __getattr__(self, name: str) -> Any:
        if name not in self._aliases:
            raise AttributeError(f"{type(self).__name__} has no option {name!r}")
        return vars(self)[self._aliases[name]]

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        vars(self)[self._aliases.get(name, name)] = value

    def merge(self, options: Self) -> Self:
        """Return these settings, overridden by those that are set in `options`."""
        merged = type(self)()
        for name, ours in vars(self).items():
            theirs = vars(options)[name]
            if isinstance(ours, _Group):
                theirs = ours.merge(theirs)
            setattr(merged, name, ours if theirs is None else theirs)
        return merged

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)


class AutotuneOptions(_Group):
    _settings = (
        "enabled cpu_budget ram_budget autotune_algorithm initial_parallelism min_parallelism"
    )


class DistributeOptions(_Group):
    _settings = "auto_shard_policy num_devices"


class OptimizationOptions(_Group):
    _settings = """apply_default_optimizations filter_fusion filter_parallelization inject_prefetch
        map_and_batch_fusion map_and_filter_fusion map_fusion map_parallelization noop_elimination
        parallel_batch seq_interleave_prefetch shuffle_and_repeat_fusion"""


class ThreadingOptions(_Group):
    _settings = "max_intra_op_parallelism private_threadpool_size"


class Options(_Group):
    """Settings that a dataset carries along."""

    _settings = """deterministic dataset_name framework_type experimental_external_state_policy
        experimental_slack experimental_symbolic_checkpoint experimental_warm_start"""
    _groups: ClassVar[dict[str, type[_Group]]] = {
        "autotune": AutotuneOptions,
        "experimental_distribute": DistributeOptions,
        "experimental_optimization": OptimizationOptions,
        "threading": ThreadingOptions,
    }
    _aliases: ClassVar[dict[str, str]] = {
        "experimental_deterministic": "deterministic",
        "experimental_threading": "threading",
    }
