"""A run as MCAP for Foxglove: images, poses and signals on one clock, with episodes one after another.

Foxglove's axes are right-handed, so y and yaw have the opposite sign to the log's.
"""

from collections.abc import Sequence
from contextlib import closing
from math import cos, isfinite, radians, sin
from pathlib import Path
from typing import Any

import foxglove
from foxglove import channels, messages

from ..files import new_file
from ..progress import Progress
from ..scenarios.simulator import CAR_LENGTH, CAR_WIDTH
from .run import Run

SECOND = 10**9
CAR_HEIGHT = 1.5
CAR, OTHERS, ROUTE = (0.2, 0.5, 1.0), (1.0, 0.6, 0.1), (0.6, 0.6, 0.6)  # colours


def write_mcap(run: Run, episodes: Sequence[int], out: Path, progress: Progress) -> int:
    """Gives the number of steps."""
    context = foxglove.Context()
    topics = _Topics(run, context)
    with new_file(out), closing(foxglove.open_mcap(out, allow_overwrite=True, context=context)):
        for done, episode in enumerate(episodes, 1):
            topics.write(episode)
            progress("Writing episodes", done, len(episodes))
    return topics.steps


class _Topics:
    def __init__(self, run: Run, context: foxglove.Context) -> None:
        self._run = run
        self._start = 0
        self.steps = 0
        kinds = {column.name: {"type": "string" if column.name in run.codes else "number"} for column in run.schema}
        self._signals = foxglove.Channel("/signals", schema={"type": "object", "properties": kinds}, context=context)
        self._camera = channels.CompressedImageChannel("/camera", context=context)
        self._pose = channels.PoseInFrameChannel("/pose", context=context)
        self._transform = channels.FrameTransformChannel("/tf", context=context)
        self._scene = channels.SceneUpdateChannel("/scene", context=context)

    def write(self, episode: int) -> None:
        run = self._run
        rows = run.rows(episode)
        actors, poses = run.actor_poses(episode)
        sizes = {actor: size for actor, _, *size in actors}
        moves = sorted(poses, key=lambda pose: -pose[1])
        placed = {}
        views = run.pngs(episode)
        view = next(views, None)
        now = self._start
        for values in rows.tolist():
            row = dict(zip(rows.dtype.names or (), values, strict=True))
            now = self._start + round(SECOND * row["time"])
            known = {name: value for name, value in row.items() if isfinite(value)}
            self._signals.log(known | {name: names[row[name]] for name, names in run.codes.items()}, log_time=now)
            if view and view[0] == row["step"]:
                image = messages.CompressedImage(timestamp=_stamp(now), frame_id="car", data=view[1], format="png")
                self._camera.log(image, log_time=now)
                view = next(views, None)
            while moves and moves[-1][1] <= row["step"]:
                actor, _, *where = moves.pop()
                placed[actor] = where
            if "x" in known:
                route = () if row["step"] else run.cells[run.key(episode)[0]].route
                self._place(now, row, [_cube(pose, sizes[actor], OTHERS) for actor, pose in placed.items()], route)
        self.steps += len(rows)
        self._start = now + SECOND

    def _place(self, now: int, row: dict[str, Any], others: list[messages.CubePrimitive], route: Sequence[Any]) -> None:
        stamp = _stamp(now)
        where = row["x"], row["y"], row["yaw"]
        position, orientation = _right_handed(*where)
        pose = messages.Pose(position=position, orientation=orientation)
        self._pose.log(messages.PoseInFrame(timestamp=stamp, frame_id="world", pose=pose), log_time=now)
        transform = messages.FrameTransform(
            timestamp=stamp, parent_frame_id="world", child_frame_id="car", translation=position, rotation=orientation
        )
        self._transform.log(transform, log_time=now)
        cubes = [_cube(where, (CAR_LENGTH, CAR_WIDTH, CAR_HEIGHT), CAR), *others]
        entities = [messages.SceneEntity(timestamp=stamp, frame_id="world", id="actors", cubes=cubes)]
        if route:
            points = [messages.Point3(x=x, y=-y) for x, y in route]
            pose = messages.Pose(position=messages.Vector3(), orientation=messages.Quaternion(w=1))
            line = messages.LinePrimitive(pose=pose, thickness=0.2, points=points, color=_colour(ROUTE))
            entities.append(messages.SceneEntity(timestamp=stamp, frame_id="world", id="route", lines=[line]))
        self._scene.log(messages.SceneUpdate(entities=entities), log_time=now)


def _stamp(nanoseconds: int) -> messages.Timestamp:
    return messages.Timestamp(*divmod(nanoseconds, SECOND))


def _colour(rgb: tuple[float, float, float]) -> messages.Color:
    return messages.Color(r=rgb[0], g=rgb[1], b=rgb[2], a=1)


def _right_handed(x: float, y: float, yaw: float, z: float = 0) -> tuple[messages.Vector3, messages.Quaternion]:
    half = radians(-yaw) / 2
    return messages.Vector3(x=x, y=-y, z=z), messages.Quaternion(z=sin(half), w=cos(half))


def _cube(where: Sequence[float], size: Sequence[float], rgb: tuple[float, float, float]) -> messages.CubePrimitive:
    x, y, yaw = where
    length, width, height = size
    position, orientation = _right_handed(x, y, yaw, height / 2)
    pose = messages.Pose(position=position, orientation=orientation)
    return messages.CubePrimitive(pose=pose, size=messages.Vector3(x=length, y=width, z=height), color=_colour(rgb))
