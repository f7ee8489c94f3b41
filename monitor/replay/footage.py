"""Runs and recordings alike, as clips of consecutive frames."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise
from math import isnan, nan, radians
from pathlib import Path
from typing import Literal, NamedTuple

from ...camera import SHARP_CAMERA, Camera, Pixels
from ...clock import RATE
from ...controllers.card import Origin
from ...controllers.preprocessing import SteeringClasses
from ...errors import SteerwatchError
from ...scenarios.geometry import Pose
from ...scenarios.runner import Outcome, State
from ...scenarios.scenario import RouteSpec
from ...scenarios.simulator import SimulatorInfo
from ..ahead import mapped_ahead
from ..origins import origin_of
from ..run import Run, is_run
from ..step import Observation
from .image_files import ImageFiles
from .mounts import Mount
from .recording import Pictures
from .recordings import find_stills, read_recording
from .timing import LEAST_FPS, MOST_FPS, Timing

STILLS_FPS = 1.0  # so slow that one frame is enough for any rule
FAILING = 5.0  # seconds before a collision, or leaving the safe set, that are not nominal driving

Views = Callable[[Pictures, range], Iterator[Pixels]]  # some of them, as the model is to get them


class Place(NamedTuple):
    """Of a clip in its run or recording."""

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
    road: RouteSpec | None = None  # where that is known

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
    clips: list[Clip]
    fps_from: Literal["time stamps", "--fps", "the run", "--stills", "assumed"] = "assumed"
    logged: Callable[[int], Sequence[Observation]] = lambda episode: ()  # a run's steps, kept or not, without images
    is_steered: bool = True
    flags: tuple[str, ...] = ()  # with which a command reads it as it was read here

    @property
    def frames(self) -> int:
        return sum(clip.frames for clip in self.clips)

    @property
    def fps(self) -> float:
        return self.clips[0].fps

    @property
    def pace(self) -> str:
        """The frame rate in words, and how it is known."""
        if self.fps_from == "--stills":
            return "none, as each frame stands alone"
        how = "assumed; --fps gives another" if self.fps_from == "assumed" else f"from {self.fps_from}"
        return f"{self.fps:.3g} Hz ({how})"


def open_footage(
    path: str | Path,
    scale: float | None = None,
    classes: SteeringClasses | None = None,
    fps: float | None = None,
    mount: Mount | None = None,
    stills: bool = False,
    camera: Camera = SHARP_CAMERA,
) -> Footage:
    """`scale` and `fps` are for a recording: the degrees in one unit of its steering, and its frame rate.

    By default they are as its log says, or else the classes' whole range and the simulators' rate. With its `mount`,
    its frames are rectified, and not stretched. Each of `stills` is a clip of its own, and has no steering.
    A video is decoded to no more pixels than `camera` has.
    """
    if fps is not None and not LEAST_FPS <= fps <= MOST_FPS:
        raise SteerwatchError(f"--fps must be {LEAST_FPS:g} to {MOST_FPS:g}, not {fps:g}.")
    path = Path(path)
    if is_run(path):
        if mount or stills:
            raise SteerwatchError(
                f"{path} is a run, which knows its camera. Leave out --fov, --pitch, --height and --stills."
            )
        return _from_run(Run(path))

    shape = max(camera.shape, SHARP_CAMERA.shape)

    def views(pictures: Pictures, rows: range) -> Iterator[Pixels]:
        images = map(mount.rectified, pictures.read(rows)) if mount else pictures.read(rows, shape)
        return mapped_ahead(lambda _: next(images), rows)

    if stills and (fps or scale):
        raise SteerwatchError("--stills have no frame rate and no steering. Leave out --fps and --steering-scale.")
    if stills:
        return _from_stills(path, views)
    given = {"steering-scale": scale, "fps": fps, **(mount.model_dump() if mount else {})}
    flags = tuple(f"--{name}={value:g}" for name, value in given.items() if value is not None)
    return replace(_from_recording(path, scale, classes or SteeringClasses(), fps, views), flags=flags)


def _from_stills(path: Path, views: Views) -> Footage:
    pictures = ImageFiles(find_stills(path))
    count = len(pictures.files)

    def read(_: int, rows: range) -> Iterator[Observation]:
        return map(Observation, views(pictures, rows))

    clips = [Clip(Place(0, row, 1, 1), read, STILLS_FPS) for row in range(count)]
    return Footage(path, Origin(simulator="recording", frames=count), clips, "--stills", is_steered=False)


def _from_recording(
    path: Path, scale: float | None, classes: SteeringClasses, fps: float | None, views: Views
) -> Footage:
    recording = read_recording(path)
    degrees = recording.degrees(scale, classes.limit)
    known = Timing(fps) if fps else recording.timing()
    timing = known or Timing(RATE)
    pictures = recording.pictures

    def read(_: int, rows: range) -> Iterator[Observation]:
        for row, image in zip(rows, views(pictures, rows), strict=True):
            steered = degrees[row - 1] if row else nan
            recorded = recording.steering[row]
            speed = recording.speeds[row]
            yield Observation(image, reference=degrees[row], recorded=recorded, speed=speed, steered=steered)

    spans = [range(*ends) for ends in pairwise((0, *timing.cuts, len(degrees)))]
    clips = [Clip(Place(0, rows.start, len(rows), len(rows)), read, timing.fps) for rows in spans]
    origin = Origin(simulator="recording", frames=len(degrees))
    footage = Footage(path, origin, clips, is_steered=not all(map(isnan, degrees)))
    return replace(footage, fps_from="--fps" if fps else "time stamps") if known else footage


def _from_run(run: Run) -> Footage:
    frames = len(run.kept())
    if not frames:
        raise SteerwatchError(f"{run.folder} holds no frames. Give a run made by drive, collect or replay.")
    logged = lru_cache(1)(partial(_logged, run))
    kept = lru_cache(1)(lambda episode: [step for _, step in run.kept(episode)])

    def read(episode: int, steps: range) -> Iterator[Observation]:
        rows = logged(episode)
        if kept(episode) == list(steps):
            views = run.views(episode)  # quicker than one at a time
        else:
            views = ((step, run.view(episode, step)) for step in steps)
        return (replace(rows[step], image=view) for step, view in views)

    replayed = {(episode, first): nominal for episode, first, _, nominal in run.settings.get("clips", ())}
    clips = []
    for episode, cell, seed, _, outcome in run.episode_rows():
        scenario = run.cells[cell].scenario
        for steps in run.clips(episode):
            nominal = replayed.get((episode, steps.start), _nominal_frames(run, steps, outcome))
            place = Place(episode, steps.start, len(steps), min(nominal, len(steps)))
            clips.append(Clip(place, read, run.fps / steps.step, seed, steps.step, scenario and scenario.route))
    weathers = sorted({cell.weather for cell in run.cells.values()} - {""})
    info = run.settings.get("simulator")
    origin = origin_of(SimulatorInfo(**info), weathers) if info else Origin(simulator="recording")
    return Footage(run.folder, origin.model_copy(update={"frames": frames}), clips, "the run", logged)


def _nominal_frames(run: Run, steps: range, outcome: str | None) -> int:
    if run.keeps_events:
        return 0
    failed = outcome is not None and not Outcome(outcome).safe
    failing = round(FAILING * RATE / steps.step) if failed else 0
    return max(len(steps) - failing, 0)


def _logged(run: Run, episode: int) -> list[Observation]:
    rows = run.rows(episode)
    weathers = run.codes["weather"]
    observations = []
    steered = nan
    for values in rows.tolist():
        row = dict(zip(rows.dtype.names or (), values, strict=True))
        pose = Pose(row["x"], row["y"], radians(row["yaw"]))
        state = State(pose, row["speed"], row["along"], row["offset"], row["gap"], row["severity"], ())
        recorded = row["steering"] if isnan(row["recorded_steering"]) else row["recorded_steering"]
        weather = weathers[row["weather"]]
        offset = row.get("reference_offset", nan)
        reference = row["reference_steering"]
        observations.append(Observation(None, nan, state, weather, reference, recorded, nan, offset, steered))
        steered = reference if isnan(row["x"]) else recorded  # a recording's own column is not in degrees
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
