"""An episode as MP4: the HUD at each of its steps."""

from fractions import Fraction
from pathlib import Path

import av

from ...files import new_file
from ...monitor.replay.playback import Playback
from ...progress import Progress
from .panels import SIZE, Hud, pygame
from .player import draw_step


def write_video(playback: Playback, out: Path, progress: Progress) -> int:
    """Gives its number of frames."""
    run = playback.run
    hud = Hud(pygame.Surface(SIZE), "", list(run.signals.values()), playback.cell.rules)
    steps = len(playback.rows)
    with new_file(out), out.open("r+b") as file, av.open(file, "w", format="mp4") as video:
        stream = video.add_stream("h264", Fraction(run.fps).limit_denominator(1001), {"preset": "veryfast"})
        stream.cctx.width, stream.cctx.height = SIZE
        stream.cctx.pix_fmt = "yuv420p"
        stream.cctx.thread_type = "FRAME"  # so that one frame is encoded while the next is drawn
        for step in range(steps):
            playback.step = step
            draw_step(hud, playback, "" if playback.cell.monitor else "the monitor only watched")
            frame = av.VideoFrame.from_bytes(pygame.image.tobytes(hud.surface, "RGBA"), *SIZE)
            video.mux(stream.encode(frame))
            progress("Drawing frames", step + 1, steps)
        video.mux(stream.encode())
    return steps
