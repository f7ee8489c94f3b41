"""Commands for the reader to copy. Every word is quoted for a POSIX shell."""

import re
import shlex
from functools import cache
from pathlib import Path

from ...monitor.analysis.places import RouteSegment
from ...monitor.safety.evidence import Evidence
from ...scenarios.backends import DEFAULT_SIMULATOR
from ...scenarios.scenario import Scenario, built_in, load_scenario

RUN_UP = 15  # metres before a weak place at which collecting starts


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-")


@cache
def _built_in() -> list[Scenario]:
    return list(map(load_scenario, built_in()))


def _run(cell: Evidence) -> str:
    return str(Path(cell.source).resolve())


def _sim(cell: Evidence) -> list[str]:
    name = cell.labels["simulator"]
    return [] if name in (None, DEFAULT_SIMULATOR) else ["--sim", name]


def collect_command(cell: Evidence, segment: RouteSegment | None = None) -> str:
    """Empty for trajectories that came without a scenario."""
    scenario = cell.cell.scenario
    if scenario is None:
        return ""
    words = [scenario.name] if scenario in _built_in() else [_run(cell), "--cell", str(cell.number)]
    words += ["--weather", cell.cell.weather, *_sim(cell)]
    folder = f"{scenario.name} {cell.cell.weather} {cell.number}"
    # Obstacles and impairments are timed from the scenario's own start.
    is_timed = bool(scenario.obstacles or scenario.traffic or scenario.impairment)
    if segment and not is_timed and segment.begins > RUN_UP + scenario.start.along[1]:
        words += ["--start", f"{segment.begins - RUN_UP:g}"]
    folder += f" at {segment.begins:g}m" if segment else ""
    return shlex.join(["steerwatch", "collect", *words, "--episodes", "20", "--out", f"data/{slug(folder)}"])


def rerun_commands(cell: Evidence) -> list[tuple[str, str]]:
    """What each does, and the command, which lacks only an episode's number at its end."""
    if cell.run is None:
        return []
    commands = {"Play it as it was logged:": ["replay", _run(cell), "--show"]}
    if cell.counts and cell.cell.model:
        purpose = "Drive again from the same start, which need not end the same way:"
        commands[purpose] = ["drive", _run(cell), *_sim(cell)]
    return [(purpose, shlex.join(["steerwatch", *words, "--episode"])) for purpose, words in commands.items()]
