"""Where a search drives next, by Optuna. Each parameter is a share of its range."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Shares = NDArray[np.float64]

SURVEY = 8  # episodes that are spread evenly, before any is guided
MODELLED = 120  # the most that a Gaussian process is fitted to; its cost grows with their cube
EXPLORING = 4  # one in so many rounds is spread evenly too, once a failure is known


class Trial(NamedTuple):
    shares: Shares
    score: float  # the lower, the more of what is sought; below 0 for a failure


def suggest(trials: Sequence[Trial], dimensions: int, count: int, seed: int) -> list[Shares]:
    """The same trials and seed give the same answer, so a search can go on from its log."""
    has_failed = any(trial.score < 0 for trial in trials)
    if len(trials) < SURVEY or (has_failed and len(trials) // count % EXPLORING == 0):
        from scipy.stats import qmc

        return list(qmc.Halton(dimensions, rng=seed).fast_forward(len(trials)).random(count))

    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = {str(axis): optuna.distributions.FloatDistribution(0, 1) for axis in range(dimensions)}
    own_seed = int(np.random.default_rng([seed, len(trials)]).integers(2**31))
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=own_seed, n_startup_trials=0))
        for shares, score in _telling(trials):
            values = dict(zip(space, shares.tolist(), strict=True))
            study.add_trial(optuna.trial.create_trial(params=values, distributions=dict(space), value=score))
        asked = [study.ask(dict(space)).params for _ in range(count)]
    return [np.array([own[axis] for axis in space]) for own in asked]


def _telling(trials: Sequence[Trial]) -> list[Trial]:
    """The best, and an even sample of the rest."""
    ranked = sorted(trials, key=lambda trial: trial.score)
    rest = ranked[MODELLED // 2 :]
    return ranked[: MODELLED // 2] + rest[:: len(rest) * 2 // MODELLED + 1]
