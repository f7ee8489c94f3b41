"""Runs and recordings alike, as stretches of consecutive frames."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby, pairwise
from math import gcd, isnan, nan, radians
from operator import itemgetter
from pathlib import Path
from typing import Literal, NamedTuple

from ...clock import RATE
from ...controllers.card import Origin
from ...controllers.preprocessing import SteeringClasses
from ...errors import SteerwatchError
from ...scenarios.geometry import Pose
from ...scenarios.runner import Outcome, State
from ...scenarios.simulator import SimulatorInfo
from ..loop.agent import Observation
from ..origins import origin_of
from ..run import Run, is_run
from .image_files import read_image
from .recordings import read_recording
from .timing import LEAST_FPS, MOST_FPS, Timing

FAILING = 5.0  # seconds before a collision, or leaving the safe set, that are not nominal driving


class Place(NamedTuple):
    """Of a stretch in its run or recording."""

    episode: int
    first: int  # step
    frames: int
    nominal: int  # how many of the frames, from the first on, show ordinary driving


@dataclass(frozen=True)
class Clip:
    """Frames that follow one another at a steady rate. Where the camera gave nothing, the image is None."""

    place: Place
    read: Callable[[int, range], Iterator[Observation]]  # some steps of an episode
    fps: float = RATE
    seed: int = 0
    every: int = 1  # steps from one frame to the next

    def observations(self) -> Iterator[Observation]:
        return self.read(self.place.episode, self.steps)

    def part(self, start: int, length: int) -> "Clip":
        episode, first, frames, nominal = self.place
        length = min(length, frames - start)
        place = Place(episode, first + start * self.every, length, min(max(nominal - start, 0), length))
        return replace(self, place=place)

    @property
    def steps(self) -> range:
        return range(self.place.first, self.place.first + self.frames * self.every, self.every)

    @property
    def frames(self) -> int:
        return self.place.frames

    @property
    def second(self) -> int:
        """In frames."""
        return max(round(self.fps), 1)


@dataclass(frozen=True)
class Footage:
    path: Path
    origin: Origin
    stretches: list[Clip]
    fps_from: Literal["time stamps", "--fps", "the run", "assumed"] = "assumed"
    logged: Callable[[int], Sequence[Observation]] = lambda episode: ()  # a run's steps, kept or not, without images

    @property
    def frames(self) -> int:
        return sum(stretch.frames for stretch in self.stretches)

    @property
    def fps(self) -> float:
        return self.stretches[0].fps

    @property
    def pace(self) -> str:
        """The frame rate in words, and how it is known."""
        how = "assumed; --fps gives another" if self.fps_from == "assumed" else f"from {self.fps_from}"
        return f"{self.fps:.3g} Hz ({how})"


def open_footage(
    path: str | Path, scale: float | None = None, classes: SteeringClasses | None = None, fps: float | None = None
) -> Footage:
    """`scale` and `fps` are for a recording: the degrees in one unit of its steering, and its frame rate.

    By default they are as its log says, or else the classes' whole range and the simulators' rate.
    """
    if fps is not None and not LEAST_FPS <= fps <= MOST_FPS:
        raise SteerwatchError(f"--fps must be {LEAST_FPS:g} to {MOST_FPS:g}, not {fps:g}.")
    path = Path(path)
    if is_run(path):
        return _from_run(Run(path))
    return _from_recording(path, scale, (classes or SteeringClasses()).limit, fps)


def _from_recording(path: Path, scale: float | None, limit: float, fps: float | None) -> Footage:
    recording = read_recording(path)
    degrees = recording.degrees(scale, limit)
    speeds = recording.speeds()
    known = Timing(fps) if fps else recording.timing()
    timing = known or Timing(RATE)
    files = recording.files

    def read(_: int, rows: range) -> Iterator[Observation]:
        for row in rows:
            image = read_image(files[row])
            yield Observation(image, reference=degrees[row], recorded=recording.steering[row], speed=speeds[row])

    clips = [range(*ends) for ends in pairwise((0, *timing.cuts, len(files)))]
    stretches = [Clip(Place(0, rows.start, len(rows), len(rows)), read, timing.fps) for rows in clips]
    footage = Footage(path, Origin(simulator="recording", frames=len(files)), stretches)
    return replace(footage, fps_from="--fps" if fps else "time stamps") if known else footage


def _from_run(run: Run) -> Footage:
    kept = {episode: [step for _, step in frames] for episode, frames in groupby(run.kept(), itemgetter(0))}
    if not kept:
        raise SteerwatchError(f"{run.folder} holds no frames. Give a run made by drive, collect or replay.")
    every = _every(run, kept)
    fps = run.settings.get("fps", RATE) / every
    logged = lru_cache(1)(partial(_logged, run))

    def read(episode: int, steps: range) -> Iterator[Observation]:
        rows = logged(episode)
        if kept[episode] == list(steps):
            views = run.views(episode)  # quicker than one at a time
        else:
            views = ((step, run.view(episode, step)) for step in steps)
        return (replace(rows[step], image=view) for step, view in views)

    seeds = {episode: seed for episode, _, seed, _, _ in run.episode_rows()}
    places = _places(run, kept, every)
    stretches = [Clip(place, read, fps, seeds[place.episode], every) for place in places]
    weathers = sorted({cell.weather for cell in run.cells.values()} - {""})
    info = run.settings.get("simulator")
    origin = origin_of(SimulatorInfo(**info), weathers) if info else Origin(simulator="recording")
    origin = origin.model_copy(update={"frames": sum(map(len, kept.values()))})
    return Footage(run.folder, origin, stretches, "the run", logged)


def _every(run: Run, kept: Mapping[int, list[int]]) -> int:
    if run.settings["kind"] == "collect":
        return gcd(*(gcd(*steps) for steps in kept.values())) or 1
    return run.settings.get("every", 1)


def _places(run: Run, kept: Mapping[int, list[int]], every: int) -> list[Place]:
    if "clips" in run.settings:
        return _replayed_clips(run, every)
    if run.settings["kind"] == "sweep":
        return _event_clips(kept)
    failing = round(FAILING * RATE / every)
    places = []
    for episode, _, _, steps, outcome in run.episode_rows():
        if episode in kept:
            frames = len(range(0, steps, every))
            failed = outcome is not None and not Outcome(outcome).safe
            places.append(Place(episode, 0, frames, max(frames - failing, 0) if failed else frames))
    return places


def _event_clips(kept: Mapping[int, list[int]]) -> list[Place]:
    """A sweep keeps only some frames around warnings and before failures, so none is nominal."""
    places = []
    for episode, steps in kept.items():
        for _, clip in groupby(enumerate(steps), lambda pair: pair[1] - pair[0]):
            unbroken = [step for _, step in clip]
            places.append(Place(episode, unbroken[0], len(unbroken), 0))
    return places


def _replayed_clips(run: Run, every: int) -> list[Place]:
    """Those of the replay's source, as far as the replay got."""
    steps = {episode: count for episode, _, _, count, _ in run.episode_rows()}
    places = []
    for place in map(Place._make, run.settings["clips"]):
        if frames := min(place.frames, len(range(place.first, steps.get(place.episode, 0), every))):
            places.append(place._replace(frames=frames, nominal=min(place.nominal, frames)))
    return places


