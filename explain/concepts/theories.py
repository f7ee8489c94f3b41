"""Induce a theory on some rows, and measure it on the others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from .clauses import Bools, Clause, Reals, any_holds, holds
from .induction import Prices, induce
from .results import Theory, TheoryClause

ENOUGH = 0.9  # the least fidelity of a theory whose concepts suffice; it must also halve the baseline's errors


@dataclass(frozen=True)
class InductionData:
    """Everything has one row for each frame."""

    names: Sequence[str]
    concepts: Bools  # (frames, concepts), as the network reads them
    target: Bools  # the network's output
    held_out: Bools
    labels: Reals | None = None  # the concepts in truth: 0, 1, or NaN where unknown
    truth: Reals | None = None  # and the right output


def find_theory(
    target: str,
    data: InductionData,
    prices: Prices,
    variants: Iterable[tuple[Bools, Bools]] = (),
    balanced: bool = False,
) -> Theory:
    """Each of `variants` is other concepts and a target to induce from. They give the rules' frequencies.

    With `balanced`, it is the balanced accuracy that must be enough.
    """
    held_out = data.held_out
    names = data.names
    clauses, optimal = induce(data.concepts[~held_out], data.target[~held_out], prices)
    others = [induce(*variant, prices, prove=False).clauses for variant in variants]
    concepts = data.concepts[held_out]
    output = data.target[held_out]
    written = [_written(clause, names) for clause in clauses]

    def rule(clause: Clause, literals: tuple[str, ...]) -> TheoryClause:
        applies = holds(clause, concepts)
        return TheoryClause(
            text=" and ".join(f"not {name[1:]}" if name[0] == "!" else name for name in literals) or "true",
            coverage=_share(applies[output]) or 0.0,
            precision=_share(output[applies]),
            frequency=_share(np.array([clause in theory for theory in others])),
        )

    rules = list(map(rule, clauses, written))
    bracketed = [len(rules) > 1 and len(clause) > 1 for clause in clauses]
    terms = [f"({rule.text})" if brackets else rule.text for rule, brackets in zip(rules, bracketed, strict=True)]
    agrees = any_holds(clauses, concepts) == output
    fidelity = float(agrees.mean())
    accuracy = fmean(agrees[output == answer].mean() for answer in np.unique(output))
    baseline = float(max(output.mean(), 1 - output.mean()))
    return Theory(
        target=target,
        formula=" or ".join(terms) or "false",
        clauses=tuple(written),
        rules=tuple(rules),
        fidelity=fidelity,
        label_fidelity=_label_fidelity(clauses, data),
        baseline=baseline,
        balanced_accuracy=accuracy,
        enough=accuracy >= ENOUGH if balanced else fidelity >= ENOUGH and 1 - fidelity < (1 - baseline) / 2,
        optimal=optimal,
        held_out=len(output),
    )


def first_rule(theory: Theory, names: Sequence[str], concepts: Bools) -> list[int]:
    """For each row, the number of the first rule that applies, or -1."""
    literal = {sign + name: 2 * column + len(sign) for column, name in enumerate(names) for sign in ("", "!")}
    first = np.full(len(concepts), -1)
    for number, clause in reversed(list(enumerate(theory.clauses))):
        first[holds(tuple(literal[name] for name in clause), concepts)] = number
    return first.tolist()


def _written(clause: Clause, names: Sequence[str]) -> tuple[str, ...]:
    return tuple("!" * (literal % 2) + names[literal // 2] for literal in sorted(clause, key=lambda one: one % 2))


def _label_fidelity(clauses: list[Clause], data: InductionData) -> float | None:
    if data.labels is None or data.truth is None:
        return None
    used = [literal // 2 for clause in clauses for literal in clause]
    known = data.held_out & ~np.isnan(data.truth) & ~np.isnan(data.labels[:, used]).any(axis=1)
    return _share(any_holds(clauses, data.labels[known] == 1) == data.truth[known])


def _share(values: Bools) -> float | None:
    return float(values.mean()) if len(values) else None
