"""Batches of token ids as the inputs of a model that predicts the next token."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from seqfeed.arguments import hint
from seqfeed.arrays import Padded, Ragged
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Array, Ints
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages.sample import IGNORED_LABEL

#: Arguments that steer Python code in the model, which would wait for a device to read a tensor.
SETTINGS = ("use_cache", "max_length_q", "max_length_k")


@dataclass(frozen=True)
class CausalLM:
    """For `map` on padded, ragged or packed batches: the arguments of a Hugging Face model.

    `labels` are the ids, which the model shifts itself, or the column `<column>_labels` if there
    is one. They are -100 on padding and on each example's first step. A padded batch gets an
    `attention_mask`. Where examples share a row, the batch says `use_cache=False` instead, since
    transformers keeps them apart by their `position_ids` only without a mask and a cache.

    Args:
        prompt_length: A column that says how many of each example's first steps have no label.
        flat: Put all examples in one row without padding, and add their cumulative lengths.

    >>> import seqfeed as sf
    >>> rows = sf.from_slices({"ids": [[5, 6, 7], [8, 9]], "asked": [2, 0]})
    >>> [batch] = rows.pack(6).batch(1).map(CausalLM("ids", prompt_length="asked"))
    >>> print(batch["input_ids"], batch["position_ids"], batch["labels"])
    [[5 6 7 8 9 0]] [[0 1 2 0 1 0]] [[-100 -100 7 -100 9 -100]]
    """

    column: str
    _: KW_ONLY
    prompt_length: str | None = None
    flat: bool = False

    def __for_source__(self, source: Stage) -> Callable[[dict[str, Any]], dict[str, Any]]:
        if self.prompt_length is not None and any(stage.runs_on for stage in source.walk()):
            raise ValueError(
                'prompt_length counts from the start of an example, but overflow="split" may '
                f"begin a row in the middle of one. Before pack, add '{self.column}_labels', a "
                "column with -100 on the prompt, as Instructions does; or do not split"
            )
        return self._after_pack if any(stage.packs for stage in source.walk()) else self

    def _after_pack(self, batch: dict[str, Any]) -> dict[str, Any]:
        inputs = self(batch)
        if _segments_key(batch, self.column) is None:
            raise SchemaError(_unsegmented(self.column))
        return inputs

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        ids, segments, packed = _steps(batch, self.column)
        if not packed and any(_is_from_pack(key, batch) for key in batch):
            raise SchemaError(_unsegmented(self.column))  # Stored rows have no pack in the recipe.
        real = segments > 0
        first = real & (np.diff(segments, axis=1, prepend=0) != 0)
        places = np.arange(ids.shape[1])
        positions = (places - np.maximum.accumulate(first * places, axis=1)) * real

        labels = ids
        if (name := f"{self.column}_labels") in batch:
            labels, theirs, _ = _steps(batch, name)
            if not np.array_equal(segments, theirs):
                raise SchemaError(
                    f"{name!r} should have a label for each step of {self.column!r}. Give both the "
                    "same length, max_length and side"
                )
        labelled = positions > 0
        if self.prompt_length is not None:
            labelled &= positions >= self._prompts(batch, self.prompt_length, segments, packed)
        inputs = {
            "input_ids": np.where(real, ids, ids.clip(0)),  # An embedding looks padding up too.
            "labels": np.where(labelled, labels, IGNORED_LABEL),
            "position_ids": positions,
        }
        if self.flat:
            ends = np.append(np.flatnonzero(first[real]), real.sum()).astype(np.int32)
            longest = int(np.diff(ends).max(initial=0))
            return {name: column[real][None] for name, column in inputs.items()} | {
                "cu_seq_lens_q": ends,
                "cu_seq_lens_k": ends,
                "max_length_q": longest,
                "max_length_k": longest,
                "use_cache": False,
            }
        return inputs | ({"use_cache": False} if packed else {"attention_mask": segments})

    def _prompts(self, batch: dict[str, Any], name: str, segments: Ints, packed: bool) -> Array:
        """Return the length of the prompt of each step's example."""
        column = _integers(batch, name)
        if not packed and isinstance(column, np.ndarray) and column.size == len(segments):
            column = column.reshape(-1, 1)
        if column.ndim != 2:
            raise SchemaError(f"{name!r} should hold one number for each example")
        table = _padded(column).to_ragged()
        if (table.lengths < segments.max(1, initial=0) if packed else table.lengths != 1).any():
            raise SchemaError(f"{name!r} should hold one number for each example")
        if (table.values < 0).any():
            row = offset_math.row_at(table.offsets, int(table.values.argmin()))
            raise SchemaError(f"{name!r} holds a negative length in row {row} of a batch")
        prompts: Array = np.append(0, table.values)[table.offsets[:-1, None] + segments]
        return prompts


def _segments_key(batch: dict[str, Any], name: str) -> str | None:
    # pack gives the second name to a sequence that is the whole element.
    keys = f"{name}_segment_ids", *["segment_ids"] * (name == "values")
    return next((key for key in keys if key in batch), None)


def _is_from_pack(key: Any, batch: dict[str, Any]) -> bool:
    """Tell the segments that pack adds, which come with positions, from the user's own."""
    is_segments = isinstance(key, str) and key.endswith("segment_ids")
    return is_segments and key.removesuffix("segment_ids") + "positions" in batch


def _unsegmented(name: str) -> str:
    return (
        f"these rows are packed, but lack '{name}_segment_ids', so a model would learn across "
        f"their examples. Make, name and select {name!r} before pack, and keep its segments. "
        "If only some datasets of a mix are packed, map CausalLM on each before mixing"
    )


def _steps(batch: dict[str, Any], name: str) -> tuple[Ints, Ints, bool]:
    """Return a column's values, each step's example from 1, and whether the column is packed."""
    column = _integers(batch, name)
    if column.ndim != 2:
        raise SchemaError(
            f"{name!r} should be a batch of sequences, [rows, steps], but has shape "
            f"{list(column.shape)}. Map CausalLM after padded_batch(n), or after pack(...).batch(n)"
        )
    column = _padded(column)
    values, real = column.values.astype(np.int64), column.mask.astype(np.int64)
    if key := _segments_key(batch, name):
        return values, _padded(batch[key]).values * real, True
    return values, real, False


def _integers(batch: dict[str, Any], name: str) -> Any:
    if not isinstance(batch, dict):
        raise SchemaError(f"CausalLM takes a dict of columns, not a {type(batch).__name__}")
    if name not in batch:
        raise SchemaError(f"there is no column {name!r}. {hint(name, batch)}")
    column = batch[name] if isinstance(batch[name], Ragged | Padded) else np.asarray(batch[name])
    if column.dtype.kind not in "iu":
        found = "text, which needs a Tokenizer first" if column.dtype == object else column.dtype
        raise SchemaError(f"{name!r} should hold integers, not {found}")
    return column


def _padded(column: Any) -> Padded:
    if isinstance(column, np.ndarray):
        return Padded(column, np.full(len(column), column.shape[1]))
    padded: Padded = column.pad() if isinstance(column, Ragged) else column
    return padded
