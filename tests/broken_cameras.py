"""Ways for a camera to fail. Each takes the true images since the fault began, and gives what is sent instead."""

from dataclasses import replace

import cv2
import numpy as np
from steerwatch.monitor.loop.agent import run_agent
from steerwatch.monitor.loop.drivers import NetworkDriver
from steerwatch.monitor.loop.environments import simulate
from steerwatch.monitor.step import EpisodeKey

BARS = np.array([(r, g, b) for g in (180, 16) for r in (180, 16) for b in (180, 16)]).repeat(16, 0)[None].repeat(96, 0)
CARDBOARD = cv2.resize(np.random.default_rng(0).integers(50, 130, (10, 14, 3), np.uint8), (128, 96))
SHADE = np.linspace(60, 8, 96)[:, None, None] * np.ones((128, 3))


def noisy(image, rng, deviation=3):
    return np.clip(image + rng.normal(0, deviation, image.shape), 0, 255).astype(np.uint8)


def compressed(image, rng):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 96))])[1], 1)


def loop(length, spoil=lambda image, _: image):
    return lambda seen, rng: spoil(seen[(len(seen) - 1) % length], rng)


def cover(part, material):
    def covered(seen, rng):
        image = seen[-1].copy()
        image[part] = noisy(material, rng)[part]
        return image

    return covered


FAULTS = {
    "one frame": (loop(1), "frozen"),
    "two frames in turn": (loop(2), "frozen"),
    "one frame, fresh noise": (loop(1, noisy), "frozen"),
    "one frame, fresh compression": (loop(1, compressed), "frozen"),
    "a loop of six, fresh noise": (loop(6, noisy), "frozen"),
    "rolling colour bars": (lambda seen, rng: noisy(np.roll(BARS, 5 * len(seen), 1), rng), "test_pattern"),
    "lower half in shade": (cover(np.s_[48:], SHADE), "covered"),
    "upper half in shade": (cover(np.s_[:48], SHADE), "covered"),
    "left half in shade": (cover(np.s_[:, :64], SHADE), "covered"),
    "lower half under cardboard": (cover(np.s_[48:], CARDBOARD), "covered"),
    "right half under cardboard": (cover(np.s_[:, 64:], CARDBOARD), "covered"),
}


def drive_blind(simulator, episode, monitor, fault, onset):
    """The steps of a drive whose camera fails at step `onset`."""
    keys, rng, seen, steps = [EpisodeKey(0, 0, episode.seed)], np.random.default_rng(episode.seed), [], []
    driver = NetworkDriver(monitor, keys)

    def blinded(observations):
        if len(steps) < onset:
            return driver(observations)
        seen.append(observations[0].image)
        return driver({0: replace(observations[0], image=FAULTS[fault][0](seen, rng))})

    with simulate(simulator, [episode], keys) as world:
        run_agent(world, blinded, [steps.append])
    return steps
