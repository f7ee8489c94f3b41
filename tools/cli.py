"""The `steerwatch` command."""

import sys
from importlib import import_module

import typer

from ..errors import SteerwatchError
from .output import note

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

app = typer.Typer(
    help="A safety monitor for end-to-end driving.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for name in COMMANDS:
    app.command(name)(getattr(import_module(f".commands.{name}", __package__), name))


def main() -> None:
    try:
        app()
    except (SteerwatchError, OSError) as error:
        note(f"steerwatch: {error}")
        sys.exit(1)
    except SystemExit as end:
        if end.__context__ and isinstance(end.__context__.__cause__, KeyboardInterrupt):  # typer says nothing of it
            note("steerwatch: interrupted.")
        raise
