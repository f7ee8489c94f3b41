"""Run the monitor over footage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import isclose, isfinite, nan
from pathlib import Path
from typing import Any

from ...errors import SteerwatchError
from ...interrupts import if_interrupted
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
        self._steps = [step for clip in clips for step in clip.steps][::-1]
        self._next = 0

    def __call__(self, step: Step) -> None:
        index = self._steps.pop()
        for skipped in range(self._next, index):
            seen = self._footage.logged(step.key.episode)[skipped]
            self._log(Step(step.key, skipped, seen, UNJUDGED, nan, None))
        self._log(replace(step, index=index, outcome=None if self._steps else step.outcome))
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
    stats = DriveStats()
    errors = _SteeringErrors()
    total = footage.frames
    settings = _settings(footage)
    signals = logged_signals(monitor.signals)
    with (
        if_interrupted(lambda: f"The frames judged so far are logged in {out}." if out.exists() else ""),
        RunWriter.create(out, "replay", settings, signals) as writer,
        Recorder(writer.add, signals=signals, fps=settings["fps"]) as recorder,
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


def _settings(footage: Footage) -> dict[str, Any]:
    every = footage.clips[0].every
    return {
        "source": str(footage.path),
        "origin": footage.origin.model_dump(),
        "fps": round(footage.fps * every, 6),  # of its steps
        "every": every,
        "clips": [clip.place for clip in footage.clips],
    }
