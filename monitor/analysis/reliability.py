"""Whether confidence means what it says: how often a decision of each confidence is right."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...controllers.model import read_card
from ...controllers.preprocessing import SteeringClasses
from ...settings import Settings
from ..safety.evidence import Evidence
from ..signals.measures import TOLERANCE
from .reference import REFERENCE_COLUMNS, right_steering

BINS = 15  # of equal width

Tally = NDArray[np.float64]  # (3, BINS): each bin's frames, their total confidence, and how many were right


class Reliability(Settings):
    error: float  # the expected calibration error
    confidence: float  # the mean
    accuracy: float
    frames: int


def tally(confidence: NDArray[np.floating], right: NDArray[np.bool_]) -> Tally:
    bins = np.minimum((confidence * BINS).astype(np.int64), BINS - 1)
    return np.array([np.bincount(bins, weights, BINS) for weights in (None, confidence, right)], np.float64)


def tally_of(cell: Evidence) -> Tally:
    """A decision is right within a class of the expert's, just as a sample agrees within a class of the decision."""
    classes = read_card(cell.run.model_file(cell.number)).classes if cell.run else SteeringClasses()
    columns = cell.columns([*REFERENCE_COLUMNS, "steering", "confidence"])
    assert cell.keys is not None
    expert = np.concatenate(
        [
            right_steering(cell.cell, int(seed), {name: rows[start : start + steps] for name, rows in columns.items()})
            for seed, start, steps in zip(cell.keys, cell.starts, cell.steps, strict=True)
        ]
    )
    apart = np.abs(np.rint(classes.position(columns["steering"])) - np.rint(classes.position(expert)))
    known = np.isfinite(apart) & np.isfinite(columns["confidence"])
    return tally(columns["confidence"][known], apart[known] <= TOLERANCE)


def reliability(tallies: Sequence[Tally]) -> Reliability | None:
    frames, confidence, right = sum(tallies, np.zeros((3, BINS)))
    count = int(frames.sum())
    if not count:
        return None
    error = np.abs(confidence - right).sum() / count
    return Reliability(error=error, confidence=confidence.sum() / count, accuracy=right.sum() / count, frames=count)
