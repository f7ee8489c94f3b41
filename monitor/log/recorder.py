"""The listener that turns steps into chunks of a log."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from math import degrees, isnan, nan
from time import monotonic
from typing import Any, Literal, Self

import cv2
import numpy as np

from ...camera import DEFAULT_CAMERA, Pixels
from ...clock import RATE
from ...controllers.cells import cell_of
from ...errors import SteerwatchError
from ...rules import Level
from ...scenarios.geometry import Pose
from ...scenarios.runner import Outcome, State
from ..logformat import BUILT_IN_SIGNALS, Actor, ActorPose, Layout, LogChunk
from ..signals.measures import UNMEASURED
from ..signals.signal import SignalInfo
from ..step import EpisodeKey, Step

FLUSH_STEPS = 10
FLUSH_SECONDS = 0.5
# The frames kept, in steps from the event. Each takes up to 90 kB, which adds up over a night.
AROUND_WARNING = (-10, -5, -2, -1, 0, 1, 2, 5, 10)
BEFORE_FAILURE = (-40, -30, -20, -15, -10, -5, -2, -1, 0)


@dataclass
class _Pending:
    """What has not gone to the sink yet."""

    rows: list[tuple[Any, ...]] = field(default_factory=list)
    frames: dict[int, Future[bytes]] = field(default_factory=dict)
    actors: list[Actor] = field(default_factory=list)
    poses: list[ActorPose] = field(default_factory=list)
    drawn: Mapping[str, float | str] = field(default_factory=dict)
    since: float = field(default_factory=monotonic)


@dataclass
class _OpenEpisode:
    pending: _Pending = field(default_factory=_Pending)
    last_poses: Sequence[Pose] = ()
    level: Level = Level.NONE
    recent: deque[tuple[int, Pixels]] = field(default_factory=lambda: deque(maxlen=1 - BEFORE_FAILURE[0]))
    wanted: set[int] = field(default_factory=set)  # steps whose frames are to be kept

    def note_actors(self, step: int, state: State) -> None:
        """A pose is logged only when it changes."""
        for number, (actor, pose) in enumerate(zip(state.actors, state.obstacles, strict=True)):
            is_new = number >= len(self.last_poses)
            if is_new:
                self.pending.actors.append(Actor(number, actor.kind, *actor.size))
            if is_new or pose != self.last_poses[number]:
                self.pending.poses.append(ActorPose(number, step, pose.x, pose.y, degrees(pose.yaw)))
        self.last_poses = state.obstacles

    def views_near_events(self, step: Step, also: int) -> list[tuple[int, Pixels]]:
        """Those that this step shows to be around a rising warning, or before a failure."""
        self.recent.extend(_view(step))
        self.wanted.discard(step.index + BEFORE_FAILURE[0] - 1)
        level = step.decision.judgement.level if step.decision.judgement else Level.NONE
        if level > self.level:
            self.wanted.update(step.index + offset for offset in AROUND_WARNING)
        if step.outcome and not step.outcome.safe:
            self.wanted.update(step.index + offset for offset in BEFORE_FAILURE)
        if also and step.index % also == 0:
            self.wanted.add(step.index)
        self.level = level
        if step.index not in self.wanted:
            return []
        views = [(index, view) for index, view in self.recent if index in self.wanted]
        others = [(index, view) for index, view in self.recent if index not in self.wanted]
        self.recent = deque(others, self.recent.maxlen)
        return views


class Recorder:
    """`keep` is n for every nth frame, or "events" for those around rising warnings and before failures.

    With `whole`, each episode goes to the sink in one chunk, at its end. `signals` are the run's, and `fps` its steps
    a second. Beside events, it keeps one frame in `also`. With `whole_size`, a frame that it does not choose is
    shrunk to a view.
    """

    def __init__(
        self,
        sink: Callable[[LogChunk], None],
        keep: int | Literal["events"] = 1,
        whole: bool = False,
        *,
        signals: Sequence[SignalInfo] = BUILT_IN_SIGNALS,
        fps: float = RATE,
        also: int = 0,
        whole_size: Callable[[Step], bool] | None = None,
    ) -> None:
        self._sink = sink
        self._keep = keep
        self._whole = whole
        self._fps = fps
        self._also = also
        self._whole_size = whole_size
        self._layout = Layout.of(signals)
        self._signals = [signal.name for signal in signals]
        self._codes = {
            column: {name: code for code, name in enumerate(names)} for column, names in self._layout.codes.items()
        }
        self._open: dict[EpisodeKey, _OpenEpisode] = defaultdict(_OpenEpisode)
        self._encoder = ThreadPoolExecutor(1)  # a PNG takes about as long as judging its frame

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._encoder:
            for key, episode in self._open.items():
                if episode.pending.rows and not self._whole:
                    self._flush(key, episode, None)

    def __call__(self, step: Step) -> None:
        episode = self._open[step.key]
        pending = episode.pending
        pending.rows.append(self._row(step))
        if step.observation.state and not step.index:
            pending.drawn = step.observation.state.drawn
        if step.observation.state and step.observation.state.actors:
            episode.note_actors(step.index, step.observation.state)
        if isinstance(self._keep, int):
            views = [] if step.index % self._keep else _view(step)
        else:
            views = episode.views_near_events(step, self._also)
        for index, view in views:
            if self._whole_size and not self._whole_size(step):
                view = DEFAULT_CAMERA.resample(view)
            pending.frames[index] = self._encoder.submit(_png, cv2.cvtColor(view, cv2.COLOR_RGB2BGR))
        is_due = len(pending.rows) >= FLUSH_STEPS or monotonic() - pending.since > FLUSH_SECONDS
        if step.outcome or (is_due and not self._whole):
            self._flush(step.key, episode, step.outcome)
        if step.outcome:
            del self._open[step.key]

    def _flush(self, key: EpisodeKey, episode: _OpenEpisode, outcome: Outcome | None) -> None:
        pending = episode.pending
        frames = {index: png.result() for index, png in pending.frames.items()}
        episode.pending = _Pending()
        rows = np.array(pending.rows, self._layout.row)
        self._sink(LogChunk(key, rows, frames, outcome, pending.actors, pending.poses, pending.drawn))

    def _row(self, step: Step) -> tuple[Any, ...]:
        """In the order of `CORE_COLUMNS`, `LATER_COLUMNS` and the signals."""
        seen = step.observation
        decision = step.decision
        judgement = decision.judgement
        place = (nan, nan)
        motion = (nan, seen.speed, nan, nan, nan, nan)
        if state := seen.state:
            place = (state.pose.x, state.pose.y)
            motion = (degrees(state.pose.yaw), state.speed, state.along, state.offset, state.gap, state.severity)
        measures = judgement.measures if judgement else UNMEASURED
        signals = {"confidence": measures.confidence, "mutual_information": measures.mutual_information}
        signals.update(judgement.signals if judgement else {})
        cause = judgement.cause if judgement else ""
        if cause not in self._codes["cause"]:
            raise SteerwatchError(f"The signal {cause!r} warned, but is not logged. Give it to the recorder too.")
        return (
            step.key.episode,
            step.index,
            step.index / self._fps,
            *place,
            seen.recorded,
            *motion,
            *decision.control,
            seen.reference if isnan(decision.reference) else decision.reference,
            judgement.mean_steering if judgement else nan,
            measures.entropy,
            measures.variation_ratio,
            step.latency_ms,
            *(cell_of(judgement.box) if judgement and judgement.box else (0, 0)),
            judgement.level if judgement else Level.NONE,
            self._codes["cause"][cause],
            self._codes["driver"][decision.driver],
            self._codes["weather"][seen.weather],
            judgement.lane_offset if judgement else nan,
            seen.reference_offset if isnan(decision.reference_offset) else decision.reference_offset,
            *((judgement.distance, judgement.distance_deviation, judgement.closing_speed) if judgement else [nan] * 3),
            *[signals.get(name, nan) for name in self._signals],
        )


def _png(bgr: cv2.typing.MatLike) -> bytes:
    return cv2.imencode(".png", bgr)[1].tobytes()


def _view(step: Step) -> list[tuple[int, Pixels]]:
    """The step's number and its view; nothing if the camera gave nothing."""
    judgement = step.decision.judgement
    if step.observation.image is None:
        return []
    if judgement and judgement.view is not None:
        return [(step.index, judgement.view)]
    return [(step.index, step.observation.image)]
