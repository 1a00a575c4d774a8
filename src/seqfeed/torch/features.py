"""The modules that turn a batch into a model's input, as its columns describe."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from seqfeed.arguments import one_of
from seqfeed.torch import pooling
from seqfeed.torch.columns import (
    Categorical,
    Column,
    Embedding,
    Identity,
    Indicator,
    Numeric,
    checked,
    same_ids,
)
from seqfeed.torch.masks import Side, real_first, refuse, sequence_mask
from seqfeed.torch.rows import Rows, read, require_same_count, require_same_lengths


class _Features(nn.Module):
    _like: Tensor

    def __init__(self, columns: Iterable[Column], *, share_with: _Features | None = None) -> None:
        super().__init__()
        self.columns = checked(columns)
        self.slices: dict[str, slice] = {}
        self.output_size = 0
        self.tables = nn.ModuleDict()
        # Follows `.to()`, so that a layer without weights still has a device and a dtype.
        self.register_buffer("_like", torch.empty(0), persistent=False)
        for column in self.columns:
            if column.name in self.slices:
                raise ValueError(f"two columns are named {column.name!r}; give one another name=")
            self.slices[column.name] = slice(self.output_size, self.output_size + column.width)
            self.output_size += column.width
            if isinstance(column, Embedding):
                self._add_table(column, share_with)
        if share_with is not None and not set(self.tables.values()) & {*share_with.tables.values()}:
            raise ValueError("share_with has no table in common; give both columns one shared=")

    def _add_table(self, column: Embedding, share_with: _Features | None) -> None:
        key, shape = _table_key(column), (column.source.size, column.width)
        if key not in self.tables:
            if column.shared is not None and share_with is not None and key in share_with.tables:
                self.tables[key] = share_with.tables[key]
            else:
                self.tables[key] = _Table(*shape, sparse=column.sparse)
        table = self._table(column)
        if not isinstance(column.source, Identity):  # Its ids were made elsewhere, in any way.
            first = table.source = table.source or column.source
            if not same_ids(first, column.source):
                raise ValueError(
                    f"{first.key!r} and {column.source.key!r} share the table {column.shared!r} "
                    "but give ids in different ways, so one value would have two vectors. Give "
                    "them one vocabulary, as from Vocabulary.fit(data, [both keys]), or the same "
                    "buckets"
                )
        if (table.weight.shape, table.sparse) != (shape, column.sparse):
            raise ValueError(
                f"{column.name!r} needs a table of shape {list(shape)} with sparse={column.sparse},"
                f" but {column.shared!r} is {list(table.weight.shape)} with sparse={table.sparse}"
            )

    def table(self, column: Embedding | str) -> nn.Embedding:
        """Return the table of an embedding column, given itself or its name."""
        name = column if isinstance(column, str) else column.name
        found = {c.name: c for c in self.columns if isinstance(c, Embedding)}
        if name not in found:
            raise KeyError(f"no embedding column is named {name!r}; there are {list(found)}")
        return self._table(found[name])

    def _table(self, column: Embedding) -> _Table:
        return cast(_Table, self.tables[_table_key(column)])

    def extra_repr(self) -> str:
        return ", ".join(f"{name}[{at.start}:{at.stop}]" for name, at in self.slices.items())

    def _read(self, batch: Mapping[str, Any]) -> list[Rows]:
        if not isinstance(batch, Mapping):
            raise TypeError(f"the batch should be a dict of features, not {type(batch).__name__}")
        found: dict[str, Rows] = {}
        keys = []
        for column in self.columns:
            source = column if isinstance(column, Numeric) else column.source
            key = source.input_key
            if key not in batch and source.key in batch:
                raise KeyError(
                    f"the batch has {source.key!r} but not its ids, {key!r}. Add the step that "
                    "makes them: batches.map(Encoder(columns))"
                )
            if key not in found:
                found[key] = read(batch, key, self._like.device)._replace(key=source.key)
            keys.append(key)
        return [found[key] for key in keys]

    def _categories(
        self, column: Embedding | Indicator, rows: Rows, batch: Mapping[str, Any], by_step: bool
    ) -> Tensor:
        """Pool a column's ids within each step, or within each row."""
        ids = column.source.ids(rows).flatten()
        kept = ids >= 0 if rows.present is None else (ids >= 0) & rows.present.flatten()
        ids = torch.where(kept, ids, 0)
        steps, per_step = rows.values.shape
        if column.weights is not None:
            given = read(batch, column.weights, self._like.device)
            weights = torch.where(kept, _matching(rows, given).flatten().to(self._like.dtype), 0)
        elif by_step and per_step == 1 and isinstance(column, Embedding):
            vectors = pooling.look_up(ids, self._table(column), column.max_norm)
            return vectors * kept.unsqueeze(1).to(vectors.dtype)
        else:
            weights = kept.to(self._like.dtype)
        bag = torch.arange(steps, device=ids.device) if by_step else rows.owners()
        total = steps if by_step else rows.lengths.shape[0]
        bags = pooling.Bags(bag.repeat_interleave(per_step), total, kept, weights)
        if isinstance(column, Indicator):
            return pooling.pool_indicators(ids, column.width, bags, column.combiner)
        table = self._table(column)
        return pooling.pool_embeddings(ids, table, column.max_norm, bags, column.combiner)

    def _numbers(self, column: Numeric, rows: Rows) -> Tensor:
        """Return one vector for each step."""
        steps, per_step = rows.values.shape
        wanted = f"each step of {column.key!r} should hold {column.width} values"
        if rows.present is not None:
            counts = rows.present.sum(1)
            refuse(
                (counts != column.width) & (rows.owners() < rows.lengths.shape[0]),
                wanted,
                lambda at: f"{wanted}, but one in row {rows.row_of(at[0])} has {int(counts[at])}",
            )
        if per_step == column.width:
            return rows.values.to(self._like.dtype)
        # A batch without any step cannot know how wide one would be.
        wrong = f"{wanted}, not {per_step}. Set the column's shape"
        refuse(rows.lengths > 0, wrong, lambda _: wrong)
        return self._like.new_zeros(steps, column.width)


