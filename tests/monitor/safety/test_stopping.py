import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from steerwatch.monitor.safety.stopping import StoppingRule
from steerwatch.stats import anytime_interval, clopper_pearson, clopper_pearson_of_mean

SEQUENTIAL = StoppingRule(stop="sequential")
quick = settings(max_examples=40, derandomize=True, deadline=None)


@pytest.mark.parametrize(("error", "count"), [(0.1, 185), (0.05, 738), (0.01, 18_445), (0.075, 328)])
def test_chernoff_counts(error, count):
    rule = StoppingRule(error=error)
    assert rule.most == rule.at_least(0, 0) == count
    assert rule.enough(count, count) and not rule.enough(count - 1, count - 1)


@pytest.mark.parametrize(("k", "n"), [(0, 1), (1, 1), (3, 10), (78, 100), (738, 738)])
def test_clopper_pearson_is_scipys(k, n):
    assert clopper_pearson(k, n, 0.05) == pytest.approx(tuple(stats.binomtest(k, n).proportion_ci(0.95)))


def test_the_anytime_interval_ends_where_the_mixture_is_twenty_times_likelier():
    def likelihood(p):
        return stats.binom.pmf(17, 20, p)

    mixture = integrate.quad(lambda p: likelihood(p) * stats.beta.pdf(p, 0.5, 0.5), 0, 1)[0]
    assert [mixture / likelihood(end) for end in anytime_interval(17, 20, 0.05)] == pytest.approx([20, 20], rel=1e-5)
    assert anytime_interval(0, 0, 0.05) == (0, 1)


def simulate(rule, safety, sweeps=2000):
    """Each simulated cell's final count and its successes."""
    successes = (np.random.default_rng(0).random((sweeps, rule.most)) < safety).cumsum(axis=1)
    # The rule depends on the rarer outcome's count, so ask it once for each: where would it stop?
    earliest = np.array([rule.at_least(rarer, 2 * rarer) for rarer in range(rule.most // 2 + 1)])
    counts = np.arange(1, rule.most + 1)
    n = (counts >= earliest[np.minimum(successes, counts - successes)]).argmax(axis=1) + 1
    return successes[np.arange(sweeps), n - 1].tolist(), n.tolist()


@pytest.mark.parametrize("safety", [0.5, 0.9, 0.98, 0.995])
def test_the_sequential_rule_covers_the_truth_and_saves_episodes(safety):
    k, n = simulate(SEQUENTIAL, safety)
    ends = list(zip(k, n, strict=True))
    assert all(SEQUENTIAL.enough(*end) for end in set(ends))
    intervals = {end: SEQUENTIAL.interval(*end, 0.05) for end in set(ends)}
    assert np.mean([intervals[end][0] <= safety <= intervals[end][1] for end in ends]) >= 0.95
    assert max(high - low for low, high in intervals.values()) <= 0.1
    assert max(n) <= 738
    assert safety < 0.98 or np.mean(n) <= 738 / 6


def test_clopper_pearson_would_not_survive_stopping_at_will():
    """The same simulation can fail: watching a fixed-count interval misses far more often than it claims."""
    successes = (np.random.default_rng(1).random((300, 200)) < 0.5).cumsum(axis=1).tolist()

    def missed(interval):
        return np.mean(
            [
                any(not (ends := interval(row[n - 1], n, 0.05))[0] <= 0.5 <= ends[1] for n in range(10, 201, 10))
                for row in successes
            ]
        )

    assert missed(anytime_interval) <= 0.05 < 0.1 < missed(clopper_pearson)


@quick
@given(st.floats(0.02, 0.45), st.sampled_from([0.5, 0.8, 0.95, 0.999]), st.floats(0, 1))
def test_the_last_episode_always_gives_a_narrow_interval(error, confidence, share):
    rule = StoppingRule(stop="sequential", error=error, confidence=confidence)
    low, high = rule.interval(round(share * rule.most), rule.most, 1 - confidence)
    assert high - low <= 2 * error


@quick
@given(st.floats(0, 1), st.integers(0, 2**16))
def test_no_future_stops_before_the_promised_count(safety, seed):
    rule = StoppingRule(stop="sequential", error=0.15)
    rng = np.random.default_rng(seed)
    k = n = promised = 0
    while not rule.enough(k, n):
        promised = max(promised, rule.at_least(k, n))
        k = k + int(rng.random() < safety)
        n = n + 1
    assert promised <= n == rule.at_least(k, n)


@quick
@given(st.lists(st.sampled_from([0, 1, 0.0252, 0.3, 0.6, 0.9748]), min_size=2, max_size=6), st.integers(1, 8))
def test_pooled_clopper_pearson_covers_the_mean_of_unequal_cells(cells, each):
    chances = np.ones(1)
    mean = np.mean(cells)
    for safety in cells * each:
        chances = np.convolve(chances, [1 - safety, safety])
    intervals = np.array([clopper_pearson_of_mean(k, len(chances) - 1, 0.05) for k in range(len(chances))])
    assert chances[intervals[:, 0] > mean].sum() <= 0.025
    assert chances[intervals[:, 1] < mean].sum() <= 0.025
