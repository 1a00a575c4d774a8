"""window and group_by_window. A window stays a range of rows until something needs its dataset."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from seqfeed.arrays.blocks import Block, Columns, Loaded, LoadedBlock
from seqfeed.arrays.columns import take_rows
from seqfeed.arrays.offsets import Ints, from_lengths, spans
from seqfeed.arrays.strings import object_array
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Grouped, Zipped, concat
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import JOB_BYTES, load_in_order
from seqfeed.pipeline.engine.stage import Unary
from seqfeed.pipeline.stages.memory_sources import BlockStore, Slices
from seqfeed.tf import nest
from seqfeed.tf._data import functions
from seqfeed.tf._data.blocks import SpecColumns, columns_of, each_leaf
from seqfeed.tf._data.functions import Runner
from seqfeed.tf._data.passes import replayed
from seqfeed.tf._data.plan import UNKNOWN, DatasetSpec, Plan, dataset, whole
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import int64
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf._tracing.traced_function import Traced
from seqfeed.tf.errors import InvalidArgumentError

_KEY = TensorSpec([], int64)
_MOST_WINDOWS = 1024  # In one block.


class Windows(NamedTuple):
    """Window i has the rows from `bounds[i]` to `bounds[i + 1]`, and perhaps the key `keys[i]`."""

    rows: Block
    bounds: Ints
    keys: Ints | None = None


@dataclass(frozen=True, eq=False)
class Windowing(Unary):
    """A stage whose elements are windows. `spec` is that of their rows."""

    name = "sequential"
    changes_elements = True
    replays = True
    joins = True
    #: An element is a key and one dataset, and not a dataset for each component.
    keyed: ClassVar[bool] = False
    spec: Any

    def windows(self, run: Run) -> Iterator[Windows | Exception]:
        raise NotImplementedError

    def stream(self, run: Run, state: State) -> Stream:
        found = self.windows(run.but(defer=False))
        return replayed(
            (x if isinstance(x, Exception) else self.block(x) for x in found), run, state
        )

    def block(self, windows: Windows) -> Block:
        """Return the windows as elements that hold datasets."""
        made = Grouped(windows.rows, windows.bounds, self._datasets)
        return made if windows.keys is None else Zipped([Columns(windows.keys, len(made)), made])

    def _datasets(self, rows: LoadedBlock, bounds: Ints) -> Loaded:
        columns = columns_of(rows, self.spec)
        make = partial(_datasets, bounds=bounds)
        made = make(self.spec, columns) if self.keyed else each_leaf(make, self.spec, columns)
        return Loaded(SpecColumns(made, len(bounds) - 1))


def _datasets(spec: Any, columns: Any, bounds: Ints) -> Any:
    """Return a column with a dataset for each range of these columns' rows."""

    def part(rows: Ints) -> Any:
        own = each_leaf(lambda _, column: take_rows(column, rows), spec, columns)
        return dataset(Plan(Slices(BlockStore(SpecColumns(own, len(rows)))), spec, len(rows)))

    return object_array([part(np.arange(*ends)) for ends in pairwise(bounds.tolist())])


