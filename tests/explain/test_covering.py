from collections import Counter
from itertools import combinations

import numpy as np
import pytest
import torch
from oracles import random_layers
from steerwatch.controllers.nn.layers import Dense, run_dense
from steerwatch.controllers.nn.torch_layers import TorchNetwork
from steerwatch.explain.covering import SHARE, THRESHOLD, score_covering, threshold_covering, uai
from steerwatch.explain.scores import relevance


def listed(scores):
    """A sample's explanations, by trying every subset."""
    above = [feature for feature, score in enumerate(scores) if score > THRESHOLD * max(scores.max(), 0)]
    goal = SHARE * scores[above].sum()
    subsets = (chosen for size in range(1, len(above) + 1) for chosen in combinations(above, size))
    return {own for own in subsets if (total := scores[list(own)].sum()) >= goal > total - scores[list(own)].max()}


@pytest.mark.parametrize("seed", range(8))
def test_the_covering_explanation_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    scores = rng.random(8) + rng.normal(0, 0.35, (24, 8))
    found = score_covering(scores, timeout=60)
    counts = Counter(own for row in scores[:12] for own in listed(row))
    assert found.exact
    assert counts[found.features] == max(counts.values())
    assert found.probability.probability == np.mean([found.features in listed(row) for row in scores[12:]])


def test_the_threshold_form_is_judged_on_samples_that_did_not_choose_it():
    scores = np.array([[1, 0.5, 0.1]] * 4 + [[1, 0.1, 0.5]] * 3 + [[1, 0.2, -1]])
    found = threshold_covering(scores)
    assert (found.features, found.probability.probability) == ((0, 1), 0.25)
    assert uai(scores, 0).tolist() == [1, 0.1, -1]


@pytest.mark.parametrize("method", ["lrp", "ig", "shap"])
def test_scores_add_up_to_the_logit_of_a_network_without_biases(method):
    rng = np.random.default_rng(0)
    layers = [Dense(layer.weight, 0 * layer.bias) for layer in random_layers(rng, 6, 8, 5, 3)]
    point = rng.normal(size=6).astype(np.float32)
    scores = relevance(TorchNetwork(layers), torch.tensor(point)[None], 1, method, torch.zeros(1, 6))
    assert scores.sum() == pytest.approx(run_dense(layers, point)[1], rel=1e-3)
    assert np.count_nonzero(scores) == 6
