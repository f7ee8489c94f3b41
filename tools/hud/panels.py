"""Everything that the HUD draws, on a surface of any size."""

import os
from collections import deque
from collections.abc import Mapping, Sequence
from math import ceil, isfinite

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import cv2
import numpy as np
import pygame
from pygame import Rect

from ...camera import DEFAULT_CAMERA, Camera, Pixels
from ...clock import RATE
from ...monitor.faults import alerts
from ...monitor.judgement import Judgement
from ...monitor.policy import ACTIONS
from ...monitor.signals.signal import SignalInfo
from ...rules import Level, Rule
from ...scenarios.geometry import Pose
from ...scenarios.route import Points
from .path import with_path

SIZE = (1280, 720)  # at which the places below are pixels
BANNER = Rect(0, 0, 1280, 46)
CAMERA = Rect(12, 74, 680, 510)
STEERING = Rect(12, 612, 680, 76)
FRAME = Rect(704, 74, 200, 150)
MAP = Rect(916, 74, 352, 150)
PLOTS = Rect(704, 252, 564, 436)
GAP = 12
TITLE = 19  # the height of a panel's
SMALL, LARGE = 20, 34  # fonts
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


class Hud:
    def __init__(
        self, surface: pygame.Surface, keys: str, signals: Sequence[SignalInfo], rules: Sequence[Rule] = ()
    ) -> None:
        pygame.font.init()
        self.surface = surface
        self._fonts: dict[int, pygame.font.Font] = {}
        self._keys = keys
        self._rules = rules
        self._alerts = alerts(signals)
        self._plotted = [signal for signal in signals if signal.plot_range]
        self._history: dict[str, deque[float]] = {signal.name: deque(maxlen=HISTORY) for signal in self._plotted}
        self._route: Points = np.empty((0, 2))
        self._camera = DEFAULT_CAMERA

    @property
    def picture_width(self) -> int:
        return self._at(CAMERA).width

    def begin(self, route: Points, camera: Camera) -> None:
        """Start an episode on this route, which may be empty. Its images are `camera`'s, at any number of pixels."""
        self._route = route[:: len(route) // 400 + 1]
        self._camera = camera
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
        title: str = "Camera",
        status: str = "",
        notice: str = "",
    ) -> None:
        """`notice` replaces the banner's advice, as when a person drives."""
        self.surface.fill(BACKGROUND)
        level = judgement.level if judgement else Level.NONE
        self.surface.fill(LEVEL_COLOURS[level], (0, 0, self.surface.get_width(), self._at(BANNER).height))
        warning = f"{level.name}: {self._alerts.get(judgement.cause, judgement.cause)}" if judgement and level else "OK"
        self._text(f"{warning}  -  {notice or ACTIONS[level].advice}", (GAP, 12), LARGE, TEXT)
        self._panel(title, CAMERA, status)
        if image is not None:
            self._view(image, judgement)
        self._panel("What the network sees", FRAME)
        if judgement and judgement.frame is not None:
            area = self._at(FRAME)
            self._blit(cv2.resize(judgement.frame, area.size, interpolation=cv2.INTER_NEAREST), area)
        self._map(car, obstacles)
        self._steering(judgement)
        width = (PLOTS.width + GAP) // 2
        height = (PLOTS.height + TITLE + 8) // max(ceil(len(self._plotted) / 2), 1)
        for place, signal in enumerate(self._plotted):
            corner = PLOTS.left + place % 2 * width, PLOTS.top + place // 2 * height
            self._plot(signal, Rect(corner, (width - GAP, max(height - TITLE - 8, 8))))
        self._text(self._keys, (GAP, 699))

    @property
    def _scale(self) -> float:
        return max(min(self.surface.get_width() / SIZE[0], self.surface.get_height() / SIZE[1]), 0.25)

    def _at(self, place: Rect) -> Rect:
        return Rect(*(round(self._scale * side) for side in place))

    def _text(
        self, text: str, at: tuple[int, int], size: int = SMALL, colour: tuple[int, ...] = DIM, right: bool = False
    ) -> None:
        size = round(self._scale * size)
        if size not in self._fonts:
            self._fonts[size] = pygame.font.Font(None, size)
        drawn = self._fonts[size].render(text, True, colour)
        self.surface.blit(drawn, (self._scale * at[0] - right * drawn.get_width(), self._scale * at[1]))

    def _panel(self, title: str, place: Rect, value: str = "") -> None:
        self.surface.fill(PANEL, self._at(place))
        self._text(title, (place.left, place.top - TITLE + 2))
        self._text(value, (place.right, place.top - TITLE + 2), colour=TEXT, right=True)

    def _blit(self, pixels: np.ndarray, area: Rect) -> None:
        colour = pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)
        self.surface.blit(pygame.image.frombuffer(colour.tobytes(), area.size, "RGB"), area)

    def _view(self, image: Pixels, judgement: Judgement | None) -> None:
        area = self._at(CAMERA)
        picture = np.asarray(cv2.resize(image, area.size, interpolation=cv2.INTER_CUBIC), np.uint8)
        if judgement and judgement.path is not None:
            picture = with_path(picture, self._camera, judgement.path, judgement.distance, ACCENT)
        self._blit(picture, area)
        if judgement and (where := judgement.where):
            left, top, right, bottom = np.multiply(where, area.size * 2).tolist()
            box = Rect(area.left + left, area.top + top, right - left, bottom - top)
            pygame.draw.rect(self.surface, LEVEL_COLOURS[judgement.level], box.clip(area), 3)
        if judgement and isfinite(judgement.distance):
            nearest = f"{judgement.distance:.1f} m ahead, closing at {3.6 * judgement.closing_speed:z.0f} km/h"
            self._text(nearest, (CAMERA.left + 10, CAMERA.bottom - 32), LARGE, TEXT)

    def _map(self, car: Pose | None, obstacles: Sequence[Pose]) -> None:
        self._panel("Map", MAP)
        if len(self._route) < 2 or car is None or not isfinite(car.x):
            return
        area = self._at(MAP)
        low, high = self._route.min(axis=0), self._route.max(axis=0)
        scale = 0.82 / ((high - low) / area.size).max()

        def spots(points: Sequence[Sequence[float]] | Points) -> list[list[float]]:
            return ((np.asarray(points)[:, :2] - (low + high) / 2) * scale + area.center).tolist()

        self.surface.set_clip(area)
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
        area = self._at(STEERING)
        pygame.draw.line(self.surface, GRID, area.midtop, area.midbottom)
        if judgement:
            shares = judgement.measures.distribution.tolist()
            for label, share in enumerate(shares):
                width = area.width / len(shares)
                height = max(round(share * area.height), 1)
                bar = Rect(area.left + label * width + 1, area.bottom - height, width - 2, height)
                self.surface.fill(ACCENT if label == judgement.measures.decision else DIM, bar)

    def _plot(self, signal: SignalInfo, place: Rect) -> None:
        title = f"{signal.label} ({signal.unit})" if signal.unit else signal.label
        low, high = signal.plot_range or (0, 1)
        values = np.array(self._history[signal.name])
        known = np.flatnonzero(np.isfinite(values))
        self._panel(title, place, f"{values[-1]:.2f}" if len(values) and isfinite(values[-1]) else "")
        area = self._at(place)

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
