"""From an OpenSCENARIO file to a scenario."""

import logging
from collections.abc import Iterator, Mapping
from functools import cache, partial
from math import degrees, pi
from pathlib import Path
from typing import Any

from ...errors import SteerwatchError
from ...settings import checked
from ..geometry import Pose
from ..route import Route
from ..scenario import Scenario
from .actions import read_action
from .conditions import read_trigger
from .document import Document, Node
from .entities import read_entities
from .environment import read_sky
from .positions import Positions
from .roads import Roads, straight_on

Values = dict[str, Any]

LONGEST = 1000  # metres of the car's route, unless a trigger ends the story sooner
SHORTEST = 20
SPARE = 5  # metres past that
ACTORS_WAY = 1200  # metres, after which an actor goes straight on
WAITING = 60  # seconds that the horizon allows for the story, beside twice the time of the drive
PRIORITIES = {"overwrite": "override", "override": "override", "skip": "skip", "parallel": "parallel"}


def read_openscenario(path: Path, opendrive: Path | None, values: Mapping[str, object]) -> Scenario:
    """`values` replace those of the parameters that the file declares."""
    texts = {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in values.items()}
    document = Document(path, texts)
    written = _Reader(document, opendrive).scenario()
    document.root.require_all_taken()
    return checked(Scenario, {"name": path.stem} | written, path)


@cache
def _tell_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


