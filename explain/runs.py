"""Explain the frames of a logged run, and keep the results with it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from joblib import cpu_count

from ..camera import Pixels
from ..controllers.model import Model, load_model
from ..errors import SteerwatchError
from ..monitor.analysis.events import rises
from ..monitor.faults import FAULTS
from ..monitor.run import Run
from ..parallel import side_by_side
from ..progress import Progress, silent
from .concepts.results import stored_theories
from .driving.explainer import FrameExplainer
from .driving.store import REVISION, ExplainConfig, FrameExplanation, store, stored_explanations
from .warnings.explainer import BUILT_IN, explain_warning

Place = tuple[int, int]  # episode, step
BACKGROUND_FRAMES = 8


def choose_frames(
    run: Run, episode: int | None = None, step: int | None = None, warnings: bool = True, every: int | None = None
) -> list[Place]:
    """One step; or every nth kept frame, warned or not; or by default the frame on which each warning rises."""
    rows = run.rows(episode)
    kept = run.kept(episode)
    if episode is not None and not len(rows):
        raise SteerwatchError(f"{run.folder} has no episode {episode}. `steerwatch export` lists what it has.")
    if step is not None:
        episode = int(rows["episode"][0]) if len(rows) else 0
        steps = [own for number, own in kept if number == episode]
        if step not in steps:
            nearest = "".join(f" The nearest is step {k}." for k in sorted(steps, key=lambda k: abs(k - step))[:1])
            raise SteerwatchError(f"{run.folder} has no frame for step {step} of episode {episode}.{nearest}")
        return [(episode, step)]
    if warnings:
        rows = rows[rows["warning"] > 0 if every else rises(rows["warning"], rows["step"] == 0)]
        kept = sorted(set(kept) & set(zip(rows["episode"].tolist(), rows["step"].tolist(), strict=True)))
    return kept[::every]


def explain_run(
    run: Run, places: Sequence[Place], config: ExplainConfig, progress: Progress = silent, workers: int | None = None
) -> Iterator[FrameExplanation]:
    """Each result is stored as it comes. One already stored for the same configuration is not worked out again.

    Several frames are shared among `workers` processes, by default one a core.
    """
    stored = stored_explanations(run.folder, config)
    done = {(found.episode, found.step): found for found in stored if found.revision == REVISION}
    theories = stored_theories(run.folder)
    left = list(dict.fromkeys(place for place in places if place not in done))
    workers = min(workers or cpu_count(), len(left))
    if workers > 1:
        calls = (partial(_explain_in, run.folder.resolve(), config, *place) for place in left)
    else:
        calls = (partial(_explain, run, config, *place, progress) for place in left)
    with side_by_side(calls, workers) as results:
        for count, place in enumerate(places):
            progress("Explaining frames", count, len(places))
            if place not in done:
                done[place] = next(results)
                store(run.folder, config, done[place])
            yield done[place].with_rule(theories and theories.applied(*place))
    progress("Explaining frames", len(places), len(places))


def _explain_in(folder: Path, config: ExplainConfig, episode: int, step: int) -> FrameExplanation:
    return _explain(Run(folder), config, episode, step, silent)


_load_model = lru_cache(4)(load_model)


def _explain(run: Run, config: ExplainConfig, episode: int, step: int, progress: Progress) -> FrameExplanation:
    cell = run.key(episode)[0]
    model = _load_model(run.model_file(cell), run.cells[cell].model)
    view = _view(run, episode, step)
    row = run.rows(episode)[step]
    cause = run.codes["cause"][row["cause"]]
    if config.about == "warning" and cause in BUILT_IN:
        found = explain_warning(run, model, config, episode, step, view)
    else:
        kept = run.kept() if config.method == "shap" else []
        usual = [logged_frame(run, model, *place) for place in kept[:: len(kept) // BACKGROUND_FRAMES + 1]]
        found = _explain_steering(run, FrameExplainer(model, config, usual, progress), model.frame(view), row)
    if config.about == "warning" and cause in FAULTS:
        sentence = f"The monitor warned of a fault: {run.alerts[cause]}."
        found = found.model_copy(update={"sentence": sentence} | ({} if found.proved else {"about": cause}))
    return found.model_copy(update={"episode": episode, "step": step})


def _explain_steering(run: Run, explainer: FrameExplainer, frame: Pixels, row: np.void) -> FrameExplanation:
    steering = _steering(run, row)
    if steering is None:
        found = explainer(frame)
        aside = "The model did not steer here, so this is about what it would have done. "
        return found.model_copy(update={"statement": aside + found.statement})
    cause = run.codes["cause"][row["cause"]]
    if run.cells[run.key(row["episode"])[0]].monitor and cause in FAULTS:
        reason = f"the car was stopping for a fault ({run.alerts[cause]}), and a faulty frame does not steer"
        return explainer.unexplained(steering, reason)
    if np.isnan(row["mean_steering"]):
        return explainer.unexplained(steering, "the model gave no usable result for this frame")
    return explainer(frame, steering)


def _view(run: Run, episode: int, step: int) -> Pixels:
    view = run.view(episode, step)
    if view is None:
        raise SteerwatchError(f"{run.folder} has no frame for step {step} of episode {episode}. Choose a kept one.")
    return view


def _steering(run: Run, row: np.void) -> float | None:
    steered = run.codes["driver"][row["driver"]] == "network" and np.isfinite(row["steering"])
    return float(row["steering"]) if steered else None


def logged_frame(run: Run, model: Model, episode: int, step: int) -> Pixels:
    return model.frame(_view(run, episode, step))


def logged_steering(run: Run, episode: int, step: int) -> float | None:
    """The network's decision, if it was the network that steered."""
    return _steering(run, run.rows(episode)[step])
