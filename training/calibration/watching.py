"""What both ways of calibrating share: from a watched drive to its peaks, and from thresholds to a model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import NamedTuple

from ...controllers.card import Calibration
from ...controllers.model import Model
from ...monitor.faults import FAULTS
from ...monitor.loop.agent import Environment, Listener, run_agent
from ...monitor.loop.drivers import NetworkDriver
from ...monitor.monitor import Monitor
from ...monitor.step import Step
from ...scenarios.runner import Outcome
from .conformal import (
    Unit,
    peaks,
)
from .warrants import warranted

SHAPING = 0.25  # the share of units that set the milder warnings


class _Frame(NamedTuple):
    signals: dict[str, float] | None  # None where nothing could be measured
    fault: str


def watched(
    environment: Environment, monitor: Monitor, listeners: Sequence[Listener] = ()
) -> list[tuple[Outcome, list[_Frame]]]:
    frames: list[list[_Frame]] = [[] for _ in environment.keys]

    def listen(step: Step) -> None:
        frames[step.key.episode].append(_frame(step))

    outcomes = run_agent(environment, NetworkDriver(monitor, environment.keys), [listen, *listeners])
    return list(zip(outcomes, frames, strict=True))


def _frame(step: Step) -> _Frame:
    judgement = step.decision.judgement
    assert judgement is not None
    fault = judgement.cause if judgement.cause in FAULTS else ""
    if judgement.measures.decision < 0:
        return _Frame(None, fault)
    signals = dict(judgement.signals)
    signals |= {name: -inf for name in warranted(step.observation) if name in signals}
    return _Frame(signals, fault)


def unit_of(frames: Sequence[_Frame], monitor: Monitor, before: Sequence[_Frame] = ()) -> Unit:
    """The frames `before` it only fill the rules' windows."""
    if fault := next((frame.fault for frame in frames if frame.fault), ""):
        return Unit({}, fault)
    earlier, own = ([frame.signals for frame in part if frame.signals] for part in (before, frames))
    return Unit(peaks(earlier + own, len(earlier), monitor.fps, monitor.signals))


def calibrated(model: Model, calibration: Calibration, faults: Sequence[str]) -> Model:
    validation = {key: value for key, value in model.card.validation.items() if key != "calibration_faults"}
    if faults:
        validation["calibration_faults"] = dict(Counter(faults))
    return replace(model, card=model.card.model_copy(update={"calibration": calibration, "validation": validation}))


def left_uncalibrated(out: Path) -> str:
    return f"The model is in {out}, uncalibrated; `steerwatch calibrate` takes it."
