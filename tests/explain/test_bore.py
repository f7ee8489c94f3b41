from collections import Counter

import numpy as np
import pytest
from oracles import random_layers, robust_sets
from scipy.stats import entropy, norm
from steerwatch.controllers.nn.layers import Dense
from steerwatch.controllers.posteriors.chain import Chain
from steerwatch.controllers.posteriors.dropout import Dropout
from steerwatch.controllers.posteriors.mean_field import MeanField
from steerwatch.controllers.posteriors.mixture import Mixture
from steerwatch.errors import SteerwatchError
from steerwatch.explain.bayesian import BayesianNetwork
from steerwatch.explain.bore import explain_bayesian, robustness
from steerwatch.explain.estimates import estimate
from steerwatch.explain.problem import Problem
from steerwatch.explain.scores import sample_scores
from steerwatch.explain.search.ensemble import Ensemble
from steerwatch.explain.search.explanation import Explanation


def posterior(kind, head):
    spread = MeanField(head, tuple(Dense(0 * layer.weight + 0.4, 0 * layer.bias + 0.4) for layer in head))
    chain = Chain(spread.sample_weights(5, np.random.default_rng(1)))
    return {"vi": spread, "mcd": Dropout(head, np.array([0.3], np.float32)), "hmc": chain}[kind]


@pytest.mark.parametrize(("kind", "members"), [("vi", 1), ("mcd", 1), ("hmc", 1), ("vi", 3), ("hmc", 3)])
def test_each_samples_collection_matches_brute_force_though_a_members_samples_share_bounds(kind, members):
    rng = np.random.default_rng(5)
    layers = [random_layers(rng, 4, 3, 2, 2) for _ in range(members)]
    mixture = Mixture(tuple(posterior(kind, own[1:]) for own in layers))
    network = BayesianNetwork((4,), mixture, *(own[:1] for own in layers))
    problem = Problem.ball(network.means[0].network(), rng.normal(0, 0.5, 4), 2.0)
    parts = explain_bayesian(network, problem, samples=12, seed=7)

    expected = Counter()
    for sample in network.samples(12, np.random.default_rng(7)):
        own = problem.of(sample.network())
        robust = robust_sets((layers[sample.member.number][0], *sample.head), own)
        expected[own.decision, tuple(features for features in robust if len(features) == len(robust[0]))] += 1
    assert len(expected) > 1
    assert expected == Counter((why.decision, own.collection) for why in parts for own in why.ensemble.explanations)
    assert sum(why.ensemble.optimal for why in parts) == 12


def uncertain_threshold():
    """Class 0 leads by x0 + 0.5 x1 + b, where b is normal about 1."""
    mean = (
        Dense(np.eye(2, dtype=np.float32), np.full(2, 5, np.float32)),
        Dense(*np.float32([[[1, 0.5], [0, 0]]]), np.float32([-6.5, 0])),
    )
    deviation = Dense(0 * mean[0].weight, 0 * mean[0].bias), Dense(0 * mean[1].weight, np.float32([0.25, 0]))
    return BayesianNetwork((2,), MeanField(mean, deviation))


def test_probabilistic_robustness_matches_the_closed_form():
    network = uncertain_threshold()
    found = robustness(network, Problem.ball(network.mean, [0, 0], 0.6))
    assert found.samples == 738
    assert found.undecided < 4  # a lead within rounding of zero proves nothing either way
    assert found.interval[0] < norm.sf(0.9, 1, 0.25) < found.interval[1]


def test_the_covering_explanations_probabilities_match_the_closed_form():
    network = uncertain_threshold()
    why = explain_bayesian(network, Problem.ball(network.mean, [0, 0], 1.0), samples=300)[0]
    assert why.ensemble.covering == (0,)
    assert why.robust.interval[0] < norm.sf(0.5, 1, 0.25) < why.robust.interval[1]
    assert why.probability.interval[0] < norm.sf(0.5, 1, 0.25) - norm.sf(1.5, 1, 0.25) < why.probability.interval[1]


