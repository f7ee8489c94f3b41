"""Explanations as they are kept with a run. Each is one transaction, so an interruption loses at most one."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, computed_field, model_validator

from ...camera import Box
from ...controllers.preprocessing import FRAME, VIEW
from ...errors import SteerwatchError
from ...settings import Settings, checked
from ..concepts.results import Applied
from ..estimates import ProbabilityEstimate

STORE_FILE = "explanations.sqlite"
SCHEMA = """CREATE TABLE IF NOT EXISTS explanations (
    episode INTEGER, step INTEGER, question TEXT, answer TEXT, UNIQUE (episode, step, question)
)"""
SIDES = "left", "straight", "right"
REVISION = 3
"""Raised when answers change their meaning. Older ones still open, but are worked out again when they are asked for."""
Method = Literal["ore", "b-ore", "robustness", "lrp", "ig", "shap"]
Region = tuple[int, int, int, int]  # top, left, bottom, right, in the frame's pixels; the last two are outside it
Radius = Annotated[float, Field(gt=0, le=1)] | Literal["least"] | None  # of full brightness
Fill = Literal["beside", "empty road"]
STEERING = "steering"


def patch_numbers(patch: int) -> NDArray[np.int64]:
    """The feature of each pixel: patches are numbered row by row from the top left."""
    rows, columns = np.indices(FRAME) // patch
    return rows * (columns.max() + 1) + columns


class ExplainConfig(Settings):
    """How to explain a frame. Its JSON is the key of stored explanations, so a new field stays out of it by default."""

    about: Literal["steering", "warning"] = Field(default=STEERING, exclude_if=lambda about: about == STEERING)
    method: Method = "ore"
    patch: int = Field(default=8, ge=1, le=32)
    eps: Radius = None
    region: Region | None = None
    include: tuple[int, ...] = ()
    exclude: tuple[int, ...] = ()
    samples: int | None = Field(default=None, ge=1, le=50_000)
    timeout: float | None = Field(default=None, ge=0)
    seed: int = 0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.region:
            top, left, bottom, right = self.region
            if not (0 <= top < bottom <= FRAME[0] and 0 <= left < right <= FRAME[1]):
                raise ValueError(f"a region is top,left,bottom,right within {FRAME[0]} rows and {FRAME[1]} columns")
            if self.method not in ("ore", "robustness"):
                raise ValueError("a region needs the method ore or robustness")
        if (self.include or self.exclude) and self.method != "ore":
            raise ValueError("include and exclude need the method ore")
        if self.about == "warning" and (self.method != "ore" or self.region or self.include or self.exclude):
            raise ValueError("a method, a region, include and exclude are for the steering, not for a warning")
        return self


class Counterfactual(Settings):
    """A box whose replacement by ordinary road clears a warning. It was found by search, and a smaller may exist."""

    region: Box
    fill: Fill
    signal: str
    before: float  # its value, like the next
    after: float


class DecisionSummary(Settings):
    """The B-ORE of the posterior samples that make one decision."""

    decision: int
    steering: float  # degrees, positive to the right
    samples: int
    optimal_samples: int
    explanation: tuple[int, ...]  # the B-ORCE, the least uncertain feature first
    probability: ProbabilityEstimate
    robust: ProbabilityEstimate
    feature_probability: tuple[float, ...]
    feature_uncertainty: tuple[float, ...]
    aeu: float
    meu: float
    mutual_information: tuple[tuple[int, int, float], ...]  # the strongest pairs
    unbroken_probability: tuple[float, ...] = ()  # like `feature_probability`, of sets that are found, not proved


class FrameExplanation(Settings):
    episode: int = 0
    step: int = 0
    about: str = STEERING  # or the cause of a warning
    method: Method
    statement: str  # what was proved, in words
    sentence: str = ""  # why the warning rose, plainly
    rule: str | None = None  # of the warning's theory, that applied
    top: int = Field(default=0, ge=0, lt=VIEW[0])  # rows of a view that lie above the frame
    bottom: int = Field(default=0, ge=0, lt=VIEW[0])  # and below it
    patch: int = Field(ge=1)
    features: int
    eps: float
    decision: int
    steering: float  # degrees, positive to the right
    member: int | None = None  # of the model, whose network an ORE is about
    sample: int | None = None  # which posterior sample was explained; None for a mean network
    explanation: tuple[int, ...]
    cost: float
    unbroken: tuple[int, ...] | None = None  # an ORE's cheapest set that no attack broke, which may not be proved
    lower_bound: float = 0.0
    optimal: bool = False
    proved: bool = False  # whether `explanation` was proved robust; in a B-ORE, for every sample with the decision
    seconds: float = 0.0
    asked_region: Region | None = None
    sways: bool | None = None  # whether that alone can change the decision; None if undecided or not asked
    probability: float | None = None
    interval: tuple[float, float] | None = None
    decisions: tuple[DecisionSummary, ...] = ()
    scores: dict[str, Any] = Field(default_factory=dict)
    sides: tuple[tuple[float, float], ...] = ()  # between which the samples are split: degrees, and their share
    counterfactual: Counterfactual | None = None
    revision: int = 1

    @model_validator(mode="before")
    @classmethod
    def _without_boxes(cls, values: Any) -> Any:
        """Those follow from the rest. An answer without an `asked_region` is older, and has that there."""
        if not isinstance(values, dict) or "region" not in values:
            return values
        others = {key: value for key, value in values.items() if key != "region"}
        return {"asked_region": values["region"]} | others

    @computed_field
    @property
    def region(self) -> tuple[Box, ...]:
        """The explanation as boxes of the camera's image."""
        rows = (self.top + np.arange(FRAME[0] + 1) * (VIEW[0] - self.top - self.bottom) / FRAME[0]) / VIEW[0]
        spans: dict[tuple[int, int], list[list[int]]] = defaultdict(list)  # rows, by their columns
        for row, line in enumerate(self.mask()):
            for left, right in np.flatnonzero(np.diff(line, prepend=False, append=False)).reshape(-1, 2).tolist():
                own = spans[left, right]
                if not own or own[-1][1] < row:
                    own.append([row, row])
                own[-1][1] += 1
        return tuple(
            (left / FRAME[1], rows.item(top), right / FRAME[1], rows.item(bottom))
            for (left, right), own in spans.items()
            for top, bottom in own
        )

    def with_rule(self, applied: Applied | None) -> Self:
        """Theories are stored apart, and may be found before or after."""
        if not (self.sentence and applied and applied.rule):
            return self
        sentence = f"{self.sentence.removesuffix('.')} (by the rule {applied.rule.text})."
        return self.model_copy(update={"rule": applied.rule.text, "sentence": sentence})

    def picture(self, values: ArrayLike) -> NDArray[Any]:
        """One value a feature, spread over the frame's 48x64 pixels."""
        return np.asarray(values)[patch_numbers(self.patch)]

    def mask(self, features: Iterable[int] | None = None) -> NDArray[np.bool_]:
        """The pixels of the explanation, or of other features."""
        return np.isin(patch_numbers(self.patch), list(self.explanation if features is None else features))


