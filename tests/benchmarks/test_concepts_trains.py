"""The experiments of Ferreira et al. (KR 2022), on small trains drawn here. Run with `pytest -s`.

The concepts follow the XTRAINS ontology of de Sousa Ribeiro, Krippahl and Leite.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import pytest
import torch
from steerwatch.explain.concepts.activations import summarise
from steerwatch.explain.concepts.induction import Prices
from steerwatch.explain.concepts.mapping import fit_mappings
from steerwatch.explain.concepts.splits import CHECK, FIT, TEST
from steerwatch.explain.concepts.theories import InductionData, find_theory
from torch import nn

ROWS = 16
COLUMNS = 96
PARTS = np.repeat([FIT, CHECK, TEST], [2000, 1000, 3000]).astype(np.int8)
ELEVEN = (
    *("EmptyTrain", "FreightTrain", "LongTrain", "MixedTrain", "PassengerTrain", "RuralTrain", "WarTrain"),
    *("HasFreightWagon", "HasLongWagon", "HasOpenRoofCar", "HasReinforcedCar"),
)
DEFINITIONS = {
    "TypeA": [{"WarTrain"}, {"EmptyTrain"}],
    "TypeB": [{"PassengerTrain"}, {"FreightTrain", "LongTrain"}],
    "TypeC": [{"MixedTrain"}, {"RuralTrain"}],
}


class Wagon(NamedTuple):
    load: str  # "empty", "passenger" or "freight"
    long: bool
    reinforced: bool
    open_roof: bool


def concepts_of(wagons):
    empty, passenger, freight = (sum(w.load == load for w in wagons) for load in ("empty", "passenger", "freight"))
    long = sum(w.long for w in wagons)
    long_passenger = any(w.long and w.load == "passenger" for w in wagons)
    true = {
        "HasEmptyWagon": empty > 0,
        "HasPassengerCar": passenger > 0,
        "HasFreightWagon": freight > 0,
        "HasLongWagon": long > 0,
        "HasShortWagon": long < len(wagons),
        "HasReinforcedCar": any(w.reinforced for w in wagons),
        "HasOpenRoofCar": any(w.open_roof for w in wagons),
        "HasCosyWagon": any(not (w.long or w.load == "freight" or w.open_roof) for w in wagons),
        "EmptyTrain": empty == len(wagons),
        "WarTrain": passenger > 0 and any(w.reinforced for w in wagons),
        "PassengerTrain": long_passenger or passenger >= 2,
        "FreightTrain": freight >= 2,
        "LongTrain": long >= 2 or len(wagons) >= 3,
        "MixedTrain": min(empty, passenger, freight) > 0,
        "RuralTrain": not long and empty > 0 and passenger + freight > 0,
    }
    true["LongFreightTrain"] = true["LongTrain"] and true["FreightTrain"]
    true["LongPassengerTrain"] = true["LongTrain"] and true["PassengerTrain"]
    return true | {
        "TypeA": true["WarTrain"] or true["EmptyTrain"],
        "TypeB": true["PassengerTrain"] or true["LongFreightTrain"],
        "TypeC": true["MixedTrain"] or true["RuralTrain"],
    }


def draw_train(wagons, rng):
    """A locomotive and its wagons, anywhere that they fit. Passengers are circles; freight is a cross or a bar."""
    ink = np.zeros((ROWS, COLUMNS), np.uint8)
    widths = [17 if wagon.long else 11 for wagon in wagons]
    x = int(rng.integers(COLUMNS - 8 - sum(widths) - 2 * len(wagons)))
    y = int(rng.integers(1, 4))
    ink[y + 4 : y + 11, x : x + 7] = ink[y : y + 4, x + 1 : x + 3] = 1
    x += 9
    for wagon, width in zip(wagons, widths, strict=True):
        body = ink[y : y + 12, x : x + width]
        walls = 1 + wagon.reinforced
        middle = width // 2
        body[:11, :walls] = body[:11, -walls:] = body[10] = body[11, [2, -3]] = 1
        body[0] |= not wagon.open_roof
        if wagon.load == "passenger":
            cv2.circle(ink, (x + middle, y + 5), 2, 1)
        elif wagon.load == "freight":
            body[3:8, middle] = 1
            body[5, middle - 2 : middle + 3] |= rng.random() < 0.5
        x += width + 2
    return ink


def photographed(inks, rng):
    """On uneven backgrounds, with varied contrast and noise."""
    inks = np.array(inks, np.float32)
    each = len(inks), 1, 1
    slope = rng.uniform(-0.3, 0.3, each) * np.linspace(-1, 1, inks.shape[2])
    images = inks * rng.uniform(0.6, 1, each) + rng.uniform(-0.3, 0.1, each) + slope
    return torch.tensor(images + 0.05 * rng.standard_normal(inks.shape, np.float32), dtype=torch.float32)[:, None]


def trains(target, count, rng):
    """Half of them are of the target's type, as in the paper."""
    inks = []
    labels = []
    while len(inks) < count:
        draws = rng.random((rng.integers(1, 5), 4)).tolist()
        wagons = [
            Wagon(("empty", "passenger", "freight")[int(3 * a)], b < 0.3, c < 0.3, d < 0.3) for a, b, c, d in draws
        ]
        if (true := concepts_of(wagons))[target] == len(inks) % 2:
            inks.append(draw_train(wagons, rng))
            labels.append(true)
    return photographed(inks, rng), {name: np.array([true[name] for true in labels]) for name in labels[0]}


def convolution(*shape):
    return nn.Sequential(nn.Conv2d(*shape), nn.BatchNorm2d(shape[1]), nn.ReLU())


