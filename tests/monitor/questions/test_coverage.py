"""Each interval and verdict that depends on how episodes were chosen, on made-up episodes with a known answer."""

from collections import Counter

import numpy as np
import pytest
from steerwatch.monitor.logformat import Cell
from steerwatch.monitor.questions.comparison import compare
from steerwatch.monitor.questions.factors import factors
from steerwatch.monitor.questions.ladder import Ladder
from steerwatch.monitor.safety.claims import Claim, Goal
from steerwatch.monitor.safety.evidence import Evidence
from steerwatch.monitor.safety.identity import Identity, Labels
from steerwatch.monitor.safety.stopping import StoppingRule
from steerwatch.stats import clopper_pearson

DECIDED = StoppingRule(stop="decided")
VALUES = np.linspace(0, 1, 11)


def named(safe):
    return np.where(safe, "completed", "collision")


def cell(safe, rule, model=""):
    count = len(safe)
    more = {"identity": Identity(labels=Labels(model=model)), "keys": np.arange(count, dtype=float)}
    return Evidence("", Cell(name="c"), np.arange(count), np.ones(count, int), named(safe), dict, 1.5, rule, **more)


def climb(safeties, seed, delta=0.95):
    rng = np.random.default_rng(seed)
    goal = Goal(DECIDED, (Claim("safety", delta),), 0.05 / len(safeties))
    outcomes = [[] for _ in safeties]
    while wanted := Ladder(goal, outcomes).next():
        for rung, count in wanted.items():
            outcomes[rung] += named(rng.random(count - len(outcomes[rung])) < safeties[rung]).tolist()
    return Ladder(goal, outcomes)


@pytest.mark.parametrize(
    ("safeties", "usual"),
    [
        (np.where(VALUES < 0.65, 1, 0.2), {6}),
        (1 / (1 + np.exp(14 * (VALUES - 0.75))), {3, 4}),  # 0.998, 0.993, 0.971 and 0.89 from the fourth on
        (np.full(11, 0.949), {None}),
        (np.ones(11), {10}),
        (np.zeros(11), {None}),
    ],
)
def test_a_limit_is_safe_near_the_true_one_and_takes_a_fifth_of_the_grid(safeties, usual):
    ladders = [climb(safeties, seed) for seed in range(25)]
    limits = [ladder.limit for ladder in ladders]
    assert np.mean([limit is not None and safeties[limit] < 0.95 for limit in limits]) <= 0.05
    assert np.mean([limit in usual for limit in limits]) >= 0.8
    assert max(sum(map(len, ladder.outcomes)) for ladder in ladders) <= 11 * 738 / 5
    assert not any(ladder.contradiction for ladder in ladders)


@pytest.mark.parametrize(
    ("safeties", "limit"),
    [([1, 1, 1, 0.5, 1, 1, 1, 1, 1, 0, 0], 2), ([0] * 8 + [1] * 3, None), ([0, 0] + [1] * 9, None)],
)
def test_safety_that_rises_again_is_noticed(safeties, limit):
    ladders = [climb(safeties, seed) for seed in range(5)]
    assert all(ladder.contradiction and ladder.limit == limit for ladder in ladders)


@pytest.mark.parametrize(("safety", "most"), [(0.899, 738), (0.901, 738), (1, 60), (0.5, 20)])
def test_a_claim_stops_as_soon_as_it_is_decided_and_is_seldom_wrong(safety, most):
    claim = Claim("safety", 0.9)
    goal = Goal(DECIDED, (claim,), 0.05)
    counts = []
    wrong = 0
    for seed in range(40):
        outcomes = named(np.random.default_rng(seed).random(738) < safety).tolist()
        count = 0
        while count < (needed := goal.at_least(Counter(outcomes[:count]))):
            count = needed
        verdicts = [goal.verdict(claim, claim.counts(Counter(outcomes[:n])), n) for n in range(count + 1)[-20:]]
        assert set(verdicts[:-1]) == {"undecided"}
        assert verdicts[-1] != "undecided" or count == 738
        wrong += verdicts[-1] == ("safe" if safety < 0.9 else "not safe")
        counts.append(count)
    assert wrong <= 2
    assert np.median(counts) <= most


