"""From an episode's seed to its random numbers."""

import numpy as np

STREAMS = ("episode", "scenery", "camera", "lens", "expert", "posterior", "practice", "traffic")


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    """Each use of chance has its own stream, so that changing one leaves the others as they were."""
    return np.random.Generator(np.random.SFC64([seed, STREAMS.index(purpose)]))
