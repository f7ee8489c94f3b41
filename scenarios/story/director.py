"""One episode of a story: which of its events run, and where that puts its actors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ...clock import TICK
from ..geometry import Pose
from ..route import Route
from ..weather import WEATHERS, Weather
from .motion import Body, Change, Mover
from .script import Act, Action, Element, Event, SideAction, SpeedAction, State, Story, WeatherAction
from .triggers import Stage, Watch

RUNNING: State = "runningState"
COMPLETE: State = "completeState"


@dataclass(eq=False)
class _Cue:
    """An act or an event, as it is played."""

    start: Watch
    state: State = "standbyState"


@dataclass(eq=False, kw_only=True)
class _EventCue(_Cue):
    event: Event


@dataclass(eq=False, kw_only=True)
class _ActCue(_Cue):
    act: Act
    stop: Watch
    events: list[_EventCue] = field(default_factory=list)
    was_stopped: bool = False


@dataclass(eq=False)
class _Running:
    action: SpeedAction | SideAction
    change: Change
    cue: _EventCue | None


class Director:
    """For each tick call `watch`, and then `advance`. `sizes` are the actors' lengths and widths."""

    def __init__(
        self, story: Story, route: Route, car_size: tuple[float, float], sizes: Sequence[tuple[float, float]]
    ) -> None:
        self._story = story
        self._movers = {actor.name: Mover(actor) for actor in story.actors}
        self._car = Body(route, route.pose(0))
        self._stage = Stage({story.car: self._car, **self._movers})
        for body, size in zip(self._stage.bodies.values(), (car_size, *sizes), strict=True):
            body.size = size
        self._acts = [self._cue_for(act) for act in story.acts]
        self._stop = Watch(story.stop, story.latching)
        self._running: dict[tuple[str, str], _Running] = {}  # by actor and kind of action
        self._transitions: set[tuple[Element, str, State]] = set()
        self.weather: Weather | None = None
        self.has_ended = False

    @property
    def has_settled(self) -> bool:
        """Whether no actor will ever move again."""
        cues = (cue for act in self._acts for cue in act.events)
        is_still = not any(mover.speed for mover in self._movers.values())
        return is_still and all(cue.state == COMPLETE for cue in cues)

    def watch(self, pose: Pose, speed: float, along: float) -> None:
        if not self._stage.seconds:
            self._car.pose = pose
        self._car.arrive(pose, speed, along)

    def advance(self) -> list[Pose]:
        """The actors' poses a tick later."""
        stage = self._stage
        if not stage.seconds:
            self._begin(self._story.opening, None)
        for act in self._acts:
            self._play(act)
        stopped = bool(self._acts) and all(act.was_stopped for act in self._acts)
        self.has_ended = self._stop.fires(stage) or (stopped and not self._story.stop)
        for key, own in list(self._running.items()):
            mover = self._movers[own.action.actor]
            if isinstance(own.action, SpeedAction):
                mover.speed = own.change.step()
            else:
                mover.wanted_offset = own.change.step()
            if own.change.is_done and not (isinstance(own.action, SideAction) and own.action.lasting):
                self._end(key, "endTransition")
        for mover in self._movers.values():
            mover.move()
        stage.seconds = round(stage.seconds + TICK, 6)
        stage.transitions = self._transitions
        self._transitions = set()
        return [mover.pose for mover in self._movers.values()]

    def _cue_for(self, act: Act) -> _ActCue:
        latching = self._story.latching
        events = [_EventCue(Watch(event.start, latching), event=event) for event in act.events]
        return _ActCue(Watch(act.start, latching), act=act, stop=Watch(act.stop, latching), events=events)

    def _note(self, element: Element, name: str, transition: State) -> State:
        self._transitions.add((element, name, transition))
        state = self._stage.states[element, name] = RUNNING if transition == "startTransition" else COMPLETE
        return state

    def _play(self, cue: _ActCue) -> None:
        stage = self._stage
        name = cue.act.name
        if cue.state not in (RUNNING, COMPLETE):
            if not cue.start.fires(stage):
                return
            cue.state = self._note("act", name, "startTransition")
        if not cue.was_stopped and cue.stop.fires(stage):
            cue.was_stopped = True
            self._stop_events(cue.events)
            cue.state = self._note("act", name, "stopTransition")
        if cue.state == COMPLETE:
            return
        for own in cue.events:
            if own.state == RUNNING and not any(running.cue is own for running in self._running.values()):
                own.state = self._note("event", own.event.name, "endTransition")
            elif own.state not in (RUNNING, COMPLETE) and own.start.fires(stage):
                self._start(own, cue.events)
        for maneuver in {own.event.maneuver for own in cue.events}:
            is_done = all(own.state == COMPLETE for own in cue.events if own.event.maneuver == maneuver)
            if stage.states.get(("maneuver", maneuver)) != (COMPLETE if is_done else RUNNING):
                self._note("maneuver", maneuver, "endTransition" if is_done else "startTransition")
        if all(own.state == COMPLETE for own in cue.events):
            cue.state = self._note("act", name, "endTransition")

    def _start(self, cue: _EventCue, others: Sequence[_EventCue]) -> None:
        event = cue.event
        rivals = [own for own in others if own.state == RUNNING and own.event.maneuver == event.maneuver]
        if rivals and event.priority == "skip":
            return
        if event.priority == "override":
            self._stop_events(rivals)
        cue.state = self._note("event", event.name, "startTransition")
        self._begin(event.actions, cue)

    def _stop_events(self, cues: Sequence[_EventCue]) -> None:
        for key in [key for key, own in self._running.items() if own.cue in cues]:
            self._end(key, "stopTransition")
        for cue in cues:
            if cue.state != COMPLETE:
                cue.state = self._note("event", cue.event.name, "stopTransition")

    def _begin(self, actions: Iterable[Action], cue: _EventCue | None) -> None:
        for action in actions:
            self._note("action", action.name, "startTransition")
            if isinstance(action, WeatherAction):
                self.weather = WEATHERS[action.weather]
                self._note("action", action.name, "endTransition")
                continue
            if (key := (action.actor, action.do)) in self._running:
                self._end(key, "stopTransition")
            self._running[key] = _Running(action, self._change(action), cue)

    def _end(self, key: tuple[str, str], transition: State) -> None:
        name = self._running.pop(key).action.name
        if all(own.action.name != name for own in self._running.values()):  # several actors may share one action
            self._note("action", name, transition)

    def _change(self, action: SpeedAction | SideAction) -> Change:
        mover = self._movers[action.actor]
        other = self._stage.bodies[action.other or action.actor]
        if isinstance(action, SpeedAction):
            return Change(mover, action.ramp, mover.speed, action.speed + action.factor * other.speed)
        _, place = mover.locate(*other.pose[:2])
        bases = {"first lane": 0.0, "lane": round(place / mover.lane_width) * mover.lane_width, "place": place}
        return Change(
            mover, action.ramp, mover.offset, bases[action.base] + action.lanes * mover.lane_width + action.offset
        )
