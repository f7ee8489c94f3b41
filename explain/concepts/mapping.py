"""Mapping networks: for each concept, a logistic regression on the layer that shows it best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from ...controllers.nn.layers import Floats
from .activations import Activations
from .clauses import Bools, Reals
from .results import Concept
from .splits import CHECK, FIT, LEAST_FRAMES, Parts

READABLE = 0.9  # balanced accuracy
ROUGHLY = 0.8
ROUGH = 6  # layers of fading that a rough reading counts for: it may well be of something else
MOST_FITTED = 6000  # frames
RARE = MOST_FITTED // 20  # frames with one answer: all of so few are fitted
AS_GOOD = 0.005  # a later layer is chosen unless an earlier one is more accurate by this
FADING = 0.5  # added to a literal's price, as a share, for each last layer that no longer shows its concept
DECAY = 2e-3  # of the weights
ITERATIONS = 30


@dataclass(frozen=True)
class Reader:
    layer: str
    weight: Floats
    bias: float


@dataclass(frozen=True)
class Mappings:
    concepts: list[Concept]  # all that were tried
    readers: dict[str, Reader]  # for those that the network sees
    surcharges: Reals  # for the same; see `Prices`

    @property
    def rough(self) -> Bools:
        """For each reader."""
        return np.array([one.status == "roughly read" for one in self.concepts if one.name in self.readers], bool)

    def read(self, layers: Mapping[str, Activations]) -> Bools:
        """(frames, readers)."""
        values = np.zeros((len(next(iter(layers.values()))), len(self.readers)), bool)
        for layer in {reader.layer for reader in self.readers.values()}:
            units = layers[layer].astype(np.float32)
            for column, reader in enumerate(self.readers.values()):
                if reader.layer == layer:
                    values[:, column] = units @ reader.weight + reader.bias > 0
        return values


def fit_mappings(
    layers: Mapping[str, Activations], names: Sequence[str], labels: Reals, parts: Parts, network: str = ""
) -> Mappings:
    """`layers` run from input to output. `labels` is (frames, concepts) of 1, 0, and NaN where unknown.

    A concept that fades before the last layers is in the image but plays less part in the output. Its surcharge makes
    a theory name, of two cues that always come together, the one that the network carries through.
    """
    fit, check = (np.flatnonzero((parts == part) & ~np.isnan(labels).all(axis=1)) for part in (FIT, CHECK))
    fit = _thinned(fit, labels)
    counts = [(labels[rows] == value).sum(axis=0) for rows in (fit, check) for value in (0, 1)]
    common = np.flatnonzero(np.min(counts, axis=0) >= LEAST_FRAMES)
    concepts = [Concept(name=name, network=network, status="too rare") for name in names]
    if not len(common):
        return Mappings(concepts, {}, np.empty(0))
    fitted = {layer: _logistic(units[fit], labels[fit][:, common]) for layer, units in layers.items()}
    guesses = (layers[layer][check].astype(np.float32) @ weight + bias > 0 for layer, (weight, bias) in fitted.items())
    accuracy = np.array([balanced_accuracy(guess, labels[check][:, common]) for guess in guesses])
    readers = {}
    faded = []
    for column, (concept, scores) in enumerate(zip(common.tolist(), accuracy.T, strict=True)):
        name = names[concept]
        least = READABLE if scores.max() >= READABLE else ROUGHLY
        seen = scores.max() >= least
        good_enough = max(scores.max() - AS_GOOD, least) if seen else scores.max()
        depth = int(np.flatnonzero(scores >= good_enough)[-1])
        layer = list(layers)[depth]
        status = "not seen" if not seen else "read" if least == READABLE else "roughly read"
        concepts[concept] = Concept(name=name, network=network, status=status, layer=layer, accuracy=scores[depth])
        if seen:
            readers[name] = Reader(layer, fitted[layer][0][:, column], float(fitted[layer][1][column]))
            faded.append((scores >= least)[::-1].argmax() + ROUGH * (least < READABLE))
    return Mappings(concepts, readers, 1 + FADING * (np.array(faded) - min(faded, default=0)))


def balanced_accuracy(guesses: Bools, labels: Reals) -> Reals:
    """For each column: the mean of the accuracies on frames with the concept and on those without."""
    return sum(((guesses == value) & (labels == value)).sum(0) / (labels == value).sum(0) for value in (0, 1)) / 2  # pyright: ignore[reportReturnType]


def _thinned(rows: np.ndarray, labels: Reals) -> np.ndarray:
    """Every nth frame, and enough besides for concepts that are rare or labelled on few frames."""
    kept = [rows[:: len(rows) // MOST_FITTED + 1]]
    for column in labels[rows].T:
        for value in (0, 1):
            own = rows[column == value]
            if len(own) <= RARE:
                kept.append(own)
    return np.unique(np.concatenate(kept))


def _logistic(units: Activations, labels: Reals) -> tuple[Floats, Floats]:
    """Weights (units, concepts) and biases, with both answers weighing the same."""
    inputs = units.astype(np.float32)
    mean = inputs.mean(axis=0)
    spread = inputs.std(axis=0)
    spread += 0.1 * spread.mean() + 1e-6  # a unit that is nearly always off must not be magnified
    inputs = np.column_stack([(inputs - mean) / spread, np.ones(len(inputs), np.float32)])
    sign = (2 * np.nan_to_num(labels) - 1).astype(np.float32)
    share = sum((labels == value) / (labels == value).sum(axis=0) / 2 for value in (0, 1))
    share = np.asarray(share, np.float32)
    # Units are strongly correlated. Searching in whitened coordinates needs a tenth of the iterations.
    curvature = 0.05 * (inputs.T @ inputs).astype(np.float64) / len(inputs) + DECAY * np.eye(inputs.shape[1])
    whiten = linalg.solve_triangular(linalg.cholesky(curvature), np.eye(len(curvature))).astype(np.float32)

    def weights(flat: Reals) -> Floats:
        return whiten @ flat.reshape(len(whiten), -1).astype(np.float32)

    def loss(flat: Reals) -> tuple[float, Reals]:
        weight = weights(flat)
        margin = np.clip(sign * (inputs @ weight), -60, 30)
        odds = np.exp(-margin)
        gradient = inputs.T @ (-sign * share * odds / (1 + odds)) + np.float32(DECAY) * weight
        value = (share * np.log1p(odds)).sum(dtype=np.float64) + DECAY / 2 * np.square(weight).sum(dtype=np.float64)
        return float(value), (whiten.T @ gradient).ravel().astype(np.float64)

    start = np.zeros(len(whiten) * labels.shape[1])
    weight = weights(optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}).x)
    return weight[:-1] / spread[:, None], weight[-1] - (mean / spread) @ weight[:-1]
