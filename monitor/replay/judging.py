"""Run the monitor over footage."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from math import isclose, isfinite, nan
from pathlib import Path
from typing import Any

from ...errors import SteerwatchError
from ...files import require_new
from ...interrupts import if_interrupted, interrupt_behind
from ...progress import Progress, silent
from ...scenarios.simulator import Control
from ..log.recorder import Recorder
from ..log.writer import RunWriter
from ..logformat import logged_signals
from ..loop.agent import Listener, run_agent
from ..loop.drivers import NetworkDriver
from ..loop.driving import DriveStats, FrameSummary, describe
from ..loop.environments import Recorded
from ..monitor import Monitor
from ..step import Decision, EpisodeKey, Step
from .footage import Clip, Footage

MOST_KEPT = 10_000  # frames, or up to 1 GB; of more, the log has one a second and those around each warning
UNJUDGED = Decision(Control(nan, nan), "network")


class ReplaySummary(FrameSummary):
    fps: float
    fps_from: str
    clips: int  # of consecutive frames
    warned_frames: int
    steering_mae: float | None  # of the mean against the recorded steering, in degrees
    steering_mse: float | None
    straight_mse: float | None  # of always steering straight on


@dataclass
class _SteeringErrors:
    """Of the predictive mean against the recorded steering, in degrees."""

    count: int = 0
    absolute: float = 0.0
    squared: float = 0.0
    straight: float = 0.0

    def __call__(self, step: Step) -> None:
        seen = step.observation
        judgement = step.decision.judgement
        wanted = seen.reference if isfinite(seen.reference) else seen.recorded
        error = judgement.mean_steering - wanted if judgement else nan
        if isfinite(error):
            self.count += 1
            self.absolute += abs(error)
            self.squared += error**2
            self.straight += wanted**2

    def means(self) -> dict[str, float | None]:
        sums = {"steering_mae": self.absolute, "steering_mse": self.squared, "straight_mse": self.straight}
        return {name: total / self.count if self.count else None for name, total in sums.items()}


class _Renumbered:
    """Logs the clips of one episode under their source's step numbers, and the steps between them unjudged."""

    def __init__(self, footage: Footage, clips: Sequence[Clip], log: Listener) -> None:
        self._footage = footage
        self._log = log
        self._steps = (step for clip in clips for step in clip.steps)
        self._last = clips[-1].steps[-1]
        self._next = 0

    def __call__(self, step: Step) -> None:
        index = next(self._steps)
        for skipped in range(self._next, index):
            seen = self._footage.logged(step.key.episode)[skipped]
            self._log(Step(step.key, skipped, seen, UNJUDGED, nan, None))
        self._log(replace(step, index=index, outcome=step.outcome if index == self._last else None))
        self._next = index + 1


def replay(
    footage: Footage, monitor: Monitor, out: Path, *, seed: int = 0, model_name: str = "", progress: Progress = silent
) -> ReplaySummary:
    """Judge every frame and log the result. The monitor begins afresh at each clip.

    It should not be acting, since the recorded car never stopped.
    """
    if not isclose(monitor.fps, footage.fps):
        raise SteerwatchError(
            f"{footage.path} has {footage.fps:g} frames a second, but the monitor expects {monitor.fps:g}. "
            "Make it with Monitor(..., fps=footage.fps)."
        )
    require_new(out)
    stats = DriveStats()
    errors = _SteeringErrors()
    total = footage.frames
    settings = _settings(footage)
    keep = 1 if total <= MOST_KEPT else "events"
    signals = logged_signals(monitor.signals)
    with (
        if_interrupted(lambda: f"The frames judged so far are logged in {out}." if out.exists() else ""),
        _removed_on_error(out),
        RunWriter.create(out, "replay", settings, signals) as writer,
        Recorder(writer.add, keep, signals=signals, fps=settings["fps"], also=footage.clips[0].second) as recorder,
    ):
        writer.add_cell(0, describe(footage.path.resolve().name, None, monitor, model_name), monitor.model)
        listeners = [stats, errors, lambda _: progress("Replaying", stats.frames, total)]
        for episode, group in groupby(footage.clips, lambda clip: clip.place.episode):
            clips = list(group)
            log = _Renumbered(footage, clips, recorder)
            key = EpisodeKey(episode, 0, clips[0].seed + seed)
            for clip in clips:
                own_samples = replace(key, seed=key.seed + clip.place.first)
                driver = NetworkDriver(monitor, [own_samples])
                run_agent(Recorded(clip.observations(), key), driver, [log, *listeners])
    figures: dict[str, Any] = dict(stats.summary()) | errors.means()
    return ReplaySummary(
        **figures,
        fps=footage.fps,
        fps_from=footage.fps_from,
        clips=len(footage.clips),
        warned_frames=sum(stats.warnings.values()),
    )


@contextmanager
def _removed_on_error(out: Path) -> Iterator[None]:
    """The footage has all that half a replay would, which would only stand in the way of the next."""
    try:
        yield
    except Exception as error:
        if not interrupt_behind(error):
            shutil.rmtree(out, ignore_errors=True)
        raise


def _settings(footage: Footage) -> dict[str, Any]:
    every = footage.clips[0].every
    return {
        "source": str(footage.path),
        "origin": footage.origin.model_dump(),
        "fps": round(footage.fps * every, 6),  # of its steps
        "every": every,
        "clips": [clip.place for clip in footage.clips],
    }
