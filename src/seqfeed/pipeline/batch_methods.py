"""The methods of `Dataset` that group elements into batches, and take batches apart."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, TypeAlias, TypeVar

from seqfeed.arguments import one_of, whole, whole_or_none
from seqfeed.pipeline.column_methods import ColumnMethods
from seqfeed.pipeline.engine.seeds import Seed
from seqfeed.pipeline.stages import batch
from seqfeed.pipeline.stages.collate import ColumnOptions

T = TypeVar("T")
PerColumn: TypeAlias = T | Mapping[Any, T]


class BatchMethods(ColumnMethods):
    def batch(self, size: int, drop_remainder: bool = False) -> Self:
        """Group elements into columns: `Ragged` for sequences, arrays for the rest."""
        return type(self)(batch.Batch(self._stage, whole("size", size, 1), bool(drop_remainder)))

    def padded_batch(
        self,
        size: int,
        *,
        max_length: PerColumn[int | None] = None,
        length: PerColumn[int | None] = None,
        keep: PerColumn[Literal["first", "last"]] = "first",
        side: PerColumn[Literal["left", "right"]] = "right",
        fill: Any = None,
        multiple: PerColumn[int] = 1,
        boundaries: PerColumn[Sequence[int] | None] = None,
        drop_remainder: bool = False,
    ) -> Self:
        """Group elements into columns: `Padded` for sequences, arrays for the rest.

        The options are those of `Ragged.pad`, each as one value or as a dict by column. A single
        `fill` applies to the columns of its kind, numbers or strings. Without one, a column that
        a tokenizer has made is padded with its `pad_id`.
        """
        widths = {"max_length": max_length, "length": length, "multiple": multiple}
        options = self._padding(**widths, boundaries=boundaries, keep=keep, side=side, fill=fill)
        return type(self)(
            batch.PaddedBatch(self._stage, whole("size", size, 1), bool(drop_remainder), options)
        )

    def batch_by_length(
        self,
        size: int | None = None,
        *,
        max_tokens: int | None = None,
        by: str | None = None,
        window: int = 16_384,
        seed: int | None = 0,
        drop_remainder: bool = False,
        **padding: Any,
    ) -> Self:
        """Return padded batches of rows with similar lengths, in a new random order each epoch.

        Rows are sorted `window` at a time. A batch has at most `size` rows, and in no column do its
        rows times its width exceed `max_tokens`. `padding` is the options of `padded_batch`.

        `by` names a column that holds each row's length. An earlier `transform` of other columns
        then runs after the grouping, and only on the rank that gets the batch.
        """
        from seqfeed.pipeline.stages.batch_by_length import ByLength

        size = whole_or_none("size", size, 1)
        max_tokens = whole_or_none("max_tokens", max_tokens, 1)
        given = self._stage, whole("window", window, 1), self._padding(**padding)
        return type(self)(
            ByLength(*given, size, max_tokens, Seed.of(seed), bool(drop_remainder), by)
        )

    def pack(
        self,
        length: PerColumn[int],
        *,
        max_length: PerColumn[int | None] = None,
        keep: PerColumn[Literal["first", "last"]] = "first",
        fill: Any = None,
        window: int = 16_384,
        overflow: Literal["error", "split"] = "error",
    ) -> Self:
        """Lay several elements end to end in each row of `length` steps. Batch the rows afterwards.

        Only `max_length` cuts a sequence. Other columns get one value for each segment. With
        `overflow="split"` elements keep their order and run on into the next row, as a new segment.

        >>> import seqfeed as sf
        >>> next(iter(sf.from_slices({"x": [[7, 8], [9]]}).pack(4)))
        {'x':             array([7, 8, 9, 0]),
         'x_segment_ids': array([1, 1, 2, 0], dtype=int32),
         'x_positions':   array([0, 1, 0, 0], dtype=int32)}
        """
        from seqfeed.pipeline.stages.pack import Pack

        options = self._padding(length=length, max_length=max_length, keep=keep, fill=fill)
        if one_of("overflow", overflow, "error", "split") == "split":
            from seqfeed.pipeline.stages.pack_split import PackSplit

            return type(self)(PackSplit(self._stage, whole("length", length, 1), options))
        return type(self)(Pack(self._stage, whole("window", window, 1), options))

    def _padding(self, **options: Any) -> ColumnOptions:
        return ColumnOptions(self._stage.pad_ids, **options)

    def unbatch(self) -> Self:
        """Replace each batch by its rows, without their padding."""
        return type(self)(batch.Unbatch(self._stage))
