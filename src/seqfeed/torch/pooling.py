"""Pooling: many entries in each bag become one vector. An empty bag gives zeros."""

from __future__ import annotations

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

Combiner = Literal["sum", "mean", "sqrtn", "max"]


class Bags(NamedTuple):
    """Entries sorted by bag. Bag number `total` takes spare entries, and is dropped."""

    bag: Tensor
    total: int
    kept: Tensor
    weights: Tensor  # floats, zero where not kept

    def shares(self, combiner: Combiner) -> Tensor:
        """Return the factor of each entry that turns a sum into this combiner."""
        if combiner in ("sum", "max"):
            return self.weights
        # Counting in half precision would stop at a few hundred entries.
        weights = self.weights.to(torch.promote_types(self.weights.dtype, torch.float32)).relu()
        terms = weights if combiner == "mean" else weights.square()
        totals = terms.new_zeros(self.total + 1).index_add(0, self.bag, terms)
        totals = torch.where(totals == 0, 1, totals)
        divisors = totals if combiner == "mean" else totals.sqrt()
        return (weights / divisors.index_select(0, self.bag)).to(self.weights.dtype)


def pool_vectors(vectors: Tensor, bags: Bags, combiner: Combiner) -> Tensor:
    """Pool `vectors [entries, width]`."""
    scaled = vectors * bags.shares(combiner).unsqueeze(1)
    places = torch.where(bags.kept, bags.bag, bags.total)
    return _reduce(scaled, places, bags.total, combiner)


def pool_indicators(ids: Tensor, size: int, bags: Bags, combiner: Combiner) -> Tensor:
    """Pool the one-hot vectors of `ids` without making them."""
    cells = bags.total * size
    places = torch.where(bags.kept, bags.bag * size + ids, cells).clamp(max=cells)
    pooled = _reduce(bags.shares(combiner).unsqueeze(1), places, cells, combiner)
    return pooled.view(bags.total, size)


def pool_embeddings(
    ids: Tensor, table: nn.Embedding, max_norm: float | None, bags: Bags, combiner: Combiner
) -> Tensor:
    """Pool the rows of `table` that `ids` choose, each shortened to at most `max_norm`."""
    if combiner == "max" or max_norm is not None:
        return pool_vectors(look_up(ids, table, max_norm), bags, combiner)
    starts = torch.searchsorted(bags.bag, torch.arange(bags.total + 1, device=ids.device))
    shares = bags.shares(combiner).to(table.weight.dtype)
    return functional.embedding_bag(
        ids, table.weight, starts, mode="sum", sparse=table.sparse, per_sample_weights=shares
    )[:-1]


def look_up(ids: Tensor, table: nn.Embedding, max_norm: float | None) -> Tensor:
    vectors: Tensor = table(ids)
    if max_norm is None:
        return vectors
    # PyTorch's own max_norm would overwrite the table.
    norms: Tensor = torch.linalg.vector_norm(vectors, dim=1, keepdim=True)
    return vectors / (norms / max_norm).clamp(min=1)


def _reduce(vectors: Tensor, places: Tensor, total: int, combiner: Combiner) -> Tensor:
    shape = (total + 1, vectors.shape[1])
    if combiner != "max":
        wide = vectors.to(torch.promote_types(vectors.dtype, torch.float32))
        return wide.new_zeros(shape).index_add(0, places, wide)[:-1].to(vectors.dtype)
    # Starting from zeros would halve the gradient of a maximum that is zero.
    index = places.unsqueeze(1).expand_as(vectors)
    most = vectors.new_full(shape, -torch.inf).scatter_reduce(0, index, vectors, "amax")
    empty = torch.ones(total + 1, dtype=torch.bool, device=places.device).scatter(0, places, False)
    return most.masked_fill(empty.unsqueeze(1), 0)[:-1]
