"""Explain an ONNX network on a case: a JSON file with one input and what may change about it."""

import json
from collections import Counter
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, FailFast, Field

from ..errors import SteerwatchError
from ..settings import Settings, checked
from .clock import start_clock
from .decisions import as_classifier, steering_of
from .networks.network import MAX_NEURONS, Network
from .networks.onnx_file import load_onnx
from .ore import check_bias, explain
from .problem import Problem

MAX_CASE_BYTES = 50_000_000
MAX_KEYS = 1000
MAX_BRACKETS = 100_000


def _no_truth(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false")
    return value


Number = Annotated[float, BeforeValidator(_no_truth)]
Whole = Annotated[int, BeforeValidator(_no_truth)]
Numbers = Annotated[list[Number], FailFast(), Field(max_length=MAX_NEURONS)]
Positions = Annotated[list[Whole], FailFast(), Field(max_length=MAX_NEURONS)]


class Case(Settings):
    input: Numbers
    groups: Annotated[list[Positions], FailFast()] | None = None
    eps: Number | None = Field(default=None, ge=0)
    valid: tuple[Number, Number] = (-np.inf, np.inf)
    lower: Numbers | None = None
    upper: Numbers | None = None
    tolerance: Whole = Field(default=0, ge=0)
    steering_within: Number | None = Field(default=None, gt=0)  # of the first output, in its own unit
    costs: Numbers | None = None
    include: Positions = Field(default_factory=list)
    exclude: Positions = Field(default_factory=list)
    protected: Positions = Field(default_factory=list)
    names: Annotated[list[str], FailFast()] | None = None

    def problem(self, network: Network) -> Problem:
        network = as_classifier(network, self.input, self.steering_within)
        if self.eps is not None and self.lower is None and self.upper is None:
            return Problem.ball(network, self.input, self.eps, self.groups, valid=self.valid, tolerance=self.tolerance)
        if self.eps is None and self.lower is not None and self.upper is not None:
            low = np.maximum(self.lower, self.valid[0])
            high = np.minimum(self.upper, self.valid[1])
            return Problem.box(network, self.input, low, high, self.groups, tolerance=self.tolerance)
        raise SteerwatchError('A case must say how far the input may move: give "eps", or "lower" and "upper".')


def read_case(path: Path) -> Case:
    """Keys of the user's own are ignored, unless they look like a slip for one of ours."""
    if not path.is_file() or path.stat().st_size > MAX_CASE_BYTES:
        raise SteerwatchError(f"{path} is not a file of at most {MAX_CASE_BYTES // 10**6} MB. Check --input.")
    content = path.read_bytes()
    if content.count(b"[") + content.count(b"{") > MAX_BRACKETS:
        raise SteerwatchError(f"{path} has over {MAX_BRACKETS:,} lists and objects. Give the input as one flat list.")

    def unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs if key in Case.model_fields).items():
            if count > 1:
                raise SteerwatchError(f"{path} has the key {key!r} {count} times. Keep one.")
        return dict(pairs)

    try:
        values = json.loads(content, object_pairs_hook=unambiguous)
    except (ValueError, RecursionError) as error:
        raise SteerwatchError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(values, dict):
        raise SteerwatchError(f'{path} must hold one JSON object, such as {{"input": [0.1, 0.2], "eps": 0.05}}.')
    if len(values) > MAX_KEYS:
        raise SteerwatchError(f"{path} has over {MAX_KEYS:,} keys. Remove those that are not part of the case.")
    for key in values.keys() - Case.model_fields.keys():
        for near in get_close_matches(key.lower(), Case.model_fields, 1, 0.8):
            raise SteerwatchError(f"{path} has an unknown key {key!r}. Did you mean {near!r}?")
    return checked(Case, {key: value for key, value in values.items() if key in Case.model_fields}, path)


def explain_case(path: Path, case: Case, every: bool = False, timeout: float = 60.0, seed: int = 0) -> dict[str, Any]:
    network = load_onnx(path)
    problem = case.problem(network)
    if case.names is not None and len(case.names) != problem.features:
        raise SteerwatchError(
            f'The case has {len(case.names)} "names". Give one for each of {problem.features} features.'
        )
    deadline = start_clock() + timeout
    extras = {}
    if case.protected:
        holds = check_bias(problem, case.protected, timeout / 2, seed).holds
        extras["biased"] = None if holds is None else not holds
        timeout = max(deadline - start_clock(), 0)
    found = explain(
        problem, costs=case.costs, include=case.include, exclude=case.exclude, every=every, timeout=timeout, seed=seed
    )
    if every:
        extras |= {"collection": found.collection, "complete": found.complete}
    posed = {"step": None, "features": problem.features, "eps": case.eps, "decision": problem.decision}
    if case.steering_within:
        steering = steering_of(network, case.input)
        posed |= {"decision": steering, "steering": steering, "steering_within": case.steering_within}
    return posed | found.summary() | extras
