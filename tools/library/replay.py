"""Run the monitor over recorded frames, or play a run as it was logged."""

import os
from collections.abc import Sequence
from contextlib import closing
from typing import Annotated

from pydantic import Field

from ...camera import SHARP_CAMERA
from ...controllers.detector import Detector
from ...controllers.model import SHIPPED_NAME, Model
from ...controllers.preprocessing import SteeringClasses
from ...errors import SteerwatchError
from ...monitor.monitor import Monitor
from ...monitor.replay import judging
from ...monitor.replay.footage import open_footage
from ...monitor.replay.mounts import mount_of
from ...monitor.replay.suitability import misfit
from ...monitor.run import Run
from ...monitor.signals import SIGNALS
from ...monitor.signals.signal import Signal
from ...progress import Progress, silent
from ...rules import Rule
from ...stats import DEFAULT_SAMPLES
from .arguments import ControllerSource, Location, as_path, named_controller
from .options import (
    FROM_ZERO,
    MODEL,
    POLICY,
    Fov,
    Fps,
    Height,
    Option,
    Pitch,
    Samples,
    Seed,
    SteeringScale,
    Stills,
    within_limits,
)
from .run_result import RunResult


class ReplayResult(judging.ReplaySummary, RunResult):
    pace: str = Field(exclude=True)  # the frame rate, in words
    misfit: str | None  # why there are no warnings, where the model does not suit the recording
    short_clips: int = Field(exclude=True)  # those that last under a second

    def __str__(self) -> str:
        lines = [f"Frame rate: {self.pace}", *self._remarks()]
        if self.warned_frames or not self.misfit:
            lines.append(f"{self.warned_frames} of {self.frames} frames warned")
        lines += [f"  {cause}: {count}" for cause, count in self.causes.items()]
        if self.steering_mae is not None:
            lines.append(f"Mean steering error: {self.steering_mae:.2f} degrees")
        return "\n".join([*lines, f"Log: {self.run.folder}"])

    def _remarks(self) -> list[str]:
        if self.misfit or self.clips == 1 or not self.short_clips:
            return [self.misfit] if self.misfit else []
        short = f"{self.short_clips} of {self.clips} clips of consecutive frames"
        return [f"{short} last under a second, and may miss warnings"]


class PlaybackResult(RunResult):
    def __str__(self) -> str:
        return f"Played {self.run.folder}"


@within_limits
def replay(
    source: Annotated[Location, Option("A video, a recording's folder or CSV file, or a run.")],
    *,
    out: Annotated[Location | None, Option("A new folder for the log.")] = None,
    show: Annotated[bool, Option("Play the run, or with --out the new log, in the HUD.")] = False,
    episode: Annotated[int | None, Option("With --show: begin at this episode.", FROM_ZERO)] = None,
    model: Annotated[ControllerSource | None, MODEL] = None,
    policy: Annotated[str | Sequence[Rule] | None, POLICY] = None,
    samples: Samples = DEFAULT_SAMPLES,
    steering_scale: SteeringScale = None,
    fps: Fps = None,
    fov: Fov = None,
    pitch: Pitch = None,
    height: Height = None,
    stills: Stills = False,
    allow_mismatch: Annotated[
        bool, Option("Warn though the model does not suit the recording, or has fewer samples than in calibration.")
    ] = False,
    seed: Seed = 0,
    detector: Detector | None = None,
    signals: Sequence[Signal] = SIGNALS,
    classes: SteeringClasses | None = None,
    deadline: float | None = None,
    progress: Progress = silent,
) -> ReplayResult | PlaybackResult:
    """Judge the frames of a recording or a run, and log them in `out`. With `show` alone, only play a run.

    `model` may also be a `Controller` or a function. That, `policy`, and `detector` to `deadline` are as for `Monitor`.
    """
    if episode is not None and not show:
        raise SteerwatchError("--episode says where playing begins. Add --show.")
    if show:
        from ..hud.window import has_display

        if not has_display():
            raise SteerwatchError("--show needs a display, and none was found. `steerwatch report` needs none.")
    if out is None:
        if not show or model:
            raise SteerwatchError("Give --out FOLDER to judge the frames anew, or --show alone to play a logged run.")
        run = Run(as_path(source))
        _play(run, episode)
        return PlaybackResult(run=run)

    controller, model_name = named_controller(model)
    mount = mount_of(fov, pitch, height)
    stated = getattr(controller, "classes", classes)
    camera = getattr(controller, "camera", None) or SHARP_CAMERA
    footage = open_footage(as_path(source), steering_scale, stated, fps, mount, stills, camera)
    remark = None
    if isinstance(controller, Model) and policy in (None, "calibrated") and not allow_mismatch:
        name = os.fspath(model) if isinstance(model, str | os.PathLike) else "MODEL" if model else SHIPPED_NAME
        remark = misfit(controller, name, footage) or None
    monitor = Monitor(
        controller,
        detector=detector,
        signals=signals,
        samples=samples,
        policy=() if remark else policy,
        classes=classes,
        acting=False,
        fps=footage.fps,
        deadline=deadline,
        allow_mismatch=allow_mismatch,
    )
    summary = judging.replay(footage, monitor, as_path(out), seed=seed, model_name=model_name, progress=progress)
    run = Run(as_path(out))
    if show:
        _play(run, episode)
    short_clips = sum(clip.frames < clip.second for clip in footage.clips)
    return ReplayResult(**dict(summary), run=run, pace=footage.pace, misfit=remark, short_clips=short_clips)


def _play(run: Run, episode: int | None) -> None:
    from ...monitor.replay.playback import Playback
    from ..hud.player import Player

    with closing(Player(Playback(run, episode))) as player:
        player.play()
