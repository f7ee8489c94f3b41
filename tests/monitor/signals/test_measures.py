import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy
from steerwatch.controllers.controller import DECIDERS
from steerwatch.monitor.signals.measures import measure
from steerwatch.stats import chernoff_error, chernoff_samples


@pytest.mark.parametrize(
    ("error", "confidence", "samples"),
    [(0.1, 0.95, 185), (0.075, 0.95, 328), (0.05, 0.95, 738), (0.01, 0.95, 18_445), (0.01, 0.99, 26_492)],
)
def test_chernoff_counts(error, confidence, samples):
    assert chernoff_samples(error, confidence) == samples
    assert chernoff_error(samples, confidence) < error < chernoff_error(samples - 1, confidence)


@pytest.mark.parametrize("seed", range(20))
def test_measures_match_their_definitions(seed):
    rng = np.random.default_rng(seed)
    classes, samples, deciders = rng.integers(2, 30), rng.integers(1, 900), DECIDERS * (seed % 2)
    logits = (
        rng.normal(0, 2, (classes, 1)) + rng.normal(0, 10 ** rng.uniform(-1, 2), (classes, deciders + samples))
    ).astype("f4")
    everyone = softmax(logits.astype(float), axis=0)
    counted = everyone[:, deciders:]
    decision, votes = everyone[:, : deciders or None].mean(axis=1).argmax(), counted.argmax(axis=0)
    total = entropy(counted.mean(axis=1))
    expected = (
        decision,
        np.mean(np.abs(votes - decision) <= 1),
        total - entropy(counted).mean(),
        total,
        1 - np.bincount(votes).max() / samples,
    )
    found = measure([block.copy() for block in np.split(logits, range(300, logits.shape[1], 300), axis=1)], deciders)
    assert found[:5] == pytest.approx(expected, abs=1e-5)
    assert found.distribution == pytest.approx(counted.mean(axis=1), abs=1e-6)


def test_confidence_is_not_flattered_by_choosing_the_decision():
    rng = np.random.default_rng(0)

    def mean_confidence(deciders):
        draws = (20 * np.eye(21, dtype="f4")[:, rng.choice([2, 10, 18], deciders + 738)].copy() for _ in range(300))
        return np.mean([measure([logits], deciders).confidence for logits in draws])

    assert mean_confidence(DECIDERS) == pytest.approx(1 / 3, abs=0.004)
    assert mean_confidence(0) > 1 / 3 + 0.01
