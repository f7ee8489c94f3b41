"""The warning log's data, within a size that a browser opens at once."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...clock import RATE
from ...controllers.obstacle_detector import box_at
from ...explain.concepts.results import Stored
from ...explain.driving.store import FrameExplanation
from ...monitor.analysis.events import Kind
from ...monitor.analysis.survey import TIMELINE, Survey, timelines
from ...monitor.judgement import warned_region
from ...monitor.logformat import CAUSES, INFOS
from .advice import again_commands
from .pictures import jpeg, overlays

MAX_EVENTS = 20_000
TIMELINE_BYTES, FRAME_BYTES, OVERLAY_BYTES = 3_000_000, 5_000_000, 2_500_000
MAX_POINTS = 900
SHOWN = {True: (-20, -10, -5, -2, 0), False: (-10, -5, 0, 5, 10)}  # steps from a failure, and from any other event
UNKNOWN = 255  # in a timeline's bytes

Explained = Mapping[tuple[int, int], list[FrameExplanation]]


class Log:
    """Where not everything fits, cells take turns, and explained frames come first."""

    def __init__(
        self, surveys: Sequence[Survey], explained: Mapping[str, Explained], theories: Mapping[str, Stored]
    ) -> None:
        self._surveys, self._explained, self._theories = surveys, explained, theories
        self._frames: dict[str, str] = {}
        self._room = {"frames": FRAME_BYTES, "overlays": OVERLAY_BYTES}

    def data(self, names: Sequence[str]) -> dict[str, Any]:
        chosen = self._in_turn()
        indices: dict[int, set[int]] = defaultdict(set)
        for place, event in chosen:
            indices[place].add(int(event["index"]))
        points = min(TIMELINE_BYTES // len(TIMELINE) // max(sum(map(len, indices.values())), 1), MAX_POINTS)
        order = {place: {index: at for at, index in enumerate(sorted(own))} for place, own in indices.items()}
        rows = [self._row(place, order[place][int(event["index"])], event) for place, event in chosen]
        return {
            "total": sum(len(survey.events) for survey in self._surveys),
            "causes": CAUSES,
            "cells": {place: self._cell(place, names[place], list(own), points) for place, own in order.items()},
            "events": sorted(rows, key=lambda row: row[:4]),
            "frames": self._frames,
        }

    def _in_turn(self) -> list[tuple[int, Any]]:
        keyed = []
        for place, survey in enumerate(self._surveys):
            events, explained = survey.events, self._explained.get(survey.evidence.source, {})
            plain = np.ones(len(events), np.bool_)
            if explained:
                episodes = survey.evidence.episodes[events["index"]].tolist()
                plain = np.array(
                    [key not in explained for key in zip(episodes, events["step"].tolist(), strict=True)], bool
                )
            # Within a cell, failures and warnings alternate.
            turn = np.zeros(len(events), np.int64)
            for kind in Kind:
                turn[events["kind"] == kind] = np.arange((events["kind"] == kind).sum())
            first = np.lexsort([-events["kind"].astype(int), turn, plain])[:MAX_EVENTS]
            keyed += [(bool(plain[row]), rank, place, row) for rank, row in enumerate(first.tolist())]
            keyed = sorted(keyed)[:MAX_EVENTS]
        return [(place, self._surveys[place].events[row]) for _, _, place, row in keyed]

    def _cell(self, place: int, name: str, indices: list[int], points: int) -> dict[str, Any]:
        cell = self._surveys[place].evidence
        sizes, series = timelines(cell, indices, points)
        lines = {
            signal: [[rule.threshold, int(rule.level)] for rule in cell.cell.rules if rule.signal == signal]
            for signal in series
        }
        if cell.driven:
            lines["offset"] = [[side * cell.half_width, int(Kind.FAILURE)] for side in ((1, -1) if cell.run else (1,))]
        return {
            "name": name,
            "timed": cell.run is not None,
            "rate": cell.run.settings.get("fps", RATE) if cell.run else RATE,
            "commands": again_commands(cell),
            "episodes": cell.episodes[indices].tolist(),
            "steps": cell.steps[indices].tolist(),
            "outcomes": [
                _outcome(outcome, cell.driven, cell.knows_completion) for outcome in cell.outcomes[indices].tolist()
            ],
            "points": sizes.tolist(),
            "series": {key: _packed(key, values, lines[key]) for key, values in series.items()},
        }

    def _row(self, place: int, at: int, event: Any) -> list[Any]:
        cell = self._surveys[place].evidence
        episode, step, kind = cell.episodes.item(event["index"]), int(event["step"]), int(event["kind"])
        cause, more = cell.run.settings["codes"]["cause"][event["cause"]] if cell.run else "", {}
        if region := warned_region(INFOS.get(cause), box_at(int(event["obstacle_row"]), int(event["obstacle_column"]))):
            more["region"] = [round(edge, 3) for edge in region]
        if (stored := self._theories.get(cell.source)) and (applied := stored.applied(episode, step)):
            more["rule"] = [applied.theory.target, applied.rule.text if applied.rule else None]
        if frames := list(self._keep_frames(place, episode, step, kind == Kind.FAILURE)):
            more["frames"] = frames
        if found := self._explained.get(cell.source, {}).get((episode, step)):
            more["explained"] = [self._explanation(place, one) for one in found]
        numbers = [("along", 1), ("gap", 1), ("confidence", 3), ("mutual_information", 3)]
        values = [round(value, digits) if isfinite(value := float(event[key])) else None for key, digits in numbers]
        return [place, at, step, kind, cause, *values, more]

    def _keep_frames(self, place: int, episode: int, step: int, failure: bool) -> Iterator[int]:
        run = self._surveys[place].evidence.run
        if run is None or self._room["frames"] <= 0:
            return
        for near in (step + offset for offset in SHOWN[failure]):
            key = f"{place}/{episode}/{near}"
            if key not in self._frames and (view := run.view(episode, near)) is not None:
                self._frames[key] = jpeg(view)
                self._room["frames"] -= len(self._frames[key])
            if key in self._frames:
                yield near

    def _explanation(self, place: int, found: FrameExplanation) -> dict[str, Any]:
        run, pictures = self._surveys[place].evidence.run, []
        if run and self._room["overlays"] > 0:
            pictures = [(text, jpeg(image)) for text, image in overlays(found, run.view(found.episode, found.step))]
        self._room["overlays"] -= len(found.statement) + sum(len(uri) for _, uri in pictures)
        return {"method": found.method, "statement": found.statement, "pictures": pictures}


def _outcome(outcome: str, driven: bool, known: bool) -> str:
    if not driven:
        return "replayed"
    return "safe" if outcome == "timeout" and not known else outcome.replace("_", " ")


def _packed(name: str, values: NDArray[Any], lines: list[list[Any]]) -> dict[str, Any]:
    """One byte a point, on a scale that takes in the thresholds."""
    known = np.isfinite(values)
    ends = [0.0, float(values[known].min()), float(values[known].max()), *(value for value, _ in lines)]
    low, high = (0, UNKNOWN - 1) if name == "warning" else (min(ends), max(*ends, min(ends) + 1e-3))
    scaled = np.where(known, np.rint((values - low) / (high - low) * (UNKNOWN - 1)), UNKNOWN).astype(np.uint8)
    return {"low": low, "high": high, "lines": lines, "bytes": b64encode(scaled.tobytes()).decode()}
