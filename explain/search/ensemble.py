"""What the explanations of many posterior samples say about each feature."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import entr

from ..networks.network import Doubles
from .explanation import Explanation, Features


def binary_entropy(probability: Doubles) -> Doubles:
    return (entr(probability) + entr(1 - probability)) / np.log(2)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A B-ORE: one collection of explanations for each posterior sample that makes one decision."""

    features: int
    explanations: tuple[Explanation, ...]

    @property
    def optimal(self) -> int:
        """For how many samples the optimum was proved."""
        return sum(explanation.optimal for explanation in self.explanations)

    @cached_property
    def covering(self) -> Features:
        """The B-ORCE: the set in the most collections; of several, the cheapest."""
        counts = Counter((features, own.cost) for own in self.explanations for features in own.collection)
        return min(counts, key=lambda entry: (-counts[entry], entry[1], entry[0]))[0]

    @property
    def covered(self) -> int:
        """For how many samples the B-ORCE is proved robust: it holds one of their own sets."""
        covering = set(self.covering)
        return sum(any(map(covering.issuperset, own.collection)) for own in self.explanations)

    @cached_property
    def _used(self) -> Doubles:
        used = np.zeros((len(self.explanations), self.features))
        for row, explanation in zip(used, self.explanations, strict=True):
            row[list(set().union(*explanation.collection))] = 1
        return used

    @property
    def feature_probability(self) -> Doubles:
        """The share of samples with the feature in some set of their collection."""
        return self._used.mean(0)

    @property
    def unbroken_probability(self) -> Doubles:
        """The share of samples with the feature in their cheapest set that no attack broke."""
        features = [feature for own in self.explanations for feature in own.unbroken]
        return np.bincount(np.array(features, int), minlength=self.features) / len(self.explanations)

    @property
    def feature_uncertainty(self) -> Doubles:
        """In bits."""
        return binary_entropy(self.feature_probability)

    @property
    def aeu(self) -> float:
        return float(self.feature_uncertainty.mean())

    @property
    def meu(self) -> float:
        return float(self.feature_uncertainty.max())

    @property
    def ranking(self) -> Features:
        """The B-ORCE's features, the least uncertain first."""
        uncertainty = self.feature_uncertainty.round(12)
        probability = self.feature_probability
        return tuple(sorted(self.covering, key=lambda feature: (uncertainty[feature], -probability[feature])))

    def mutual_information(self) -> Doubles:
        """(features, features): the bits that one feature's use in a collection tells about another's."""
        outcomes = (self._used, 1 - self._used)
        alone = self.feature_uncertainty
        joint = sum(entr(first.T @ second / len(first)) for first in outcomes for second in outcomes) / np.log(2)
        return np.maximum(alone[:, None] + alone - joint, 0)

    def strongest_pairs(self, count: int) -> list[tuple[int, int, float]]:
        information = np.triu(self.mutual_information(), 1)
        rows, columns = np.nonzero(information > 1e-9)
        order = np.argsort(-information[rows, columns], kind="stable")[:count]
        return [(int(rows[k]), int(columns[k]), float(information[rows[k], columns[k]])) for k in order]
