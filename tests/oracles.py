"""Answers about ReLU networks that owe nothing to the explanation engine."""

from fractions import Fraction
from itertools import combinations, pairwise, product

import numpy as np
import torch
from scipy.optimize import linprog
from steerwatch.controllers.nn.layers import Dense


def random_layers(rng, *sizes):
    return tuple(
        Dense(rng.normal(size=(after, before)).astype(np.float32), rng.normal(0, 0.3, after).astype(np.float32))
        for before, after in pairwise(sizes)
    )


def holds_throughout(layers, low, high, allowed):
    """Whether the allowed classes lead on the whole box, by a linear program for each pattern of ReLUs and other class.

    The variables are the inputs and the lead. No program is needed where the box's corners already settle it.
    """

    def any_positive(rows):
        return (np.minimum(rows[:, :-1] * low, rows[:, :-1] * high).sum(1) + rows[:, -1] > 0).any()

    for pattern in product(*(product((0, 1), repeat=len(layer.bias)) for layer in layers[:-1])):
        rows = []
        affine = np.eye(len(low), len(low) + 1)  # the last column is the constant
        for layer, on in zip(layers, [*pattern, None], strict=True):
            affine = layer.weight @ affine
            affine[:, -1] += layer.bias
            if on is not None:
                rows.append(affine * (1 - 2 * np.array(on))[:, None])
                affine = affine * np.array(on)[:, None]
        signs = np.vstack(rows)
        if any_positive(signs):
            continue
        for other in np.flatnonzero(~allowed):
            leads = affine[allowed] - affine[other]
            if any_positive(leads):
                continue
            both = np.vstack([signs, leads])
            lead = np.r_[np.zeros(len(signs)), -np.ones(allowed.sum())]
            result = linprog(
                np.r_[np.zeros(len(low)), 1],
                np.column_stack([both[:, :-1], lead]),
                -both[:, -1],
                bounds=[*zip(low, high, strict=True), (None, None)],
            )
            if result.success and result.fun <= 0:
                return False
    return True


def robust_sets(layers, problem):
    """Every robust set of features."""
    found = []
    for size in range(problem.features + 1):
        for chosen in combinations(range(problem.features), size):
            held = np.isin(problem.owner, chosen)
            box = np.where(held, problem.point, problem.low), np.where(held, problem.point, problem.high)
            if any(set(known) <= set(chosen) for known in found) or holds_throughout(layers, *box, problem.allowed):
                found.append(chosen)
    return found


def exact(values):
    return np.frompyfunc(Fraction, 1, 1)(np.asarray(values, np.float64))


def exact_margin(layers, point, decision):
    values = exact(point)
    for depth, layer in enumerate(layers):
        values = exact(layer.weight) @ (np.maximum(values, 0) if depth else values) + exact(layer.bias)
    return values[decision] - np.delete(values, decision).max()


def exact_worst_margin(layers, low, high, decision):
    """The least lead of one class over a box of two inputs, in fractions.

    Each ReLU cuts the box's polygons in two. A corner carries the values of the layer reached, which are linear
    within a polygon, so the least lead is at a corner.
    """
    left, bottom = exact(low)
    right, top = exact(high)
    polygons = [np.array([[left, bottom], [right, bottom], [right, top], [left, top]])]
    for layer in layers:
        polygons = [corners @ exact(layer.weight).T + exact(layer.bias) for corners in polygons]
        if layer is not layers[-1]:
            for neuron in range(len(layer.bias)):
                polygons = [half for corners in polygons for half in _halves(corners, neuron)]
            polygons = [np.maximum(corners, 0) for corners in polygons]
    logits = np.vstack(polygons)
    return (logits[:, [decision]] - np.delete(logits, decision, 1)).min()


def _halves(corners, neuron):
    if not corners[:, neuron].min() < 0 < corners[:, neuron].max():
        return [corners]
    ring = []
    for one, other in pairwise([*corners, corners[0]]):
        ring.append(one)
        if one[neuron] * other[neuron] < 0:
            ring.append(one + (other - one) * (one[neuron] / (one[neuron] - other[neuron])))
    ring = np.array(ring)
    return [ring[ring[:, neuron] <= 0], ring[ring[:, neuron] >= 0]]


def attacked_margin(module, shape, problem, fixed, restarts=16, steps=60):
    """The least margin that projected gradient descent in torch reaches, from random corners of the box."""
    low, high = (torch.tensor(side).reshape(1, *shape) for side in problem.limits(problem.mask(fixed)))
    allowed = torch.tensor(problem.allowed)
    nearest = sorted(np.flatnonzero(~problem.allowed), key=lambda other: abs(other - problem.decision))[:4]
    aims = torch.tensor(np.resize(nearest, restarts))
    coins = torch.rand((restarts, *shape), generator=torch.Generator().manual_seed(0))
    points = torch.where(coins < 0.5, low, high)
    least = np.inf
    for step in range(steps):
        logits = module(points.requires_grad_())
        held = logits[:, allowed].amax(1)
        least = min(least, (held - logits[:, ~allowed].amax(1)).min().item())
        [gradient] = torch.autograd.grad((held - logits[torch.arange(restarts), aims]).sum(), points)
        points = torch.clamp(points.detach() - 0.5 * 0.02 ** (step / steps) * (high - low) * gradient.sign(), low, high)
    return least
