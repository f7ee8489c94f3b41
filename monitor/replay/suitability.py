"""Whether a model suits a recording at all. One that does not would warn of every frame, which tells nothing."""

import shlex
from bisect import bisect_right
from itertools import accumulate

import numpy as np

from ...controllers.model import Model
from ..loop.familiarity import NOVEL
from ..monitor import Monitor
from .footage import Footage

PROBES = 24  # frames, evenly apart
MOST_STRANGE = 0.5  # of them


def misfit(model: Model, name: str, footage: Footage) -> str:
    """A sentence if most of a recording's frames are strange to a calibrated model; otherwise nothing."""
    calibration = model.card.calibration
    if not calibration or footage.origin.simulator != "recording" or footage.fps_from == "--stills":
        return ""
    monitor = Monitor(model, policy=(), acting=False)
    about_view = {signal.name: signal.info.worse for signal in monitor.signals if signal.info.about != "box"}
    rules = [rule for rule in (NOVEL, *calibration.rules) if rule.signal in about_view]
    ends = list(accumulate(clip.frames for clip in footage.clips))
    strange = []
    for frame in np.unique(np.linspace(0, footage.frames - 1, PROBES).astype(int)).tolist():
        number = bisect_right(ends, frame)
        clip = footage.clips[number]
        [seen] = clip.part(frame - ends[number] + clip.frames, 1).observations()
        monitor.reset()
        if signals := monitor.judge(seen.image).signals:
            strange.append(any(about_view[own.signal] * (signals[own.signal] - own.threshold) >= 0 for own in rules))
    if sum(strange) <= MOST_STRANGE * len(strange):
        return ""
    return (
        f"This model does not suit this recording ({sum(strange)} of {len(strange)} frames tried are strange to it), "
        f"so its signals are logged without warnings: adapt it with `{_remedy(model, name, footage)}`."
    )


def _remedy(model: Model, name: str, footage: Footage) -> str:
    """Without steering to learn from, only the thresholds can be adapted."""
    path = str(footage.path)
    can_learn = footage.is_steered and not model.imported
    words = ["train", path, "--from", name] if can_learn else ["calibrate", name, path]
    return shlex.join(["steerwatch", *words, *footage.flags, "--out", "adapted.safetensors"])
