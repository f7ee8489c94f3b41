from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ...errors import SteerwatchError
from ..options import AsJson, Host, Port, Samples, Seed, Sim, SteeringScale, StopRate
from ..output import finish, progress_bars
from .replay import Fps

if TYPE_CHECKING:
    from ...controllers.model import Model


def calibrate(
    model: Annotated[str, Argument(help="A model file, or `shipped`.")],
    out: Annotated[Path, Option(help="A new file for the calibrated model.")],
    data: Annotated[
        list[Path] | None, Argument(help="Nominal runs or recordings that training never saw. Default: drive in --sim.")
    ] = None,
    stop_rate: StopRate = None,
    scenario: Annotated[list[str] | None, Option(help="Drive this, not the practice roads. May be repeated.")] = None,
    weather: Annotated[list[str] | None, Option(help="May be repeated. Default: those of training.")] = None,
    samples: Samples = 738,
    steering_scale: SteeringScale = None,
    fps: Fps = None,
    sim: Sim = "embedded",
    host: Host = "127.0.0.1",
    port: Port = 2000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Set a model's warning thresholds from nominal driving."""
    from ...controllers.model import open_model
    from ...files import require_new
    from ...interrupts import if_interrupted
    from ...monitor.replay.footage import common_origin, frame_rates, open_footage
    from ...scenarios.backends import open_simulator
    from ...scenarios.scenario import load_scenario
    from ...training.calibration.calibrate import calibrate_by_driving, calibrate_on_frames

    if data and (scenario or weather):
        raise SteerwatchError("--scenario and --weather say what to drive, but DATA is given. Use one or the other.")
    network, scenarios = open_model(model), list(map(load_scenario, scenario or []))
    require_new(out)
    footage = [open_footage(path, steering_scale, network.card.classes, fps) for path in data or ()]
    with if_interrupted(lambda: "No model was saved."), progress_bars() as progress:
        common: dict[str, Any] = {"rate": stop_rate, "samples": samples, "seed": seed, "progress": progress}
        if footage:
            stretches = [stretch for part in footage for stretch in part.stretches]
            network = calibrate_on_frames(network, stretches, common_origin(footage), **common)
        else:
            with open_simulator(sim, host, port) as simulator:
                network = calibrate_by_driving(
                    network, simulator, scenarios=scenarios, weathers=weather or (), keep_in=out.parent, **common
                )
    network.save(out)
    result, text = describe_calibration(network, out)
    if rates := frame_rates(footage):
        result["frame_rates"] = rates
        text = f"Frame rate: {', '.join(rates)}\n{text}"
    finish(result, text, as_json)


def describe_calibration(model: "Model", path: Path) -> tuple[dict[str, Any], str]:
    from ...training.calibration.conformal import listed

    calibration = model.card.calibration
    assert calibration is not None
    thresholds: dict[str, dict[str, float]] = {}
    for rule in calibration.rules:
        thresholds.setdefault(rule.signal, {}).setdefault(rule.level.label, rule.threshold)
    lines = [
        f"  {signal:<20}" + ", ".join(f"{level} at {value:.2f}" for level, value in levels.items())
        for signal, levels in thresholds.items()
    ]
    rate = f"at most {calibration.stop_rate:.2%} a {calibration.unit}, from {calibration.units} of them"
    if faults := model.card.validation.get("calibration_faults", {}):
        rate += f", of which faults stopped {sum(faults.values())} ({listed(faults)})"
    result = {
        "faults": faults,
        "thresholds": thresholds,
        **calibration.model_dump(include={"stop_rate", "unit", "units"}),
    }
    return result | {"model": str(path)}, "\n".join(
        ["Thresholds:", *lines, f"Needless stops: {rate}", f"Model: {path}"]
    )
