"""Words as features: perturbations in an embedding, the thesis's costs, and highlighted output."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..controllers.nn.layers import Floats
from ..errors import SteerwatchError
from .networks.network import Doubles, Indices, Network
from .problem import Problem
from .search.ensemble import Ensemble

PAD = "<PAD>"
UNKNOWN = "<UNK>"
_TOKEN = re.compile(r"\w+(?=n't\b)|n't\b|'\w+|\w+(?:-\w+)*|[^\w\s]+")


def tokenise(sentence: str, length: int) -> list[str]:
    """Lower-case words and punctuation, split as in the Stanford Sentiment Treebank, cut or padded to `length`."""
    return [*_TOKEN.findall(sentence.lower().replace("\u2019", "'")), *[PAD] * length][:length]


@dataclass(frozen=True, eq=False)
class Embedding:
    words: Sequence[str]  # including PAD and UNKNOWN
    vectors: Floats  # (words, dimensions)

    def __post_init__(self) -> None:
        if self.vectors.ndim != 2 or not len(self.vectors) == len(self.words) == len(self._numbers):
            raise SteerwatchError("An embedding needs one row of `vectors` for each word, and no word twice.")
        if not (PAD in self and UNKNOWN in self):
            raise SteerwatchError(f"An embedding needs vectors for {PAD} and {UNKNOWN}. Add both to its words.")

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def __contains__(self, word: str) -> bool:
        return word in self._numbers

    def numbers(self, words: Iterable[str]) -> Indices:
        return np.array([self._numbers.get(word, self._numbers[UNKNOWN]) for word in words], np.int64)

    def neighbours(self, words: Sequence[str], k: int) -> Indices:
        """(words, k): the numbers of each word's nearest by cosine distance, itself first."""
        if not 1 <= k <= len(self.words):
            raise SteerwatchError(f"k is {k}. Give a number of neighbours from 1 to {len(self.words)}.")
        own = self.numbers(words)
        directions = self.vectors / (np.linalg.norm(self.vectors, axis=1, keepdims=True) + 1e-30)
        likeness = directions[own] @ directions.T
        likeness[np.arange(len(own)), own] = np.inf
        return np.argsort(-likeness, axis=1, kind="stable")[:, :k]

    def problem(
        self, network: Network, words: Sequence[str], *, k: int | None = None, eps: float | None = None
    ) -> Problem:
        """Each word may move in the box around its `k` nearest neighbours, or by `eps`. The network takes
        (words, dimensions), or the same flattened."""
        point = self.vectors[self.numbers(words)]
        groups = [range(first, first + point.shape[1]) for first in range(0, point.size, point.shape[1])]
        if k is not None and eps is None:
            near = self.vectors[self.neighbours(words, k)]
            return Problem.box(network, point, near.min(1), near.max(1), groups)
        if eps is not None and k is None:
            return Problem.ball(network, point, eps, groups)
        raise SteerwatchError("Give either k, for a box around each word's nearest neighbours, or eps, for a ball.")


def simple_costs(words: Sequence[str], embedding: Embedding) -> Doubles:
    """1 for a word; padding, lone punctuation and unknown words are used only where nothing else will do."""
    return _last_resort(np.ones(len(words)), [_blank(word, embedding) or not re.search(r"\w", word) for word in words])


def probabilistic_costs(
    words: Sequence[str], decision: int, corpus: Iterable[Sequence[str]], predictions: Iterable[int]
) -> Doubles:
    """1 over the share of the corpus's sentences with the word on which the network makes the same decision.

    One sentence is added on each side, so that a word never seen costs 2 and none costs infinity.
    """
    seen = Counter[str]()
    agreeing = Counter[str]()
    wanted = set(words)
    for sentence, prediction in zip(corpus, predictions, strict=True):
        shared = wanted.intersection(sentence)
        seen.update(shared)
        agreeing.update(shared if prediction == decision else ())
    return np.array([(seen[word] + 2) / (agreeing[word] + 1) for word in words])


def hybrid_costs(words: Sequence[str], embedding: Embedding, probabilistic: Doubles) -> Doubles:
    """The probabilistic costs, but padding and unknown words are used only where nothing else will do."""
    return _last_resort(probabilistic, [_blank(word, embedding) for word in words])


def _blank(word: str, embedding: Embedding) -> bool:
    return word in (PAD, UNKNOWN) or word not in embedding


def _last_resort(costs: Doubles, unwanted: list[bool]) -> Doubles:
    """The thesis's infinite cost: more than all the wanted words together."""
    return np.where(unwanted, costs[~np.array(unwanted)].sum() + 1, costs)


def highlight(words: Sequence[str], features: Iterable[int], before: str = "[", after: str = "]") -> str:
    """The sentence with an explanation's words marked. Padding shows only where it is part of the explanation."""
    chosen = set(features)
    shown = [(k, word) for k, word in enumerate(words) if word != PAD or k in chosen]
    return " ".join(f"{before}{word}{after}" if k in chosen else word for k, word in shown)


@dataclass(frozen=True)
class WordUse:
    word: str
    occurrences: int
    probability: float  # the mean feature probability
    uncertainty: float  # the mean feature uncertainty, in bits


def word_uncertainty(explained: Iterable[tuple[Sequence[str], Ensemble]]) -> list[WordUse]:
    """Each word over many sentences, the least uncertain first. Pass one decision's ensembles for that class's view."""
    uses: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for words, ensemble in explained:
        for word, *use in zip(words, ensemble.feature_probability, ensemble.feature_uncertainty, strict=True):
            uses[word].append((use[0], use[1]))
    found = [WordUse(word, len(own), *np.mean(own, axis=0).tolist()) for word, own in uses.items() if word != PAD]
    return sorted(found, key=lambda use: (use.uncertainty, -use.probability, -use.occurrences))
