"""Train a small Bayesian sentiment network and explain it in words.

python examples/sentiment.py TRAIN_FILE TEST_FILE [SENTENCES]

Each line of a file is 0 or 1, a space and a sentence, as in the Stanford Sentiment Treebank (SST-2).
Feature uncertainty is found over the first SENTENCES of the test file, by default 30.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from steerwatch.explain import text
from steerwatch.explain.bayesian import BayesianNetwork
from steerwatch.explain.bore import explain_bayesian
from steerwatch.explain.ore import check_bias, explain, repair
from steerwatch.explain.scores import sample_scores
from steerwatch.progress import silent
from steerwatch.training.descent import descend
from steerwatch.training.fit_posterior import fit_vi
from steerwatch.training.networks import to_array, to_dense
from torch import nn

LENGTH = 25
DIMENSIONS = 5
VOCABULARY = 5000
NEIGHBOURS = 3
CLASSES = "negative", "positive"
Sentences = list[list[str]]


def read(path: str) -> tuple[Sentences, torch.Tensor]:
    rows = [line.split(" ", 1) for line in Path(path).read_text(encoding="utf-8").splitlines() if line.strip()]
    return [text.tokenise(sentence, LENGTH) for _, sentence in rows], torch.tensor([int(label) for label, _ in rows])


def train(sentences: Sentences, labels: torch.Tensor) -> tuple[text.Embedding, BayesianNetwork]:
    torch.manual_seed(0)
    counts = Counter(word for words in sentences for word in words if word != text.PAD)
    words = [text.PAD, text.UNKNOWN, *(word for word, _ in counts.most_common(VOCABULARY))]
    table = nn.Embedding.from_pretrained(0.02 * torch.randn(len(words), DIMENSIONS), freeze=False)
    layers = nn.Linear(LENGTH * DIMENSIONS, 16), nn.Linear(16, 2)
    network = nn.Sequential(table, nn.Dropout1d(0.5), nn.Flatten(), layers[0], nn.ReLU(), layers[1])
    numbers = torch.tensor(np.array(list(map(text.Embedding(words, to_array(table.weight)).numbers, sentences))))

    def loss(_: float) -> torch.Tensor:
        chosen = torch.randint(len(labels), (64,))
        return nn.functional.cross_entropy(network(numbers[chosen]), labels[chosen])

    descend(network, loss, 800, 0.005, "", silent)
    posterior = fit_vi(list(map(to_dense, layers)), table(numbers).flatten(1).detach(), labels, 400, silent)
    return text.Embedding(words, to_array(table.weight)), BayesianNetwork((LENGTH, DIMENSIONS), posterior)


def main(train_file: str, test_file: str, count: str = "30") -> None:
    corpus, labels = read(train_file)
    embedding, network = train(corpus, labels)
    sentences, answers = read(test_file)

    def decide(words: list[str]) -> int:
        return int(network.mean.logits(embedding.vectors[embedding.numbers(words)]).argmax())

    print(f"Accuracy on {len(sentences)} new sentences: {np.mean(answers.numpy() == list(map(decide, sentences))):.1%}")

    words = text.tokenise("Spielberg has made a slow but often charming film about a boy and his problems.", LENGTH)
    problem = embedding.problem(network.mean, words, k=NEIGHBOURS)
    likely = text.probabilistic_costs(words, problem.decision, corpus, map(decide, corpus))
    costs = text.hybrid_costs(words, embedding, likely)
    found = explain(problem, costs=costs, timeout=10)
    print(f"\nORE of {CLASSES[problem.decision]} (optimal: {found.optimal}): {text.highlight(words, found.features)}")

    verdict = {True: "provably cannot change", False: "can change", None: "may change"}[check_bias(problem, [0]).holds]
    print(f"Bias check: the name {words[0]!r} alone {verdict} the decision")

    guess = np.argsort(-sample_scores(network, problem, "ig", samples=10).mean(0))[:1].tolist()
    print(f"Integrated gradients choose: {text.highlight(words, guess)}")
    print(f"Repaired to be robust:       {text.highlight(words, repair(problem, guess, costs, timeout=10).features)}")

    for why in explain_bayesian(network, problem, samples=50, costs=costs, timeout=20):
        print(f"\nB-ORCE of {CLASSES[why.decision]}: {text.highlight(words, why.ensemble.covering)}")
        print(f"  optimal with probability {why.probability}; robust with probability {why.robust}")
        print("  ranked:", ", ".join(words[feature] for feature in why.ensemble.ranking))

    explained = []
    for words in sentences[: int(count)]:
        problem = embedding.problem(network.mean, words, k=NEIGHBOURS)
        costs = text.simple_costs(words, embedding)
        explained.append((words, explain_bayesian(network, problem, samples=10, costs=costs, timeout=1)[0].ensemble))
    used = [use for use in text.word_uncertainty(explained) if use.probability > 0 and use.occurrences > 1]
    print(f"\nFeature uncertainty over {len(explained)} sentences, the least and the most:")
    for use in used[:5] + used[5:][-5:]:
        print(f"  {use.word:<14} in {use.probability:.0%} of explanations, {use.uncertainty:.2f} bits")


if __name__ == "__main__":
    main(*sys.argv[1:])
