"""What each entity of a file is."""

from typing import NamedTuple

from .document import Node

KINDS = {
    "Vehicle": {"car": "car", "bicycle": "cyclist", "motorbike": "cyclist"}
    | dict.fromkeys(("van", "truck", "bus", "trailer", "semitrailer"), "van"),
    "Pedestrian": {"pedestrian": "pedestrian"},
    "MiscObject": {"barrier": "barrier", "obstacle": "box", "none": "box", "pole": "barrel"},
}
CATEGORIES = {"Vehicle": "vehicleCategory", "Pedestrian": "pedestrianCategory", "MiscObject": "miscObjectCategory"}
CARS_NAMES = "hero", "ego"
EXTERNAL = "external_control"
FOLLOWERS = "npc_vehicle_control", "simple_vehicle_control", "pedestrian_control"  # they do as the story says
REACTIONS = "consider_obstacles", "consider_trafficlights"  # unless they are told to mind these


class Entity(NamedTuple):
    kind: str
    size: tuple[float, float, float] | None
    ahead: float  # metres from the point that a position means to its centre
    colour: tuple[float, ...] | None
    is_car: bool  # that the network drives


def read_entities(entities: Node) -> dict[str, Entity]:
    found = {own.text("name"): _entity(own) for own in entities.each("ScenarioObject")}
    cars = [name for name, own in found.items() if own.is_car] or [name for name in found if name.lower() in CARS_NAMES]
    if len(cars) != 1:
        entities.fail(f'{len(cars)} entities are the ego car. Name one "hero", or give it the type "ego_vehicle"')
    return {name: own._replace(is_car=name in cars) for name, own in found.items()}


def _entity(holder: Node) -> Entity:
    node = holder.one(*KINDS)
    kinds = KINDS[node.tag]
    kind = kinds[node.word(CATEGORIES[node.tag], kinds)]
    stated = properties(node)
    is_car = stated.get("type") == "ego_vehicle"
    for controller in holder.each("ObjectController"):
        require_plain(controller.one("Controller"), is_car or holder.text("name").lower() in CARS_NAMES)
    box = node.one("BoundingBox")
    node.ignore_all()
    colour = None
    if "color" in stated:
        try:
            colour = tuple(float(part) / 255 for part in stated["color"].split(","))
        except ValueError:
            node.fail("the property `color` must be three numbers up to 255, with commas between them")
    if node.document.is_for_carla:  # whose blueprint decides, and whose positions mean the centre
        return Entity(kind, None, 0.0, colour, is_car)
    dimensions = box.one("Dimensions")
    size = dimensions.number("length"), dimensions.number("width"), dimensions.number("height")
    return Entity(kind, size if all(size) else None, box.one("Center").number("x"), colour, is_car)


def properties(node: Node) -> dict[str, str]:
    return {own.text("name"): own.text("value") for group in node.each("Properties") for own in group.each("Property")}


def require_plain(controller: Node, is_car: bool) -> None:
    """The network drives the car, and an actor has no mind of its own."""
    stated = properties(controller)
    module = stated.get("module", "")
    if module not in ((EXTERNAL, "") if is_car else FOLLOWERS):
        controller.refuse(f"The controller {module or controller.text('name')}")
    for name in REACTIONS:
        if stated.get(name, "false").lower() != "false":
            controller.refuse(f"A controller with {name}")
