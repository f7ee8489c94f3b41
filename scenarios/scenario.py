"""Scenario files: what to drive, what varies from one episode to the next, and what counts as safe."""

from collections.abc import Mapping
from itertools import pairwise
from math import dist
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from ..errors import SteerwatchError
from ..settings import Settings, checked, choose, read_toml
from .story.script import Story
from .weather import weather_named

LIBRARY = Path(__file__).with_name("library")
SHADES = (0.1, 0.9)
USUAL_WEATHER = "ClearNoon"
MAX_ROUTE_METRES = 40_000
MAX_OBSTACLES = 500
BEYOND = 20  # metres past a route's end, up to which things may be placed
LOOK = {"centre_line", "edge_lines", "faded", "surface", "unmarked", "false_lines", "built_up"}

# Length, width and height in metres. The box, barrel, barrier and cone are as wide and high as CARLA's props.
KINDS = {
    "car": (4.5, 1.85, 1.45),
    "van": (5.2, 2.0, 2.3),
    "pedestrian": (0.35, 0.55, 1.75),
    "cyclist": (1.75, 0.6, 1.75),
    "box": (0.65, 0.65, 0.69),
    "barrel": (0.47, 0.47, 0.81),
    "barrier": (0.4, 1.21, 1.07),
    "bin": (0.8, 0.75, 1.2),
    "cone": (0.34, 0.34, 0.59),
    "boulder": (1.3, 1.5, 0.85),
}


def _ordered(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("write a range as [least, greatest]")
    return span


def _within(least: float, greatest: float) -> AfterValidator:
    def check(span: tuple[float, float]) -> tuple[float, float]:
        if span[0] < least or span[1] > greatest:
            raise ValueError(f"must lie between {least:g} and {greatest:g}")
        return span

    return AfterValidator(check)


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _kinds(value: Any) -> tuple[str, ...]:
    names = value if isinstance(value, list | tuple) else [value]
    try:
        return tuple(choose(str(name), KINDS, "kind") for name in names)
    except SteerwatchError as error:
        raise ValueError(str(error)) from None


def _weather(name: str) -> str:
    try:
        return weather_named(name).name
    except SteerwatchError as error:
        raise ValueError(str(error)) from None


Span = Annotated[
    tuple[float, float],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else (value, value)),
    AfterValidator(_ordered),
]
"""A number, or [least, greatest] for a value that each episode draws uniformly."""
Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
Waypoint = Annotated[tuple[Coordinate, ...], Field(min_length=2, max_length=3)]
CentreLine = Annotated[Literal["yellow", "white", "dashed", "none"], BeforeValidator(_lower)]
Surface = Annotated[Literal["asphalt", "fresh", "concrete", "red", "gravel", "cobbles"], BeforeValidator(_lower)]
Stretch = Annotated[tuple[float, float], AfterValidator(_ordered), _within(0, MAX_ROUTE_METRES)]  # metres along
ImpairmentKind = Literal[
    "fog",
    "darkness",
    "glare",
    "dirty_lens",
    "knocked_mount",
    "defocus",
    "drops",
    "snow",
    "colour_cast",
    "compression",
    "shake",
    "torn_rows",
    "cracked_lens",
    "dead_columns",
    "frost",
    "interference",
    "steering_lag",
]
Group = Literal["road", "camera", "weak_driver", "harmless", "ordinary"]
Cruise = Annotated[Span, _within(-200, 200)]  # km/h along the route; below 0, towards the car
Floor = Annotated[float, Field(gt=0, lt=1)]
Size = Annotated[float, Field(gt=0, le=30)]


def _holds_truth(value: Any, depth: int = 2) -> bool:
    if isinstance(value, list | tuple) and depth:
        return any(_holds_truth(inner, depth - 1) for inner in value)
    return isinstance(value, bool)


def _optional(default: Any, **limits: Any) -> Any:
    """A key that is written only where it is set. Runs know their conditions by a digest of what is written."""
    return Field(default=default, exclude_if=lambda value: value == default, **limits)


class _Table(Settings):
    @field_validator("*", mode="before")
    @classmethod
    def _true_is_no_number(cls, value: Any, info: ValidationInfo) -> Any:
        if _holds_truth(value) and cls.model_fields[info.field_name or ""].annotation is not bool:
            raise ValueError("true and false have no meaning here")
        return value


class Roundabout(_Table):
    centre: tuple[Coordinate, Coordinate]
    radius: float = Field(ge=8, le=200)  # of the middle of the outer of its two lanes


class FalseLines(_Table):
    """As after roadworks: over a stretch, bright lines veer off while the true ones are faint."""

    along: Stretch
    shift: float = Field(ge=-20, le=20)  # metres to the right, by the stretch's end


