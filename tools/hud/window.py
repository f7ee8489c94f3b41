"""The HUD's window and everything drawn in it."""

import os
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from math import isfinite

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import numpy as np
import pygame
from pygame import Rect

from ...camera import Pixels
from ...clock import RATE
from ...monitor.faults import alerts
from ...monitor.judgement import Judgement
from ...monitor.policy import ACTIONS
from ...monitor.signals.signal import SignalInfo
from ...rules import Level, Rule
from ...scenarios.geometry import Pose
from ...scenarios.route import Points

SIZE = (1020, 690)
BANNER = Rect(0, 0, 1020, 52)
CAMERA = Rect(12, 82, 576, 432)
FRAME = Rect(600, 82, 224, 168)
MAP = Rect(836, 82, 172, 168)
STEERING = Rect(12, 546, 576, 92)
PLOTS = Rect(600, 282, 408, 356)
PLOT_GAP = 32  # for a plot's title
HISTORY = 10 * RATE

BACKGROUND = (17, 20, 26)
PANEL = (30, 35, 44)
GRID = (74, 82, 96)
TEXT = (236, 239, 244)
DIM = (158, 168, 182)
ACCENT = (104, 182, 255)
LEVEL_COLOURS = {
    Level.NONE: (38, 122, 78),
    Level.SLOW: (158, 132, 20),
    Level.STANDARD: (206, 108, 22),
    Level.SEVERE: (204, 42, 42),
}


def has_display() -> bool:
    if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"}:
        return False  # asking SDL would print Wayland's complaints
    try:
        pygame.display.init()
    except pygame.error:
        return False
    return "SDL_VIDEODRIVER" in os.environ or pygame.display.get_driver() not in ("offscreen", "dummy")


