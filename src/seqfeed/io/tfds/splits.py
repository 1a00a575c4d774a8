"""TFDS's notation for parts of splits, such as `train[:80%]+validation`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

_PART = re.compile(r"([\w-]+)(?:\[([^\]]+)\])?")
_BOUND = re.compile(r"(-?[\d_.]+)(%|shard)?")


@dataclass(frozen=True)
class SplitInfo:
    name: str
    shard_lengths: tuple[int, ...]
    filenames: tuple[str, ...] = ()
    num_bytes: int = 0

    @property
    def num_examples(self) -> int:
        return sum(self.shard_lengths)

    @property
    def num_shards(self) -> int:
        return len(self.shard_lengths)

    def __repr__(self) -> str:
        return f"<SplitInfo num_examples={self.num_examples}, num_shards={self.num_shards}>"


class Piece(NamedTuple):
    """The records of a split from `start` to `stop`, in file order."""

    split: SplitInfo
    start: int
    stop: int


class Derived:
    """A split that the notation cannot express before the sizes are known."""

    def pieces(self, splits: Mapping[str, SplitInfo]) -> list[Piece]:
        raise NotImplementedError

    def __add__(self, other: str | Derived) -> Derived:
        return _Sum(self, other)

    def __radd__(self, other: str) -> Derived:
        return _Sum(other, self)


@dataclass(frozen=True)
class _Sum(Derived):
    first: str | Derived
    second: str | Derived

    def pieces(self, splits: Mapping[str, SplitInfo]) -> list[Piece]:
        return pieces(self.first, splits) + pieces(self.second, splits)


@dataclass(frozen=True)
class EvenPart(Derived):
    """One of `count` parts of each piece of a split. The first parts get the spare records."""

    split: str | Derived
    index: int
    count: int
    drop_remainder: bool

    def pieces(self, splits: Mapping[str, SplitInfo]) -> list[Piece]:
        found = []
        for split, start, stop in pieces(self.split, splits):
            size, spare = divmod(stop - start, self.count)
            spare = 0 if self.drop_remainder else spare
            bounds = (start + size * at + min(at, spare) for at in (self.index, self.index + 1))
            found.append(Piece(split, *bounds))
        return found


def pieces(spec: str | Derived, splits: Mapping[str, SplitInfo]) -> list[Piece]:
    """Return what a split's name, a slice of one, a sum of these or "all" stands for.

    >>> [piece[1:] for piece in pieces("a[:5%] + a[-1shard:]", {"a": SplitInfo("a", (45, 45))})]
    [(0, 4), (45, 90)]
    """
    if isinstance(spec, Derived):
        return spec.pieces(splits)
    if not isinstance(spec, str):
        raise TypeError(f"a split is a string such as 'train[:80%]', not {spec!r}")
    found = []
    for part in spec.split("+"):
        if not (match := _PART.fullmatch(part.strip())):
            raise _malformed(spec)
        name, selector = match.groups()
        if name == "all" and not selector:
            found += [Piece(split, 0, split.num_examples) for split in splits.values()]
        elif name not in splits:
            raise ValueError(f"there is no split {name!r}. The splits are {list(splits)}.")
        else:
            found.append(_sliced(splits[name], selector or ":", spec))
    return found


def _sliced(split: SplitInfo, selector: str, spec: str) -> Piece:
    texts = [text.strip() for text in selector.split(":")]
    bounds = [_BOUND.fullmatch(text) for text in texts]
    units = {bound[2] for bound in bounds if bound and bound[2]}
    unit, total = "".join(units), split.num_examples
    unread = any(text and not bound for text, bound in zip(texts, bounds, strict=True))
    if unread or len(units) > 1 or len(texts) not in (2, 1 if unit == "shard" else 2):
        raise _malformed(spec)
    try:
        numbers: list[float | None] = [b and (float if unit == "%" else int)(b[1]) for b in bounds]
    except ValueError:
        raise _malformed(spec) from None
    most = {"%": 100, "shard": split.num_shards}.get(unit, total)
    if any(abs(number or 0) > most for number in numbers) or numbers == [most]:
        what = {"%": "percent", "shard": "shards"}.get(unit, "records")
        raise ValueError(f"{spec!r} reaches beyond the {most:,} {what} of {split.name!r}")
    if len(numbers) == 1:
        numbers.append(int(numbers[0] or 0) + 1 or None)

    def position(number: float) -> int:
        if unit == "shard":
            return sum(split.shard_lengths[: int(number)])
        count = round(number * total / 100) if unit else int(number)
        return total + count if count < 0 else count

    first, last = numbers
    start, stop = position(first or 0), total if last is None else position(last)
    return Piece(split, start, max(start, stop))


def _malformed(spec: str) -> ValueError:
    return ValueError(
        f"{spec!r} is not a split. Write a name, a slice such as 'train[:80%]', 'train[100:200]' "
        "or 'train[:2shard]', or several of these joined by '+'."
    )