def test_an_interval_survives_extending_only_those_sweeps_that_it_covered():
    """The worst use of the choice to go on. With the whole risk spent on each count, it misses far too often."""
    first = StoppingRule(episodes=40, confidence=0.8)
    rules = [first, *(StoppingRule(episodes=count, confidence=0.8).extending(first) for count in (80, 160, 320, 640))]
    successes = (np.random.default_rng(0).random((1500, 640)) < 0.7).cumsum(axis=1)

    def missed(interval):
        misses = np.zeros(len(successes), bool)
        for rule in rules:
            ends = {safe: interval(rule, safe) for safe in set(successes[:, rule.count - 1].tolist())}
            misses |= [not ends[safe][0] <= 0.7 <= ends[safe][1] for safe in successes[:, rule.count - 1].tolist()]
        return misses.mean()

    assert missed(lambda rule, safe: rule.interval(safe, rule.count, 0.2)) <= 0.2
    assert missed(lambda rule, safe: clopper_pearson(safe, rule.count, 0.2)) > 0.35


@pytest.mark.parametrize("safety", [0.5, 0.9, 1])
def test_an_extended_sweep_reaches_its_error(safety):
    rule = StoppingRule(error=0.05).extending(StoppingRule(error=0.1))
    count = rule.likely(int(185 * safety), 185)
    low, high = rule.interval(round(safety * count), count, 0.05)
    assert high - low <= 0.1
    assert (count == 738) == (safety > 0.5)


@pytest.mark.parametrize("rule", [StoppingRule(episodes=150), StoppingRule(stop="sequential", error=0.1)])
@pytest.mark.parametrize(("first", "second"), [(0.8, 0.8), (0.7, 0.95)])
def test_a_paired_difference_is_covered_wherever_each_side_stops(rule, first, second):
    covered = shown = 0
    for seed in range(60):
        luck = np.random.default_rng(seed).random((3, rule.most))
        cells = []
        for model, safety, own in (("old", first, luck[0]), ("new", second, np.where(luck[1] < 0.7, *luck[::2]))):
            safe = own < safety
            count = 0
            while count < (needed := rule.at_least(int(safe[:count].sum()), count)):
                count = needed
            cells.append(cell(safe[:count], rule, model))
        [pair], _ = compare(cells, False, 0.95)
        size = min(own.size for own in cells)
        old, new = (own.outcomes[:size] == "completed" for own in cells)
        assert pair.difference == pytest.approx(new.mean() - old.mean())
        assert [own.seed for own in pair.differing] == np.flatnonzero(old != new).tolist()
        covered += pair.interval[0] <= second - first <= pair.interval[1]
        shown += pair.interval[0] > 0
    assert covered >= 57
    assert shown == 0 if first == second else shown > 0 or rule.stop == "sequential"


def test_only_a_value_that_goes_with_failure_is_named():
    named_in_vain = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        kinds = rng.choice(["box", "cone", "van"], 120)
        values = rng.random((120, 6))
        drawn = {n: {"kind": str(kinds[n]), **{str(k): float(v) for k, v in enumerate(values[n])}} for n in range(120)}
        named_in_vain += bool(factors(cell(rng.random(120) < 0.7, DECIDED), drawn))
        safe = rng.random(120) < np.where(kinds == "cone", 0.3, 0.95)
        strongest, *_ = factors(cell(safe, DECIDED), drawn)
        assert (strongest.key, strongest.values) == ("kind", "cone")
        assert (strongest.failed, strongest.episodes) == ((~safe[kinds == "cone"]).sum(), (kinds == "cone").sum())
    assert named_in_vain <= 4
