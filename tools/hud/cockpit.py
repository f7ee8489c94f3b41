"""A person at the HUD: keys and gamepad, pausing, taking over, and keeping to real time."""

from collections.abc import Mapping
from dataclasses import replace
from math import ceil, isnan, nan
from time import monotonic, sleep

from ...camera import DEFAULT_CAMERA
from ...clock import TICK
from ...monitor.loop.agent import Driver, Listener
from ...monitor.loop.environments import Simulated
from ...monitor.monitor import Monitor
from ...monitor.replay.playback import Playback
from ...monitor.run import Run
from ...monitor.signals import SIGNALS
from ...monitor.step import Decision, Observation, Step
from ...rules import Level
from ...scenarios.runner import STANDSTILL
from ...scenarios.simulator import Control
from ...scenarios.weather import WEATHERS
from .pads import Stick, Wheel, open_pad, read_wheels
from .panels import Hud, pygame
from .player import Player
from .window import open_window

KEYS = "Space  pause      W  weather      Enter  take over / hand back      Arrows or gamepad  drive      Esc  quit"
LOCK = 20.0  # degrees at full stick
TURNING = 25.0  # degrees a second while a key is held
PATIENCE = 10.0  # seconds that a stopped car waits for a person


def _is_gamepad(index: int) -> bool:
    from pygame._sdl2 import controller

    controller.init()
    return controller.is_controller(index)


class Cockpit:
    """With `manual`, the person starts at the wheel."""

    def __init__(self, monitor: Monitor | None = None, manual: bool = False) -> None:
        self._monitor = monitor
        self._manual = manual
        self._wheels = read_wheels()
        signals = [signal.info for signal in (monitor.signals if monitor else SIGNALS)]
        self._hud = Hud(open_window("steerwatch"), KEYS, signals, monitor.rules if monitor else ())
        pygame.joystick.init()
        self._pads: dict[int, Wheel | Stick] = {}
        self.quit = self._paused = self._waited = False
        self._steering = 0.0
        self._speed = nan
        self._due = 0.0

    def __call__(self, environment: Simulated, driver: Driver) -> tuple[Driver, Listener]:
        self._environment = environment
        self._runner = environment.runners[0]
        self._driver = driver
        self._hud.begin(self._runner.episode.route.points, self._monitor.camera if self._monitor else DEFAULT_CAMERA)
        self._steering = 0.0
        self._speed = nan
        self._waited = False
        return self._decide, self._show

    def close(self) -> None:
        pygame.quit()

    def review(self, run: Run) -> None:
        """Stay open at the last step of a drive that failed."""
        if not self.quit:
            Player(Playback(run)).review()

    def _decide(self, observations: Mapping[int, Observation]) -> dict[int, Decision]:
        seen = replace(observations[0], steered=self._steering)
        decision = self._driver({0: seen})[0]
        assert seen.state is not None
        if self.quit:
            braking = decision.control._replace(speed=0.0)
            return {0: replace(decision, control=braking, driver="person", reference=nan, abandoned=True)}
        if not self._manual:
            self._steering = decision.control.steering
            self._speed = nan
            return {0: replace(decision, abandoned=decision.abandoned and self._waited)}
        control = self._hands(seen.state.speed, seen.cruise)
        return {0: Decision(control, "person", decision.judgement, control.steering if seen.state.speed > 1 else nan)}

    def _hands(self, speed: float, cruise: float) -> Control:
        keys = pygame.key.get_pressed()
        pads = [pad.read() for pad in self._pads.values()]
        across = max((hands.steering for hands in pads), key=abs, default=0.0)
        wanted = LOCK * (keys[pygame.K_RIGHT] - keys[pygame.K_LEFT])
        turn = min(max(wanted - self._steering, -TURNING * TICK), TURNING * TICK)
        self._steering = LOCK * across if across and not wanted else self._steering + turn
        # The car keeps the speed that it had: taking over before an obstacle must not drive into it.
        self._speed = speed if isnan(self._speed) else self._speed
        if keys[pygame.K_DOWN] or any(hands.brake for hands in pads):
            self._speed = nan
            return Control(self._steering, 0.0)
        if keys[pygame.K_UP] or any(hands.go for hands in pads):
            self._speed = cruise
        return Control(self._steering, self._speed)

    def _show(self, step: Step) -> None:
        judgement = step.decision.judgement
        state = step.observation.state
        assert state is not None
        self._hud.remember(judgement.signals if judgement else {})
        acting = self._monitor is not None and self._monitor.acting
        stranded = acting and judgement and judgement.level is Level.SEVERE and state.speed < STANDSTILL
        deadline = monotonic() + PATIENCE if stranded and not self._waited and not step.outcome else 0.0
        while not self.quit:
            self._listen()
            waiting = 0 if self._manual else deadline - monotonic()
            status = f"{self._runner.weather.name}    {state.speed * 3.6:.0f} km/h    {step.index * TICK:.1f} s"
            notice = self._notice(waiting)
            picture = self._environment.picture(0, self._hud.picture_width)
            title = "Camera, without its fault" if state.severity > 0 else "Camera"
            self._hud.draw(picture, judgement, state.pose, state.obstacles, title=title, status=status, notice=notice)
            pygame.display.flip()
            self._due = max(self._due + TICK, monotonic())
            sleep(max(self._due - monotonic(), 0))
            if not self._paused and waiting <= 0:
                break
        if deadline and not self._manual and monotonic() > deadline:
            self._waited = True

    def _notice(self, waiting: float) -> str:
        if self._paused:
            return "paused"
        if waiting > 0:
            return f"press Enter to take over ({ceil(waiting)})"
        if self._manual:
            return "you are driving"
        return "monitor off" if self._monitor and not self._monitor.acting else ""

    def _listen(self) -> None:
        for event in pygame.event.get():
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key == pygame.K_ESCAPE:
                self.quit = True
            elif event.type == pygame.JOYDEVICEADDED:
                pad = pygame.joystick.Joystick(event.device_index)
                self._pads[pad.get_instance_id()] = open_pad(pad, _is_gamepad(event.device_index), self._wheels)
            elif event.type == pygame.JOYDEVICEREMOVED:
                self._pads.pop(event.instance_id, None)
            elif key == pygame.K_SPACE:
                self._paused = not self._paused
            elif key == pygame.K_w:
                names = list(WEATHERS)
                self._runner.weather = WEATHERS[names[(names.index(self._runner.weather.name) + 1) % len(names)]]
            elif key == pygame.K_RETURN or (event.type == pygame.JOYBUTTONDOWN and event.button == 0):
                self._manual = not self._manual
                self._waited = False
                if self._monitor and not self._manual:
                    self._monitor.hand_back()