def side_of(steering: float) -> str:
    return SIDES[int(np.sign(steering)) + 1]


def decision_maps(explanations: Iterable[FrameExplanation]) -> dict[str, NDArray[np.float64]]:
    """For left, straight and right: how often each pixel is part of a proved explanation of that decision."""
    pictures = defaultdict(list)
    weights = defaultdict(list)
    for found in explanations:
        for part in found.decisions:
            pictures[side_of(part.steering)].append(found.picture(part.feature_probability))
            weights[side_of(part.steering)].append(part.samples / sum(own.samples for own in found.decisions))
        if found.about == STEERING and found.method == "ore" and found.proved:
            pictures[side_of(found.steering)].append(found.mask())
            weights[side_of(found.steering)].append(1.0)
    return {side: np.average(pictures[side], 0, weights[side]) for side in SIDES if side in pictures}


def stored_explanations(run: Path | str, config: ExplainConfig | None = None) -> list[FrameExplanation]:
    """What is stored with a run, or only what one configuration gave, by episode and step, the newest last."""
    path = Path(run) / STORE_FILE
    if not path.is_file() or not _execute(path, "SELECT 1 FROM sqlite_master"):
        return []
    rows = _execute(path, "SELECT question, answer FROM explanations ORDER BY episode, step, rowid")
    wanted = config and config.model_dump_json()
    try:
        return [checked(FrameExplanation, json.loads(text), path) for asked, text in rows if wanted in (None, asked)]
    except ValueError as error:
        raise SteerwatchError(f"{path} is damaged ({error}). Remove it and explain the run again.") from None


def store(run: Path, config: ExplainConfig, found: FrameExplanation) -> None:
    row = found.episode, found.step, config.model_dump_json(), found.model_dump_json()
    _execute(run / STORE_FILE, SCHEMA)
    _execute(run / STORE_FILE, "INSERT OR REPLACE INTO explanations VALUES (?, ?, ?, ?)", row)


def _execute(path: Path, statement: str, values: tuple[Any, ...] = ()) -> list[Any]:
    try:
        with closing(sqlite3.connect(path, timeout=30)) as database, database:
            database.execute("PRAGMA trusted_schema = OFF")
            return database.execute(statement, values).fetchall()
    except sqlite3.Error as error:
        raise SteerwatchError(
            f"Cannot use {path}: {error}. Check that the run is writable and the disk not full, or remove that file."
        ) from None