class DenseFeatures(_Features):
    """Scalars and pooled sequences as one matrix `[batch, output_size]`.

    Columns come in the order given, and `slices` says where each lies. An empty sequence pools to
    zeros. Embeddings with one `shared` name use one table, also that of the layer `share_with`.

    >>> from seqfeed.torch.columns import Identity
    >>> layer = DenseFeatures([Numeric("age"), Indicator(Identity("tags", 3))])
    >>> layer({"age": torch.tensor([30.0]), "tags": torch.tensor([[2, 0, 2]])})
    tensor([[30.,  1.,  0.,  2.]])
    >>> layer.slices
    {'age': slice(0, 1, None), 'tags_indicator': slice(1, 4, None)}
    """

    def forward(self, batch: Mapping[str, Any]) -> Tensor:
        features, parts = self._read(batch), []
        for column, rows in zip(self.columns, features, strict=True):
            require_same_count(features[0], rows)
            if not isinstance(column, Numeric):
                parts.append(self._categories(column, rows, batch, by_step=False))
            elif column.combiner is None:
                parts.append(self._whole_rows(column, rows))
            else:
                vectors, bag = self._numbers(column, rows), rows.owners()
                kept = torch.ones_like(bag, dtype=torch.bool)
                bags = pooling.Bags(bag, rows.lengths.shape[0], kept, kept.to(vectors.dtype))
                parts.append(pooling.pool_vectors(vectors, bags, column.combiner))
        return torch.cat(parts, 1)

    def _whole_rows(self, column: Numeric, rows: Rows) -> Tensor:
        wanted = f"each row of {column.key!r} should hold {column.width} values"
        counts, total = rows.lengths * rows.values.shape[1], rows.lengths.shape[0]
        refuse(
            counts != column.width,
            wanted,
            lambda at: (
                f"{wanted}, but row {at[0]} holds {int(counts[at])}. Set the column's shape, or "
                "its combiner to pool a sequence. If the feature is sometimes missing, read it as "
                "sf.Fixed(..., default=...)"
            ),
        )
        values = rows.values
        if rows.present is not None:
            values = self._numbers(Numeric(column.key, (values.shape[1],)), rows)
        values = values.flatten()[: total * column.width]
        return values.reshape(total, column.width).to(self._like.dtype)


