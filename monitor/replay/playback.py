"""A logged run as a tape that can be stepped through."""

from math import radians

import numpy as np

from ...clock import RATE
from ...controllers.obstacle_detector import box_at
from ...errors import SteerwatchError
from ...rules import Level
from ...scenarios.geometry import Pose
from ..analysis.events import rises
from ..judgement import Judgement, warned_region
from ..logformat import INFOS
from ..monitor import Monitor
from ..run import Run
from ..signals.measures import UNMEASURED

HELD = 10  # steps for which a kept frame stands in for those after it


class Playback:
    """Starts at the first step of `episode`, or of the run."""

    def __init__(self, run: Run, episode: int | None = None) -> None:
        self.run, self.episodes = run, [row[0] for row in run.episode_rows()]
        if not self.episodes:
            raise SteerwatchError(f"{run.folder} holds no episode yet. Give another run.")
        self.fps: float = run.settings.get("fps", RATE)
        self._monitors: dict[str, Monitor] = {}
        self._load(self.episodes[0] if episode is None else episode)

    def _load(self, episode: int) -> None:
        number, _ = self.run.key(episode)
        self.episode, self.step, self.cell = episode, 0, self.run.cells[number]
        self.rows = self.run.rows(episode)
        self._kept = np.array([-HELD - 1, *(step for _, step in self.run.kept(episode))])
        if self.cell.model and self.cell.model not in self._monitors:
            model = self.run.model(number)
            self._monitors[self.cell.model] = Monitor(model, samples=self.cell.samples, policy=(), acting=False)

    def move(self, steps: int) -> bool:
        """Within the episode. False at its end."""
        before, self.step = self.step, min(max(self.step + steps, 0), len(self.rows) - 1)
        return self.step != before

    def change_episode(self, by: int) -> bool:
        if 0 <= (place := self.episodes.index(self.episode) + by) < len(self.episodes):
            self._load(self.episodes[place])
            return True
        return False

    def seek_warning(self, direction: int) -> bool:
        """To the next (1) or last (-1) step where a warning rises, in this episode or another."""
        for episode in self.episodes[self.episodes.index(self.episode) :: direction]:
            steps = rises(self.run.rows(episode)["warning"], np.zeros(1, np.int64))[::direction]
            if len(steps := steps[direction * (steps - self.step) > 0] if episode == self.episode else steps):
                self._load(episode)
                self.step = int(steps[0])
                return True
        return False

    @property
    def pose(self) -> Pose:
        row = self.rows[self.step]
        return Pose(float(row["x"]), float(row["y"]), radians(row["yaw"]))

    @property
    def shown(self) -> int | None:
        """The step whose frame stands for this one, if any does."""
        kept = int(self._kept[np.searchsorted(self._kept, self.step, "right") - 1])
        return kept if self.step - kept <= HELD else None

    def judgement(self) -> Judgement:
        """As logged. The steering distribution is not in the log, so it is drawn afresh from the kept frame."""
        row, shown = self.rows[self.step], self.shown
        view = None if shown is None else self.run.view(self.episode, shown)
        measures, frame = UNMEASURED, None
        if view is not None and (monitor := self._monitors.get(self.cell.model)):
            fresh = monitor.judge(view)
            decision = round(float(monitor.classes.position(row["steering"])))
            measures, frame = fresh.measures._replace(decision=decision), fresh.frame
        measures = measures._replace(**{name: float(row[name]) for name in measures._fields[1:5]})
        box = box_at(int(row["obstacle_row"]), int(row["obstacle_column"]))
        signals = {name: float(row[name]) for name in INFOS}
        level, cause = Level(int(row["warning"])), self.run.settings["codes"]["cause"][row["cause"]]
        return Judgement(
            float(row["steering"]),
            float(row["mean_steering"]),
            level,
            cause,
            measures,
            signals,
            box,
            warned_region(INFOS.get(cause), box),
            view,
            frame,
        )
