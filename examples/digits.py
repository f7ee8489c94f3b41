"""Train a small Bayesian network on MNIST and draw covering explanations of a few digits.

python examples/digits.py MNIST.npz PICTURE.png [SAMPLES]

The file holds x_train, y_train, x_test and y_test, with images as 28x28 grey levels.
Each explanation draws SAMPLES networks from the posterior, by default 200.
"""

import sys

import numpy as np
import torch
from matplotlib.figure import Figure
from steerwatch.explain.bayesian import BayesianNetwork
from steerwatch.explain.covering import score_covering, threshold_covering, uai
from steerwatch.explain.problem import Problem
from steerwatch.explain.scores import sample_scores
from steerwatch.progress import silent
from steerwatch.training.descent import descend
from steerwatch.training.fit_posterior import fit_vi
from steerwatch.training.networks import to_dense
from torch import nn

METHODS = ("lrp", "ig", "shap")
DIGITS = 3


def train(images: torch.Tensor, labels: torch.Tensor) -> BayesianNetwork:
    torch.manual_seed(0)
    layers = nn.Linear(784, 64), nn.Linear(64, 10)
    network = nn.Sequential(layers[0], nn.ReLU(), layers[1])

    def loss(_: float) -> torch.Tensor:
        chosen = torch.randint(len(labels), (128,))
        return nn.functional.cross_entropy(network(images[chosen]), labels[chosen])

    descend(network, loss, 400, 0.005, "", silent)
    return BayesianNetwork((784,), fit_vi(list(map(to_dense, layers)), images, labels, 150, silent))


def main(source: str, picture: str, samples: str = "200") -> None:
    data = np.load(source)
    known, new = (data[name].reshape(-1, 784).astype(np.float32) / 255 for name in ("x_train", "x_test"))
    network = train(torch.tensor(known), torch.tensor(data["y_train"]).long())
    decisions = np.array([network.mean.logits(image).argmax() for image in new])
    print(f"Accuracy on {len(new)} new digits: {np.mean(decisions == data['y_test']):.1%}")

    figure = Figure(figsize=(12, 2.3 * DIGITS), layout="constrained")
    rng = np.random.default_rng(0)
    background = known[rng.choice(len(known), 16)]
    for row, image in zip(figure.subplots(DIGITS, 2 * len(METHODS)), rng.choice(new, DIGITS), strict=True):
        problem = Problem.ball(network.mean, image, 0)
        for method, (left, right) in zip(METHODS, row.reshape(-1, 2), strict=True):
            usual = background if method == "shap" else None
            scores = sample_scores(network, problem, method, samples=int(samples), background=usual)
            found = score_covering(scores, timeout=1)
            plain = threshold_covering(scores)
            print(f"{problem.decision} by {method.upper()}: {len(found.features)} pixels cover {found.probability}")
            print(f"  in the threshold form, {len(plain.features)} pixels cover {plain.probability}")
            red = np.isin(np.arange(784), found.features)[:, None]
            left.imshow(np.where(red, (1, 0.1, 0.1), 0.7 * image[:, None]).reshape(28, 28, 3))
            left.set_title(f"{method.upper()} covering, p = {found.probability.probability:.2f}", size=10)
            right.imshow(uai(scores, 5).clip(0).reshape(28, 28), "magma")
            right.set_title("UAI, 5th percentile", size=10)
            left.axis("off")
            right.axis("off")
    figure.savefig(picture, dpi=70)


if __name__ == "__main__":
    main(*sys.argv[1:])
