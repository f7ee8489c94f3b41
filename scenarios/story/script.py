"""A story as a scenario holds it. Metres, seconds and m/s; offsets are to the right."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ...settings import Settings
from ..weather import WEATHERS

MAX_ACTORS = 500
MAX_EVENTS = 2000

Metres = Annotated[float, Field(ge=-2e6, le=2e6)]
Amount = Annotated[float, Field(ge=0, le=1e9)]
Speed = Annotated[float, Field(ge=-100, le=100)]
Side = Annotated[float, Field(gt=0, le=30)]
Share = Annotated[float, Field(ge=0, le=1)]
Comparison = Literal["lessThan", "lessOrEqual", "equalTo", "notEqualTo", "greaterOrEqual", "greaterThan"]
Element = Literal["act", "maneuver", "event", "action"]
State = Literal["standbyState", "startTransition", "runningState", "endTransition", "stopTransition", "completeState"]


class Actor(Settings):
    name: str
    kind: str
    size: tuple[Side, Side, Side] | None = None  # by default the kind's
    colour: tuple[Share, Share, Share] | None = None  # by default each episode draws one
    path: tuple[tuple[Metres, Metres, Metres], ...] = Field(min_length=2, max_length=5000)  # x, y, and yaw in degrees
    offset: float = Field(default=0, ge=-50, le=50)  # from the path, at first
    lane_width: float = Field(default=3.5, gt=0, le=100)


class Ramp(Settings):
    """How a change comes about. A step is made at once, and then lasts for `value`."""

    shape: Literal["step", "linear", "cubic", "sinusoidal"] = "step"
    dimension: Literal["time", "distance", "rate", "acceleration"] = "time"
    value: Amount = 0


class SpeedAction(Settings):
    """To `speed` plus `factor` times that of the `other`."""

    do: Literal["speed"] = "speed"
    name: str
    actor: str
    ramp: Ramp
    speed: Speed
    other: str | None = None
    factor: Speed = 0


class SideAction(Settings):
    """To `offset` from the middle of a lane: so many `lanes` from the actor's own, the `other`'s or its first."""

    do: Literal["side"] = "side"
    name: str
    actor: str
    ramp: Ramp
    offset: float = Field(ge=-50, le=50)
    lanes: int = Field(default=0, ge=-20, le=20)
    base: Literal["first lane", "lane", "place"]  # "place" is where the other is, wherever in its lane
    other: str | None = None
    lasting: bool = False  # it never ends by itself


class WeatherAction(Settings):
    do: Literal["weather"] = "weather"
    name: str
    weather: str


Action = Annotated[SpeedAction | SideAction | WeatherAction, Field(discriminator="do")]


class Condition(Settings):
    """`measure`, of any or `every` one of `who`, compared by `rule` with `value`; or an element's state."""

    measure: Literal["time", "travelled", "standstill", "speed", "apart", "longitudinal", "lateral", "state"]
    rule: Comparison = "greaterOrEqual"
    value: float = 0
    who: tuple[str, ...] = ()
    every: bool = False
    other: str | None = None  # to which a distance is measured, or else to `point`
    point: tuple[Metres, Metres] | None = None
    freespace: bool = False  # between bodies, not centres
    state: tuple[Element, str, State] | None = None
    delay: Amount = 0
    edge: Literal["none", "rising", "falling", "risingOrFalling"] = "none"


Trigger = tuple[tuple[Condition, ...], ...]  # it fires if all the conditions of any group do


class Event(Settings):
    name: str
    maneuver: str
    priority: Literal["override", "skip", "parallel"] = "parallel"  # towards the others of its maneuver
    start: Trigger | None = None  # by default at once
    actions: tuple[Action, ...]


class Act(Settings):
    name: str
    start: Trigger | None = None
    stop: Trigger = ()
    events: tuple[Event, ...] = Field(max_length=MAX_EVENTS)


class Story(Settings):
    car: str  # the name by which conditions mean it
    actors: tuple[Actor, ...] = Field(max_length=MAX_ACTORS)
    opening: tuple[Action, ...] = ()
    acts: tuple[Act, ...] = Field(default=(), max_length=MAX_EVENTS)
    stop: Trigger = ()  # without one, it ends once every act has been stopped
    latching: bool = False  # a condition that has held goes on holding, until its trigger fires

    @property
    def changes_weather(self) -> bool:
        events = (event for act in self.acts for event in act.events)
        return any(isinstance(action, WeatherAction) for event in events for action in event.actions)

    @model_validator(mode="after")
    def _names_known(self) -> Self:
        events = [event for act in self.acts for event in act.events]
        actions = [*self.opening, *(action for event in events for action in event.actions)]
        triggers = [self.stop, *(own.start or () for own in (*self.acts, *events)), *(act.stop for act in self.acts)]
        conditions = [condition for trigger in triggers for group in trigger for condition in group]
        actors = {actor.name for actor in self.actors}
        moving = [action for action in actions if not isinstance(action, WeatherAction)]
        named = {name for own in conditions for name in (*own.who, own.other)} | {own.other for own in moving}
        if unknown := named - {self.car, None, *actors} or {action.actor for action in moving} - actors:
            raise ValueError(f"there is no actor named {min(map(str, unknown))}")
        elements = {("act", act.name) for act in self.acts} | {("action", action.name) for action in actions}
        elements |= {pair for event in events for pair in (("event", event.name), ("maneuver", event.maneuver))}
        for own in conditions:
            if own.state and own.state[:2] not in elements:
                raise ValueError(f"a condition waits for the {own.state[0]} {own.state[1]}, and there is none")
            if not own.state and own.measure == "state":
                raise ValueError("a condition on a state names none")
            if own.measure in ("apart", "longitudinal", "lateral") and not (own.other or own.point):
                raise ValueError("a condition on a distance names nothing to measure it to")
        if any(isinstance(action, WeatherAction) and action.weather not in WEATHERS for action in actions):
            raise ValueError(f"a weather is none of {', '.join(WEATHERS)}")
        return self