class _Reader:
    def __init__(self, document: Document, opendrive: Path | None) -> None:
        root = document.root
        self._document = document
        self._board = root.one("Storyboard")
        self._entities = read_entities(root.one("Entities"))
        [self._car] = (name for name, own in self._entities.items() if own.is_car)
        self._town, self._roads = _map(root.one("RoadNetwork"), opendrive)
        self._positions = Positions(self._roads, 1 if document.is_for_carla else -1, self._start_of)
        self._placed: dict[str, Node] = {}  # each entity's Position
        self._starts: dict[str, Pose | None] = {}
        self._scenario: Values = {}
        root.ignore("CatalogLocations")

    def scenario(self) -> Values:
        later = list(self._opening(self._board.one("Init").one("Actions")))
        if unplaced := self._entities.keys() - self._placed.keys():
            self._board.fail(f"Init does not place {min(unplaced)}. Give it a TeleportAction there")
        story = {
            "car": self._car,
            "actors": [self._actor(name) for name in self._entities if name != self._car],
            "opening": [own for private, name in later for own in self._private(private, [name], "Init", True)],
            "acts": [self._act(act) for story in self._board.each("Story") for act in story.each("Act")],
            "stop": read_trigger(self._board.maybe("StopTrigger"), self._positions) or [],
            "latching": self._document.is_for_carla,
        }
        return self._route(story) | self._scenario | {"story": story}

    def _opening(self, actions: Node) -> Iterator[tuple[Node, str]]:
        """Takes the positions and the weather, and gives the other actions with their entities."""
        for action in actions.each("GlobalAction"):
            node = action.one("EnvironmentAction", "EntityAction")
            if node.tag == "EntityAction":
                self._placed[self._entity(node)] = node.one("AddEntityAction").one("Position")
                continue
            weather, fog = read_sky(node)
            self._scenario["weather"] = weather
            if fog:
                self._scenario["impairment"] = {"kind": "fog", "severity": fog, "onset": 0, "ramp": 1e-3}
        for private in actions.each("Private"):
            for action in private.each("PrivateAction"):
                if teleport := action.maybe("TeleportAction"):
                    self._placed[self._entity(private)] = teleport.one("Position")
                else:
                    yield action, self._entity(private)

    def _entity(self, reference: Node) -> str:
        name = reference.text("entityRef")
        if name not in self._entities:
            reference.fail(f"there is no entity named {name}")
        return name

    def _start_of(self, name: str, asking: Node) -> Pose:
        if name not in self._starts:
            if name not in self._placed:
                asking.fail(f"Init places no entity named {name}")
            self._starts[name] = None
            self._starts[name] = self._positions.pose(self._placed[name])
        return self._starts[name] or asking.fail(f"the position of {name} depends on itself")

    def _centre(self, name: str) -> Pose:
        return self._start_of(name, self._board).moved(self._entities[name].ahead)

    def _actor(self, name: str) -> Values:
        entity = self._entities[name]
        start = self._centre(name)
        values = {"name": name, "kind": entity.kind, "size": entity.size, "colour": entity.colour}
        place = self._roads.place(start) if entity.kind in ("car", "van", "cyclist") else None
        path = [] if place is None else self._roads.onwards(place, ACTORS_WAY, may_turn=True)
        if place is None or len(path) < SPARE:
            return values | {"path": straight_on(start, ACTORS_WAY)}
        town = self._roads.town
        points = town.waypoints(path, every=3)  # pyright: ignore[reportArgumentType]
        lane = Route.through(points[:2])
        along, offset = lane.locate(start.x, start.y, 0)
        x, y, yaw = lane.pose(along)
        first = (x, y, degrees(yaw))
        return values | {"path": (first, *points[1:]), "offset": offset, "lane_width": town.width.item(place)}

    def _lanes_to(self, name: str, lane: int) -> int:
        """To the right, from the one in which an actor starts."""
        first, forwards = self._roads.lane(self._centre(name))
        steps = first - lane - (first > 0 > lane) + (first < 0 < lane)  # there is no lane 0
        return steps if forwards else -steps

    def _private(self, private: Node, actors: list[str], name: str, is_opening: bool = False) -> Iterator[Values]:
        for actor in actors:
            action = read_action(private, actor == self._car, self._positions.right, partial(self._lanes_to, actor))
            if action is None:
                continue
            if actor != self._car:
                yield action | {"name": name, "actor": actor}
            elif action["do"] == "side":
                _tell_once(f"{self._document.path}: the network steers {actor}, so a lateral action has no hold on it.")
            elif not is_opening or "other" in action:
                private.refuse(f"A SpeedAction for {actor}, other than an absolute one in Init,")
            elif action["speed"]:
                self._scenario["speed"] = 3.6 * action["speed"]

    def _act(self, act: Node) -> Values:
        events = []
        for group in act.each("ManeuverGroup"):
            _require_once(group)
            actors = group.one("Actors")
            if actors.flag("selectTriggeringEntities"):
                actors.refuse("selectTriggeringEntities")
            names = list(map(self._entity, actors.each("EntityRef")))
            for maneuver in group.each("Maneuver"):
                events += [self._event(event, maneuver.text("name"), names) for event in maneuver.each("Event")]
        start, stop = (read_trigger(act.maybe(tag), self._positions) for tag in ("StartTrigger", "StopTrigger"))
        return {"name": act.text("name"), "start": start, "stop": stop or [], "events": events}

    def _event(self, event: Node, maneuver: str, actors: list[str]) -> Values:
        _require_once(event)
        actions = []
        for action in event.each("Action"):
            node = action.one("PrivateAction", "GlobalAction")
            if node.tag == "PrivateAction":
                actions += self._private(node, actors, action.text("name"))
                continue
            weather, fog = read_sky(node.one("EnvironmentAction"))
            if fog:
                node.refuse("Fog outside Init")
            actions.append({"do": "weather", "name": action.text("name"), "weather": weather})
        return {
            "name": event.text("name"),
            "maneuver": maneuver,
            "priority": PRIORITIES[event.word("priority", PRIORITIES)],
            "start": read_trigger(event.maybe("StartTrigger"), self._positions),
            "actions": actions,
        }

    def _route(self, story: Values) -> Values:
        """Along the car's lane, as far as the story can last."""
        start = self._centre(self._car)
        place = self._roads.place(start)
        if place is None:
            self._placed[self._car].fail(f"{self._car} starts in no lane of {self._roads.town.name} that runs its way")
        stops = story["stop"] or [group for act in story["acts"] for group in act["stop"]]
        ends = [own["value"] for own, *more in stops if not more and own["measure"] == "travelled"]
        path = self._roads.onwards(place, min([LONGEST, *ends]) + SPARE, may_turn=False)
        if len(path) < SHORTEST:
            self._placed[self._car].fail(f"the lane of {self._car} ends within {SHORTEST} m, or goes on only by a turn")
        points = self._roads.town.waypoints(path, every=10)
        lane = Route.through(points)
        along, offset = lane.locate(start.x, start.y, 0)
        heading = degrees((start.yaw - lane.pose(along).yaw + pi) % (2 * pi) - pi)
        speed = self._scenario.get("speed", Scenario.model_fields["speed"].default) / 3.6
        return {
            "route": {"points": points, "town": self._town, "opendrive": self._roads.file},
            "start": {"along": max(along, 0), "offset": offset, "heading": heading},
            "safe_set": {"half_width": max(1.5, abs(offset) + 0.5)},
            "horizon": 2 * lane.length / abs(speed) + WAITING,
        }


def _require_once(node: Node) -> None:
    if node.number("maximumExecutionCount", 1) != 1:
        node.refuse(f"{node.tag} with a maximumExecutionCount above 1")


def _map(network: Node, opendrive: Path | None) -> tuple[str | None, Roads]:
    """And the town's name, where that is all that the file gives."""
    network.ignore("SceneGraphFile")
    named = Path(network.one("LogicFile").text("filepath"))
    town = None if named.suffix else named.name
    if town and not opendrive:
        raise SteerwatchError(f"{network.document.path} names only the town {town}. Give its map: --opendrive FILE.")
    if town and opendrive and opendrive.stem.lower().startswith("town") and town.lower() not in opendrive.stem.lower():
        raise SteerwatchError(f"{network.document.path} is set in {town}, but the map given is {opendrive.name}.")
    return town, Roads(opendrive or network.document.path.parent / named)
