"""The frames of some runs, with what the network did on each and what was true."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import itemgetter

import numpy as np
import pandas as pd

from ...camera import Pixels
from ...controllers.model import Model
from ...errors import SteerwatchError
from ...monitor.analysis.reference import right_steering
from ...monitor.faults import FAULTS
from ...monitor.logformat import Cell
from ...monitor.run import Run
from .labels import simulator_labels
from .table import FrameLabels

MAX_FRAMES = 1_000_000  # with a stored image
BATCH = 48


@dataclass(frozen=True)
class Frames:
    """`facts` has a row a frame: run, episode, step, drive, steering, right_steering, speed, cause and fault, and for
    each signal with a rule whether it is `past` its threshold.

    Steering, cause and those are missing where the model did not watch. `labels` has a column for each concept.
    """

    runs: Sequence[Run]
    facts: pd.DataFrame
    labels: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    def views(self, rows: np.ndarray) -> Iterator[list[Pixels]]:
        """The images of these rows, which are in order, in batches."""
        views = self._each_view(rows)
        while batch := list(islice(views, BATCH)):
            yield list(batch)

    def _each_view(self, rows: np.ndarray) -> Iterator[Pixels]:
        places = self.facts[["run", "episode", "step"]].to_numpy()[rows].tolist()
        for (run, episode), group in groupby(places, itemgetter(0, 1)):
            steps = {step for _, _, step in group}
            if 4 * len(steps) < max(steps):  # quicker than decoding all to keep a few
                views = (self.runs[run].view(episode, step) for step in sorted(steps))
                yield from (view for view in views if view is not None)
            else:
                yield from (view for step, view in self.runs[run].views(episode) if step in steps)


def simulator_of(run: Run) -> str:
    return run.settings.get("simulator", {}).get("name") or run.settings.get("origin", {}).get("simulator", "recording")


def gather(runs: Sequence[Run], model: Model, own: FrameLabels | None = None) -> Frames:
    kept = [run.kept() for run in runs]
    total = sum(map(len, kept))
    if not 0 < total <= MAX_FRAMES:
        raise SteerwatchError(
            f"These runs hold {total:,} images, and theories need 1 to {MAX_FRAMES:,}. "
            + ("Give fewer runs." if total else "Give runs made by drive, collect or replay.")
        )
    facts = []
    labels = []
    drives = {}
    for number, (run, places) in enumerate(zip(runs, kept, strict=True)):
        for episode, group in groupby(places, itemgetter(0)):
            steps = np.array([step for _, step in group])
            cell_number, seed = run.key(episode)
            cell = run.cells[cell_number]
            every_row = run.rows(episode)[: steps.max() + 1]
            rows = every_row[steps]
            watched = cell.model == model.digest
            steered = watched & (np.array(run.codes["driver"])[rows["driver"]] == "network")
            causes = np.array(run.codes["cause"])[rows["cause"]]
            # The same drive given twice must not end up on both sides of the split.
            identity = cell.name, cell.weather, seed, 0 if cell.scenario else episode
            columns = {
                "run": number,
                "episode": episode,
                "step": steps,
                "drive": drives.setdefault(identity, len(drives)),
                "steering": np.where(steered, rows["steering"], np.nan),
                "right_steering": right_steering(cell, seed, every_row)[steps],
                "speed": rows["speed"],
                **(_past_thresholds(run, cell, rows) if watched else {}),
                "cause": causes if watched else None,
                "fault": np.isin(causes, list(FAULTS)),
            }
            facts.append(pd.DataFrame(columns))
            concepts = simulator_labels(cell, rows, run.actors(episode), run.codes["weather"])
            labels.append(pd.DataFrame(concepts, index=range(len(steps))))
    frames = Frames(runs, pd.concat(facts, ignore_index=True), pd.concat(labels, ignore_index=True))
    logged = sum(sum(run.episodes()["steps"]) for run in runs)
    if total < logged:
        frames.notes.append(f"Only {total:,} of {logged:,} steps have a stored image; the theories are about those.")
    if own:
        _add_labels(frames, own)
    if frames.labels.columns.empty:
        raise SteerwatchError(
            "These runs have no simulator state to take concepts from. Label some frames and pass --labels TABLE.csv."
        )
    return _without_faults(frames)


def past(signal: str) -> str:
    """The name of its column of facts."""
    return f"past {signal}"


def _past_thresholds(run: Run, cell: Cell, rows: np.ndarray) -> dict[str, np.ndarray]:
    found: dict[str, np.ndarray] = {}
    for rule in cell.rules:
        is_past = run.signals[rule.signal].worse * (rows[rule.signal] - rule.threshold) >= 0
        found[past(rule.signal)] = np.maximum(found.get(past(rule.signal), 0.0), is_past)
    return found


def _without_faults(frames: Frames) -> Frames:
    """Under a fault the image need not show what was true, and the steering may be an earlier frame's."""
    sound = ~frames.facts["fault"].to_numpy(bool)
    if not sound.any():
        raise SteerwatchError(
            "Every stored image was taken under a fault of the camera or controller. Give other runs."
        )
    if not sound.all():
        frames.notes.append(f"{(~sound).sum():,} images taken under a fault of the camera or controller were left out.")
    facts, labels = (table[sound].reset_index(drop=True) for table in (frames.facts, frames.labels))
    return Frames(frames.runs, pd.DataFrame(facts), pd.DataFrame(labels), frames.notes)


def _add_labels(frames: Frames, own: FrameLabels) -> None:
    """A user's concept replaces the simulator's of the same name."""
    places = map(tuple, frames.facts[["run", "episode", "step"]].to_numpy().tolist())
    rows = np.array([own.rows.get(place, -1) for place in places])
    if (rows < 0).all():
        raise SteerwatchError(
            "No row of the labels matches a stored image. `steerwatch export` lists a run's episodes and steps."
        )
    frames.notes.extend(own.notes)
    unmatched = len(own.rows) - (rows >= 0).sum()
    if unmatched:
        frames.notes.append(f"{unmatched:,} rows of the labels match no stored image.")
    for name, values in own.concepts.items():
        frames.labels[name] = np.where(rows >= 0, values[rows], np.nan)
