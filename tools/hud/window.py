"""The HUD's window."""

import sys
from os import environ

from .panels import SIZE, pygame

UNSEEN = "offscreen", "dummy"  # video drivers


def has_display() -> bool:
    if sys.platform == "linux" and not environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"}:
        return False  # asking SDL would print Wayland's complaints
    try:
        pygame.display.init()
    except pygame.error:
        return False
    return "SDL_VIDEODRIVER" in environ or is_seen()


def is_seen() -> bool:
    return pygame.display.get_driver() not in UNSEEN


def open_window(title: str) -> pygame.Surface:
    """One that is open stays, at the size that it was given."""
    pygame.display.init()
    pygame.display.set_caption(title)
    return pygame.display.get_surface() or pygame.display.set_mode(SIZE, pygame.RESIZABLE)
