"""Collect, fit and calibrate, in one call."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from ..controllers.card import Card, PosteriorKind
from ..controllers.model import Model
from ..controllers.preprocessing import Preprocessing, SteeringClasses
from ..errors import SimulatorError, SteerwatchError
from ..files import require_new
from ..progress import Progress, silent
from ..scenarios.simulator import Simulator
from ..settings import choose
from .calibration import calibrate_by_driving, calibrate_on_frames
from .collection import collect, random_episodes
from .conformal import units_needed
from .dataset import load_dataset, split
from .fitting import fit
from .footage import common_origin, open_footage
from .persistence import worth_keeping
from .recipes import RECIPES

HELD_OUT = 0.06  # of collected drives, for validation
HELD_OUT_OF_DATA = 0.3  # of given data, for validation and calibration


def train(
    source: Simulator | Sequence[str | Path],
    out: Path,
    *,
    posterior: str = "vi",
    recipe: str | None = None,
    start: Model | None = None,
    keep_trunk: bool = False,
    effort: float = 1.0,
    stop_rate: float | None = None,
    steering_scale: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """Train on runs and recordings, or on drives collected from a simulator, and save the model at `out`.

    If calibration fails or is interrupted, the model is saved without it.
    """
    plan = RECIPES[choose(recipe or (start.card.recipe if start else "default"), RECIPES, "recipe")]
    posterior = choose(posterior, get_args(PosteriorKind), "posterior")
    if keep_trunk and not start:
        raise SteerwatchError("--keep-trunk needs a trunk to keep. Give --from MODEL.")
    if not 0 < effort <= 1000:
        raise SteerwatchError(f"--effort must be above 0 and at most 1000, not {effort}.")
    if stop_rate is not None:
        units_needed(stop_rate)
    require_new(out)
    classes = start.card.classes if start else SteeringClasses()

    if isinstance(source, Sequence):
        footage = [open_footage(path, steering_scale, classes) for path in source]
        data = load_dataset(footage, HELD_OUT_OF_DATA, progress)
    else:
        with TemporaryDirectory(prefix=".steerwatch-", dir=out.parent) as folder:
            drives = max(round(plan.drives * min(effort, 1)), 10)
            run = out.with_name(f"{out.name}.drives") if worth_keeping(source) else Path(folder, "drives")
            episodes = random_episodes(source, plan.weathers, seed, "training")
            try:  # every third frame, because neighbours are near copies
                collect(source, episodes, drives, run, every=3, resume=True, skip_blocked=True, progress=progress)
            except SimulatorError as error:
                raise SimulatorError(f"{error} The same command goes on from there.") from None
            footage = [open_footage(run)]
            data = load_dataset(footage, HELD_OUT, progress)

    card = Card(
        posterior=posterior,  # pyright: ignore[reportArgumentType]
        recipe=plan.name,
        seed=seed,
        preprocessing=start.card.preprocessing if start else Preprocessing(standardise=plan.standardise),
        classes=classes,
        trained_on=(*(start.card.trained_on if start else ()), *(part.origin for part in footage)),
    )
    model = fit(data, card, plan, start=start, effort=effort, keep_trunk=keep_trunk, progress=progress)
    del data
    try:
        if isinstance(source, Sequence):
            unseen = (observations for held, observations in split(footage, HELD_OUT_OF_DATA) if held)
            fitted = (observations for held, observations in split(footage, HELD_OUT_OF_DATA) if not held)
            origin = common_origin(footage, HELD_OUT_OF_DATA)
            model = calibrate_on_frames(
                model, unseen, origin, fitted=fitted, rate=stop_rate, seed=seed, progress=progress
            )
        else:
            model = calibrate_by_driving(
                model, source, rate=stop_rate, seed=seed, keep_in=out.parent, progress=progress
            )
    except SteerwatchError as error:
        raise SteerwatchError(
            f"{error} The model is in {out}, uncalibrated; `steerwatch calibrate` takes it."
        ) from None
    finally:
        model.save(out)
    return model
