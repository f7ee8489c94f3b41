"""Set a model's warning thresholds from nominal driving."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from ...controllers.model import Model
from ...errors import SteerwatchError
from ...files import require_new
from ...interrupts import if_interrupted
from ...monitor.replay.footage import common_origin, frame_rates, open_footage
from ...monitor.replay.mounts import mount_of
from ...monitor.signals import SIGNALS
from ...monitor.signals.signal import Signal
from ...progress import Progress, silent
from ...scenarios.backends import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_SIMULATOR, open_simulator
from ...scenarios.scenario import load_scenario
from ...stats import DEFAULT_SAMPLES
from ...training.calibration.by_driving import calibrate_by_driving
from ...training.calibration.conformal import listed
from ...training.calibration.on_frames import calibrate_on_frames
from .arguments import Location, ModelSource, Name, OneOrMore, as_list, as_model, as_path
from .options import (
    Fov,
    Fps,
    Height,
    Host,
    Option,
    Pitch,
    Port,
    Samples,
    Seed,
    Sim,
    SteeringScale,
    Stills,
    StopRate,
    within_limits,
)
from .result import Result


class CalibrationResult(Result):
    """It stands for the model's file wherever a path is taken."""

    faults: Mapping[str, int]  # the units that each kind of fault stopped
    thresholds: Mapping[str, Mapping[str, float]]  # by signal and level
    stop_rate: float  # the most needless stops in one unit
    unit: str
    units: int
    model: Path
    frame_rates: tuple[str, ...] = ()  # of the data, if any was given

    @classmethod
    def of(cls, model: Model, path: Path, **further: Any) -> Self:
        calibration = model.card.calibration
        assert calibration is not None
        thresholds: dict[str, dict[str, float]] = {}
        for rule in calibration.rules:
            thresholds.setdefault(rule.signal, {}).setdefault(rule.level.label, rule.threshold)
        faults = model.card.validation.get("calibration_faults", {})
        rate = calibration.model_dump(include={"stop_rate", "unit", "units"})
        return cls(faults=faults, thresholds=thresholds, model=path, **rate, **further)

    def __fspath__(self) -> str:
        return str(self.model)

    def __str__(self) -> str:
        lines = [f"Frame rate: {', '.join(self.frame_rates)}"] if self.frame_rates else []
        lines.append("Thresholds:")
        for signal, levels in self.thresholds.items():
            lines.append(f"  {signal:<20}" + ", ".join(f"{level} at {value:.2f}" for level, value in levels.items()))
        rate = f"at most {self.stop_rate:.2%} a {self.unit}, from {self.units} of them"
        if self.faults:
            rate += f", of which faults stopped {sum(self.faults.values())} ({listed(self.faults)})"
        return "\n".join([*lines, f"Needless stops: {rate}", f"Model: {self.model}"])


@within_limits
def calibrate(
    model: Annotated[ModelSource, Option("A model file, or `shipped`.")],
    data: Annotated[
        OneOrMore[Location] | None,
        Option("Nominal runs or recordings that training never saw. Default: drive in --sim."),
    ] = None,
    *,
    out: Annotated[Location, Option("A new file for the calibrated model.")],
    stop_rate: StopRate = None,
    scenario: Annotated[OneOrMore[Name] | None, Option("Drive this, not the practice roads. May be repeated.")] = None,
    weather: Annotated[OneOrMore[str] | None, Option("May be repeated. Default: those of training.")] = None,
    samples: Samples = DEFAULT_SAMPLES,
    steering_scale: SteeringScale = None,
    fps: Fps = None,
    fov: Fov = None,
    pitch: Pitch = None,
    height: Height = None,
    stills: Stills = False,
    sim: Sim = DEFAULT_SIMULATOR,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    seed: Seed = 0,
    signals: Sequence[Signal] = SIGNALS,
    progress: Progress = silent,
) -> CalibrationResult:
    """Calibrate `signals` on runs and recordings that training never saw, or else by driving. Save it in `out`."""
    sources = list(map(as_path, as_list(data)))
    if sources and (scenario or weather):
        raise SteerwatchError("--scenario and --weather say what to drive, but DATA is given. Use one or the other.")
    network = as_model(model)
    scenarios = [load_scenario(as_path(name)) for name in as_list(scenario)]
    path = as_path(out)
    require_new(path)
    mount = mount_of(fov, pitch, height)
    footage = [
        open_footage(source, steering_scale, network.classes, fps, mount, stills, network.camera) for source in sources
    ]
    common: dict[str, Any] = {"rate": stop_rate, "signals": signals, "samples": samples, "seed": seed}
    with if_interrupted(lambda: "No model was saved."):
        if footage:
            clips = [clip for part in footage for clip in part.clips]
            network = calibrate_on_frames(network, clips, common_origin(footage), progress=progress, **common)
        else:
            common |= {"scenarios": scenarios, "weathers": as_list(weather), "keep_in": path.parent}
            with open_simulator(sim, host, port, network.camera) as simulator:
                network = calibrate_by_driving(network, simulator, progress=progress, **common)
    network.save(path)
    if footage:
        return CalibrationResult.of(network, path, frame_rates=frame_rates(footage))
    return CalibrationResult.of(network, path)
