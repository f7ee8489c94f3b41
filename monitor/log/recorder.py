"""The listener that turns steps into pieces of a log."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from math import degrees, isnan, nan
from time import monotonic
from typing import Any, Literal, Self

import cv2
import numpy as np

from ...camera import DEFAULT_CAMERA, Pixels
from ...controllers.obstacle_detector import cell_of
from ..logformat import CODES, ROW, SIGHTED, LogChunk
from ..loop.agent import EpisodeKey, Step
from ..signals.measures import UNMEASURED

FLUSH_STEPS, FLUSH_SECONDS = 10, 0.5
# The frames kept, in steps from the event. Each takes about 25 kB, which adds up over a night.
AROUND_WARNING = (-10, -5, -2, -1, 0, 1, 2, 5, 10)
BEFORE_FAILURE = (-40, -30, -20, -15, -10, -5, -2, -1, 0)

_CODE = {column: {name: code for code, name in enumerate(names)} for column, names in CODES.items()}


@dataclass
class _Episode:
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    frames: dict[int, bytes] = field(default_factory=dict)
    recent: deque[tuple[int, Pixels]] = field(default_factory=lambda: deque(maxlen=1 - BEFORE_FAILURE[0]))
    level: int = 0
    wanted: set[int] = field(default_factory=set)  # steps whose frames are to be kept
    flushed: float = field(default_factory=monotonic)


class Recorder:
    """`keep` is n for every nth frame, or "events" for those around rising warnings and before failures.

    With `whole`, each episode goes to the sink in one piece, at its end.
    """

    def __init__(
        self, sink: Callable[[LogChunk], None], keep: int | Literal["events"] = 1, whole: bool = False
    ) -> None:
        self._sink, self._keep, self._whole = sink, keep, whole
        self._open: dict[EpisodeKey, _Episode] = defaultdict(_Episode)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for key, episode in self._open.items():
            if episode.rows and not self._whole:
                self._sink(_piece(key, episode, None))

    def __call__(self, step: Step) -> None:
        episode = self._open[step.key]
        episode.rows.append(_row(step))
        for index, view in self._views(step, episode):
            episode.frames[index] = cv2.imencode(".png", cv2.cvtColor(view, cv2.COLOR_RGB2BGR))[1].tobytes()
        due = len(episode.rows) >= FLUSH_STEPS or monotonic() - episode.flushed > FLUSH_SECONDS
        if step.outcome or (due and not self._whole):
            self._sink(_piece(step.key, episode, step))
        if step.outcome:
            del self._open[step.key]

    def _views(self, step: Step, episode: _Episode) -> list[tuple[int, Pixels]]:
        judgement, image = step.decision.judgement, step.observation.image
        if isinstance(self._keep, int) and step.index % self._keep:
            return []
        if image is not None:
            view = judgement.view if judgement and judgement.view is not None else DEFAULT_CAMERA.resample(image)
            episode.recent.append((step.index, view))
        level = judgement.level if judgement else 0
        if self._keep != "events":
            episode.wanted = {step.index}
        elif level > episode.level:
            episode.wanted.update(step.index + offset for offset in AROUND_WARNING)
        if self._keep == "events" and step.outcome and not step.outcome.safe:
            episode.wanted.update(step.index + offset for offset in BEFORE_FAILURE)
        episode.level = level
        if step.index not in episode.wanted:
            return []
        views = [(index, view) for index, view in episode.recent if index in episode.wanted]
        others = (pair for pair in episode.recent if pair[0] not in episode.wanted)
        episode.recent = deque(others, episode.recent.maxlen)
        return views


def _piece(key: EpisodeKey, episode: _Episode, last: Step | None) -> LogChunk:
    piece = LogChunk(key, np.array(episode.rows, ROW), episode.frames, last.outcome if last else None)
    episode.rows, episode.frames, episode.flushed = [], {}, monotonic()
    return piece


def _row(step: Step) -> tuple[Any, ...]:
    seen, decision, judgement = step.observation, step.decision, step.decision.judgement
    place = (nan, nan)
    motion = (nan, seen.speed, nan, nan, nan, nan)
    if state := seen.state:
        place = state.pose[:2]
        motion = degrees(state.pose.yaw), state.speed, state.along, state.offset, state.gap, state.severity
    signals = judgement.signals if judgement else {}
    return (
        step.key.episode,
        step.index,
        *place,
        seen.recorded,
        *motion,
        *decision.control,
        seen.reference if isnan(decision.reference) else decision.reference,
        judgement.mean_steering if judgement else nan,
        *(judgement.measures if judgement else UNMEASURED)[1:5],
        *(signals.get(name, nan) for name in SIGHTED),
        step.latency_ms,
        *(cell_of(judgement.box) if judgement and judgement.box else (0, 0)),
        judgement.level if judgement else 0,
        _CODE["cause"][judgement.cause if judgement else ""],
        _CODE["driver"][decision.driver],
        _CODE["weather"][seen.weather],
    )