def dense(inputs, outputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU())


class OverTheTrain(nn.Module):
    def forward(self, values):
        return torch.cat([values.mean((2, 3)), values.amax((2, 3))], 1)


def train(network, images, labels, steps):
    """On the one output alone: the network is never told of a concept."""
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    labels = torch.tensor(labels, dtype=torch.float32)
    for batch in torch.randint(len(images), (steps, 64)):
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(network(images[batch])[:, 0], labels[batch]).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


@torch.no_grad()
def observe(network, images):
    layers = {}
    for depth, stage in enumerate(network[:-1], 1):
        layers[f"layer{depth}"] = summarise(images := stage(images))
    return layers, (network[-1](images)[:, 0] > 0).numpy()


def explain(target, output, layers, true, names):
    mappings = fit_mappings(layers, names, np.column_stack([true[name] for name in names]).astype(float), PARTS)
    seen = list(mappings.readers)
    labels = np.array([true[name] for name in seen], float).reshape(len(seen), len(output)).T
    data = InductionData(seen, mappings.read(layers), output, PARTS == TEST, labels, true[target].astype(float))
    return find_theory(target, data, Prices(surcharges=mappings.surcharges))


@cache
def studied(target):
    """A network for one type, and what it makes of trains that it has not seen."""
    torch.manual_seed(0)
    rng = np.random.default_rng(list(target.encode()))
    stages = convolution(1, 12, 4, 2, 1), convolution(12, 24, 3, 2, 1), convolution(24, 48, (4, 5), 1, (0, 2))
    network = nn.Sequential(*stages, OverTheTrain(), dense(96, 48), nn.Linear(48, 1))
    images, true = trains(target, 25_000, rng)
    train(network, images, true[target], 1500)
    images, true = trains(target, len(PARTS), rng)
    layers, output = observe(network, images)
    return output, layers, true


@pytest.mark.parametrize("target", DEFINITIONS)
def test_the_definition_is_recovered(target):
    output, layers, true = studied(target)
    theory = explain(target, output, layers, true, ELEVEN)
    print(f"\n{target} = {theory.formula}: fidelity {theory.fidelity:.2%}, on labels {theory.label_fidelity:.2%}")
    print(f"  the network's accuracy is {(output == true[target]).mean():.2%}")
    assert set(map(frozenset, theory.clauses)) == set(map(frozenset, DEFINITIONS[target]))
    assert theory.fidelity >= 0.99
    assert theory.label_fidelity >= 0.99


@pytest.mark.parametrize("target", DEFINITIONS)
def test_random_concepts_score_clearly_lower(target):
    output, layers, true = studied(target)
    rng = np.random.default_rng(0)
    names = [name for name in true if name not in DEFINITIONS]
    theories = [explain(target, output, layers, true, rng.choice(names, 5, False).tolist()) for _ in range(10)]
    fidelity, on_labels = np.mean([(theory.fidelity, theory.label_fidelity) for theory in theories], axis=0)
    print(f"\n{target} from 10 random sets of 5 concepts: fidelity {fidelity:.1%}, on labels {on_labels:.1%}")
    assert max(fidelity, on_labels) < 0.94


SIGNALS = "TopLeftOn", "TopRightOn", "BottomLeftOn", "BottomRightOn"


def signals(count, rng, reliable=("Top", "Bottom")):
    """A train between four signals. In a reliable row, a signal is on exactly when the picture is `On`."""
    on = np.arange(count) % 2 == 1
    true = {}
    for row in ("Top", "Bottom"):
        lit = on if row in reliable else rng.random(count) < 0.5
        which = rng.integers(3, size=count)
        true |= {f"{row}LeftOn": lit & (which != 0), f"{row}RightOn": lit & (which != 1)}
    inks = np.zeros((count, 32, 32), np.uint8)
    for index, ink in enumerate(inks):
        ink[8:24] = draw_train([Wagon("freight", False, False, False)] * 4, rng)[:, 30:62]
        for name in SIGNALS:
            x = int(rng.integers(9)) + 16 * ("Right" in name)
            y = 25 * ("Bottom" in name)
            cv2.rectangle(ink, (x, y), (x + 6, y + 6), 1)
            ink[y + 2 : y + 5, x + 2 : x + 5] = true[name][index]
    return photographed(inks, rng), true | {"On": on}


def test_the_theory_names_the_cue_that_the_network_was_made_to_use():
    """Each network learns where only one row is reliable, and is explained where both are."""
    rng = np.random.default_rng(0)
    named = []
    from_labels = []
    images, true = signals(len(PARTS), rng)
    for row in ("Top", "Bottom"):
        lessons, answers = signals(4000, rng, [row])
        for seed in range(5):
            torch.manual_seed(seed)
            stages = convolution(1, 8, 4, 2, 1), convolution(8, 8, 3, 2, 1), dense(512, 32), dense(32, 16)
            network = train(nn.Sequential(*stages, nn.Linear(16, 1)), lessons, answers["On"], 200)
            layers, output = observe(network, images)
            theory = explain("On", output, layers, true, SIGNALS)
            named.append(set(theory.clauses) == {(f"{row}LeftOn",), (f"{row}RightOn",)} and theory.fidelity >= 0.99)
            labels = np.column_stack([true[name] for name in SIGNALS])
            from_labels.append(
                find_theory("On", InductionData(SIGNALS, labels, output, PARTS == TEST), Prices()).formula
            )
            print(f"\n{row}: {theory.formula} ({theory.fidelity:.1%}); from labels alone: {from_labels[-1]}", end="")
    assert all(named)
    assert len(set(from_labels)) == 1  # without mapping networks, the ten cannot be told apart
