"""Playing a logged run in the HUD."""

from math import isfinite

import numpy as np

from ...clock import TICK
from ...monitor.replay.playback import Playback
from .panels import HISTORY, Hud, pygame
from .window import is_seen, open_window

KEYS = "Space  pause      Left, Right  step      N, P  next and previous warning      Up, Down  episode      Esc  quit"
KEY_REPEAT_MS = 300  # before a held key repeats


class Player:
    def __init__(self, playback: Playback) -> None:
        self.playback = playback
        self.paused = False
        self.quit = False
        self._stays = False
        self._notice = ""
        self._open()

    def play(self) -> None:
        """Until the person quits, or the last episode ends."""
        clock = pygame.time.Clock()
        while not self.quit:
            self.tick()
            clock.tick(self.playback.run.fps)

    def review(self) -> None:
        """From the last step, paused, until the person quits. A window that nobody sees does not wait."""
        self.playback.move(len(self.playback.rows))
        self.paused = self._stays = True
        self._notice = "the drive failed: step back with Left"
        self.quit = not is_seen()
        self.play()

    def tick(self) -> None:
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                self.quit = True
            elif event.type == pygame.KEYDOWN:
                self._press(event.key)
        self._draw()
        if not self.paused and not self.playback.move(1) and not self.playback.change_episode(1):
            self.paused = True
            self.quit |= not self._stays

    def close(self) -> None:
        pygame.quit()

    def _open(self) -> None:
        self._rules = self.playback.cell.rules
        run = self.playback.run
        self.hud = Hud(open_window(f"steerwatch: {run.folder.name}"), KEYS, list(run.signals.values()), self._rules)
        pygame.key.set_repeat(KEY_REPEAT_MS, round(1000 * TICK))

    def _press(self, key: int) -> None:
        self._notice = ""
        if key == pygame.K_ESCAPE:
            self.quit = True
        elif key == pygame.K_SPACE:
            self.paused = not self.paused
        elif key in (pygame.K_LEFT, pygame.K_RIGHT):
            self.paused = True
            self.playback.move(1 if key == pygame.K_RIGHT else -1)
        elif key in (pygame.K_UP, pygame.K_DOWN):
            self.playback.change_episode(1 if key == pygame.K_DOWN else -1)
        elif key in (pygame.K_n, pygame.K_p):
            self.paused = True
            if not self.playback.seek_warning(1 if key == pygame.K_n else -1):
                self._notice = "no further warning"

    def _draw(self) -> None:
        if self.playback.cell.rules != self._rules:
            self._open()
        draw_step(self.hud, self.playback, self._notice or ("paused" if self.paused else "replay"))
        pygame.display.flip()


def draw_step(hud: Hud, playback: Playback, notice: str = "") -> None:
    hud.begin(np.array(playback.cell.route).reshape(-1, 2), playback.camera)
    for step in range(max(playback.step + 1 - HISTORY, 0), playback.step + 1):
        hud.remember(playback.signals(step))
    judgement = playback.judgement()
    hud.draw(judgement.view, judgement, playback.pose, playback.obstacles, status=_status(playback), notice=notice)


def _status(playback: Playback) -> str:
    times = playback.rows["time"]
    speed = float(playback.rows["speed"][playback.step])
    frame = ""
    if playback.shown is None:
        frame = "no frame kept"
    elif playback.shown != playback.step:
        frame = f"frame of {times[playback.shown]:.2f} s"
    speedometer = f"{speed * 3.6:.0f} km/h" if isfinite(speed) else ""
    parts = frame, f"episode {playback.episode}", playback.cell.weather, speedometer, f"{times[playback.step]:.2f} s"
    return "    ".join(filter(None, parts))