def watching(*inputs):
    """Members alike but for their trunks. Class 0 leads by 0.5 plus the input named, or minus it for a negative."""
    picks = [np.sign(number) * np.eye(4, dtype=np.float32)[[abs(number)]] for number in inputs]
    head = Dense(np.float32([[[1]]]), np.float32([[0]])), Dense(np.float32([[[1], [0]]]), np.float32([[-4.5, 0]]))
    trunks = [(Dense(np.float32(pick), np.float32([5])),) for pick in picks]
    return BayesianNetwork((4,), Mixture((Chain(head),) * len(inputs)), *trunks)


def test_members_that_disagree_give_their_shares_of_the_mixture():
    network = watching(1, 1, 2, -3)
    problem = Problem.ball(network.means[0].network(), [0, 0, 0, 0.7], 1.0)
    held, other = explain_bayesian(network, problem, samples=120)
    assert (held.decision, held.ensemble.covering, held.proved) == (0, (1,), False)
    assert (other.decision, other.ensemble.covering, other.proved) == (1, (3,), True)
    assert held.ensemble.feature_probability == pytest.approx([0, 2 / 3, 1 / 3, 0], abs=0.12)
    assert held.robust.interval[0] < 2 / 3 < held.robust.interval[1] < 1
    found = robustness(network, problem, [1], samples=120)
    assert 1 / 4 < found.interval[0] < 1 / 2 < found.interval[1] < 3 / 4


def test_without_time_every_sample_still_counts_and_the_interval_holds():
    network = watching(1, 1, 2, -3)
    problem = Problem.ball(network.means[0].network(), [0, 0, 0, 0.7], 1.0)
    found = robustness(network, problem, [1], samples=120, timeout=0)
    assert found.samples == 120
    assert found.interval[0] < 1 / 2 < found.interval[1] < 3 / 4


def test_scores_come_from_each_member_that_makes_the_decision():
    network = watching(1, 2, -3)
    problem = Problem.ball(network.means[0].network(), [0, 0.25, 0.5, 0.7], 0)
    scores = sample_scores(network, problem, "ig", samples=12)
    assert np.unique(scores.round(4), axis=0).tolist() == [[0, 0, 0.5, 0], [0, 0.25, 0, 0]]


def test_a_mixture_has_no_one_mean_and_needs_a_trunk_for_each_member():
    network = watching(1, 2)
    with pytest.raises(SteerwatchError, match="no one mean"):
        Problem.ball(network.mean, [0, 0, 0, 0], 1.0)
    with pytest.raises(SteerwatchError, match="1 trunks for 2 members"):
        BayesianNetwork((4,), network.posterior, network.members[0].trunk)


def test_feature_scores_of_a_small_ensemble():
    collections = [((0, 1),), ((0, 1), (0, 2)), ((0, 1),), ((0, 3),)]
    ensemble = Ensemble(5, tuple(Explanation(own[0], 2, 2, True, 0, own, True) for own in collections))
    quarter = entropy([0.25, 0.75], base=2)
    assert ensemble.covering == ensemble.ranking == (0, 1)
    assert ensemble.feature_probability.tolist() == [1, 0.75, 0.25, 0.25, 0]
    assert (ensemble.aeu, ensemble.meu) == pytest.approx((3 * quarter / 5, quarter))
    assert ensemble.strongest_pairs(1) == [(1, 3, pytest.approx(quarter))]
    assert ensemble.mutual_information()[1, 2] == pytest.approx(2 * quarter - 1.5)


def test_undecided_trials_widen_the_interval_upwards_only():
    sure = estimate([True] * 5 + [False] * 5)
    doubtful = estimate([True] * 5 + [None] * 5)
    assert (doubtful.probability, doubtful.interval) == (0.5, (sure.interval[0], 1))