class Hud:
    def __init__(self, title: str, keys: str, signals: Sequence[SignalInfo], rules: Sequence[Rule] = ()) -> None:
        pygame.display.init()
        pygame.font.init()
        pygame.display.set_caption(title)
        self.surface = pygame.display.set_mode(SIZE)
        self._fonts = {size: pygame.font.Font(None, size) for size in (22, 36)}
        self._keys = keys
        self._rules = rules
        self._alerts = alerts(signals)
        self._plotted = [signal for signal in signals if signal.plot_range]
        self._history: dict[str, deque[float]] = {signal.name: deque(maxlen=HISTORY) for signal in self._plotted}
        self._route: Points = np.empty((0, 2))

    def begin(self, route: Points) -> None:
        """Start an episode on this route, which may be empty."""
        self._route = route[:: len(route) // 400 + 1]
        for values in self._history.values():
            values.clear()

    def remember(self, signals: Mapping[str, float]) -> None:
        for signal, values in self._history.items():
            values.append(signals.get(signal, float("nan")))

    def draw(
        self,
        image: Pixels | None,
        judgement: Judgement | None,
        car: Pose | None,
        obstacles: Sequence[Pose] = (),
        *,
        status: str = "",
        notice: str = "",
    ) -> None:
        """`notice` replaces the banner's advice, as when a person drives."""
        self.surface.fill(BACKGROUND)
        level = judgement.level if judgement else Level.NONE
        self.surface.fill(LEVEL_COLOURS[level], BANNER)
        warning = f"{level.name}: {self._alerts.get(judgement.cause, judgement.cause)}" if judgement and level else "OK"
        self._text(f"{warning}  -  {notice or ACTIONS[level].advice}", (14, 14), 36, TEXT)
        self._picture("Camera", CAMERA, image, smooth=True)
        self._text(status, (CAMERA.right, CAMERA.top - 20), right=True)
        if judgement and (where := judgement.where):
            left, top, right, bottom = np.multiply(where, CAMERA.size * 2).tolist()
            box = Rect(CAMERA.left + left, CAMERA.top + top, right - left, bottom - top)
            pygame.draw.rect(self.surface, LEVEL_COLOURS[level], box.clip(CAMERA), 3)
        if judgement and isfinite(judgement.distance):
            nearest = f"{judgement.distance:.1f} m ahead, closing at {3.6 * judgement.closing_speed:z.0f} km/h"
            self._text(nearest, (CAMERA.left + 10, CAMERA.bottom - 32), 36, TEXT)
        self._picture("What the network sees", FRAME, judgement.frame if judgement else None, smooth=False)
        self._map(car, obstacles)
        self._steering(judgement)
        for place, signal in enumerate(self._plotted):
            pitch = (PLOTS.height + PLOT_GAP) // len(self._plotted)
            self._plot(signal, Rect(PLOTS.left, PLOTS.top + place * pitch, PLOTS.width, max(pitch - PLOT_GAP, 8)))
        self._text(self._keys, (12, 660))
        pygame.display.flip()

    def close(self) -> None:
        pygame.quit()

    def _text(
        self, text: str, at: tuple[int, int], size: int = 22, colour: tuple[int, ...] = DIM, right: bool = False
    ) -> None:
        drawn = self._fonts[size].render(text, True, colour)
        self.surface.blit(drawn, (at[0] - right * drawn.get_width(), at[1]))

    def _panel(self, title: str, area: Rect, value: str = "") -> None:
        self.surface.fill(PANEL, area)
        self._text(title, (area.left, area.top - 20))
        self._text(value, (area.right, area.top - 20), colour=TEXT, right=True)

    def _picture(self, title: str, area: Rect, pixels: Pixels | None, smooth: bool) -> None:
        self._panel(title, area)
        if pixels is not None:
            colour = pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)
            picture = pygame.image.frombytes(colour.tobytes(), (pixels.shape[1], pixels.shape[0]), "RGB")
            scale = pygame.transform.smoothscale if smooth else pygame.transform.scale
            self.surface.blit(scale(picture, area.size), area)

    def _map(self, car: Pose | None, obstacles: Sequence[Pose]) -> None:
        self._panel("Map", MAP)
        if len(self._route) < 2 or car is None or not isfinite(car.x):
            return
        low, high = self._route.min(axis=0), self._route.max(axis=0)
        scale = (MAP.height - 28) / (high - low).max()

        def spots(points: Sequence[Sequence[float]] | Points) -> list[list[float]]:
            return ((np.asarray(points)[:, :2] - (low + high) / 2) * scale + MAP.center).tolist()

        self.surface.set_clip(MAP)
        pygame.draw.lines(self.surface, GRID, False, spots(self._route), 5)
        for obstacle in obstacles:
            pygame.draw.circle(self.surface, LEVEL_COLOURS[Level.SEVERE], spots([obstacle])[0], 4)
        arrow = [car.moved(ahead / scale, right / scale) for ahead, right in ((8, 0), (-5, 5), (-5, -5))]
        pygame.draw.polygon(self.surface, ACCENT, spots(arrow))
        self.surface.set_clip(None)

    def _steering(self, judgement: Judgement | None) -> None:
        value = f"{judgement.steering:+z.0f}°" if judgement else ""
        if judgement and isfinite(judgement.lane_offset):
            value = f"{judgement.lane_offset:+z.1f} m off the lane's middle     {value}"
        self._panel("Steering distribution, left to right", STEERING, value)
        pygame.draw.line(self.surface, GRID, STEERING.midtop, STEERING.midbottom)
        if judgement:
            shares = judgement.measures.distribution.tolist()
            for label, share in enumerate(shares):
                width = STEERING.width / len(shares)
                height = max(round(share * STEERING.height), 1)
                bar = Rect(STEERING.left + label * width + 1, STEERING.bottom - height, width - 2, height)
                self.surface.fill(ACCENT if label == judgement.measures.decision else DIM, bar)

    def _plot(self, signal: SignalInfo, area: Rect) -> None:
        title = f"{signal.label} ({signal.unit})" if signal.unit else signal.label
        low, high = signal.plot_range or (0, 1)
        values = np.array(self._history[signal.name])
        known = np.flatnonzero(np.isfinite(values))
        self._panel(title, area, f"{values[-1]:.2f}" if len(values) and isfinite(values[-1]) else "")

        def height(value: float | Points) -> Points:
            return np.asarray(np.interp(value, (low, high), (area.bottom - 3, area.top + 2)))

        # Of a level's rules, the slowest has the lowest threshold.
        rules = sorted((rule for rule in self._rules if rule.signal == signal.name), key=lambda rule: rule.frames)
        for level, threshold in {rule.level: rule.threshold for rule in rules}.items():
            y = float(height(threshold))
            pygame.draw.line(self.surface, LEVEL_COLOURS[level], (area.left, y), (area.right - 1, y))
        if len(known) > 1:
            x = area.right - 2 - (len(values) - 1 - known) * (area.width - 3) / HISTORY
            pygame.draw.lines(self.surface, ACCENT, False, np.column_stack([x, height(values[known])]).tolist(), 2)
