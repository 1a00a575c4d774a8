"""Progress bars, on standard error."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from seqfeed.errors import printable

QUIET_SECONDS = 0.5


@contextmanager
def progress_bar(
    label: str,
    total: Callable[[], int | None],
    shown: bool,
    unit: str = "records",
    *,
    at_once: bool = False,
) -> Iterator[Callable[[int], None]]:
    """Give a function that takes the work done since its last call. Any thread may call it.

    Work that is over soon shows nothing and never asks for its `total`, unless `at_once` is true.
    """
    if not shown:
        yield lambda _: None
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn()
        if unit == "bytes"
        else progress.TextColumn(f"{{task.completed:,.0f}} {unit}"),
        console=Console(stderr=True),
        redirect_stdout=False,
    )
    task = bar.add_task(printable(label), total=None)

    def appear() -> None:
        bar.update(task, total=(size := total()))
        clock = progress.TimeRemainingColumn() if size else progress.TimeElapsedColumn()
        bar.columns = (*bar.columns, clock)
        stack.enter_context(bar)

    with ExitStack() as stack:
        timer = threading.Timer(QUIET_SECONDS, appear)
        appear() if at_once else timer.start()
        try:
            yield lambda amount: bar.advance(task, amount)
        finally:
            timer.cancel()
            if not at_once:
                timer.join()
