"""Who drove a cell's episodes and under what conditions: what tells it from other cells, wherever it is copied."""

import hashlib
import json
from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import Field

from ...controllers.model import read_card
from ...errors import SteerwatchError
from ...rules import Level, Rule
from ...scenarios.varying import Value
from ...settings import Settings
from ..logformat import Cell
from ..policy import THESIS
from ..run import Run

Driving = Literal["controller", "replayed", "collected", "searched", "taken over", "weather changed"]

NO_EVIDENCE: dict[Driving, str] = {
    "replayed": "a replay, where the network never drove",
    "collected": "driving by the expert or a person",
    "searched": "a search, which sought failures out",
    "taken over": "a drive that a person took over or ended",
    "weather changed": "a drive whose weather a person changed",
}
"""What episodes are, where they say nothing of a controller's safety."""


class Labels(Settings):
    scenario: str = ""
    weather: str = ""
    noise: float | None = None
    severity: float | None = None
    parameters: dict[str, Value] = Field(default_factory=dict)
    model: str = ""
    monitor: bool | None = None
    policy: str | None = None
    simulator: str | None = None


class Identity(Settings):
    """The digests are empty for other people's trajectories."""

    labels: Labels = Labels()
    driving: Driving = "controller"
    run: str = ""  # the same in a run, its copies and its exports
    conditions: str = ""
    model: str = ""  # also empty for a controller of the user's own
    rules: str = ""
    controller: str = ""  # the model, with its rules, its sample count and whether it acts


def identify(run: Run, episodes: Mapping[int, Mapping[int, int]]) -> dict[int, Identity]:
    """Of some cells, given the steps of each one's episodes."""
    simulator = run.settings.get("simulator", {})
    name = _run_name(run)
    policies: dict[tuple[str, tuple[Rule, ...]], str | None] = {}
    found = {}
    for number, steps in episodes.items():
        cell = run.cells[number]
        if (cell.model, cell.rules) not in policies:
            policies[cell.model, cell.rules] = _policy(run, number)
        found[number] = Identity(
            labels=_labels(cell, policies[cell.model, cell.rules], simulator.get("name", run.settings.get("sim"))),
            driving=_driving(run, cell, steps),
            run=name,
            conditions=_digest(simulator, _dump(cell, "scenario", "weather")),
            model=cell.model,
            rules=_digest(_dump(cell, "rules")),
            controller=_digest(cell.model or cell.model_name, _dump(cell, "monitor", "samples", "rules")),
        )
    return found


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def _dump(cell: Cell, *names: str) -> object:
    """A default of 0 and a written 0.0 are the same condition."""
    return json.loads(cell.model_dump_json(include=set(names)), parse_int=float)


def _run_name(run: Run) -> str:
    """From what is fixed when the run begins. The letters keep a spreadsheet from taking it for a number."""
    settings = [run.settings.get(key) for key in ("kind", "created", "rule", "seed", "sim", "source")]
    swept = run.settings["kind"] == "sweep"
    first_seed = None if swept else next((seed for _, _, seed, _, _ in run.episode_rows()), None)
    cells = [_dump(cell, "scenario", "weather", "model", "monitor", "samples", "rules") for cell in run.cells.values()]
    return f"run-{_digest(settings, first_seed, cells)}"


def _policy(run: Run, number: int) -> str | None:
    cell = run.cells[number]
    if not cell.rules:
        return None
    if cell.rules == THESIS:
        return "thesis"
    if not cell.model:
        return "custom"
    try:
        calibration = read_card(run.model_file(number)).calibration
    except SteerwatchError:  # the episodes stand without the run's copy of the model
        return "unknown"
    return "calibrated" if calibration and calibration.rules == cell.rules else "custom"


def _labels(cell: Cell, policy: str | None, simulator: str | None) -> Labels:
    scenario = cell.scenario
    severities = set(scenario.impairment.severity) if scenario and scenario.impairment else set()
    return Labels(
        scenario=cell.name,
        weather=cell.weather,
        noise=scenario.noise if scenario else None,
        severity=severities.pop() if len(severities) == 1 else None,
        parameters=dict(cell.parameters),
        model=cell.model_name,
        monitor=cell.monitor if cell.rules else None,
        policy=policy,
        simulator=simulator,
    )


def _driving(run: Run, cell: Cell, steps: Mapping[int, int]) -> Driving:
    match run.settings["kind"]:
        case "sweep":
            return "controller"
        case "replay":
            return "replayed"
        case "search":
            return "searched"
        case "collect":
            return "collected"
    columns = run.columns(
        ["driver", "weather", "warning", "target_speed", "distance"], list(steps), list(steps.values())
    )
    waiting = (columns["warning"] != Level.NONE) & np.isfinite(columns.get("distance", np.nan))
    braked_by_monitor = ((columns["warning"] >= Level.STANDARD) | waiting) & cell.monitor
    braked_by_hand = (columns["target_speed"] == 0) & ~braked_by_monitor
    steered_by_hand = columns["driver"] != run.codes["driver"].index("network")
    if steered_by_hand.any() or braked_by_hand.any():
        return "taken over"
    is_scripted = cell.scenario and cell.scenario.story and cell.scenario.story.changes_weather
    return "controller" if is_scripted or (columns["weather"] == columns["weather"][:1]).all() else "weather changed"
