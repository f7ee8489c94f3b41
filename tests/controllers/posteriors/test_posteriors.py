from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import ks_2samp
from steerwatch.controllers.nn.layers import Dense, run_dense
from steerwatch.controllers.posteriors.chain import Chain
from steerwatch.controllers.posteriors.dropout import Dropout
from steerwatch.controllers.posteriors.mean_field import MeanField
from steerwatch.controllers.posteriors.mixture import Mixture

SIZES = (12, 16, 10, 8, 5)


def layers(draw):
    return tuple(Dense(draw((out, into)).astype("f4"), draw(out).astype("f4")) for into, out in pairwise(SIZES))


def posterior(kind, seed=0):
    rng = np.random.default_rng(seed)
    mean = layers(lambda shape: rng.normal(0, 0.5, shape))
    field = MeanField(mean, layers(lambda shape: rng.uniform(0.02, 0.3, shape)))
    return {
        "vi": field,
        "mcd": Dropout(mean, np.float32([0.1, 0.3, 0.2])),
        "hmc": Chain(field.sample_weights(40, rng)),
    }[kind]


def agreement(fast, plain):
    """The least p-value over each logit and some mixtures of them, which see their correlations."""
    directions = np.vstack([np.eye(5), np.random.default_rng(1).normal(size=(10, 5))])
    return min(ks_2samp((fast @ way).round(3), (plain @ way).round(3)).pvalue for way in directions)


@pytest.mark.parametrize("kind", ["vi", "mcd", "hmc"])
def test_fast_samples_are_distributed_as_explicit_weights(kind):
    rng, head = np.random.default_rng(2), posterior(kind)
    features = rng.uniform(0, 2, 12).astype("f4")
    fast, plain = head.sample_logits(features, 20_001, rng).T, run_dense(head.sample_weights(20_000, rng), features)
    assert fast.shape == (20_001, 5)
    assert agreement(fast, plain) > 1e-3
    assert agreement(fast * 1.1, plain) < 1e-3
    for lag in (1, 2, 3, 4):
        assert abs(np.corrcoef(fast[lag:, 0], fast[:-lag, 0])[0, 1]) < 0.03


@pytest.mark.parametrize("kind", ["vi", "mcd", "hmc"])
def test_a_mixture_draws_each_samples_member_anew(kind):
    rng = np.random.default_rng(3)
    heads = tuple(posterior(kind, seed) for seed in range(3))
    features = rng.uniform(0, 2, (3, 12)).astype("f4")
    pooled = np.hstack([head.sample_logits(own, 4000, rng) for head, own in zip(heads, features, strict=True)]).T
    fast = Mixture(heads).sample_logits(features.ravel(), 12_000, rng).T
    assert agreement(fast, pooled) > 1e-3
    assert agreement(fast[:1000], pooled) > 1e-3  # the first samples make the decision
    assert agreement(run_dense(Mixture(heads).sample_weights(6000, rng), features.ravel()), pooled) > 1e-3
    assert agreement(fast, pooled[:4000]) < 1e-3
    assert abs(np.corrcoef(fast[1:, 0], fast[:-1, 0])[0, 1]) < 0.03


@pytest.mark.parametrize("kind", ["vi", "mcd", "hmc"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_feature_that_is_not_finite_shows_in_the_result(kind, value):
    features = np.ones(12, "f4")
    features[3] = value
    with np.errstate(all="ignore"):
        assert not np.isfinite(posterior(kind).sample_logits(features, 50, np.random.default_rng(0))).all()
