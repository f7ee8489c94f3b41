"""Answers about ReLU networks that owe nothing to the explanation engine."""

import warnings
from itertools import combinations, pairwise, product

import numpy as np
import pytest
import torch
from scipy.optimize import linprog
from steerwatch.controllers.layers import Dense


def random_layers(rng, *sizes):
    return tuple(
        Dense(rng.normal(size=(after, before)).astype(np.float32), rng.normal(0, 0.3, after).astype(np.float32))
        for before, after in pairwise(sizes)
    )


def worst_margin(layers, low, high, allowed):
    """The least lead of the allowed classes, by one linear program for each pattern of ReLUs and each rival.

    Exact where it is negative. The variables are the inputs and the lead.
    """
    worst = np.inf
    for pattern in product(*(product((0, 1), repeat=len(layer.bias)) for layer in layers[:-1])):
        affine, rows = np.eye(len(low), len(low) + 1), []  # the last column is the constant
        for layer, on in zip(layers, [*pattern, None], strict=True):
            affine = layer.weight @ affine
            affine[:, -1] += layer.bias
            if on is not None:
                rows.append(affine * (1 - 2 * np.array(on))[:, None])
                affine = affine * np.array(on)[:, None]
        signs = np.vstack(rows)
        if (np.minimum(signs[:, :-1] * low, signs[:, :-1] * high).sum(1) + signs[:, -1] > 0).any():
            continue
        for rival in np.flatnonzero(~allowed):
            both = np.vstack([signs, affine[allowed] - affine[rival]])
            lead = np.r_[np.zeros(len(signs)), -np.ones(allowed.sum())]
            result = linprog(
                np.r_[np.zeros(len(low)), 1],
                np.column_stack([both[:, :-1], lead]),
                -both[:, -1],
                bounds=[*zip(low, high, strict=True), (None, None)],
            )
            worst = min(worst, result.fun if result.success else np.inf)
    return worst


def robust_sets(layers, problem):
    """Every robust set of features."""
    found = []
    for size in range(problem.features + 1):
        for chosen in combinations(range(problem.features), size):
            held = np.isin(problem.owner, chosen)
            box = np.where(held, problem.point, problem.low), np.where(held, problem.point, problem.high)
            if any(set(known) <= set(chosen) for known in found) or worst_margin(layers, *box, problem.allowed) > 0:
                found.append(chosen)
    return found


class Marabou:
    def __init__(self, path):
        with warnings.catch_warnings(action="ignore"):
            self._api = pytest.importorskip("maraboupy.Marabou")
        self._path = str(path)

    def counterexample(self, low, high, label, seconds=0):
        """An input on which the other of two classes draws level, or None. Raises TimeoutError."""
        network = self._api.read_onnx(self._path)
        inputs, outputs = network.inputVars[0].ravel(), network.outputVars[0].ravel()
        for variable, least, most in zip(inputs, low, high, strict=True):
            network.setLowerBound(variable, float(least))
            network.setUpperBound(variable, float(most))
        network.addInequality([outputs[label], outputs[1 - label]], [1, -1], 0)
        options = self._api.createOptions(verbosity=0, timeoutInSeconds=seconds)
        answer, values, _ = network.solve(options=options, verbose=False)
        if answer not in ("sat", "unsat"):
            raise TimeoutError(answer)
        return np.array([values[variable] for variable in inputs]) if answer == "sat" else None


def attacked_margin(module, shape, problem, fixed, restarts=16, steps=60):
    """The least margin that projected gradient descent in torch reaches, from random corners of the box."""
    low, high = (torch.tensor(side).reshape(1, *shape) for side in problem.limits(problem.mask(fixed)))
    allowed = torch.tensor(problem.allowed)
    nearest = sorted(np.flatnonzero(~problem.allowed), key=lambda rival: abs(rival - problem.decision))[:4]
    aims = torch.tensor(np.resize(nearest, restarts))
    coins = torch.rand((restarts, *shape), generator=torch.Generator().manual_seed(0))
    points, least = torch.where(coins < 0.5, low, high), np.inf
    for step in range(steps):
        logits = module(points.requires_grad_())
        held = logits[:, allowed].amax(1)
        least = min(least, (held - logits[:, ~allowed].amax(1)).min().item())
        [gradient] = torch.autograd.grad((held - logits[torch.arange(restarts), aims]).sum(), points)
        points = torch.clamp(points.detach() - 0.5 * 0.02 ** (step / steps) * (high - low) * gradient.sign(), low, high)
    return least
