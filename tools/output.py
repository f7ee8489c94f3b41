"""What commands print: one JSON object or a few lines on stdout, and everything else on stderr."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache
from time import monotonic
from typing import Any

from ..progress import Progress
from .safety_text import duration

LINE_EVERY = 60  # seconds between lines of progress, where there is no terminal


@contextmanager
def results_only() -> Iterator[None]:
    """Send what solvers, drivers and child processes write to descriptor 1 to stderr. `print` still reaches stdout."""
    with os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace") as results:
        os.dup2(2, 1)  # not undone: C's buffers are flushed only as the process ends
        with redirect_stdout(results):
            yield


def note(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar a stage in a terminal; elsewhere a line as each stage begins."""

    @cache
    def bars() -> Any:
        from rich import progress
        from rich.console import Console

        console = Console(stderr=True)
        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
        )
        shown = progress.Progress(*columns, console=console, redirect_stdout=False, disable=not console.is_terminal)
        return stack.enter_context(shown)

    @cache
    def task(stage: str) -> int:
        if bars().disable:
            note(f"{stage} ...")
        return bars().add_task(stage)

    with ExitStack() as stack:
        yield lambda stage, done, total: bars().update(task(stage), completed=done, total=total)


class ProgressLines:
    """Progress for a log file: a line at the start, and then one now and again with the time left."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None  # when, and how much was done by then
        self._due = 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = monotonic()
        line = f"{stage}: {done:,} of {total:,}"
        if self._first is None:
            self._first = now, done
        else:
            began, done_before = self._first
            if now < self._due or done <= done_before:
                return
            line += f", about {duration((total - done) * (now - began) / (done - done_before))} left"
        note(line)
        self._due = now + LINE_EVERY
