"""Running the earlier stages on a thread of their own."""

from __future__ import annotations

import os
import threading
from collections import deque
from contextlib import closing
from dataclasses import dataclass

from seqfeed.pipeline.engine.chunks import Chunk, State, Stream
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_ahead, load_in_order
from seqfeed.pipeline.engine.stage import OneToOne, Stage
from seqfeed.workers import AHEAD_BYTES, THREAD_PREFIX, may_wait

#: How long closing waits for a user's function that does not return.
_PATIENCE_SECONDS = 5.0


@dataclass(frozen=True, eq=False)
class Prefetch(OneToOne):
    count: int

    def stream(self, run: Run, state: State) -> Stream:
        if run.defer or not self.count:  # Loading now would load other ranks' elements too.
            return super().stream(run, state)
        # Batches that waited as records are made before any later stage can drop or move them.
        waiting = run.session.track(_Queue(self.count).stream(self.source, run, state))
        return load_in_order(waiting, run)


class _Queue:
    def __init__(self, count: int) -> None:
        self._count = count
        self._waiting: deque[tuple[Chunk, int] | BaseException | None] = deque()
        self._elements = self._bytes = 0
        self._changed, self._halt = threading.Condition(), threading.Event()

    def stream(self, source: Stage, run: Run, state: State) -> Stream:
        run = run.but(halts=(*run.halts, self._halt))
        thread = threading.Thread(
            target=self._produce,
            args=(source, run, state),
            name=f"{THREAD_PREFIX}-prefetch",
            daemon=True,
        )
        try:
            thread.start()
            while (found := self._take()) is not None:
                if isinstance(found, BaseException):
                    raise found
                yield found
                del found
        finally:
            if run.session.process == os.getpid():
                with self._changed:
                    self._halt.set()
                    self._changed.notify_all()
                if may_wait() and thread.is_alive() and thread is not threading.current_thread():
                    thread.join(_PATIENCE_SECONDS)

    def _take(self) -> Chunk | BaseException | None:
        with self._changed:
            while not self._waiting:
                # A thread that is starting may take Ctrl-C, and an endless wait would not notice.
                self._changed.wait(0.1)
            found = self._waiting.popleft()
            if not isinstance(found, tuple):
                return found
            self._elements -= max(1, found[0].size)
            self._bytes -= found[1]
            self._changed.notify_all()
            return found[0]

    def _has_room(self) -> bool:
        return self._halt.is_set() or (self._elements < self._count and self._bytes < AHEAD_BYTES)

    def _produce(self, source: Stage, run: Run, state: State) -> None:
        ending: BaseException | None = None
        try:
            with (
                closing(run.pull(source, state)) as given,
                closing(load_ahead(given, run)) as chunks,
            ):
                for chunk in chunks:
                    size = chunk.block.nbytes
                    with self._changed:
                        self._waiting.append((chunk, size))
                        self._elements += max(1, chunk.size)
                        self._bytes += size
                        del chunk
                        self._changed.notify_all()
                        self._changed.wait_for(self._has_room)
                    run.check_halt()
        except BaseException as error:
            ending = error
        with self._changed:
            self._waiting.append(ending)
            self._changed.notify_all()
