"""The `steerwatch` command."""

import atexit
import gc
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ..errors import SteerwatchError
from ..interrupts import interrupt_behind
from .output import note, results_only

COMMANDS = {
    "drive": "Drive one scenario with the monitored network.",
    "collect": "Record the expert's driving, or your own, for training.",
    "setup": "Make the small environment that CARLA's client runs in, or find it made. OpenDRIVE maps need it too.",
    "check": "Try a simulator's towns, camera, obstacles, steering, brakes and speed. "
    "Run this first on a CARLA server.",
    "train": "Train and calibrate a model. With no DATA, collect it first.",
    "import": "Make a model of your own steering network: give it a posterior and the detector, and calibrate it.",
    "calibrate": "Set a model's warning thresholds from nominal driving.",
    "replay": "Run the monitor over a recording or an earlier run, or play a run as it was logged.",
    "export": "Write a run as a table or as MCAP for Foxglove, or an episode as a video.",
    "sweep": "Drive many episodes under many conditions. The same command resumes after an interruption.\n\n"
    "With claims the exit status is as for safety.",
    "boundary": "Find the furthest value of a parameter at which the car is safe with a given probability.",
    "search": "Hunt for failures over ranges of parameters, and save the mildest of each kind as a scenario.",
    "compare": "Compare controllers on the episodes that they share: in safety, and in completion.",
    "safety": "Estimate the probability of safety from stored episodes.\n\n"
    "With --delta or other claims the exit status is 0 for safe, 3 for not safe and 4 for undecided.",
    "report": "Write one page on drives, replays, sweeps or imported trajectories.",
    "explain": "Show which parts of the input hold a decision, with a proof.",
    "concepts": "Find short logical rules for the network's steering and warnings, or for a column of a table.",
}
"""Each is the call of its name in `tools.library`, whose parameters are its options."""
INTERRUPTED = 130  # the exit status that shells give for Ctrl-C
PLAIN: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None, "pretty_exceptions_enable": False}


class LazyCommands(TyperGroup):
    """Imports only the call that is asked for, so that `--help` stays quick. Until then each has a stand-in."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name = args[0]
        if name in COMMANDS:
            from .commands import command_for

            alone = typer.Typer(**PLAIN)
            alone.command(name, help=COMMANDS[name])(command_for(name))
            self.add_command(typer.main.get_command(alone))
        return super().resolve_command(ctx, args)


app = typer.Typer(cls=LazyCommands, help="A safety monitor for end-to-end driving.", no_args_is_help=True, **PLAIN)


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


for name, summary in COMMANDS.items():
    app.command(name, help=summary)(lambda: None)


def _end_quickly() -> None:
    """Python would spend a third of a second on collecting the libraries' objects."""
    if "triton" not in sys.modules:  # torch's optimisers load it, and it prints pages about whatever is left
        gc.freeze()


def main() -> None:
    atexit.register(_end_quickly)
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