class RouteSpec(_Table):
    points: tuple[Waypoint, ...] = Field(min_length=2, max_length=50_000)
    town: str | None = Field(default=None, pattern=r"^[\w-]+$")  # the CARLA map that the points lie on
    opendrive: str | None = None  # a map file whose lanes the embedded simulator follows and draws
    lane_width: float = Field(default=3.5, ge=2.5, le=6)
    lanes_left: int = Field(default=0, ge=0, le=4)  # going our way
    lanes_right: int = Field(default=0, ge=0, le=4)
    oncoming: bool = True  # one more lane on the left, across the centre line
    centre_line: CentreLine = _optional("yellow")
    edge_lines: bool = _optional(True)
    faded: float = _optional(0.0, ge=0, le=1)  # the share of the paint that has worn off
    surface: Surface = _optional("asphalt")
    unmarked: Stretch | None = _optional(None)
    false_lines: FalseLines | None = _optional(None)
    built_up: bool = _optional(False)  # walls, poles and houses at the pavement; manholes and crossings on the road
    roundabout: Roundabout | None = None

    def __hash__(self) -> int:
        return hash(self.points)

    @property
    def length(self) -> float:
        """Of the straight lines between the points."""
        return sum(dist(one[:2], other[:2]) for one, other in pairwise(self.points))

    @property
    def look(self) -> list[str]:
        """The keys that are set and that only a road drawn from `points` can follow."""
        return list(self.model_dump(include=LOOK))

    @model_validator(mode="after")
    def _drivable(self) -> Self:
        if self.opendrive and self.look:
            raise ValueError(f"a map has its own surface and lines; remove `{self.look[0]}` or `opendrive`")
        for number, (one, other) in enumerate(pairwise(self.points), 1):
            if dist(one[:2], other[:2]) < 0.01:
                raise ValueError(f"points {number} and {number + 1} are the same place; remove one")
        if not 10 <= self.length <= MAX_ROUTE_METRES:
            raise ValueError(f"the route is {self.length:,.0f} m long; it must be 10 to {MAX_ROUTE_METRES:,} m")
        return self


class Start(_Table):
    along: Annotated[Span, _within(0, MAX_ROUTE_METRES)] = (0, 2)
    offset: Annotated[Span, _within(-20, 20)] = (-0.4, 0.4)
    heading: Annotated[Span, _within(-90, 90)] = (-3, 3)  # degrees


class SpeedChange(_Table):
    after: Annotated[Span, _within(0, 86_400)]  # seconds at the speed before
    to: Cruise
    rate: Annotated[Span, _within(0.1, 12)] = (2, 2)  # m/s²


class Motion(_Table):
    """The obstacle may cruise from the start. Its other motion begins when the car is `trigger` metres short of it."""

    cruise: Cruise | None = _optional(None)
    changes: tuple[SpeedChange, ...] = _optional((), max_length=100)
    returns: bool = _optional(False)  # once it has cruised past one end of the route, from the other
    trigger: Annotated[Span, _within(0, MAX_ROUTE_METRES)] = (MAX_ROUTE_METRES, MAX_ROUTE_METRES)
    along: Annotated[Span, _within(-50, 50)] = (0, 0)  # m/s
    across: Annotated[Span, _within(-20, 20)] = (0, 0)  # m/s, to the right
    until_offset: Annotated[Span, _within(-50, 50)] | None = None

    @model_validator(mode="after")
    def _one_speed(self) -> Self:
        if self.cruise is None and (self.changes or self.returns):
            raise ValueError("`changes` and `returns` need a `cruise`, which may be 0")
        if self.cruise is not None and any(self.along):
            raise ValueError("`cruise` and `along` both set its speed along the route; remove one")
        return self


class ObstacleSpec(_Table):
    kind: Annotated[tuple[str, ...], BeforeValidator(_kinds), Field(min_length=1)] = ("box",)
    size: tuple[Size, Size, Size] | None = None
    shade: Annotated[Span, _within(0, 1)] = SHADES
    along: Annotated[Span, _within(0, MAX_ROUTE_METRES)]
    offset: Annotated[Span, _within(-50, 50)] = (0, 0)
    heading: Annotated[Span, _within(-360, 360)] = (0, 0)
    motion: Motion | None = None


class Traffic(_Table):
    """How many of each there are in 100 m of road."""

    leading: float = Field(default=0, ge=0, le=14)
    oncoming: float = Field(default=0, ge=0, le=14)
    cutting_in: float = Field(default=0, ge=0, le=14)
    parked: float = Field(default=0, ge=0, le=14)
    cyclists: float = Field(default=0, ge=0, le=30)
    people: float = Field(default=0, ge=0, le=100)

    def require_room(self, route: RouteSpec) -> None:
        if self.oncoming and not route.oncoming:
            raise ValueError("traffic.oncoming needs a road with `oncoming = true`")
        if self.cutting_in and not (route.lanes_left or route.lanes_right):
            raise ValueError("traffic.cutting_in needs a lane to come from; give `lanes_left` or `lanes_right`")
        if self.cyclists and not (route.oncoming or route.lanes_right):
            raise ValueError("traffic.cyclists need a lane beside the car's; give `lanes_right` or `oncoming`")


class Impairment(_Table):
    """Something that spoils the view or the steering, setting in during the drive."""

    kind: Annotated[ImpairmentKind, BeforeValidator(_lower)]
    severity: Annotated[Span, _within(0, 1)]
    onset: Annotated[Span, _within(0, 86_400)] = (2, 4)  # seconds
    ramp: float = Field(default=1, gt=0)  # seconds to full severity


