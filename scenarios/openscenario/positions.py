"""A file's positions as poses in CARLA's frame.

In the standard's frame y, headings and offsets are to the left. A file whose description begins "CARLA:" has them
to the right.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import pi

from ..geometry import Pose
from ..route import Route
from .document import Node
from .roads import Roads

SPARE = 10  # metres of lane beyond what is needed


@dataclass(frozen=True)
class Positions:
    roads: Roads
    right: int  # the file's sign of that side
    start_of: Callable[[str, Node], Pose]  # an entity's

    def pose(self, position: Node) -> Pose:
        node = position.one("WorldPosition", "RoadPosition", "LanePosition", *self._relative)
        if node.tag == "WorldPosition":
            return Pose(node.number("x"), self.right * node.number("y"), self.right * node.number("h", 0))
        if node.tag in self._relative:
            pose = self._beside(node, self.start_of(node.text("entityRef"), node))
        else:
            pose = self._on_road(node)
        if turned := node.maybe("Orientation"):
            is_absolute = turned.word("type", ("relative", "absolute"), "relative") == "absolute"
            pose = pose._replace(yaw=self.right * turned.number("h", 0) + (0 if is_absolute else pose.yaw))
        return pose

    def fixed(self, position: Node) -> Pose:
        """Once the story has begun, nothing is still where it started."""
        for node in position.each(*self._relative):
            node.refuse(f"{node.tag} outside Init")
        return self.pose(position)

    _relative = "RelativeRoadPosition", "RelativeLanePosition", "RelativeObjectPosition", "RelativeWorldPosition"

    def _on_road(self, node: Node) -> Pose:
        road = int(node.number("roadId"))
        lane = int(node.number("laneId")) if node.tag == "LanePosition" else 0
        pose = self.roads.pose(road, lane, node.number("s"))
        if pose is None:
            node.fail(f"{self.roads.town.name} has no road {road}{f' with a lane {lane}' * bool(lane)} at that `s`")
        aside = self.right * (node.number("offset", 0) if lane else node.number("t"))
        if lane:
            return pose.moved(0, aside * self._way(pose))
        pose = pose.moved(0, aside)
        backwards = pose._replace(yaw=pose.yaw + pi)  # it faces the way that its lane is driven
        is_backwards = self.roads.place(backwards) is not None and not self.roads.lane(pose)[1]
        return backwards if is_backwards else pose

    def _way(self, pose: Pose) -> int:
        """The standard measures along the road, whichever way a lane runs, and ScenarioRunner along the lane."""
        return 1 if self.right > 0 or self.roads.lane(pose)[1] else -1

    def _beside(self, node: Node, origin: Pose) -> Pose:
        if node.tag == "RelativeObjectPosition":
            return origin.moved(node.number("dx"), self.right * node.number("dy"))
        if node.tag == "RelativeWorldPosition":
            return Pose(origin.x + node.number("dx"), origin.y + self.right * node.number("dy"), origin.yaw)
        place = self.roads.place(origin)
        if place is None:
            node.fail(f"{node.text('entityRef')} is in no lane that runs its way, so {node.tag} has no meaning")
        way = self._way(origin)
        ahead = way * node.number("ds")
        town = self.roads.town
        path = self.roads.onwards(place, max(ahead, 0) + SPARE, may_turn=True)
        if len(path) < max(ahead, 2):
            node.fail(f"the lane ends within {ahead:g} m of {node.text('entityRef')}")
        lane = Route.through(town.waypoints(path, every=2))
        along, offset = lane.locate(origin.x, origin.y, 0)
        if node.tag == "RelativeRoadPosition":
            return lane.pose(along + ahead, offset + way * self.right * node.number("dt"))
        aside = self.right * node.number("offset", 0) - node.number("dLane") * town.width.item(place)
        return lane.pose(along + ahead, way * aside)