@dataclass(frozen=True, eq=False)
class _Sliding(Windowing):
    length: int
    shift: int
    stride: int
    drop_remainder: bool

    def arguments(self) -> dict[str, Any]:
        return {"kind": f"window{self.length, self.shift, self.stride, self.drop_remainder}"}

    def windows(self, run: Run) -> Iterator[Windows | Exception]:
        span = (self.length - 1) * self.stride + 1
        held: list[Block] = []
        count = 0  # The rows since the next window's first, which is negative while in a gap.
        failed: list[int] = []  # Those of them that are errors. They count, but are not held.
        for chunk in load_in_order(run.pull(self.source, None), run):
            if chunk.error:
                yield chunk.error
                failed += [count] * (count >= 0)
                count += 1
            else:
                if count + chunk.size > 0:
                    held.append(chunk.block.slice(-count, chunk.size) if count < 0 else chunk.block)
                count += chunk.size
            if count >= span:
                starts = range(0, count - span + 1, self.shift)
                if held:
                    yield from self._cut(pool := concat(held), failed, starts)
                passed = len(starts) * self.shift
                count, failed = count - passed, [at - passed for at in failed if at >= passed]
                left = count - len(failed)
                held = [pool.slice(len(pool) - left, len(pool))] if left > 0 else []
        if held and not self.drop_remainder:
            yield from self._cut(concat(held), failed, range(0, count, self.shift))

    def _cut(self, pool: Block, failed: list[int], starts: range) -> Iterator[Windows]:
        """Yield the windows that begin at `starts`, but not those that would hold a failed row."""
        each = min(self.length, len(pool)) * pool.nbytes // len(pool)
        step = min(_MOST_WINDOWS, JOB_BYTES // (each + 1) + 1)
        for at in range(0, len(starts), step):
            firsts = np.array(starts[at : at + step])
            lengths = np.minimum(self.length, -((firsts - len(pool) - len(failed)) // self.stride))
            rows, bounds = spans(firsts, lengths, self.stride)
            if failed:
                intact = ~np.logical_or.reduceat(np.isin(rows, failed), bounds[:-1])
                rows, bounds = spans(firsts[intact], lengths[intact], self.stride)
                rows = rows - np.searchsorted(failed, rows)
            if len(rows):
                yield Windows(pool.take(rows), bounds)


def window(plan: Plan, size: Any, shift: Any, stride: Any, drop_remainder: Any) -> Plan:
    size, stride = whole("size", size, 1), whole("stride", stride, 1)
    shift = whole("shift", size if shift is None else shift, 1)
    drop, count = bool(drop_remainder), plan.size
    if count >= 0:
        count = len(range(0, count - (size - 1) * stride if drop else count, shift))
    stage = _Sliding(plan.stage, plan.spec, size, shift, stride, drop)
    return plan.then(stage, spec=nest.map_structure(DatasetSpec, plan.spec), size=count)


class _Pool:
    """Rows that wait for their windows, by their numbers in the pass."""

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._numbers = np.empty(0, np.int64)  # Of the rows that were left when it was last used.
        self._first_new = self.count = 0
        self.unwanted: list[int] = []

    def add(self, block: Block) -> None:
        self._blocks.append(block)
        self.count += len(block)

    @property
    def ripe(self) -> bool:
        """Whether enough is new to be worth copying the rest again."""
        return 4 * (self.count - self._first_new) >= len(self._numbers)

    def remove(self, groups: list[tuple[int, list[int]]]) -> Iterator[Windows]:
        """Take out the rows of these groups, each a key and its members."""
        if not groups:
            return
        pool = concat(self._blocks)
        numbers = np.append(self._numbers, np.arange(self._first_new, self.count))
        staying, self.unwanted = ~np.isin(numbers, self.unwanted), []
        for at in range(0, len(groups), _MOST_WINDOWS):
            keys, members = zip(*groups[at : at + _MOST_WINDOWS], strict=True)
            rows = np.searchsorted(numbers, np.fromiter(chain.from_iterable(members), np.int64))
            staying[rows] = False
            yield Windows(pool.take(rows), from_lengths(list(map(len, members))), np.array(keys))
        self._blocks = [pool.take(np.flatnonzero(staying))] if staying.any() else []
        self._numbers, self._first_new = numbers[staying], self.count
        groups.clear()


@dataclass(frozen=True, eq=False)
class _ByKey(Windowing):
    keyed = True
    key: Runner
    length: Traced

    def arguments(self) -> dict[str, Any]:
        return {"kind": "group_by_window"}

    def windows(self, run: Run) -> Iterator[Windows | Exception]:
        pool = _Pool()
        filling: dict[int, tuple[int, list[int]]] = {}
        full: list[tuple[int, list[int]]] = []
        for found in self.key.beside(self.source, run):
            if isinstance(found, Exception):
                yield from pool.remove(full)
                yield found
                continue
            block, keys = found
            first = pool.count
            pool.add(block)
            for number, key in enumerate(keys.tolist(), first):
                if key not in filling:
                    try:
                        filling[key] = self._length(key), []
                    except Exception as error:
                        pool.unwanted.append(number)
                        yield from pool.remove(full)
                        yield error
                        continue
                length, members = filling[key]
                members.append(number)
                if len(members) == length:
                    full.append((key, filling.pop(key)[1]))
            if pool.ripe:
                yield from pool.remove(full)
        yield from pool.remove(full + [(key, filling[key][1]) for key in sorted(filling)])

    def _length(self, key: int) -> int:
        if (length := int(self.length.run_one((tensor(key, int64),)))) <= 0:
            raise InvalidArgumentError(f"the size of a window must be positive, not {length}")
        return length


def by_key(plan: Plan, key_func: Any, size: Any, size_func: Any) -> Plan:
    """Return pairs of a key and a window of the elements that have it."""
    if (size is None) == (size_func is None):
        raise ValueError("give either window_size or window_size_func")
    key = functions.scalar_runner(plan, key_func, int64, "key_func")
    sizes = functions.scalar_function(size_func or (lambda _: size), int64, "window_size_func")
    stage = _ByKey(plan.stage, plan.spec, key, functions.trace(sizes, (_KEY,)))
    notes = functions.noted(plan, "group_by_window", key_func, key.traced)
    return plan.then(stage, spec=(_KEY, DatasetSpec(plan.spec)), size=UNKNOWN, notes=notes)
