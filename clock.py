"""The rate at which cars are driven, and at which rules count frames."""

RATE = 20  # ticks a second
TICK = 1 / RATE


def frames_at(frames: int, fps: float) -> int:
    """So many frames at `RATE` last as long as the result does at `fps`."""
    return max(round(frames * fps / RATE), 1)