class SafeSet(_Table):
    half_width: float = Field(default=1.5, gt=0, le=100)


class Family(_Table):
    """Scenarios that a benchmark scores together."""

    name: str = Field(min_length=1, max_length=100)
    group: Group
    held_out: bool = False  # from all tuning
    cause_at: float | None = _optional(None, ge=0, le=MAX_ROUTE_METRES)  # metres along, of a bend or a marking


class Expect(_Table):
    """The least probabilities that a sweep is to show."""

    safety: Floor | None = None
    completion: Floor | None = None
    no_stop: Floor | None = None  # that the drive does not end with the car standing


class Scenario(_Table):
    name: str = Field(min_length=1, max_length=200)
    route: RouteSpec
    carla: RouteSpec | None = None  # the route in CARLA, where `route` lies in none of its towns
    start: Start = Start()
    speed: float = Field(default=30, ge=1, le=150)  # km/h
    horizon: float | None = Field(default=None, gt=0, le=86_400)  # seconds
    obstacles: tuple[ObstacleSpec, ...] = Field(default=(), max_length=MAX_OBSTACLES)
    traffic: Traffic | None = _optional(None)
    noise: float = Field(default=0.01, ge=0, le=1)  # standard deviation, as a fraction of full brightness
    delay: float = Field(default=0.05, ge=0, le=5)  # seconds from a control to its effect
    impairment: Impairment | None = None
    safe_set: SafeSet = SafeSet()
    family: Family | None = _optional(None)
    weather: Annotated[str, AfterValidator(_weather)] | None = _optional(None)  # unless another is asked for
    expect: Expect | None = _optional(None)
    story: Story | None = _optional(None)

    @property
    def usual_weather(self) -> str:
        return self.weather or USUAL_WEATHER

    @property
    def in_town(self) -> RouteSpec:
        """The route on a simulator that has CARLA's towns."""
        return self.carla or self.route

    @model_validator(mode="after")
    def _on_the_route(self) -> Self:
        if self.carla and self.carla.look:
            raise ValueError(f"CARLA's towns have their own surface and lines; remove `carla.{self.carla.look[0]}`")
        length = min(self.route.length, self.in_town.length)
        if self.start.along[1] > length - 5:
            raise ValueError(f"start.along must be at least 5 m short of the route's end, at {length:.0f} m")
        if max(map(abs, self.start.offset)) >= self.safe_set.half_width:
            raise ValueError("start.offset reaches outside safe_set.half_width; narrow the one or widen the other")
        if any(obstacle.along[1] > length + BEYOND for obstacle in self.obstacles):
            raise ValueError(f"an obstacle lies beyond the route's end, at {length:.0f} m; lower its `along`")
        return self

    @model_validator(mode="after")
    def _room_for_traffic(self) -> Self:
        if self.traffic is None:
            return self
        for route in (self.route, self.in_town):
            self.traffic.require_room(route)
            count = len(self.obstacles) + sum(self.traffic.model_dump().values()) * (route.length + BEYOND) / 100
            if count > MAX_OBSTACLES:
                raise ValueError(f"the traffic makes {count:,.0f} things; the limit is {MAX_OBSTACLES}. Thin it out")
        return self


def parked_car_scenario(route: RouteSpec) -> Scenario:
    """Practice at passing, on a route with a free lane beside it."""
    return Scenario(
        name="practice pass",
        route=route,
        obstacles=(ObstacleSpec(kind=("car",), along=(32, 50), offset=(-0.9, 0.9), heading=(-4, 4)),),
        safe_set=SafeSet(half_width=1.45 * route.lane_width),
    )


def built_in() -> list[str]:
    return sorted(path.stem for path in LIBRARY.glob("*.toml"))


def load_scenario(name: str | Path) -> Scenario:
    """A built-in scenario by its name, or a TOML file by its path."""
    path = Path(name)
    if path.suffix.lower() != ".toml" and not path.is_file():
        path = LIBRARY / f"{choose(str(name), built_in(), 'scenario')}.toml"
    if not path.is_file():
        raise SteerwatchError(f"There is no scenario file at {path}. Give one, or one of {', '.join(built_in())}.")
    values = {"name": path.stem} | read_toml(path)
    route = values.get("route")
    if isinstance(route, dict) and isinstance(route.get("opendrive"), str):
        if "\0" in route["opendrive"]:
            raise SteerwatchError(f"{path}: route.opendrive is no file's path. Write it with / between folders.")
        route["opendrive"] = str((path.parent / route["opendrive"]).resolve())
    return scenario_from(values, path)


def scenario_from(written: Mapping[str, Any], source: object) -> Scenario:
    """With `extends = "NAME"`, the values replace whole keys and tables of that built-in scenario."""
    values = dict(written)
    if "extends" in values:
        base = load_scenario(choose(str(values.pop("extends")), built_in(), "scenario"))
        values = base.model_dump(exclude={"carla"} if "route" in values else None) | values
    return checked(Scenario, values, source)
