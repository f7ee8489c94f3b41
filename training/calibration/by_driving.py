"""Set a model's thresholds, by driving it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from math import radians, tan
from pathlib import Path

from joblib import cpu_count

from ...controllers.card import Calibration
from ...controllers.model import Model
from ...errors import SimulatorError, SteerwatchError
from ...interrupts import if_interrupted
from ...monitor.loop.environments import simulate
from ...monitor.monitor import Monitor
from ...monitor.origins import origin_of
from ...monitor.signals import SIGNALS
from ...monitor.signals.signal import Signal
from ...monitor.step import EpisodeKey
from ...parallel import side_by_side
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
from .conformal import (
    Peaks,
    Unit,
    combined,
    first_rules,
    mild_rules,
    require_supported,
    severe_rules,
    unblunted_rate,
    units_needed,
)
from .journal import Journal
from .watching import SHAPING, calibrated, unit_of, watched

STOP_RATE = 0.05  # of practice drives, which are far harder than ordinary ones; any lower, and stops come too late
DRIVES = 250  # by default, in each of the two stages
SLOW_DRIVES = 100  # the same on a slow simulator
WORTH_A_WORKER = 16  # drives, which take several times as long as starting a process
REACHABLE = 0.8  # of the steering's range; the rest is needed for corrections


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
    # A user's own function may keep state, or hold what cannot be copied, so it stays in their process.
    is_function = model.imported is not None and not model.imported.about.graphs
    runs_own_code = is_function or any(signal not in SIGNALS for signal in signals)
    cores = cpu_count() if simulator.capabilities.copyable and not runs_own_code else 1

    def nominal(rules: Sequence[Rule], wanted: int, stage: str, before: int = 0) -> list[Peaks]:
        """The peaks of so many drives without a fault, which follow `before` such drives."""
        make_monitor = partial(Monitor, model, signals=signals, policy=rules, samples=samples)
        conditions = repr((rules, samples, simulator.info, [signal.name for signal in make_monitor().signals]))

        def drive(batch: Sequence[Episode]) -> Callable[[], list[Unit]]:
            attempt = partial(retried, partial(_driven, simulator, make_monitor, batch), None if scenarios else [])
            return partial(journal.drive, batch, conditions, attempt)

        found: list[Peaks] = []
        driven = 0
        while len(found) < wanted:
            left = wanted - len(found)
            some = list(batches(simulator, by_town(islice(supply, left))))
            with side_by_side(map(drive, some), min(cores, left // WORTH_A_WORKER)) as results:
                for batch in some:
                    _require_driving(len(found), driven, len(faults))
                    units = next(results)
                    found += [unit.peaks for unit in units if not unit.fault]
                    faults.extend(unit.fault for unit in units if unit.fault)
                    so_far = min(before + len(found), scored_count)
                    require_supported(max(least, most_rate), scored_count, faults, so_far)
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
    return calibrated(model, calibration, faults)


def _driven(simulator: Simulator, make_monitor: Callable[[], Monitor], batch: Sequence[Episode]) -> list[Unit]:
    """Those that count."""
    monitor = make_monitor()
    keys = [EpisodeKey(car, 0, episode.seed) for car, episode in enumerate(batch)]
    with simulate(simulator, batch, keys) as environment:
        driven = [(outcome, unit_of(frames, monitor)) for outcome, frames in watched(environment, monitor)]
    pairs = zip(batch, driven, strict=True)
    return [unit for episode, (outcome, unit) in pairs if unit.fault or _is_nominal(episode, outcome)]


def _require_driving(nominal: int, driven: int, faults: int) -> None:
    if driven >= 20 + 4 * nominal + faults:
        raise SteerwatchError(
            f"The model completed only {nominal} of {driven} calibration drives. Train it further, or "
            "calibrate it where it can drive: give --scenario, or recorded DATA."
        )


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