def _logged(run: Run, episode: int) -> list[Observation]:
    rows = run.rows(episode)
    weathers = run.settings["codes"]["weather"]
    observations = []
    for values in rows.tolist():
        row = dict(zip(rows.dtype.names or (), values, strict=True))
        pose = Pose(row["x"], row["y"], radians(row["yaw"]))
        state = State(pose, row["speed"], row["along"], row["offset"], row["gap"], row["severity"], ())
        recorded = row["steering"] if isnan(row["recorded_steering"]) else row["recorded_steering"]
        observations.append(
            Observation(None, nan, state, weathers[row["weather"]], row["reference_steering"], recorded)
        )
    return observations


def frame_rates(footage: Sequence[Footage]) -> list[str]:
    return sorted({part.pace for part in footage})


def common_origin(footage: Sequence[Footage], share: float = 1.0) -> Origin:
    """Where a share of all this footage came from. A mixture counts as no one simulator."""
    origins = [part.origin for part in footage]
    alike = len({(origin.simulator, origin.version, str(origin.camera)) for origin in origins}) == 1
    weathers = tuple(sorted({weather for origin in origins for weather in origin.weathers}))
    frames = round(share * sum(origin.frames for origin in origins))
    return (origins[0] if alike else Origin(simulator="recording")).model_copy(
        update={"weathers": weathers, "frames": frames}
    )
