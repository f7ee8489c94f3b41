from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ...errors import SteerwatchError
from ..options import (
    AsJson,
    Host,
    Port,
    Sim,
)
from ..output import call_and_print, note

if TYPE_CHECKING:
    from ...scenarios.conformance.checks import Check


def check(
    sim: Sim = "embedded",
    host: Host = "127.0.0.1",
    port: Port = 2000,
    out: Annotated[Path | None, Option(help="A new folder for the pictures. Default: one under runs/.")] = None,
    model: Annotated[
        str | None,
        Option(metavar="<path>", help="A model file: also see whether the frames are like those of its calibration."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Try a simulator's towns, camera, obstacles, steering, brakes and speed. Run this first on a CARLA server."""
    result = call_and_print("check", locals(), listener=partial(_show, note if as_json else print))
    if not result.passed:
        failed = ", ".join(done.name for done in result.checks if done.status == "failed")
        raise SteerwatchError(f"Failed: {failed}. What to do is under each.")


def _show(say: Callable[[str], None], done: "Check") -> None:
    status = "FAILED" if done.status == "failed" else done.status
    say(f"{status:<8}{done.name:<21}{done.detail}")
    if done.remedy:
        say(f"{'':<29}{done.remedy}")
