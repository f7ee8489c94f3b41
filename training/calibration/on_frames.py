"""Set a model's thresholds from recorded frames."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from ...controllers.card import Calibration, Origin
from ...controllers.model import Model
from ...errors import SteerwatchError
from ...monitor.loop.environments import Recorded
from ...monitor.monitor import Monitor
from ...monitor.replay.footage import Clip
from ...monitor.signals import SIGNALS
from ...monitor.signals.signal import Signal
from ...monitor.step import EpisodeKey, Step
from ...progress import Progress, silent
from ...stats import DEFAULT_SAMPLES
from ..data.repeats import Seen, digest, fitted_frames
from .conformal import (
    MILD_BLOCKS,
    Unit,
    combined,
    least_rate,
    listed,
    mild_rules,
    remedy_for,
    severe_rules,
    units_needed,
)
from .watching import SHAPING, calibrated, unit_of, watched

BLOCK_STOP_RATE = 0.005  # of a recording's seconds
LEAST_BLOCKS = 3


def calibrate_on_frames(
    model: Model,
    clips: Sequence[Clip],
    origin: Origin,
    *,
    fitted: Sequence[Clip] = (),
    rate: float | None = None,
    signals: Sequence[Signal] = SIGNALS,
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """Calibrate on blocks of a second. Without a `rate`, take the lowest that the data supports, down to the default.

    A few short clips miss much of a track, so then those that the model was `fitted` on are watched too.
    """
    monitor_at = cache(lambda fps: Monitor(model, signals=signals, policy=(), samples=samples, acting=False, fps=fps))
    trained = fitted_frames(model.card)

    def watch(clips: Sequence[Clip], progress: Progress) -> Iterator[tuple[Unit, list[str]]]:
        usable = [part.part(0, part.place.nominal) for part in clips if part.place.nominal >= part.second]
        total = sum(clip.frames for clip in usable)
        done = 0
        for number, clip in enumerate(usable):
            yield from _blocks(clip, monitor_at(clip.fps), seed + number)
            done += clip.frames
            progress("Calibrating", done, total)

    units = _new_units(watch(clips, progress), trained)
    blocks = [unit.peaks for unit in units if not unit.fault]
    faults = [unit.fault for unit in units if unit.fault]
    if len(blocks) < LEAST_BLOCKS:
        raise _too_few(clips, len(blocks), faults)
    cut = max(round(len(blocks) * SHAPING), 1)
    shaping = blocks[:cut]
    scored = blocks[cut:]
    if rate is None:
        rate = max(BLOCK_STOP_RATE, least_rate(len(scored), len(faults)))
    severe = severe_rules(shaping, scored, rate, faults, signals)
    # Warnings cannot change a recording, so every block may help to set the milder ones.
    familiar = watch(fitted if len(blocks) < units_needed(MILD_BLOCKS) else (), silent)
    mild = mild_rules(blocks, MILD_BLOCKS, [unit.peaks for unit, _ in familiar if not unit.fault], signals)
    calibration = Calibration(
        rules=combined(severe, mild, signals),
        stop_rate=rate,
        unit="block of one second",
        units=len(scored) + len(faults),
        samples=samples,
        origin=origin,
    )
    return calibrated(model, calibration, faults)


def _blocks(clip: Clip, monitor: Monitor, seed: int) -> Iterator[tuple[Unit, list[str]]]:
    """Each whole second, and the digests of its frames."""
    digests: dict[int, str] = {}

    def note(step: Step) -> None:
        if (judgement := step.decision.judgement) and judgement.view is not None:
            digests[step.index] = digest(judgement.view)

    [(_, frames)] = watched(Recorded(clip.observations(), EpisodeKey(0, 0, seed)), monitor, [note])
    size = clip.second
    for first in range(0, len(frames) - size + 1, size):
        unit = unit_of(frames[first : first + size], monitor, frames[max(first - size, 0) : first])
        yield unit, [digests[index] for index in range(first, first + size) if index in digests]


def _new_units(blocks: Iterable[tuple[Unit, list[str]]], trained: frozenset[str]) -> list[Unit]:
    """Each block once, however often it was given."""
    seen = Seen()
    familiar: set[str] = set()
    units = []
    for unit, digests in blocks:
        familiar |= trained.intersection(digests)
        if len(familiar) > 1:  # one may be a blank frame, which any recording can have
            raise SteerwatchError(
                "The model was trained on these frames, so they would set its thresholds too low. "
                "Calibrate it on other drives, or without DATA."
            )
        if not seen.is_copy(digests):
            units.append(unit)
    return units


def _too_few(clips: Sequence[Clip], blocks: int, faults: Sequence[str]) -> SteerwatchError:
    if faults:
        remedy = f"Faults stopped {len(faults)} more ({listed(Counter(faults))}). {remedy_for(faults)}."
    elif any(clip.place.nominal < clip.frames for clip in clips):
        remedy = (
            "Frames just before a failure are not nominal, nor are those that a sweep keeps around its warnings. "
            "Give whole drives, from drive or collect, or calibrate without DATA."
        )
    else:
        remedy = "Give a longer recording."
    return SteerwatchError(
        f"Calibration needs at least {LEAST_BLOCKS} blocks of one second of consecutive, nominal frames that training "
        f"did not see, but there are {blocks}. {remedy}"
    )
