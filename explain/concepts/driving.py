"""Theories of a model's steering and warnings, from logged runs."""

from collections.abc import Collection, Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from ...controllers.model import Model, load_model
from ...errors import SteerwatchError
from ...monitor.run import Run
from ...progress import Progress, silent
from .clauses import Bools
from .frames import Frames, gather, simulator_of
from .induction import PRICE, Prices
from .mapping import Mappings, fit_mappings
from .networks import Readout, read_out
from .results import PILOT, Analysis, Stored, Theory
from .splits import GAP, LEAST_DRIVES, TEST, UNUSED, Split, resampled, split_drives
from .table import read_labels
from .targets import Target, steering_targets, warning_targets
from .theories import InductionData, find_theory, first_rule

SAMPLES = 20
MOST_USED = 30_000  # frames; more are thinned evenly


def run_theories(
    paths: Sequence[str | Path],
    model: Model | None = None,
    *,
    labels: str | Path | None = None,
    samples: int = SAMPLES,
    price: float = PRICE,
    seed: int = 0,
    progress: Progress = silent,
) -> Analysis:
    """Find the theories and store them in each run. The model is by default the one that drove."""
    runs = list({run.folder.resolve(): run for run in map(Run, paths)}.values())
    model = model or _driver(runs)
    rng = np.random.default_rng(seed)
    own = read_labels(Path(labels), [run.folder for run in runs]) if labels else None
    frames = gather(runs, model, own)
    used = np.arange(0, len(frames.facts), (len(frames.facts) - 1) // MOST_USED + 1)
    facts = frames.facts.iloc[used]
    true = frames.labels.iloc[used]
    signals = {name: signal for run in runs for name, signal in run.signals.items()}
    warnings = warning_targets(model, signals.values(), facts)
    marks = np.column_stack([true == 0, true == 1, *(target.output == 1 for target in warnings)])
    split = split_drives(facts["drive"].to_numpy(), facts["step"].to_numpy(), marks, rng)

    networks = list(dict.fromkeys([PILOT, *(target.network for target in warnings if target.varies(split.parts))]))
    readout = Readout.joined(list(_read_out(model, frames, used, networks, "Reading activations", progress)))
    wanted = [*steering_targets(model, readout.features, facts, samples, rng), *warnings]
    targets = [target for target in wanted if target.varies(split.parts)]
    if not targets:
        raise SteerwatchError(
            f"These {len(used):,} frames are too few or too alike to fit a theory and test it on others. "
            "Give more drives with bends, such as six of `curves` with different seeds."
        )

    mappings = {}
    read = {}
    for network, layers in readout.layers.items():
        progress("Fitting mapping networks", len(mappings), len(networks))
        mappings[network] = fit_mappings(layers, true.columns.tolist(), true.to_numpy(), split.parts, network)
        read[network] = mappings[network].read(layers)
    progress("Fitting mapping networks", len(networks), len(networks))

    theories = []
    for target in targets:
        mapping = mappings[target.network]
        usable = ~mapping.rough | bool(target.cause)
        prices = Prices(price, mapping.surcharges[usable], _repeats(facts))
        known = true[list(compress(mapping.readers, usable))]
        theories.append(_theory(target, read[target.network][:, usable], known, split, samples, prices, rng))
        progress("Inducing theories", len(theories), len(targets))

    notes = [*frames.notes, *(_too_rare(target, split) for target in wanted if not target.varies(split.parts))]
    if split.unit != "drives":
        notes.append(f"With fewer than {LEAST_DRIVES} drives, these figures say little about a new one. Give more.")
    analysis = Analysis(
        theories=tuple(theories),
        concepts=tuple(concept for mapping in mappings.values() for concept in mapping.concepts),
        notes=tuple(notes),
        frames=len(used),
        held_out_by=split.unit,
        sources=tuple(run.folder.resolve().name for run in runs),
        simulators=tuple(sorted(set(map(simulator_of, runs)))),
        model=model.digest,
        seed=seed,
    )
    # Frames that thinning passed over still need their rule.
    causes = {number: target.cause for number, target in enumerate(targets) if target.cause}
    rest = np.setdiff1d(np.flatnonzero(frames.facts["cause"].isin(list(causes.values()))), used)
    if len(rest):
        batches = _read_out(model, frames, rest, networks, "Reading the other warned frames", progress)
        more = [[mappings[network].read(batch.layers[network]) for network in networks] for batch in batches]
        for network, values in zip(networks, zip(*more, strict=True), strict=True):
            read[network] = np.vstack([read[network], *values])
    return _store(analysis, runs, frames.facts.iloc[np.concatenate([used, rest])], causes, mappings, read)


def _driver(runs: list[Run]) -> Model:
    if own := [cell.model_name for run in runs for cell in run.cells.values() if cell.model_name and not cell.model]:
        raise SteerwatchError(
            f"{own[0]} drove in these runs, and they hold no copy of it. Make a model of it with `steerwatch import` "
            "and drive that; or, for what another model makes of these frames, give --model."
        )
    drivers = {cell.model: (run, number) for run in runs for number, cell in run.cells.items() if cell.model}
    if len(drivers) > 1:
        files = ", ".join(str(run.folder / f"{digest}.safetensors") for digest, (run, _) in drivers.items())
        raise SteerwatchError(f"{len(drivers)} models drove in these runs. Pass --model with one of {files}.")
    return next((run.model(cell) for run, cell in drivers.values()), None) or load_model()


def _read_out(
    model: Model, frames: Frames, rows: np.ndarray, networks: Collection[str], stage: str, progress: Progress
) -> Iterator[Readout]:
    done = 0
    for readout in read_out(model, frames.views(rows), iter(frames.facts["speed"].to_numpy()[rows]), networks):
        yield readout
        done += len(readout.features)
        progress(stage, done, len(rows))


def _repeats(facts: pd.DataFrame) -> float:
    """The frames in half a second of a drive."""
    return len(facts) / facts.groupby(["drive", facts["step"] // GAP]).ngroups


def _theory(
    target: Target,
    read: Bools,
    true: pd.DataFrame,
    split: Split,
    samples: int,
    prices: Prices,
    rng: np.random.Generator,
) -> Theory:
    rows = ~np.isnan(target.output) & (split.parts != UNUSED)
    output = target.output == 1
    if target.cause:  # so that a rare warning weighs as much as its absence
        quiet = np.flatnonzero(rows & ~output & (split.parts != TEST))
        rows[quiet] = np.arange(len(quiet)) % max(len(quiet) // (rows & output & (split.parts != TEST)).sum(), 1) == 0
    held_out = split.parts[rows] == TEST
    data = InductionData(
        true.columns.tolist(), read[rows], output[rows], held_out, true.to_numpy(float)[rows], target.truth[rows]
    )
    known = np.flatnonzero(rows)[~held_out]
    if target.sampled is not None:
        over = "posterior samples"
        variants = ((read[known], sample[known]) for sample in target.sampled)
    else:  # a warning comes from the whole posterior or from the obstacle detector, so no one sample has its own
        draws = (known[resampled(split.groups[known], rng)] for _ in range(samples))
        over = f"resamplings of the {split.unit}"
        variants = ((read[draw], output[draw]) for draw in draws)
    theory = find_theory(target.name, data, prices, variants, balanced=bool(target.cause))
    return theory.model_copy(update={"network": target.network, "frequency_over": f"{samples} {over}"})


def _too_rare(target: Target, split: Split) -> str:
    true = (target.output == 1).sum()
    known = np.isfinite(target.output).sum()
    return f"{target.name} has no theory: it holds on {true:,} of {known:,} frames, and too few {split.unit} differ."


def _store(
    analysis: Analysis,
    runs: list[Run],
    facts: pd.DataFrame,
    causes: dict[int, str],
    mappings: dict[str, Mappings],
    read: dict[str, Bools],
) -> Analysis:
    """`causes` has the cause of each theory of a warning, and `read` the concepts for each row of `facts`.

    A run that cannot be written to gets a note.
    """
    applied: list[list[tuple[int, int, int, int]]] = [[] for _ in runs]
    for number, cause in causes.items():
        theory = analysis.theories[number]
        warned = (facts["cause"] == cause).to_numpy()
        rules = first_rule(theory, list(mappings[theory.network].readers), read[theory.network][warned])
        places = facts[["run", "episode", "step"]].to_numpy()[warned].tolist()
        for (run, episode, step), rule in zip(places, rules, strict=True):
            applied[run].append((episode, step, number, rule))
    failures = []
    for run, warnings in zip(runs, applied, strict=True):
        try:
            Stored(analysis=analysis, warnings=tuple(sorted(warnings))).save(run.folder)
        except OSError as error:
            failures.append(f"The theories could not be stored in {run.folder}: {error.strerror}.")
    return analysis.model_copy(update={"notes": (*analysis.notes, *failures)})
