"""Set a model's thresholds, by driving it or from recorded frames."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from math import inf
from pathlib import Path

from ..controllers.card import Calibration, Origin, Rule, Signal
from ..controllers.model import Model
from ..errors import SimulatorError, SteerwatchError
from ..monitor.agent import Observation, Step, Ticket, World, run_agent
from ..monitor.assessors import Assessment
from ..monitor.chernoff import DEFAULT_SAMPLES
from ..monitor.drivers import NetworkDriver
from ..monitor.monitor import Monitor
from ..monitor.origins import origin_of
from ..monitor.worlds import Recorded, simulate
from ..progress import Progress, silent
from ..scenarios.episode import Episode
from ..scenarios.scenario import Scenario
from ..scenarios.simulator import RATE, Simulator
from ..scenarios.trial import Outcome
from ..scenarios.weather import weather_named
from .collection import TRAINING_WEATHERS, batches, random_episodes
from .conformal import MILD_BLOCKS, MILD_DRIVES, Peaks, combined, mild_rules, peaks, severe_rules, units_needed
from .paths import is_passing
from .persistence import Journal, by_town, retried, worth_keeping

STOP_RATE = 0.005
BLOCK = RATE  # frames
SHAPING = 0.25  # the share of units that set the milder warnings
LEAST_BLOCKS = 3

Signals = list[dict[Signal, float]]


def calibrate_by_driving(
    model: Model,
    simulator: Simulator,
    *,
    rate: float | None = None,
    scenarios: Sequence[Scenario] = (),
    weathers: Sequence[str] = (),
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
    keep_in: Path | None = None,
    progress: Progress = silent,
) -> Model:
    """Drive `scenarios` in `weathers`: by default the practice roads, in the weathers of the model's training.

    On a slow simulator, finished drives are noted in the folder `keep_in`, and a second try does not repeat them.
    """
    rate = STOP_RATE if rate is None else rate
    scored_count = units_needed(rate)
    if not worth_keeping(simulator):  # with twice the fewest drives, no single odd one sets the thresholds
        scored_count = 2 * scored_count + 1
    shaping_count = max(round(scored_count * SHAPING / (1 - SHAPING)), 2)
    trained = {weather for origin in model.card.trained_on for weather in origin.weathers}
    weathers = [weather_named(name).name for name in weathers] or sorted(trained) or TRAINING_WEATHERS
    supply = random_episodes(simulator, weathers, seed, "calibration", scenarios)
    journal = Journal(keep_in / f"calibration-{model.digest}.jsonl" if keep_in and worth_keeping(simulator) else None)

    def drive(batch: Sequence[Episode], monitor: Monitor) -> list[Peaks]:
        # A drive that fails is not nominal: a stop there would not have been needless.
        with simulate(simulator, batch, [Ticket(car, 0, episode.seed) for car, episode in enumerate(batch)]) as world:
            return [peaks(signals) for outcome, signals in _watch(world, monitor) if outcome is Outcome.COMPLETED]

    def nominal(rules: Sequence[Rule], wanted: int, stage: str) -> list[Peaks]:
        monitor, found, driven = Monitor(model, policy=rules, samples=samples), [], 0
        conditions = repr((rules, samples, simulator.info))
        while len(found) < wanted:
            for batch in batches(simulator, by_town(islice(supply, wanted - len(found)))):
                if driven >= 20 + 4 * len(found):
                    raise SteerwatchError(
                        f"The model completed only {len(found)} of {driven} calibration drives. Train it further, or "
                        "calibrate it where it can drive: give --scenario, or recorded DATA."
                    )
                try:
                    attempt = partial(retried, partial(drive, batch, monitor), None if scenarios else [])
                    found += journal.drive(batch, conditions, attempt)
                except SimulatorError as error:
                    kept = f" The drives so far are noted in {journal.path} and will not be repeated."
                    raise SimulatorError(f"{error}{kept if journal.path else ''}") from None
                driven += len(batch)
                progress(stage, len(found), wanted)
        return found

    shaping = nominal((), shaping_count, "Calibrating warnings")
    mild = mild_rules(shaping, MILD_DRIVES)
    # These drives slow for the milder warnings, as later ones will, or the two would not be exchangeable.
    scored = nominal(mild, scored_count, "Calibrating stops")
    rules = combined(severe_rules(shaping, scored, rate), mild)
    journal.discard()
    origin = origin_of(simulator.info, weathers)
    return _with(
        model, Calibration(rules=rules, stop_rate=rate, unit="drive", units=len(scored), samples=samples, origin=origin)
    )


def calibrate_on_frames(
    model: Model,
    stretches: Iterable[Iterable[Observation]],
    origin: Origin,
    *,
    fitted: Iterable[Iterable[Observation]] = (),
    rate: float | None = None,
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """Calibrate on blocks of time. Without a `rate`, take the lowest that the data supports, down to the default.

    A few short stretches miss much of a track, so then those that the model was `fitted` on are watched too.
    """
    monitor = Monitor(model, policy=(), samples=samples, acting=False)

    def watch(stretches: Iterable[Iterable[Observation]], progress: Progress) -> list[Peaks]:
        found = []
        for number, observations in enumerate(stretches):
            [(_, signals)] = _watch(Recorded(observations, Ticket(0, 0, seed + number)), monitor)
            for first in range(0, len(signals) - BLOCK + 1, BLOCK):
                found.append(peaks(signals[max(first - BLOCK, 0) : first + BLOCK], min(first, BLOCK)))
            progress("Calibrating", len(found) * BLOCK, max(origin.frames, len(found) * BLOCK))
        return found

    blocks = watch(stretches, progress)
    if len(blocks) < LEAST_BLOCKS:
        raise SteerwatchError(
            f"Calibration needs at least {LEAST_BLOCKS} blocks of {BLOCK} consecutive usable frames that training "
            f"did not see, but there are {len(blocks)}. Give a longer recording."
        )
    cut = max(round(len(blocks) * SHAPING), 1)
    shaping, scored = blocks[:cut], blocks[cut:]
    rate = max(STOP_RATE, 1 / (len(scored) + 1)) if rate is None else rate
    # Warnings cannot change a recording, so every block may help to set the milder ones.
    mild = mild_rules(blocks, MILD_BLOCKS, watch(fitted, silent) if len(blocks) < units_needed(MILD_BLOCKS) else ())
    rules, unit = combined(severe_rules(shaping, scored, rate), mild), f"block of {BLOCK} frames"
    return _with(
        model, Calibration(rules=rules, stop_rate=rate, unit=unit, units=len(scored), samples=samples, origin=origin)
    )


def _watch(world: World, monitor: Monitor) -> list[tuple[Outcome, Signals]]:
    seen: dict[int, Signals] = defaultdict(list)

    def listen(step: Step) -> None:
        if (judgement := step.decision.judgement) and judgement.measures.decision >= 0:
            signals = Assessment(judgement.measures, judgement.sighting).signals
            if "hazard" in signals and is_passing(step.observation):  # slowing for a real thing is not needless
                signals["hazard"] = -inf
            seen[step.ticket.episode].append(signals)

    outcomes = run_agent(world, NetworkDriver(monitor, world.tickets), [listen])
    return [(outcome, seen[car]) for car, outcome in enumerate(outcomes)]


def _with(model: Model, calibration: Calibration) -> Model:
    return replace(model, card=model.card.model_copy(update={"calibration": calibration}))
