"""Try whether a simulator does all that steerwatch needs of it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from ...files import require_new
from ...scenarios.backends import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_SIMULATOR
from ...scenarios.conformance.checks import Check, check_simulator
from .arguments import Location, ModelSource, as_model, as_path, new_run_folder
from .options import (
    Host,
    Option,
    Port,
    Sim,
    within_limits,
)
from .result import Result


class CheckResult(Result):
    ROWS = "checks"

    checks: tuple[Check, ...]
    passed: bool
    pictures: Path | None

    def __str__(self) -> str:
        passed = sum(check.status == "passed" for check in self.checks)
        text = f"{passed} of {len(self.checks)} passed in {sum(check.seconds for check in self.checks):.0f} s."
        return f"{text} Pictures: {self.pictures}" if self.pictures else text


@within_limits
def check(
    *,
    sim: Sim = DEFAULT_SIMULATOR,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    out: Annotated[Location | None, Option("A new folder for the pictures. Default: one under runs/.")] = None,
    model: Annotated[
        ModelSource | None,
        Option("A model file: also see whether the frames are like those of its calibration.", metavar="<path>"),
    ] = None,
    listener: Callable[[Check], None] = lambda _: None,
) -> CheckResult:
    """With `model`, also see whether the frames are like those of its calibration. `listener` hears of each check."""
    frames_probe = None
    if model:
        from ...monitor.loop.familiarity import compare_frames

        frames_probe = partial(compare_frames, as_model(model))
    folder = as_path(out) if out else new_run_folder("check")
    require_new(folder)
    checks = []
    for done in check_simulator(sim, host, port, folder, frames_probe):
        listener(done)
        checks.append(done)
    passed = all(done.status != "failed" for done in checks)
    return CheckResult(checks=tuple(checks), passed=passed, pictures=folder if folder.exists() else None)