class SequenceFeatures(_Features):
    """Sequences of equal lengths as `(values [batch, steps, output_size], lengths)`.

    The result is padded with zeros on `side`, wherever the padding of the inputs was. It is as
    wide as the narrowest padded input, or else as the longest row. Several ids in one step are
    pooled by their column's combiner. `slices` and `share_with` are as in `DenseFeatures`.

    >>> from seqfeed.arrays import Ragged
    >>> prices = Ragged.from_list([[0.0, 2.5], [4.0]]).pad(side="left")
    >>> values, lengths = SequenceFeatures([Numeric("price")])({"price": prices})
    >>> values[:, :, 0].tolist(), lengths.tolist()
    ([[0.0, 2.5], [4.0, 0.0]], [2, 1])
    """

    def __init__(
        self,
        columns: Iterable[Column],
        *,
        side: Side = "right",
        share_with: _Features | None = None,
    ) -> None:
        one_of("side", side, "left", "right")
        super().__init__(columns, share_with=share_with)
        self.side = side

    def forward(self, batch: Mapping[str, Any]) -> tuple[Tensor, Tensor]:
        features = self._read(batch)
        for rows in features:
            if rows.is_scalar:
                raise ValueError(
                    f"{rows.key!r} has one value in each row, not a sequence. Use DenseFeatures, "
                    "or read it as a Seq"
                )
            if rows is not features[0]:
                require_same_lengths(features[0], rows)
        steps = min([rows.values.shape[0] for rows in features])
        parts = [
            self._numbers(column, rows.resized(steps))
            if isinstance(column, Numeric)
            else self._categories(column, rows.resized(steps), batch, by_step=True)
            for column, rows in zip(self.columns, features, strict=True)
        ]
        lengths = features[0].lengths
        widths = [rows.width for rows in features if rows.width is not None]
        widths = widths or [rows.longest for rows in features if rows.longest is not None]
        mask = sequence_mask(lengths, min(widths) if widths else None, side=self.side)
        # One more cell takes the spare steps.
        places, cells = real_first(mask)[:steps], mask.numel()
        places = torch.where(mask.flatten()[places], places, cells)
        flat = torch.cat(parts, 1) if len(parts) > 1 else parts[0]
        values = flat.new_zeros(cells + 1, self.output_size).index_copy_(0, places, flat)
        return values[:-1].view(*mask.shape, self.output_size), lengths


class _Table(nn.Embedding):
    source: Categorical | None = None  # The first column that says what the rows stand for.

    def reset_parameters(self) -> None:
        # Vectors of about unit length, where nn.Embedding's would grow with the width.
        nn.init.normal_(self.weight, std=self.embedding_dim**-0.5)


def _table_key(column: Embedding) -> str:
    # A module's name may hold no dot, nor be that of an attribute such as `items`.
    name = f"{column.name}_table" if column.shared is None else f"{column.shared}_shared"
    return name.replace("%", "%25").replace(".", "%2E")


def _matching(rows: Rows, weights: Rows) -> Tensor:
    """Return the weights in the shape of `rows.values`, having checked that each has one."""
    require_same_lengths(rows, weights)
    weights = weights.resized(rows.values.shape[0])
    wanted = f"{weights.key!r} should hold one weight for each value of {rows.key!r}"
    ours, theirs = (
        torch.full_like(part.owners(), part.values.shape[1])
        if part.present is None
        else part.present.sum(1)
        for part in (rows, weights)
    )
    refuse(
        (ours != theirs) & (rows.owners() < rows.lengths.shape[0]),
        wanted,
        lambda at: f"{wanted}, but does not in row {rows.row_of(at[0])}",
    )
    return functional.pad(weights.values, (0, rows.values.shape[1] - weights.values.shape[1]))
