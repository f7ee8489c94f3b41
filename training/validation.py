"""A model's scores on the frames that were held out, by the code that drives."""

from typing import Any

import numpy as np

from ..controllers.model import Model
from ..monitor.signals.measures import measure
from .data.dataset import Dataset

FRAMES = 5000
SAMPLES = 100


def validate(model: Model, data: Dataset) -> dict[str, Any]:
    """Steering's errors are in degrees, and the lane offset's in metres."""
    rng = np.random.default_rng(0)
    classes = model.card.classes
    chosen = rng.permutation(np.flatnonzero(data.held_out))[:FRAMES]
    features = [model.features(model.card.preprocessing.corrected(grey)) for grey in data.greys[chosen]]
    measured = [measure([model.posterior.sample_logits(own, SAMPLES, rng)]) for own in features]
    wanted = data.steering[chosen]
    misses = np.abs([own.decision for own in measured] - classes.position(wanted).round())
    errors = np.array([own.distribution @ classes.angles for own in measured]) - wanted
    scores = {
        "frames": len(chosen),
        "accuracy": float(np.mean(misses == 0)),
        "within_one_class": float(np.mean(misses <= 1)),
        "steering_mae": float(np.abs(errors).mean()),
        "steering_mse": float(np.mean(errors**2)),
        "straight_mse": float(np.mean(wanted**2)),
    }
    offsets = data.lanes[chosen, 0]
    if model.reads_lane and np.isfinite(offsets).any():
        read = np.array([model.lanes(own)[:, 0, 0].mean() for own in features])
        scores["lane_offset_mae"] = float(np.nanmean(np.abs(read - offsets)))
    return scores
