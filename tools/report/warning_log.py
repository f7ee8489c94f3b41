"""The warning log's data, within a size that a browser opens at once."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...clock import RATE
from ...controllers.cells import box_at
from ...explain.concepts.results import Stored
from ...explain.driving.store import FrameExplanation
from ...monitor.analysis.events import Kind
from ...monitor.analysis.signals import shown_signals, signals_of
from ...monitor.analysis.survey import TIMELINE, Survey, timelines
from ...monitor.judgement import warned_region
from ...monitor.logformat import CORE_COLUMNS
from ...monitor.safety.evidence import Evidence
from .advice import rerun_commands
from .pictures import jpeg, overlays

MAX_EVENTS = 20_000
MAX_POINTS = 900  # of one episode's timeline
TIMELINE_BYTES = 3_000_000
FRAME_BYTES = 5_000_000
OVERLAY_BYTES = 2_500_000
BEFORE_FAILURE = (-20, -10, -5, -2, 0)  # the frames shown, in steps from the event
AROUND_EVENT = (-10, -5, 0, 5, 10)
LABELS = {"offset": "Offset", "speed": "Speed", "steering": "Steering", "reference_steering": "Recorded steering"}
UNKNOWN = 255  # in a timeline's bytes

Explained = Mapping[tuple[int, int], list[FrameExplanation]]


class WarningLog:
    """Where not everything fits, cells take turns, and explained frames come first."""

    def __init__(
        self, surveys: Sequence[Survey], explained: Mapping[str, Explained], theories: Mapping[str, Stored]
    ) -> None:
        self._surveys = surveys
        self._explained = explained
        self._theories = theories
        self._frames: dict[str, str] = {}
        self._frame_room = FRAME_BYTES
        self._overlay_room = OVERLAY_BYTES

    def data(self, names: Sequence[str]) -> dict[str, Any]:
        chosen = self._in_turn()
        indices: dict[int, set[int]] = defaultdict(set)
        for place, event in chosen:
            indices[place].add(int(event["index"]))
        series = sum(
            len(own) * (len(signals_of(self._surveys[place].evidence)) + len(TIMELINE))
            for place, own in indices.items()
        )
        points = min(max(TIMELINE_BYTES // max(series, 1), 1), MAX_POINTS)
        order = {place: {index: at for at, index in enumerate(sorted(own))} for place, own in indices.items()}
        rows = [self._row(place, order[place][int(event["index"])], event) for place, event in chosen]
        return {
            "total": sum(len(survey.events) for survey in self._surveys),
            "cells": {place: self._cell(place, names[place], list(own), points) for place, own in order.items()},
            "events": sorted(rows, key=lambda row: row[:4]),
            "frames": self._frames,
        }

    def _in_turn(self) -> list[tuple[int, Any]]:
        """The events that fit, each with its cell's place."""
        keyed = []
        for place, survey in enumerate(self._surveys):
            events = survey.events
            unexplained = np.ones(len(events), np.bool_)
            if explained := self._explained.get(survey.evidence.source):
                episodes = survey.evidence.episodes[events["index"]].tolist()
                unexplained[:] = [key not in explained for key in zip(episodes, events["step"].tolist(), strict=True)]
            # Within a cell, failures and warnings alternate.
            turn = np.zeros(len(events), np.int64)
            for kind in Kind:
                turn[events["kind"] == kind] = np.arange((events["kind"] == kind).sum())
            first = np.lexsort([-events["kind"].astype(int), turn, unexplained])[:MAX_EVENTS]
            keyed += [(bool(unexplained[row]), rank, place, row) for rank, row in enumerate(first.tolist())]
            keyed = sorted(keyed)[:MAX_EVENTS]
        return [(place, self._surveys[place].events[row]) for _, _, place, row in keyed]

    def _cell(self, place: int, name: str, indices: list[int], points: int) -> dict[str, Any]:
        survey = self._surveys[place]
        cell = survey.evidence
        sizes, series = timelines(cell, indices, points)
        alerts = cell.run.alerts if cell.run else {}
        return {
            "name": name,
            "timed": cell.run is not None,
            "rate": cell.run.fps if cell.run else RATE,
            "signals": [[signal.name, signal.label] for signal in shown_signals(cell)],
            "alerts": {cause: alerts[cause] for cause in survey.causes},
            "commands": rerun_commands(cell),
            "episodes": cell.episodes[indices].tolist(),
            "steps": cell.steps[indices].tolist(),
            "outcomes": [_outcome(outcome, cell) for outcome in cell.outcomes[indices].tolist()],
            "points": sizes.tolist(),
            "series": {key: _series(cell, key, values) for key, values in series.items()},
        }

    def _row(self, place: int, at: int, event: Any) -> list[Any]:
        cell = self._surveys[place].evidence
        episode = cell.episodes.item(event["index"])
        step = int(event["step"])
        kind = int(event["kind"])
        cause = cell.run.codes["cause"][event["cause"]] if cell.run else ""
        box = box_at(int(event["obstacle_row"]), int(event["obstacle_column"]))
        stored = self._theories.get(cell.source)
        more: dict[str, Any] = {}
        if cell.run and (region := warned_region(cell.run.signals.get(cause), box)):
            more["region"] = [round(edge, 3) for edge in region]
        if applied := stored and stored.applied(episode, step):
            more["rule"] = [applied.theory.target, applied.rule.text if applied.rule else None]
        if frames := list(self._keep_frames(place, episode, step, kind)):
            more["frames"] = frames
        if found := self._explained.get(cell.source, {}).get((episode, step)):
            more["explained"] = [self._explanation(place, one) for one in found]
        metres = [_rounded(float(event[name]), 1) for name in ("along", "gap")]
        signals = [_rounded(value, 3) for value in event["signals"].tolist()]
        return [place, at, step, kind, cause, *metres, signals, more]

    def _keep_frames(self, place: int, episode: int, step: int, kind: int) -> Iterator[int]:
        run = self._surveys[place].evidence.run
        if run is None or self._frame_room <= 0:
            return
        for offset in BEFORE_FAILURE if kind == Kind.FAILURE else AROUND_EVENT:
            key = f"{place}/{episode}/{step + offset}"
            if key not in self._frames:
                view = run.view(episode, step + offset)
                if view is None:
                    continue
                self._frames[key] = jpeg(view)
                self._frame_room -= len(self._frames[key])
            yield step + offset

    def _explanation(self, place: int, found: FrameExplanation) -> dict[str, Any]:
        run = self._surveys[place].evidence.run
        pictures = []
        if run and self._overlay_room > 0:
            pictures = [(text, jpeg(image)) for text, image in overlays(found, run.view(found.episode, found.step))]
        self._overlay_room -= len(found.statement) + sum(len(uri) for _, uri in pictures)
        return {"method": found.method, "statement": f"{found.sentence} {found.statement}", "pictures": pictures}


