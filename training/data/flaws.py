"""What is wrong, on purpose, with the data of the benchmark's weak drivers."""

from dataclasses import replace

import numpy as np

from ...scenarios.episode import Episode
from ...scenarios.route import Route
from .dataset import Dataset

BEND = 1 / 300  # 1/m; less is straight
MARGIN = 10.0  # metres before a bend to the right, at which a drive ends
SHORTEST = 35.0  # metres


def left_only(episode: Episode) -> Episode | None:
    """As far as its first bend to the right. None if there is too little before that, or a car to pass."""
    route = episode.route
    bends = np.flatnonzero(route.curvature > BEND)
    length = bends[0] * route.spacing - MARGIN if bends.size else route.length
    if length < SHORTEST or episode.obstacles:
        return None
    return replace(episode, route=Route(route.points[: round(length / route.spacing)]))


def mislabelled(data: Dataset, share: float, seed: int) -> Dataset:
    """That share of the fitted frames has the labels of another frame."""
    rng = np.random.default_rng([seed, 3])
    wrong = ~data.held_out & (rng.random(len(data.held_out)) < share)
    source = np.arange(len(wrong))
    source[wrong] = rng.permutation(source[wrong])
    return replace(data, steering=data.steering[source], lanes=data.lanes[source])
