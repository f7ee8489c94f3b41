"""Stepping through a logged run."""

from math import nan, radians

import numpy as np

from ...camera import DEFAULT_CAMERA, Camera
from ...controllers.cells import box_at
from ...errors import SteerwatchError
from ...rules import Level
from ...scenarios.geometry import Pose
from ..analysis.events import rises
from ..judgement import Judgement, warned_region
from ..monitor import Monitor
from ..policy import ACTIONS
from ..run import Run
from ..signals.measures import UNMEASURED

HELD = 10  # steps for which a kept frame stands in for those after it


class Playback:
    """Starts at the first step of `episode`, or of the run."""

    def __init__(self, run: Run, episode: int | None = None) -> None:
        self.run = run
        self.episodes = [row[0] for row in run.episode_rows()]
        if not self.episodes:
            raise SteerwatchError(f"{run.folder} holds no episode yet. Give another run.")
        self._monitors: dict[str, Monitor] = {}
        self._load(self.episodes[0] if episode is None else episode)

    def _load(self, episode: int) -> None:
        number, _ = self.run.key(episode)
        self.episode = episode
        self.step = 0
        self.cell = self.run.cells[number]
        self.rows = self.run.rows(episode)
        self._poses = np.array(self.run.actor_poses(episode)[1], np.float64).reshape(-1, 5)
        self._kept = np.array([-HELD - 1, *(step for _, step in self.run.kept(episode))])
        if self.cell.model and self.cell.model not in self._monitors:
            model = self.run.model(number)
            if not model.imported or model.imported.networks:  # a run cannot keep a function
                self._monitors[self.cell.model] = Monitor(model, samples=self.cell.samples, policy=(), acting=False)

    def move(self, steps: int) -> bool:
        """Within the episode. False at its end."""
        before = self.step
        self.step = min(max(self.step + steps, 0), len(self.rows) - 1)
        return self.step != before

    def change_episode(self, by: int) -> bool:
        place = self.episodes.index(self.episode) + by
        exists = 0 <= place < len(self.episodes)
        if exists:
            self._load(self.episodes[place])
        return exists

    def seek_warning(self, direction: int) -> bool:
        """To the next (1) or last (-1) step where a warning rises, in this episode or another."""
        for episode in self.episodes[self.episodes.index(self.episode) :: direction]:
            steps = rises(self.run.rows(episode)["warning"], [0])[::direction]
            if episode == self.episode:
                steps = steps[direction * (steps - self.step) > 0]
            if len(steps):
                self._load(episode)
                self.step = int(steps[0])
                return True
        return False

    @property
    def pose(self) -> Pose:
        row = self.rows[self.step]
        return Pose(float(row["x"]), float(row["y"]), radians(row["yaw"]))

    @property
    def camera(self) -> Camera:
        """The one that the frames are of."""
        monitor = self._monitors.get(self.cell.model)
        return monitor.camera if monitor else DEFAULT_CAMERA

    @property
    def obstacles(self) -> list[Pose]:
        now = self._poses[self._poses[:, 1] <= self.step].tolist()
        return list({actor: Pose(x, y, radians(yaw)) for actor, _, x, y, yaw in now}.values())

    @property
    def shown(self) -> int | None:
        """The step whose frame stands for this one, if any does."""
        kept = int(self._kept[np.searchsorted(self._kept, self.step, "right") - 1])
        return kept if self.step - kept <= HELD else None

    def signals(self, step: int) -> dict[str, float]:
        return {name: float(self.rows[name][step]) for name in self.run.signals}

    def judgement(self) -> Judgement:
        """As logged. The steering distribution and the path are not in the log, so they come afresh from the frame."""
        row = self.rows[self.step]
        view = None if self.shown is None else self.run.view(self.episode, self.shown)
        signals = self.signals(self.step)
        measures = UNMEASURED._replace(
            confidence=signals.get("confidence", nan),
            mutual_information=signals.get("mutual_information", nan),
            entropy=float(row["entropy"]),
            variation_ratio=float(row["variation_ratio"]),
        )
        frame = path = None
        monitor = self._monitors.get(self.cell.model)
        if view is not None and monitor:
            fresh = monitor.judge(view)
            decision = round(float(monitor.classes.position(row["steering"])))
            measures = measures._replace(decision=decision, distribution=fresh.measures.distribution)
            frame = fresh.frame
            path = fresh.path
        box = box_at(int(row["obstacle_row"]), int(row["obstacle_column"]))
        cause = self.run.codes["cause"][row["cause"]]
        level = Level(int(row["warning"]))
        logged = dict(zip(self.rows.dtype.names or (), row.tolist(), strict=True))
        return Judgement(
            steering=float(row["steering"]),
            mean_steering=float(row["mean_steering"]),
            level=level,
            cause=cause,
            speed_factor=ACTIONS[level].speed,
            measures=measures,
            signals=signals,
            box=box,
            where=warned_region(self.run.signals.get(cause), box),
            view=view,
            frame=frame,
            distance=logged.get("distance", nan),
            distance_deviation=logged.get("distance_deviation", nan),
            closing_speed=logged.get("closing_speed", nan),
            path=path,
        )
