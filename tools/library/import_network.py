"""Make a model of a network that was trained elsewhere."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from ...controllers.imported.stated import StatedForm, flags_of, pair
from ...controllers.preprocessing import SteeringClasses
from ...errors import SteerwatchError
from ...files import require_new
from ...interrupts import if_interrupted
from ...monitor.replay.footage import frame_rates, open_footage
from ...monitor.replay.mounts import mount_of
from ...progress import Progress, silent
from ...scenarios.backends import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_SIMULATOR, open_simulator
from ...scenarios.scenario import load_scenario
from ...training.calibration.conformal import units_needed
from ...training.importing.opening import opened
from ...training.importing.pipeline import Importer
from .arguments import Location, ModelSource, Name, OneOrMore, as_list, as_model, as_path
from .calibrate import CalibrationResult
from .options import (
    Colour,
    Crop,
    Fov,
    Fps,
    Height,
    Host,
    Levels,
    NetworkScale,
    Option,
    Pitch,
    Port,
    Seed,
    Sim,
    StopRate,
    within_limits,
)

MOST_SCALE = 1000  # degrees


class ImportResult(CalibrationResult):
    posterior: str
    input: str  # the flags that say what the network gets
    steering_scale: float
    picture: Path  # of that
    correlation: float | None  # of its steering with the right one; None if that was not checked
    steering_mae: float | None

    def __str__(self) -> str:
        check = "Its steering was not checked."
        if self.correlation is not None:
            check = f"It follows the right steering: correlation {self.correlation:.2f}, "
            check += f"mean error {self.steering_mae:.2f} degrees"
        lines = [
            f"Imported with {self.input} --steering-scale {self.steering_scale:g}",
            f"What the network gets: {self.picture}",
            check,
            f"Posterior: {self.posterior}",
        ]
        return "\n".join([*lines, super().__str__()])


@within_limits
def import_network(
    networks: Annotated[
        OneOrMore[Location] | Callable[..., Any],
        Option("An ONNX file. Several are an ensemble.", metavar="NETWORK.onnx..."),
    ],
    *,
    out: Annotated[Location, Option("A new file for the model.")],
    colour: Colour = None,
    range: Levels = None,
    crop: Crop = None,
    steering_scale: NetworkScale = None,
    size: Annotated[
        str | Sequence[int] | None, Option("WIDTH,HEIGHT of the input, if the file leaves it open.")
    ] = None,
    shape: Sequence[int] = (),
    check: Annotated[bool, Option("Refuse a network that does not follow the right steering.")] = True,
    from_: Annotated[ModelSource | None, Option("The model whose detector and lane reading it gets.")] = None,
    data: Annotated[
        OneOrMore[Location] | None,
        Option("Ordinary runs or recordings that the network never saw. May be repeated. Default: drive in --sim."),
    ] = None,
    data_scale: Annotated[float | None, Option("As `replay --steering-scale`, for the steering in --data.")] = None,
    fps: Fps = None,
    fov: Fov = None,
    pitch: Pitch = None,
    height: Height = None,
    stop_rate: StopRate = None,
    scenario: Annotated[OneOrMore[Name] | None, Option("Drive this, not the practice roads. May be repeated.")] = None,
    weather: Annotated[OneOrMore[str] | None, Option("May be repeated. Default: those of our own training.")] = None,
    sim: Sim = DEFAULT_SIMULATOR,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    seed: Seed = 0,
    progress: Progress = silent,
) -> ImportResult:
    """Give a steering network a posterior, the detector and the lane reading; calibrate it; and save it in `out`.

    A network may also be a torch module or a function, of inputs of this `shape` with a batch before it. Without a
    shape, a function takes the camera's images as bytes.
    """
    recordings = list(map(as_path, as_list(data)))
    if recordings and (scenario or weather):
        raise SteerwatchError("--scenario and --weather say what to drive, but --data is given. Use one or the other.")
    scale = SteeringClasses().limit if steering_scale is None else steering_scale
    if not 0 < abs(scale) <= MOST_SCALE:
        raise SteerwatchError(f"--steering-scale must be a number other than 0, within {MOST_SCALE}, not {scale}.")
    if stop_rate is not None:
        units_needed(stop_rate)
    path = as_path(out)
    require_new(path)
    given = [networks] if callable(networks) else as_list(networks)
    sources: list[Any] = [own if callable(own) else as_path(own) for own in given]
    stated = replace(StatedForm.of_flags(colour, range, crop), shape=tuple(shape))
    base = as_model(from_)
    base = replace(base, card=base.card.model_copy(update={"imported": None}), imported=None)
    importer = Importer(*opened(sources, stated, _size(size)), scale, base, path, check, stop_rate, seed, progress)
    mount = mount_of(fov, pitch, height)
    footage = [open_footage(source, data_scale, None, fps, mount, camera=importer.camera) for source in recordings]
    with if_interrupted(lambda: f"The model is in {path}, uncalibrated." if path.exists() else "No model was saved."):
        if footage:
            model, picture, following = importer.on_footage(footage)
        else:
            scenarios = [load_scenario(as_path(name)) for name in as_list(scenario)]
            with open_simulator(sim, host, port, importer.camera) as simulator:
                model, picture, following = importer.by_driving(simulator, scenarios, as_list(weather))
    assert model.imported is not None
    return ImportResult.of(
        model,
        path,
        posterior=model.imported.about.posterior,
        input=flags_of(model.imported.about.form),
        steering_scale=scale,
        picture=picture,
        correlation=following and following.correlation,
        steering_mae=following and following.error,
        frame_rates=frame_rates(footage),
    )


def _size(size: str | Sequence[int] | None) -> tuple[int, int] | None:
    """As rows and columns."""
    if size is None:
        return None
    width, height = pair(size.lower().replace("x", ",") if isinstance(size, str) else size, "--size", "200,66")
    if not (4 <= min(width, height) <= max(width, height) <= 2048 and width.is_integer() and height.is_integer()):
        raise SteerwatchError(f"--size is a width and a height of 4 to 2,048 pixels, not {size!r}.")
    return int(height), int(width)
