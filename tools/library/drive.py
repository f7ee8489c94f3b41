"""Drive one scenario under the monitor."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from ...controllers.detector import Detector
from ...controllers.preprocessing import SteeringClasses
from ...errors import SteerwatchError
from ...explain.driving.store import FrameExplanation, stored_explanations
from ...files import require_new
from ...interrupts import if_interrupted
from ...monitor.loop import driving
from ...monitor.monitor import Monitor
from ...monitor.replay.rerun import first_difference, rerun_spec
from ...monitor.run import Run, is_run
from ...monitor.signals import SIGNALS
from ...monitor.signals.signal import Signal
from ...rules import Rule
from ...scenarios.backends import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_SIMULATOR, open_simulator, simulator_named
from ...scenarios.episode import draw_episode
from ...scenarios.sources import Source, require_use_of_map
from ...scenarios.weather import weather_named
from ...stats import DEFAULT_SAMPLES
from ..explain_text import describe_frames
from .arguments import ControllerSource, Location, Name, as_path, named_controller, new_run_folder
from .options import (
    FROM_ZERO,
    MODEL,
    POLICY,
    AllowMismatch,
    Host,
    OpenDrive,
    Option,
    Port,
    Samples,
    Seed,
    Sim,
    within_limits,
)
from .run_result import RunResult

if TYPE_CHECKING:
    from ..hud.cockpit import Cockpit


class DriveResult(driving.DriveSummary, RunResult):
    simulator: str
    differs_from_step: int | None = None  # with `episode`. None if the drive repeats it exactly
    explanations: tuple[FrameExplanation, ...] | None = None  # with `explain`
    scenario: str = Field(exclude=True)
    weather: str = Field(exclude=True)
    episode: int | None = Field(exclude=True)

    def __str__(self) -> str:
        safety = "safe" if self.safe else "NOT SAFE"
        warnings = ", ".join(f"{count} {level}" for level, count in self.warnings.items())
        causes = f" ({', '.join(self.causes)})" if self.causes else ""
        lines = [
            f"{self.scenario} in {self.weather} on the {self.simulator} simulator: {self.outcome}, {safety}",
            f"{self.frames} frames at {self.samples} samples, {self.latency_ms.p50:.2f} ms each (median)",
            f"Frames warned: {warnings}{causes}",
            f"Log: {self.run.folder}",
        ]
        if self.differs_from_step is not None:
            lines.append(f"It leaves episode {self.episode} at step {self.differs_from_step}.")
        elif self.episode is not None:
            lines.append(f"It repeats episode {self.episode} exactly.")
        if self.explanations is not None:
            lines += ["", describe_frames(self.explanations, self.run.folder)]
        return "\n".join(lines)


@within_limits
def drive(
    scenario: Annotated[Name, Option("A built-in scenario's name, or a TOML or OpenSCENARIO file.")] = "roundabout",
    *,
    model: Annotated[ControllerSource | None, MODEL] = None,
    sim: Sim = DEFAULT_SIMULATOR,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    weather: Annotated[str | None, Option("One of CARLA's presets. Default: the scenario's, or ClearNoon.")] = None,
    opendrive: OpenDrive = None,
    headless: Annotated[bool, Option("No window, and as fast as the simulator goes.", default=False)] = True,
    monitor: Annotated[bool, Option("Whether warnings slow and stop the car. They are logged either way.")] = True,
    policy: Annotated[str | Sequence[Rule] | None, POLICY] = None,
    samples: Samples = DEFAULT_SAMPLES,
    allow_mismatch: AllowMismatch = False,
    explain: Annotated[bool, Option("Explain each warning meanwhile, in another process.")] = False,
    out: Annotated[Location | None, Option("A new folder for the log. Default: one under runs/.")] = None,
    seed: Seed = 0,
    episode: Annotated[
        int | None, Option("With a run in place of SCENARIO: drive this episode of it again.", FROM_ZERO)
    ] = None,
    detector: Detector | None = None,
    signals: Sequence[Signal] = SIGNALS,
    classes: SteeringClasses | None = None,
    deadline: float | None = None,
) -> DriveResult:
    """Drive a built-in scenario or a file, and log it in `out` or else under `runs`.

    `model` may also be a `Controller` or a function. That, `policy` and the last four are as for `Monitor`.
    With `episode`, `scenario` is a run, whose weather, seed, model and policy are used to drive that episode again.
    """
    source = as_path(scenario)
    if episode is None:
        require_use_of_map([str(source)], opendrive)
        chosen = Source(source, as_path(opendrive) if opendrive else None).scenario()
        controller, model_name = named_controller(model)
    else:
        spec = rerun_spec(Run(source), episode, simulator_named(sim))
        chosen = spec.scenario
        weather = spec.cell.weather
        seed = spec.seed
        samples = spec.cell.samples
        policy = spec.cell.rules
        monitor = spec.cell.monitor
        model_name = spec.cell.model_name
        needs_own_controller = not spec.cell.model and model is not None  # a run keeps a copy of a model only
        controller = named_controller(model)[0] if needs_own_controller else Run(source).model(spec.number)
    sky = weather_named(weather or chosen.usual_weather)
    watcher = Monitor(
        controller,
        detector=detector,
        signals=signals,
        samples=samples,
        policy=policy,
        classes=classes,
        acting=monitor,
        deadline=deadline,
        allow_mismatch=allow_mismatch,
    )
    if explain and watcher.model is None:
        raise SteerwatchError("Only a steerwatch model's warnings can be explained. Give one, or leave out `explain`.")
    folder = as_path(out) if out else new_run_folder(source.stem)
    require_new(folder)

    with (
        if_interrupted(lambda: f"What was driven is logged in {folder}." if is_run(folder) else ""),
        ExitStack() as once_simulator_is_free,
        open_simulator(sim, host, port, watcher.camera) as simulator,
    ):
        watcher.require_origin(simulator.info)  # before a town is loaded or a window opened
        drawn = draw_episode(chosen, simulator.plan(chosen), sky, seed)
        if explain:
            from ...explain.live import explaining

            once_simulator_is_free.enter_context(explaining(folder, seed))
        cockpit = None if headless else once_simulator_is_free.enter_context(_cockpit(watcher))
        summary = driving.drive(simulator, drawn, watcher, folder, model_name=model_name, cockpit=cockpit)
        if cockpit and not summary.safe:
            once_simulator_is_free.callback(cockpit.review, Run(folder))

    run = Run(folder)
    found = dict(summary, simulator=simulator.info.name)
    if episode is not None:
        found["differs_from_step"] = first_difference(Run(source), episode, run)
    if explain:
        found["explanations"] = stored_explanations(folder)
    return DriveResult(**found, run=run, scenario=chosen.name, weather=sky.name, episode=episode)


def _cockpit(monitor: Monitor) -> "AbstractContextManager[Cockpit | None]":
    from ..hud.cockpit import Cockpit
    from ..hud.window import has_display

    if has_display():
        return closing(Cockpit(monitor))
    logging.getLogger(__name__).warning("No display was found, so this drive runs headless.")
    return nullcontext()
