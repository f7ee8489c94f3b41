"""What commands print: one JSON object or a few lines on stdout, and everything else on stderr."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from ..progress import Progress


@contextmanager
def results_only() -> Iterator[None]:
    """Send what solvers, drivers and child processes write to descriptor 1 to stderr. `print` still reaches stdout."""
    with os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace") as results:
        os.dup2(2, 1)  # not undone: C's buffers are flushed only as the process ends
        with redirect_stdout(results):
            yield


def finish(result: dict[str, Any], text: str, as_json: bool) -> None:
    print(json.dumps(result, allow_nan=False) if as_json else text, flush=True)


def note(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar a stage in a terminal; elsewhere a line as each stage begins."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=console, redirect_stdout=False, disable=not console.is_terminal) as bars:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=total)
                if not console.is_terminal:
                    note(f"{stage} ...")
            bars.update(tasks[stage], completed=done, total=total)

        yield report
