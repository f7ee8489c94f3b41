"""Runs and recordings alike, as stretches of consecutive frames."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import nan
from pathlib import Path

import numpy as np

from ..controllers.card import Origin
from ..controllers.preprocessing import SteeringClasses
from ..errors import SteerwatchError
from ..monitor.agent import Observation
from ..monitor.origins import origin_of
from ..monitor.run import Run, is_run
from ..scenarios.geometry import Pose
from ..scenarios.simulator import SimulatorInfo
from ..scenarios.trial import State
from .recordings import read_recording


@dataclass(frozen=True)
class Stretch:
    frames: int
    observations: Callable[[], Iterator[Observation]]
    seed: int = 0


@dataclass(frozen=True)
class Footage:
    path: Path
    origin: Origin
    stretches: list[Stretch]

    @property
    def frames(self) -> int:
        return sum(stretch.frames for stretch in self.stretches)


def open_footage(path: str | Path, scale: float | None = None, classes: SteeringClasses | None = None) -> Footage:
    """`scale` is the degrees in one unit of a recording's steering; by default, the classes' whole range."""
    path = Path(path)
    if is_run(path):
        return _from_run(Run(path))
    recording = read_recording(path)
    degrees = recording.degrees(scale, (classes or SteeringClasses()).limit)
    recording.images()  # name missing images now, before any work is done

    def observations() -> Iterator[Observation]:
        for image, angle, value in zip(recording.images(), degrees, recording.steering, strict=True):
            yield Observation(image, reference=angle, recorded=value)

    return Footage(path, Origin(simulator="recording", frames=len(degrees)), [Stretch(len(degrees), observations)])


def _from_run(run: Run) -> Footage:
    def observations(episode: int) -> Iterator[Observation]:
        rows, weathers = run.rows(episode), run.settings["codes"]["weather"]
        for step, view in run.views(episode):
            row = dict(zip(rows.dtype.names or (), rows[step].item(), strict=True))
            pose = Pose(row["x"], row["y"], float(np.radians(row["yaw"])))
            state = State(pose, row["speed"], row["along"], row["offset"], row["gap"], row["severity"], ())
            recorded = row["steering"] if np.isnan(row["recorded_steering"]) else row["recorded_steering"]
            yield Observation(view, nan, state, weathers[row["weather"]], row["reference_steering"], recorded)

    kept = [episode for episode, _ in run.kept()]
    if not kept:
        raise SteerwatchError(f"{run.folder} holds no frames. Give a run made by drive, collect or replay.")
    seeds = run.episodes().set_index("episode")["seed"].to_dict()
    episodes, counts = (values.tolist() for values in np.unique(kept, return_counts=True))
    stretches = [Stretch(n, partial(observations, e), seeds[e]) for e, n in zip(episodes, counts, strict=True)]
    weathers = sorted({cell.weather for cell in run.cells.values()} - {""})
    info = run.settings.get("simulator")
    origin = origin_of(SimulatorInfo(**info), weathers) if info else Origin(simulator="recording")
    return Footage(run.folder, origin.model_copy(update={"frames": len(kept)}), stretches)


def common_origin(footage: Sequence[Footage], share: float = 1.0) -> Origin:
    """Where a share of all this footage came from. A mixture counts as no one simulator."""
    origins = [part.origin for part in footage]
    alike = len({(origin.simulator, origin.version, str(origin.camera)) for origin in origins}) == 1
    weathers = tuple(sorted({weather for origin in origins for weather in origin.weathers}))
    frames = round(share * sum(origin.frames for origin in origins))
    return (origins[0] if alike else Origin(simulator="recording")).model_copy(
        update={"weathers": weathers, "frames": frames}
    )
