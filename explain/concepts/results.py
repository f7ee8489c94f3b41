"""Theories as they are printed, and as they are stored beside a run's log."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from ...errors import SteerwatchError
from ...settings import Settings, checked

THEORIES_FILE = "concepts.json"
MAX_BYTES = 2**28
PILOT = "PilotNet"
DETECTOR = "lookout"  # as files name the obstacle detector
LANE = "lane"  # the members' reading of it


def network_label(network: str) -> str:
    """What a person is told that a theory's or a concept's `network` is."""
    return {DETECTOR: "The obstacle detector", LANE: "The lane reading"}.get(network, network)


class TheoryClause(Settings):
    """One clause of a theory. Coverage and precision are measured on held-out frames."""

    text: str  # "RightOfCentre and not HeadingLeft"
    coverage: float  # of the frames where the target holds, the share where this rule applies
    precision: float | None  # of the frames where it applies, the share where the target holds
    frequency: float | None = None  # the share of theories, one for each of `frequency_over`, that have this rule


class Theory(Settings):
    target: str
    formula: str
    clauses: tuple[tuple[str, ...], ...]  # a disjunction of conjunctions of `Name` or `!Name`
    rules: tuple[TheoryClause, ...]  # one for each clause
    fidelity: float  # concepts as the network reads them, against the network's output
    label_fidelity: float | None  # true concepts, against the true answer
    baseline: float  # the fidelity of always giving the commoner answer
    balanced_accuracy: float | None = None  # the mean of the fidelities where the target holds and where it does not
    enough: bool  # whether the concepts suffice to describe the target
    optimal: bool  # whether the solver had every clause that could do better, and found no better theory
    held_out: int  # frames or rows behind these figures
    network: str = ""
    frequency_over: str = ""  # "20 posterior samples"


class Concept(Settings):
    name: str
    network: str
    status: Literal["read", "roughly read", "not seen", "too rare"]
    layer: str = ""  # that reads it best
    accuracy: float | None = None  # balanced, on drives that its mapping network was not fitted to


class Analysis(Settings):
    theories: tuple[Theory, ...]
    concepts: tuple[Concept, ...] = ()
    notes: tuple[str, ...] = ()  # what was left out and why, as sentences
    frames: int
    held_out_by: str  # "drives", "stretches of time", "rows", or a table's column
    sources: tuple[str, ...] = ()
    simulators: tuple[str, ...] = ()
    model: str = ""  # its digest
    seed: int = 0


class Applied(NamedTuple):
    theory: Theory
    rule: TheoryClause | None  # None where no rule of the theory covers this warning


class Stored(Settings):
    """An analysis, and what it says of one run's warnings."""

    format: Literal[1] = 1
    analysis: Analysis
    warnings: tuple[tuple[int, int, int, int], ...] = ()  # episode, step, theory, rule or -1

    @cached_property
    def _by_frame(self) -> dict[tuple[int, int], Applied]:
        theories = self.analysis.theories
        return {
            (episode, step): Applied(theories[theory], theories[theory].rules[rule] if rule >= 0 else None)
            for episode, step, theory, rule in self.warnings
        }

    def applied(self, episode: int, step: int) -> Applied | None:
        """None if that frame was not warned, its image was not kept, or its warning's cause has no theory."""
        return self._by_frame.get((episode, step))

    def save(self, folder: Path) -> None:
        partial = folder / f"{THEORIES_FILE}.{os.getpid()}"
        try:
            partial.write_text(self.model_dump_json(), encoding="utf-8")
            partial.replace(folder / THEORIES_FILE)
        finally:
            partial.unlink(missing_ok=True)


def stored_theories(folder: str | Path) -> Stored | None:
    """What `steerwatch concepts` last found for the run in this folder, if it was asked."""
    path = Path(folder) / THEORIES_FILE
    if not path.is_file():
        return None
    remedy = "Delete it and run `steerwatch concepts` again."
    if path.stat().st_size > MAX_BYTES:
        raise SteerwatchError(f"{path} is over 256 MiB, the limit for stored theories. {remedy}")
    try:
        stored = checked(Stored, json.loads(path.read_bytes()), path.name)
        stored.applied(0, 0)  # follows every reference to a rule
    except (ValueError, IndexError, RecursionError, SteerwatchError) as error:
        raise SteerwatchError(f"{path} is damaged ({error}). {remedy}") from None
    return stored
