"""Collect, fit and calibrate, in one call."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from ..controllers.card import Card, PosteriorKind
from ..controllers.member import MAX_MEMBERS
from ..controllers.model import Model, read_card
from ..controllers.obstacle_detector import ObstacleDetector
from ..controllers.preprocessing import SteeringClasses
from ..errors import SimulatorError, SteerwatchError
from ..files import require_new
from ..interrupts import if_interrupted
from ..monitor.replay.footage import Footage, common_origin, frame_rates, open_footage
from ..monitor.replay.mounts import Mount
from ..monitor.step import Step
from ..progress import Progress, silent
from ..scenarios.simulator import Simulator
from ..settings import choose
from .calibration.by_driving import calibrate_by_driving
from .calibration.conformal import units_needed
from .calibration.on_frames import calibrate_on_frames
from .calibration.watching import left_uncalibrated
from .data.collection import collect, selected, training_episodes
from .data.dataset import Dataset, load_dataset
from .data.flaws import mislabelled
from .data.paths import is_passing
from .data.repeats import fitted_frames, remembered
from .devices import choose_device
from .fitting import adapt_detector, fit
from .recipes import RECIPES, Recipe

EVERY = 3  # steps between the frames that are collected, because neighbours are near copies
# To adapt a model on a slow simulator. With the 37 drives of calibration at this rate, that is under 20 minutes.
ADAPTING_DRIVES = 34
ADAPTED_STOP_RATE = 0.035
MOST_ADAPTED_STOP_RATE = 0.15  # so few drives cannot afford a single fault or odd drive at the lower rate
HELD_OUT = 0.06  # of collected drives, for validation
HELD_OUT_OF_DATA = 0.3  # of given data, for validation and calibration


def train(
    source: Simulator | Sequence[str | Path],
    out: Path,
    *,
    posterior: str = "vi",
    recipe: str | None = None,
    members: int | None = None,
    start: Model | None = None,
    keep_trunk: bool = False,
    effort: float = 1.0,
    stop_rate: float | None = None,
    steering_scale: float | None = None,
    fps: float | None = None,
    mount: Mount | None = None,
    stills: bool = False,
    device: str = "auto",
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """Train on runs and recordings, or on drives collected from a simulator, and save the model at `out`.

    If calibration fails or is interrupted, the model is saved without it. A Ctrl-C carries a note of what is kept.
    """
    chosen = _recipe(recipe, members, start)
    posterior = choose(posterior, get_args(PosteriorKind), "posterior")
    if start and start.imported:
        raise SteerwatchError(
            "An imported network is trained where it came from. To adapt its detector and lane reading, train "
            "--from shipped, and import the network again --from the result."
        )
    if keep_trunk and not start:
        raise SteerwatchError("--keep-trunk needs a trunk to keep. Give --from MODEL.")
    if stills and not (start and isinstance(start.detector, ObstacleDetector) and isinstance(source, Sequence)):
        raise SteerwatchError("--stills can only adapt a detector that knows distances. Give DATA, and --from shipped.")
    if not 0 < effort <= 1000:
        raise SteerwatchError(f"--effort must be above 0 and at most 1000, not {effort}.")
    if stop_rate is not None:
        units_needed(stop_rate)
    processor = choose_device(device)
    require_new(out)
    classes = start.card.classes if start else SteeringClasses()
    known = fitted_frames(start.card) if start else frozenset()
    lasting = not isinstance(source, Sequence) and source.capabilities.slow
    most_rate = 0.0
    if lasting and start:
        chosen = replace(chosen, drives=ADAPTING_DRIVES)
        if not stop_rate:
            stop_rate = ADAPTED_STOP_RATE
            most_rate = MOST_ADAPTED_STOP_RATE
    drives = out.with_name(f"{out.name}.drives") if lasting else None

    with if_interrupted(lambda: _kept(out, drives)):
        if isinstance(source, Sequence):
            footage = [open_footage(path, steering_scale, classes, fps, mount, stills) for path in source]
            data = load_dataset(footage, chosen.preprocessing, HELD_OUT_OF_DATA, known, progress, steered=not stills)
            rates = frame_rates(footage)
        else:
            footage, data = _collected(source, chosen, effort, seed, drives, out.parent, progress)
            rates = []
        data = mislabelled(data, chosen.wrong_labels, seed)
        card = Card(
            posterior=posterior,  # pyright: ignore[reportArgumentType]
            recipe=chosen.name,
            seed=seed,
            preprocessing=chosen.preprocessing,
            classes=classes,
            trained_on=(*(start.card.trained_on if start else ()), *(part.origin for part in footage)),
            validation={"fitted": remembered(data.digests, known), "frame_rates": rates},
        )
        if start and stills:
            model = adapt_detector(data, card, processor, start, effort, progress)
        else:
            options = {"start": start, "effort": effort, "keep_trunk": keep_trunk}
            model = fit(data, card, chosen, processor, **options, progress=progress)
        unseen = data.unseen
        fitted = data.fitted
        del data
        try:
            if isinstance(source, Sequence):
                origin = common_origin(footage, HELD_OUT_OF_DATA)
                model = calibrate_on_frames(
                    model, unseen, origin, fitted=fitted, rate=stop_rate, seed=seed, progress=progress
                )
            else:
                model = calibrate_by_driving(
                    model,
                    source,
                    rate=stop_rate,
                    most_rate=most_rate,
                    select=chosen.select,
                    seed=seed,
                    keep_in=out.parent,
                    progress=progress,
                )
        except SteerwatchError as error:
            raise SteerwatchError(f"{error} {left_uncalibrated(out)}") from None
        finally:
            model.save(out)
    return model


def _recipe(name: str | None, members: int | None, start: Model | None) -> Recipe:
    recipe = RECIPES[choose(name or (start.card.recipe if start else "default"), RECIPES, "recipe")]
    most = len(start.members) if start else MAX_MEMBERS
    if members is None:
        members = most if start else recipe.members
    if not 1 <= members <= most:
        reason = ", as the model to continue from has no more" if start else ""
        raise SteerwatchError(f"--members must be 1 to {most}{reason}, not {members}.")
    return replace(recipe, members=members, preprocessing=start.card.preprocessing if start else recipe.preprocessing)


def _collected(
    simulator: Simulator,
    recipe: Recipe,
    effort: float,
    seed: int,
    lasting: Path | None,
    scratch: Path,
    progress: Progress,
) -> tuple[list[Footage], Dataset]:
    """The expert's drives, logged at `lasting` or else only for as long as it takes to read them."""
    count = max(round(recipe.drives * min(effort, 1)), 10)
    episodes = selected(training_episodes(simulator, recipe.weathers, seed), recipe.select)
    with TemporaryDirectory(prefix=".steerwatch-", dir=scratch) as folder:
        run = lasting or Path(folder, "drives")
        try:
            collect(
                simulator,
                episodes,
                count,
                run,
                every=EVERY,
                whole_size=_suits_detector,
                resume=True,
                skip_blocked=True,
                progress=progress,
            )
        except SimulatorError as error:
            raise SimulatorError(f"{error} The same command goes on from there.") from None
        except KeyboardInterrupt:
            raise KeyboardInterrupt from None  # without the note on the log, which may be about to go
        footage = [open_footage(run)]
        return footage, load_dataset(footage, recipe.preprocessing, HELD_OUT, progress=progress)


def _suits_detector(step: Step) -> bool:
    """Only the detector needs all of a frame's pixels, and it learns from a few frames of empty roads."""
    return step.index % (2 * EVERY) == 0 and not is_passing(step.observation)


def _kept(out: Path, drives: Path | None) -> str:
    if out.exists():
        return f"The model is in {out}." if read_card(out).calibration else left_uncalibrated(out)
    if drives and drives.exists():
        return f"No model was saved. The drives so far are in {drives}, and the same command goes on from them."
    return "No model was saved, and nothing else is kept."
