"""One episode as the page's player takes it."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import ceil
from typing import Any

import numpy as np

from ...controllers.cells import box_at
from ...explain.driving.store import FrameExplanation
from ...monitor.analysis.signals import signals_of
from ...monitor.judgement import warned_region
from ...monitor.logformat import CORE_COLUMNS
from ...monitor.run import Run
from ...monitor.safety.evidence import Columns, Evidence
from .advice import rerun_commands
from .findings import Findings
from .log import cause_of, is_phantom, kind_of, outcome_of
from .pictures import jpeg, overlays
from .places import numbers

MOTION = {
    "speed": "Speed",
    "offset": "Offset from the route",
    "steering": "Steering",
    "reference_steering": "Recorded steering",
}
PLACE = "x", "y", "yaw", "along", "warning"
UNITS = {column.name: column.unit for column in CORE_COLUMNS}


class Episodes:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._whole = lru_cache(4)(self._read_whole)

    def view(self, place: int, index: int, points: int, frames: Mapping[int, str | None]) -> dict[str, Any]:
        """With its series in at most so many points. A frame without a picture is one to ask the server for."""
        cell = self._findings.cells[place]
        episode = cell.episodes.item(index)
        columns = self._columns(place, index)
        firsts = np.arange(0, cell.steps[index], ceil(cell.steps[index] / points))
        steps = np.append(firsts[1:] - 1, cell.steps[index] - 1)
        events = self._findings.surveys[place].events
        first, end = np.searchsorted(events["index"], [index, index + 1])
        return {
            "episode": episode,
            "outcome": outcome_of(cell, index),
            "fps": cell.run and cell.run.fps,
            "steps": steps.tolist(),
            **{
                name: numbers(columns[name][steps], 1 if name == "yaw" else 2) for name in PLACE[:-1] if name in columns
            },
            "warning": np.maximum.reduceat(columns["warning"], firsts).tolist() if "warning" in columns else [],
            "series": list(_series(cell, columns, firsts)),
            "actors": _actors(cell.run, episode, steps) if cell.run else [],
            "events": [self._event(cell, episode, event) for event in events[first:end]],
            "frames": list(frames.items()),
            "commands": [(purpose, f"{words} {episode}") for purpose, words in rerun_commands(cell)],
        }

    def _columns(self, place: int, index: int) -> Columns:
        cell = self._findings.cells[place]
        if cell.run:
            return cell.run.columns(_wanted(cell), [cell.episodes.item(index)], [cell.steps.item(index)])
        start = cell.starts[index]
        return {name: values[start : start + cell.steps[index]] for name, values in self._whole(place).items()}

    def _read_whole(self, place: int) -> Columns:
        cell = self._findings.cells[place]
        return cell.columns(_wanted(cell))

    def _event(self, cell: Evidence, episode: int, event: Any) -> dict[str, Any]:
        step = int(event["step"])
        found: dict[str, Any] = {"step": step, "kind": kind_of(event), "cause": cause_of(cell, event)}
        if cell.run is None:
            return found
        signal = cell.run.signals.get(cell.run.codes["cause"][event["cause"]])
        if found["kind"] != "failure" and not is_phantom(cell, event):
            found["region"] = warned_region(signal, box_at(int(event["obstacle_row"]), int(event["obstacle_column"])))
        stored = self._findings.theories.get(cell.source)
        if applied := stored and stored.applied(episode, step):
            found["rule"] = f"{applied.theory.target}: {applied.rule.text if applied.rule else 'no rule applies'}"
        explained = self._findings.explained[cell.source].get((episode, step), ())
        return found | {"explained": [explanation_view(cell.run, own) for own in explained]}


def explanation_view(run: Run, found: FrameExplanation) -> dict[str, Any]:
    pictures = [(caption, jpeg(image)) for caption, image in overlays(found, run.view(found.episode, found.step))]
    return {"sentence": found.sentence, "statement": found.statement, "pictures": pictures}


def _wanted(cell: Evidence) -> list[str]:
    return [*signals_of(cell), *MOTION, *PLACE]


def _series(cell: Evidence, columns: Columns, firsts: np.ndarray) -> Iterable[dict[str, Any]]:
    """A point is the worst of the steps that it stands for, so that no brief warning is lost."""
    signals = signals_of(cell)
    for name in (*signals, *MOTION):
        if name not in columns or not np.isfinite(columns[name]).any():
            continue
        low, high = (extreme.reduceat(columns[name], firsts) for extreme in (np.fmin, np.fmax))
        if signal := signals.get(name):
            rules = sorted((rule for rule in cell.cell.rules if rule.signal == name), key=lambda rule: rule.frames)
            lines = list({rule.level.label: round(rule.threshold, 3) for rule in rules}.items())
            yield {
                "label": signal.label,
                "unit": signal.unit,
                "lines": lines,
                "values": numbers(low if signal.worse < 0 else high),
            }
        else:
            sides = (1, -1) if cell.run else (1,)  # a file's offsets have no sign
            is_bounded = name == "offset" and cell.driven and np.isfinite(cell.half_width)
            lines = [("failure", side * cell.half_width) for side in sides if is_bounded]
            values = numbers(np.where(np.abs(low) > np.abs(high), low, high))
            yield {"label": MOTION[name], "unit": UNITS[name], "lines": lines, "values": values}


def _actors(run: Run, episode: int, steps: np.ndarray) -> list[dict[str, Any]]:
    """Each with the step, x, y and yaw of the poses that it has at those steps."""
    actors, poses = run.actor_poses(episode)
    table = np.array(poses, np.float64).reshape(-1, 5)
    found = []
    for number, kind, length, width, _ in actors:
        own = table[table[:, 0] == number, 1:]
        shown = np.unique(np.searchsorted(own[:, 0], steps, "right").clip(1) - 1)
        found.append({"kind": kind, "size": numbers([length, width]), "poses": numbers(own[shown], 1)})
    return found
