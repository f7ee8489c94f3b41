import numpy as np
import pytest
from steerwatch.explain.concepts.induction import Prices
from steerwatch.explain.concepts.mapping import balanced_accuracy, fit_mappings
from steerwatch.explain.concepts.splits import CHECK, FIT, GAP, TEST, UNUSED, resampled, split_drives
from steerwatch.explain.concepts.theories import InductionData, find_theory, first_rule

PARTS = np.repeat([FIT, CHECK, TEST], [600, 300, 300]).astype(np.int8)
NAMES = "Kept", "Lost", "Absent", "Rare"


@pytest.fixture(scope="module")
def network():
    """The first layer holds two concepts, mixed across its units; the second only one."""
    rng = np.random.default_rng(0)
    labels = (rng.random((len(PARTS), 4)) < [0.5, 0.15, 0.5, 0.005]).astype(float)
    layers = {
        name: labels[:, :held] @ rng.normal(0, 3, (held, 20)) + rng.normal(50, 1, (len(PARTS), 20))
        for name, held in [("early", 2), ("late", 1)]
    }
    return {name: units.astype(np.float16) for name, units in layers.items()}, labels


def test_each_concept_is_read_from_the_last_layer_that_has_it(network):
    layers, labels = network
    mappings = fit_mappings(layers, NAMES, labels, PARTS)
    assert [concept.status for concept in mappings.concepts] == ["read", "read", "not seen", "too rare"]
    assert [reader.layer for reader in mappings.readers.values()] == ["late", "early"]
    assert mappings.concepts[2].accuracy == pytest.approx(0.5, abs=0.1)
    assert mappings.surcharges[0] < mappings.surcharges[1]
    assert (mappings.read(layers) == labels[:, :2])[PARTS == TEST].mean() > 0.99


def test_test_labels_are_never_used_and_few_labels_suffice(network):
    layers, labels = network
    few = np.where(np.arange(len(PARTS))[:, None] % 3 == 0, labels, np.nan)
    spoilt = np.where(PARTS[:, None] == TEST, 1 - few, few)
    one, other = (fit_mappings(layers, NAMES, given, PARTS) for given in (few, spoilt))
    assert one.concepts == other.concepts
    assert list(one.readers) == ["Kept", "Lost"]


def test_always_saying_no_scores_a_half():
    labels = np.array([[0], [0], [0], [1], [np.nan]])
    assert balanced_accuracy(np.zeros((5, 1), bool), labels).tolist() == [0.5]


def test_every_figure_of_a_theory_counted_by_hand():
    concepts = np.tile(np.array([[1, 0], [1, 1], [0, 0], [0, 1]], bool), (30, 1))
    target = concepts[:, 0] & ~concepts[:, 1]
    held_out = np.arange(120) >= 100
    truth = target.astype(float)
    target[101] = True  # the network departs from its rule once, on held-out rows
    truth[[102, 103]] = 1
    truth[104:108] = np.nan
    data = InductionData(["A", "B"], concepts, target, held_out, concepts.astype(float), truth)
    variants = [(concepts, target), *[(concepts, concepts[:, 1])] * 3]
    theory = find_theory("T", data, Prices(), variants)
    assert (theory.formula, theory.clauses, theory.held_out) == ("A and not B", (("A", "!B"),), 20)
    assert (theory.fidelity, theory.label_fidelity, theory.baseline) == pytest.approx((19 / 20, 14 / 16, 14 / 20))
    [rule] = theory.rules
    assert (rule.coverage, rule.precision, rule.frequency) == pytest.approx((5 / 6, 1, 1 / 4))
    assert theory.enough
    assert first_rule(theory, ["A", "B"], concepts[:4]) == [0, -1, -1, -1]


def test_a_rare_target_is_not_explained_by_saying_never():
    rng = np.random.default_rng(0)
    data = InductionData(["A"], rng.random((1200, 1)) < 0.5, rng.random(1200) < 0.03, PARTS == TEST)
    theory = find_theory("T", data, Prices())
    assert (theory.formula, theory.enough) == ("false", False)
    assert theory.fidelity > 0.9


def test_drives_stay_whole_and_a_rare_concept_reaches_each_part():
    drives, steps = np.divmod(np.arange(2000), 100)
    foggy = np.isin(drives, [2, 3, 11])
    split = split_drives(drives, steps, foggy[:, None], np.random.default_rng(0))
    assert split.unit == "drives"
    assert len(set(zip(drives, split.parts, strict=True))) == 20
    assert set(split.parts[foggy]) == {FIT, CHECK, TEST}
    times = np.bincount(resampled(drives, np.random.default_rng(0)), minlength=2000).reshape(20, 100)
    assert (times == times[:, :1]).all()
    assert (times.sum(), times.min()) == (2000, 0)


def test_one_drive_is_split_with_gaps_between_its_parts():
    split = split_drives(np.zeros(600, int), np.arange(600), np.ones((600, 1), bool), np.random.default_rng(0))
    used = np.flatnonzero(split.parts != UNUSED)
    assert set(split.parts[used]) == {FIT, CHECK, TEST}
    assert np.diff(used)[np.diff(split.parts[used]) != 0].min() > GAP
