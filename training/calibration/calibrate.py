"""Set a model's thresholds, by driving it or from recorded frames."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from math import inf, radians, tan
from pathlib import Path
from typing import NamedTuple

from ...controllers.card import Calibration, Origin
from ...controllers.model import Model
from ...errors import SimulatorError, SteerwatchError
from ...interrupts import if_interrupted
from ...monitor.faults import FAULTS
from ...monitor.loop.agent import Environment, Listener, run_agent
from ...monitor.loop.drivers import NetworkDriver
from ...monitor.loop.environments import Recorded, simulate
from ...monitor.monitor import Monitor
from ...monitor.origins import origin_of
from ...monitor.replay.footage import Clip
from ...monitor.signals import SIGNALS
from ...monitor.signals.signal import Signal
from ...monitor.step import EpisodeKey, Step
from ...progress import Progress, silent
from ...rules import Rule
from ...scenarios.episode import Episode
from ...scenarios.expert import is_passed
from ...scenarios.runner import Outcome
from ...scenarios.scenario import Scenario
from ...scenarios.simulator import WHEELBASE, Simulator
from ...scenarios.weather import weather_named
from ...stats import DEFAULT_SAMPLES
from ..data.collection import TRAINING_WEATHERS, Selection, batches, random_episodes, selected
from ..data.persistence import by_town, retried
from ..data.repeats import Seen, digest, fitted_frames
from .conformal import (
    MILD_BLOCKS,
    Peaks,
    Unit,
    combined,
    first_rules,
    least_rate,
    listed,
    mild_rules,
    peaks,
    remedy_for,
    require_supported,
    severe_rules,
    unblunted_rate,
    units_needed,
)
from .journal import Journal
from .warrants import warranted

STOP_RATE = 0.05  # of practice drives, which are far harder than ordinary ones; any lower, and stops come too late
BLOCK_STOP_RATE = 0.005  # of a recording's seconds
DRIVES = 250  # by default, in each of the two stages
SLOW_DRIVES = 100  # the same on a slow simulator
SHAPING = 0.25  # the share of units that set the milder warnings
LEAST_BLOCKS = 3
REACHABLE = 0.8  # of the steering's range; the rest is needed for corrections


class _Frame(NamedTuple):
    signals: dict[str, float] | None  # None where nothing could be measured
    fault: str


def calibrate_by_driving(
    model: Model,
    simulator: Simulator,
    *,
    rate: float | None = None,
    most_rate: float = 0.0,
    scenarios: Sequence[Scenario] = (),
    weathers: Sequence[str] = (),
    select: Selection | None = None,
    signals: Sequence[Signal] = SIGNALS,
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
    keep_in: Path | None = None,
    progress: Progress = silent,
) -> Model:
    """Drive `scenarios` in `weathers`: by default the practice roads, in the weathers of the model's training.

    Where faults or odd drives are too many for the `rate`, it is raised as far as they need, up to `most_rate`.
    On a slow simulator, finished drives are noted in the folder `keep_in`, and a second try does not repeat them.
    """
    shaping_count, scored_count = _drive_counts(rate, simulator.capabilities.slow)
    least = STOP_RATE if rate is None else rate
    weathers = _weathers(model, weathers)
    supply = nominal_episodes(model, simulator, weathers, scenarios, seed, "calibration", select)
    journal = Journal(
        keep_in / f"calibration-{model.digest}.jsonl" if keep_in and simulator.capabilities.slow else None
    )
    faults: list[str] = []  # those of both stages count, so that the stated rate errs on the safe side

    def drive(batch: Sequence[Episode], monitor: Monitor) -> list[Unit]:
        with simulate(
            simulator, batch, [EpisodeKey(car, 0, episode.seed) for car, episode in enumerate(batch)]
        ) as environment:
            driven = [(outcome, _unit(frames, monitor)) for outcome, frames in _watch(environment, monitor)]
        pairs = zip(batch, driven, strict=True)
        return [unit for episode, (outcome, unit) in pairs if unit.fault or _is_nominal(episode, outcome)]

    def nominal(rules: Sequence[Rule], wanted: int, stage: str, before: int = 0) -> list[Peaks]:
        """The peaks of so many drives without a fault, which follow `before` such drives."""
        monitor = Monitor(model, signals=signals, policy=rules, samples=samples)
        conditions = repr((rules, samples, simulator.info, [signal.name for signal in monitor.signals]))
        found: list[Peaks] = []
        driven = 0
        while len(found) < wanted:
            for batch in batches(simulator, by_town(islice(supply, wanted - len(found)))):
                if driven >= 20 + 4 * len(found) + len(faults):
                    raise SteerwatchError(
                        f"The model completed only {len(found)} of {driven} calibration drives. Train it further, or "
                        "calibrate it where it can drive: give --scenario, or recorded DATA."
                    )
                attempt = partial(retried, partial(drive, batch, monitor), None if scenarios else [])
                units = journal.drive(batch, conditions, attempt)
                found += [unit.peaks for unit in units if not unit.fault]
                faults.extend(unit.fault for unit in units if unit.fault)
                require_supported(max(least, most_rate), scored_count, faults, min(before + len(found), scored_count))
                driven += len(batch)
                progress(stage, len(found), wanted)
        return found

    try:
        with if_interrupted(journal.kept):
            shaping = nominal(first_rules(signals if model.detector else ()), shaping_count, "Calibrating warnings")
            mild = mild_rules(shaping, signals=signals)
            # These drives slow for the milder warnings, as later ones will, or the two would not be exchangeable.
            scored = nominal(mild, scored_count, "Calibrating stops", len(shaping))
    except SimulatorError as error:
        raise SimulatorError(f"{error} {journal.kept()}".strip()) from None
    rate = max(least, min(unblunted_rate(shaping, scored, len(faults), signals), most_rate))
    rules = combined(severe_rules(shaping, scored, rate, faults, signals), mild, signals)
    journal.discard()
    origin = origin_of(simulator.info, weathers)
    units = len(scored) + len(faults)
    calibration = Calibration(rules=rules, stop_rate=rate, unit="drive", units=units, samples=samples, origin=origin)
    return _with(model, calibration, faults)


def left_uncalibrated(out: Path) -> str:
    return f"The model is in {out}, uncalibrated; `steerwatch calibrate` takes it."


def nominal_episodes(
    model: Model,
    simulator: Simulator,
    weathers: Sequence[str],
    scenarios: Sequence[Scenario],
    seed: int,
    purpose: str,
    select: Selection | None = None,
) -> Iterator[Episode]:
    episodes = selected(random_episodes(simulator, _weathers(model, weathers), seed, purpose, scenarios), select)
    return episodes if scenarios else selected(episodes, partial(_within_reach, model.classes.limit))


def _weathers(model: Model, given: Sequence[str]) -> Sequence[str]:
    trained = {weather for origin in model.card.trained_on for weather in origin.weathers}
    return [weather_named(name).name for name in given] or sorted(trained) or TRAINING_WEATHERS


def _is_nominal(episode: Episode, outcome: Outcome) -> bool:
    """A stop is not needless where the car fails by itself, or does not get round what it was meant to pass."""
    return outcome is Outcome.COMPLETED or (
        outcome.safe and not any(map(partial(is_passed, episode), episode.obstacles))
    )


def _drive_counts(rate: float | None, slow: bool) -> tuple[int, int]:
    """For the milder warnings, and to score."""
    if rate is None:
        count = SLOW_DRIVES if slow else DRIVES
        return count, count - 1
    scored = units_needed(rate)
    if not slow:  # with twice the fewest drives, no single odd one sets the thresholds
        scored = 2 * scored + 1
    return max(round(scored * SHAPING / (1 - SHAPING)), 2), scored


def _within_reach(limit: float, episode: Episode) -> Episode | None:
    """Not a practice road that loses its lines, or bends nearly as far as the steering goes. A warning there is due."""
    tightest = REACHABLE * tan(radians(limit)) / WHEELBASE
    return None if episode.scenario.route.unmarked or abs(episode.route.curvature).max() > tightest else episode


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
    return _with(model, calibration, faults)


def _blocks(clip: Clip, monitor: Monitor, seed: int) -> Iterator[tuple[Unit, list[str]]]:
    """Each whole second, and the digests of its frames."""
    digests: dict[int, str] = {}

    def note(step: Step) -> None:
        if (judgement := step.decision.judgement) and judgement.view is not None:
            digests[step.index] = digest(judgement.view)

    [(_, frames)] = _watch(Recorded(clip.observations(), EpisodeKey(0, 0, seed)), monitor, [note])
    size = clip.second
    for first in range(0, len(frames) - size + 1, size):
        unit = _unit(frames[first : first + size], monitor, frames[max(first - size, 0) : first])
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


def _watch(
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


def _unit(frames: Sequence[_Frame], monitor: Monitor, before: Sequence[_Frame] = ()) -> Unit:
    """The frames `before` it only fill the rules' windows."""
    if fault := next((frame.fault for frame in frames if frame.fault), ""):
        return Unit({}, fault)
    earlier, own = ([frame.signals for frame in part if frame.signals] for part in (before, frames))
    return Unit(peaks(earlier + own, len(earlier), monitor.fps, monitor.signals))


def _with(model: Model, calibration: Calibration, faults: Sequence[str]) -> Model:
    validation = {key: value for key, value in model.card.validation.items() if key != "calibration_faults"}
    if faults:
        validation["calibration_faults"] = dict(Counter(faults))
    return replace(model, card=model.card.model_copy(update={"calibration": calibration, "validation": validation}))
