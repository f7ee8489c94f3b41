"""Playing a logged run in the HUD."""

from math import isfinite

import numpy as np

from ...clock import TICK
from ...monitor.logformat import INFOS
from ...monitor.replay.playback import Playback
from .window import HISTORY, Hud, pygame

KEYS = "Space  pause      Left, Right  step      N, P  next and previous warning      Up, Down  episode      Esc  quit"


class Player:
    def __init__(self, tape: Playback) -> None:
        self.tape, self.paused, self.quit = tape, False, False
        self._notice = ""
        self._open()

    def play(self) -> None:
        """Until the person quits, or the last episode ends."""
        clock = pygame.time.Clock()
        while not self.quit:
            self.tick()
            clock.tick(self.tape.fps)

    def tick(self) -> None:
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                self.quit = True
            elif event.type == pygame.KEYDOWN:
                self._press(event.key)
        self._draw()
        if not self.paused and not self.tape.move(1) and not self.tape.change_episode(1):
            self.quit = True

    def close(self) -> None:
        self.hud.close()

    def _open(self) -> None:
        self._rules = self.tape.cell.rules
        self.hud = Hud(f"steerwatch: {self.tape.run.folder.name}", KEYS, list(INFOS.values()), self._rules)
        pygame.key.set_repeat(300, round(1000 * TICK))

    def _press(self, key: int) -> None:
        self._notice = ""
        if key == pygame.K_ESCAPE:
            self.quit = True
        elif key == pygame.K_SPACE:
            self.paused = not self.paused
        elif key in (pygame.K_LEFT, pygame.K_RIGHT):
            self.paused = True
            self.tape.move(1 if key == pygame.K_RIGHT else -1)
        elif key in (pygame.K_UP, pygame.K_DOWN):
            self.tape.change_episode(1 if key == pygame.K_DOWN else -1)
        elif key in (pygame.K_n, pygame.K_p):
            self.paused = True
            if not self.tape.seek_warning(1 if key == pygame.K_n else -1):
                self._notice = "no further warning"

    def _draw(self) -> None:
        tape = self.tape
        if tape.cell.rules != self._rules:
            self._open()
        self.hud.begin(np.array(tape.cell.route).reshape(-1, 2))
        for row in tape.rows[max(tape.step + 1 - HISTORY, 0) : tape.step + 1]:
            self.hud.remember({signal: float(row[signal]) for signal in INFOS})
        judgement, speed, shown = tape.judgement(), float(tape.rows[tape.step]["speed"]), tape.shown
        status = [
            "" if shown == tape.step else "no frame kept" if shown is None else f"frame of {shown / tape.fps:.2f} s",
            f"episode {tape.episode}",
            tape.cell.weather,
            f"{speed * 3.6:.0f} km/h" if isfinite(speed) else "",
            f"{tape.step / tape.fps:.2f} s",
        ]
        notice = self._notice or ("paused" if self.paused else "replay")
        self.hud.draw(judgement.view, judgement, tape.pose, status="    ".join(filter(None, status)), notice=notice)
