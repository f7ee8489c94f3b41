"""The benchmark's figures for some cells. docs/benchmark.md defines each. One is None where no cell can give it."""

from typing import Self

from ...scenarios.scenario import Group
from ...settings import Settings
from .reliability import Reliability


class Rate(Settings):
    rate: float
    count: int
    of: int

    @classmethod
    def among(cls, count: int, of: int) -> Self | None:
        return cls(rate=count / of, count=count, of=of) if of else None


class Rescue(Settings):
    """With the monitor on, in the cells where the car alone is safe less than half of the time."""

    cells: int
    safety: Rate
    completion: Rate
    worst_cell: str
    worst_safety: float


class Ablation(Settings):
    signal: str
    recall: tuple[float | None, ...]  # alone, at 1, 2 and 3 s ahead
    mean_f3: float | None  # alone
    mean_f3_without: float | None  # of all the others together
    false_alarms_per_hour: float | None


class Scores(Settings):
    safety_alone: Rate | None
    safety: Rate | None  # with the monitor on, like the next two
    completion: Rate | None
    stopped: Rate | None
    failures: int  # of the car alone
    foreseeable: tuple[int, ...]  # those whose cause had begun 1, 2 and 3 s before
    recall: tuple[float | None, ...]  # of those, by any warning
    uncertainty_recall: Rate | None
    mean_f3: float | None
    plain_mean_f3: float | None
    strict_mean_f3: float | None
    rescue: Rescue | None
    needless_stops: Rate | None
    ordinary_warned: Rate | None  # by the signals of the driver's own uncertainty and departure
    ordinary_warned_by_any: Rate | None
    calibration: Reliability | None
    ablation: tuple[Ablation, ...]


class FamilyScores(Scores):
    family: str
    group: Group
    held_out: bool


class Benchmark(Settings):
    """One controller's."""

    model: str
    policy: str | None
    simulator: str | None
    weak_drivers: tuple[str, ...]  # the further models whose cells count here
    tuning: Scores | None
    held_out: Scores | None
    all: Scores
    families: tuple[FamilyScores, ...]
