"""The contract of a stage."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from seqfeed.arrays.blocks import Block, LoadedBlock
from seqfeed.arrays.nest import Path
from seqfeed.arrays.offsets import Ints
from seqfeed.messages.schema import Schema
from seqfeed.pipeline.engine.chunks import Chunk, State, Stream
from seqfeed.pipeline.engine.run import Run, Session
from seqfeed.pipeline.engine.seeds import Purpose, Seed
from seqfeed.storage.files import File

if TYPE_CHECKING:
    from seqfeed.pipeline.engine.epochs import Progress

#: Names of columns, in order.
Wanted: TypeAlias = tuple[Any, ...]

#: What a stage does to the rows of a request.
Serve: TypeAlias = Callable[[LoadedBlock], LoadedBlock]

#: The most records that one chunk of references stands for.
_MOST_REFERENCES = 1 << 16


class SourceDigest(NamedTuple):
    """What a saved state remembers of one file, or of data in memory."""

    size: int
    content: str
    is_file: bool = True


@dataclass(eq=False)
class Rule:
    """What the parts of one split go by. They share it, and a saved position carries it.

    If not by content, a split goes by position, or by its key together with the key's type.
    """

    by_content: bool
    #: The number of elements in the latest whole pass of any part, and the sum of their hashes.
    contents: tuple[int, int] | None = None

    def __fingerprint__(self) -> object:
        return self.by_content


@dataclass(frozen=True, eq=False)
class Stage:
    """One immutable operation of a recipe. Only `stream` must be defined.

    A stage declares what it is. Epochs, resuming, ranks, splits and caches derive their rules from
    these declarations, and never from a stage's name or class.
    """

    #: The name in saved states; empty for a stage that has no effect on the elements.
    name: ClassVar[str] = ""
    #: It treats each element on its own, so reordering before it is the same as after it.
    elementwise: ClassVar[bool] = False
    #: Its elements are made by a user's function, so nothing about its source's holds for them.
    changes_elements: ClassVar[bool] = False
    #: Where an element comes out, and whether it does, depends on values and not only on positions.
    by_value: ClassVar[bool] = True
    #: To resume, it goes back to an earlier input and counts from there.
    replays: ClassVar[bool] = False
    #: Its random numbers decide the order of the elements, rather than what they hold.
    reorders: ClassVar[bool] = False
    #: It delivers all of its one source's elements unchanged, so a split may go before it.
    keeps_elements: ClassVar[bool] = False
    #: Each of its elements is one of its inputs', unchanged, which it takes by position.
    picks: ClassVar[bool] = False
    #: It has one element for each of its one source's, and that source's state.
    transparent: ClassVar[bool] = False
    #: It cuts each record into elements that share steps, so a split must keep those together.
    overlaps: ClassVar[bool] = False
    #: It makes one element of several.
    joins: ClassVar[bool] = False
    #: It lays several sequences end to end, so only its segment ids tell them apart.
    packs: ClassVar[bool] = False
    #: A sequence may run on into its next element, where nothing shows that it began earlier.
    runs_on: ClassVar[bool] = False
    #: It is a source whose elements the user has laid out, so their positions identify them.
    in_memory: ClassVar[bool] = False
    #: It delivers its source's epoch 0 in every epoch.
    freezes: ClassVar[bool] = False
    #: It makes datasets during the pass, whose stages and files the recipe does not show.
    opens_datasets: ClassVar[bool] = False

    #: The epochs of the recipes that are built on it; see epochs.py. Copies of a stage share them.
    progress: dict[Hashable, Progress] = field(
        default_factory=dict, kw_only=True, repr=False, compare=False
    )

    @property
    def draws(self) -> Seed | None:
        """The seed of its random numbers, if it has any."""
        return None

    @property
    def each_epoch(self) -> bool:
        """Whether those numbers are new in each epoch."""
        return True

    @property
    def rule(self) -> Rule | None:
        """What it goes by, if it splits."""
        return None

    @property
    def is_random(self) -> bool:
        """Whether it or any earlier stage draws."""
        return any(stage.draws for stage in self.walk())

    @property
    def adds(self) -> Wanted:
        """The columns that it draws, which a request therefore does not get."""
        return ()

    @property
    def share(self) -> tuple[int, int] | None:
        """Its rank and the world size, if it divides the elements among ranks."""
        return None

    @property
    def sized_by_value(self) -> bool:
        """Whether the number of its elements depends on values, and not only on its inputs'."""
        return self.by_value

    @property
    def repeats(self) -> bool:
        """Whether one pass may deliver an input several times."""
        return False

    def stream(self, run: Run, state: State) -> Stream:
        """Yield the elements that follow `state`."""
        raise NotImplementedError

    @property
    def inputs(self) -> tuple[Stage, ...]:
        return ()

    def with_inputs(self, inputs: list[Stage]) -> Stage:
        return self

    def arguments(self) -> dict[str, Any]:
        """Return what a saved state must agree on. It stores each `repr`, which must stay."""
        return {}

    def lookups(self) -> dict[str, str]:
        """Return by column the digests of the vocabularies that it applies."""
        return {}

    def settings(self) -> dict[str, Any]:
        """Return all that decides what it makes of its inputs: by default, its public fields."""
        names = (each.name for each in fields(self) if each.compare and each.name[0] != "_")
        return {name: getattr(self, name) for name in names}

    def facts(self) -> object:
        """Return all that its elements depend on, but for its inputs. This may read files."""
        return self.settings()

    def __fingerprint__(self) -> object:
        effective = (each for each in self.walk() if each.name or each.changes_elements)
        return [(each.name, each.arguments(), each.facts()) for each in effective]

    @property
    def files_read(self) -> tuple[File, ...]:
        """The files that it reads itself."""
        return ()

    def identities(self) -> Iterator[SourceDigest]:
        for stage in self.inputs:
            yield from stage.identities()

    def size(self, run: Run) -> int | None:
        """Return the number of elements, if that is known without making them."""
        return None

    def rows(self, run: Run) -> int | None:
        """Return the number of rows that went into all the batches, if that is known."""
        return None

    def schema(self, run: Run) -> Schema | None:
        """Return the schema by which the elements were decoded, if they still follow it."""
        return None

    @property
    def endless(self) -> bool:
        return any(stage.endless for stage in self.inputs)

    @cached_property
    def batched(self) -> bool:
        return bool(self.inputs) and all(stage.batched for stage in self.inputs)

    def yields_batches(self, run: Run) -> bool:
        """Like `batched`, but also going by the datasets that this pass has opened so far."""
        if self.batched or not self.inputs or any(stage.batched for stage in self.inputs):
            return self.batched
        return all(stage.yields_batches(run) for stage in self.inputs)

    @property
    def pad_ids(self) -> dict[str, int]:
        """What columns are padded with unless the user says, by their names, where it is not 0."""
        return {name: fill for stage in self.inputs for name, fill in stage.pad_ids.items()}

    @property
    def fanout(self) -> int:
        """About how many records make one element."""
        return max((stage.fanout for stage in self.inputs), default=1)

    @property
    def addressable(self) -> bool:
        """Whether `size` is known and `fetch` works."""
        return False

    def indexed(self, by_value: bool) -> Stage:
        """Return a stage with the same elements that is addressable if that can be arranged.

        `by_value` allows arrangements that take a pass over the decoded data.
        """
        return self._on([stage.indexed(by_value) for stage in self.inputs])

    def _on(self, inputs: list[Stage]) -> Stage:
        return self if inputs == list(self.inputs) else self.with_inputs(inputs)

    def needs(self, wanted: Wanted) -> Wanted | None:
        """Return the columns of its inputs from which it makes these, or None for all."""
        return None if self.by_value or self.changes_elements or self.freezes else wanted

    @property
    def touches(self) -> tuple[Path, ...] | None:
        """The columns that it reads or replaces, if it hands on the values of all others unseen."""
        one_by_one = len(self.inputs) == 1 and self.name and not (self.joins or self.share)
        needed = self.needs(()) if one_by_one else None
        return None if needed is None else tuple((name,) for name in (*needed, *self.adds))

    @property
    def cuts(self) -> Wanted:
        """The columns of which it keeps only some steps. `Sequences` stands for all that are."""
        return ()

    def followed_by(self, stage: Stage) -> Stage:
        """Return a stage whose source is this one, or an equal recipe that is quicker."""
        return stage

    def arranged(self) -> Stage:
        return self.inputs[0].followed_by(self) if len(self.inputs) == 1 else self

    def narrowed(self, wanted: Wanted) -> Stage:
        """Return a stage with the same elements, which may lack all columns but these."""
        needed = self.needs(wanted) if self.inputs else None
        return self if needed is None else self._on([each.narrowed(needed) for each in self.inputs])

    def widened(self) -> Stage:
        """Return the stage as it was before later ones narrowed it."""
        return self._on([stage.widened() for stage in self.inputs])

    def fetch(self, run: Run, positions: Ints) -> Block:
        """Return the elements at these positions, which are at least one and within range."""
        raise NotImplementedError

    def runs(self, run: Run) -> tuple[Ints, Ints]:
        """Return positions that cut the elements into runs that are stored together, and for each
        run 1 if it can only be reached through the one before it.
        """
        size = self.known_size(run)
        cuts = np.append(np.arange(0, size, max(1, 4096 // self.fanout)), size)
        return cuts, np.zeros(len(cuts) - 1, np.int64)

    @property
    def needs_serving(self) -> bool:
        """Whether its elements are more than stored rows: changed, or joined into groups."""
        changed = (self.changes_elements or self.joins) and not self.opens_datasets
        return changed or any(stage.needs_serving for stage in self.inputs)

    def served(self, run: Run) -> Serve | None:
        """Return what it does to a request's rows; None if it only chooses, reorders or draws."""
        if self.changes_elements or self.joins or len(self.inputs) > 1:
            raise ValueError(
                f"{self.name}() does not make one row of each row, so a request cannot go through "
                "it. Call serving() on a dataset that has the other stages."
            )
        return None

    def known_size(self, run: Run) -> int:
        size = self.size(run)
        assert size is not None
        return size

    def walk(self) -> Iterator[Stage]:
        """Return every stage of the recipe, each after its inputs."""
        stages, coming = [], [self]
        while coming:
            stages.append(coming.pop())
            coming += stages[-1].inputs
        return reversed(stages)

    def back_to(self, wanted: Callable[[Stage], bool]) -> Stage:
        """Go back to the nearest wanted stage, or else to one that has no input or several."""
        return self if wanted(self) or len(self.inputs) != 1 else self.inputs[0].back_to(wanted)


@dataclass(frozen=True, eq=False)
class Unary(Stage):
    source: Stage = field(compare=False)

    @property
    def inputs(self) -> tuple[Stage, ...]:
        return (self.source,)

    def with_inputs(self, inputs: list[Stage]) -> Stage:
        return replace(self, source=inputs[0])

    def schema(self, run: Run) -> Schema | None:
        return None if self.changes_elements else self.source.schema(run)


@dataclass(frozen=True, eq=False, kw_only=True)
class Seeded(Unary):
    """A stage with the `seed` and `reshuffle` that every drawing stage offers."""

    seed: Seed
    reshuffle: bool = True

    @property
    def draws(self) -> Seed:
        return self.seed

    @property
    def each_epoch(self) -> bool:
        return self.reshuffle

    def arguments(self) -> dict[str, Any]:
        return {"seed": self.seed} | ({} if self.reshuffle else {"reshuffle": False})

    def key(self, run: Run, purpose: Purpose) -> int:
        return run.key(self.seed, purpose, self.reshuffle)


@dataclass(frozen=True, eq=False)
class OneToOne(Unary):
    """A stage with one element for each of its source's, in the same order."""

    elementwise = True
    by_value = False
    transparent = True

    @cached_property
    def _origin(self) -> Stage:
        return self.source._origin if isinstance(self.source, OneToOne) else self.source

    def yields_batches(self, run: Run) -> bool:
        return self._origin.yields_batches(run)  # At once, however long the chain.

    @property
    def rewrites(self) -> frozenset[Any] | None:
        """The only columns that it looks at or changes, if it is known to keep their names."""
        return None

    def apply(self, run: Run, block: Block) -> Block:
        """Return what becomes of a block, without loading it."""
        return block

    def stream(self, run: Run, state: State) -> Stream:
        for chunk in run.pull(self.source, state):
            yield chunk if chunk.error else Chunk(self.apply(run, chunk.block), chunk.marks)

    def size(self, run: Run) -> int | None:
        return self.source.size(run)

    def rows(self, run: Run) -> int | None:
        return self.source.rows(run)

    @property
    def addressable(self) -> bool:
        return self.source.addressable

    def fetch(self, run: Run, positions: Ints) -> Block:
        return self.apply(run, self.source.fetch(run, positions))

    def runs(self, run: Run) -> tuple[Ints, Ints]:
        return self.source.runs(run)


class _Notes(dict[Any, Any]):
    def close(self) -> None:
        self.clear()


def served_by(make: Callable[[LoadedBlock], Block]) -> Serve:
    """Return a function that loads what `make` makes of a request's rows."""

    def serve(rows: LoadedBlock) -> LoadedBlock:
        block, error = make(rows).load()
        if error:
            raise error
        return block

    return serve


def notes(session: Session, topic: Hashable) -> dict[Any, Any]:
    """Return a dict in which stages remember something until the end of the pass."""
    return session.resource((_Notes, topic), _Notes)


def spans(start: int, stop: int, fanout: int = 1) -> Iterator[Ints]:
    """Yield the positions from `start` to `stop` in pieces that begin small and grow."""
    step = min(4096, _MOST_REFERENCES)
    while start < stop:
        end = min(stop, start + max(1, step // fanout))
        yield np.arange(start, end)
        start, step = end, min(2 * step, _MOST_REFERENCES)


def by_position(stage: Stage, run: Run, state: State) -> Stream:
    """The stream of an addressable stage whose state is simply a count."""
    for positions in spans(state or 0, stage.known_size(run), stage.fanout):
        yield Chunk.counted(stage.fetch(run, positions), int(positions[0]))
