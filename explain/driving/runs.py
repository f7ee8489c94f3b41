"""Explain the frames of a logged run, and keep the results with it."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...camera import Pixels
from ...controllers.model import Model
from ...errors import SteerwatchError
from ...monitor.analysis.events import rises
from ...monitor.faults import FAULTS
from ...monitor.run import Run
from ...progress import Progress, silent
from .explainer import FrameExplainer
from .store import REVISION, ExplainConfig, FrameExplanation, store, stored_explanations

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
    run: Run, places: Sequence[Place], config: ExplainConfig, progress: Progress = silent
) -> Iterator[FrameExplanation]:
    """Each result is stored as it comes. One already stored for the same configuration is not worked out again."""
    stored = stored_explanations(run.folder, config)
    done = {(found.episode, found.step): found for found in stored if found.revision == REVISION}
    episodes = run.episodes()
    cells = dict(zip(episodes["episode"], episodes["cell"], strict=True))
    explainers: dict[str, tuple[Model, FrameExplainer]] = {}
    for count, (episode, step) in enumerate(places):
        progress("Explaining frames", count, len(places))
        found = done.get((episode, step))
        if found is None:
            if episode not in cells:
                raise SteerwatchError(f"{run.folder} has no episode {episode}. Take places from `choose_frames`.")
            digest = run.cells[cells[episode]].model
            if digest not in explainers:
                model = run.model(cells[episode])
                kept = run.kept() if config.method == "shap" else []
                usual = [logged_frame(run, model, *place) for place in kept[:: len(kept) // BACKGROUND_FRAMES + 1]]
                explainers[digest] = model, FrameExplainer(model, config, usual, progress)
            model, explainer = explainers[digest]
            found = _explain(run, explainer, logged_frame(run, model, episode, step), episode, step)
            found = found.model_copy(update={"episode": episode, "step": step})
            store(run.folder, config, found)
        yield found
    progress("Explaining frames", len(places), len(places))


def _explain(run: Run, explainer: FrameExplainer, frame: Pixels, episode: int, step: int) -> FrameExplanation:
    steering = logged_steering(run, episode, step)
    if steering is None:
        found = explainer(frame)
        aside = "The model did not steer here, so this is about what it would have done. "
        return found.model_copy(update={"statement": aside + found.statement})
    row = _row(run, episode, step)
    cause = run.codes["cause"][row["cause"]]
    if run.cells[run.key(episode)[0]].monitor and cause in FAULTS:
        reason = f"the car was stopping for a fault ({run.alerts[cause]}), and a faulty frame does not steer"
        return explainer.unexplained(steering, reason)
    if np.isnan(row["mean_steering"]):
        return explainer.unexplained(steering, "the model gave no usable result for this frame")
    return explainer(frame, steering)


def _row(run: Run, episode: int, step: int) -> np.void:
    rows = run.rows(episode)
    [row] = rows[rows["step"] == step]
    return row


def logged_frame(run: Run, model: Model, episode: int, step: int) -> Pixels:
    view = run.view(episode, step)
    if view is None:
        raise SteerwatchError(f"{run.folder} has no frame for step {step} of episode {episode}. Choose a kept one.")
    return model.frame(view)


def logged_steering(run: Run, episode: int, step: int) -> float | None:
    """The network's decision, if it was the network that steered."""
    row = _row(run, episode, step)
    steered = run.codes["driver"][row["driver"]] == "network" and np.isfinite(row["steering"])
    return float(row["steering"]) if steered else None
