import numpy as np
import pytest
from scipy.spatial.distance import cdist
from steerwatch.explain.networks.network import Network
from steerwatch.explain.ore import explain
from steerwatch.explain.text import (
    PAD,
    UNKNOWN,
    Embedding,
    highlight,
    hybrid_costs,
    probabilistic_costs,
    simple_costs,
    tokenise,
)

WORDS = [PAD, UNKNOWN, "good", "bad", "film", "!", "plot", "is"]
EMBEDDING = Embedding(WORDS, np.random.default_rng(0).normal(size=(8, 3)).astype(np.float32))


def test_sentences_are_split_as_the_treebank_splits_them():
    assert tokenise("It isn't Bob's well-made film!", 9) == [
        "it",
        "is",
        "n't",
        "bob",
        "'s",
        "well-made",
        "film",
        "!",
        PAD,
    ]


def test_a_words_box_spans_its_nearest_neighbours():
    network = Network.taking(2, 3).dense(np.eye(2, 6))
    problem = EMBEDDING.problem(network, ["good", "never-seen"], k=3)
    near = EMBEDDING.vectors[cdist(EMBEDDING.vectors[[2, 1]], EMBEDDING.vectors, "cosine").argsort(1)[:, :3]]
    assert (problem.low.tolist(), problem.high.tolist()) == (near.min(1).ravel().tolist(), near.max(1).ravel().tolist())
    assert problem.owner.tolist() == [0, 0, 0, 1, 1, 1]


def test_the_three_costs():
    words = ["good", "film", "!", "zzz", PAD]
    corpus = [["good", "film"], ["good"], ["bad", "film"]]
    assert simple_costs(words, EMBEDDING).tolist() == [1, 1, 3, 3, 3]
    probabilistic = probabilistic_costs(words, 1, corpus, [1, 1, 0])
    assert probabilistic == pytest.approx([4 / 3, 2, 2, 2, 2])
    assert hybrid_costs(words, EMBEDDING, probabilistic) == pytest.approx([4 / 3, 2, 2, 19 / 3, 19 / 3])


def test_costs_steer_an_explanation_away_from_padding():
    words = [PAD, "good"]
    weight = np.zeros((2, 6))
    weight[0, [0, 3]] = 1
    network = Network.taking(2, 3).dense(weight, [1.5 - EMBEDDING.vectors[[0, 2], 0].sum(), 0])
    problem = EMBEDDING.problem(network, words, eps=1)
    assert explain(problem, every=True).collection == ((0,), (1,))
    assert highlight(words, explain(problem, costs=simple_costs(words, EMBEDDING)).features) == "[good]"