def _rounded(value: float, decimals: int) -> float | None:
    return round(value, decimals) if isfinite(value) else None


def _outcome(outcome: str, cell: Evidence) -> str:
    if not cell.driven:
        return "replayed"
    return "safe" if outcome == "timeout" and not cell.knows_completion else outcome.replace("_", " ")


def _series(cell: Evidence, name: str, values: NDArray[Any]) -> dict[str, Any]:
    """One byte a point, on a scale that takes in the thresholds. One without a label gets no plot of its own."""
    lines = [[rule.threshold, int(rule.level)] for rule in cell.cell.rules if rule.signal == name]
    if name == "offset" and cell.driven:
        sides = (1, -1) if cell.run else (1,)  # a file's offsets have no sign
        lines = [[side * cell.half_width, int(Kind.FAILURE)] for side in sides]
    known = np.isfinite(values)
    ends = [0.0, float(values[known].min()), float(values[known].max()), *(value for value, _ in lines)]
    low = min(ends)
    high = UNKNOWN - 1 if name == "warning" else max(*ends, low + 1e-3)
    scaled = np.where(known, np.rint((values - low) / (high - low) * (UNKNOWN - 1)), UNKNOWN).astype(np.uint8)
    signal = signals_of(cell).get(name)
    return {
        "label": signal.label if signal else LABELS.get(name),
        "unit": signal.unit if signal else next(column.unit for column in CORE_COLUMNS if column.name == name),
        "low": low,
        "high": high,
        "lines": lines,
        "bytes": b64encode(scaled.tobytes()).decode(),
    }
