"""The `steerwatch` command."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from ..errors import SteerwatchError
from ..interrupts import interrupt_behind
from .output import note, results_only

COMMANDS = (
    "drive",
    "collect",
    "setup",
    "check",
    "train",
    "calibrate",
    "replay",
    "export",
    "sweep",
    "safety",
    "report",
    "explain",
    "concepts",
)
INTERRUPTED = 130  # the exit status that shells give for Ctrl-C

app = typer.Typer(
    help="A safety monitor for end-to-end driving.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        from .. import __version__

        print(f"steerwatch {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


for name in COMMANDS:
    app.command(name)(getattr(import_module(f".commands.{name}", __package__), name))


def main() -> None:
    try:
        with results_only():
            app()
    except (SteerwatchError, OSError) as error:
        note(f"steerwatch: {error}")
        sys.exit(1)
    except (SystemExit, SystemError) as end:
        interrupt = interrupt_behind(end)
        if interrupt is None:
            raise
        # Only the work that was cut short knows what it kept, and says so with `add_note`.
        note(" ".join(["steerwatch: interrupted.", *getattr(interrupt, "__notes__", ())]))
        sys.exit(INTERRUPTED)
