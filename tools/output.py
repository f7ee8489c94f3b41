"""What commands print: one JSON object or a few lines on stdout, and everything else on stderr."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache
from importlib import import_module
from inspect import signature
from typing import Any

from ..progress import Progress


@contextmanager
def results_only() -> Iterator[None]:
    """Send what solvers, drivers and child processes write to descriptor 1 to stderr. `print` still reaches stdout."""
    with os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace") as results:
        os.dup2(2, 1)  # not undone: C's buffers are flushed only as the process ends
        with redirect_stdout(results):
            yield


def call_and_print(command: str, options: Mapping[str, Any], **further: Any) -> Any:
    """Give a command's options to the library's call of the same name, and print and return its result.

    The call is imported only now, so that `--help` stays quick.
    """
    call = getattr(import_module(f".library.{command}", __package__), command)
    arguments = {**options, **further}
    as_json = arguments.pop("as_json")
    with progress_bars() as bars:
        if "progress" in signature(call).parameters:
            arguments["progress"] = arguments.get("progress") or bars
        result = call(**arguments)
    print(json.dumps(result.to_dict(), allow_nan=False) if as_json else result, flush=True)
    return result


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
