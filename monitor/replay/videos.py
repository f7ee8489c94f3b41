"""A video's frames, streamed from any place in it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...camera import Pixels
from ...errors import SteerwatchError
from .image_files import MAX_PIXELS, listed
from .timing import Seconds

if TYPE_CHECKING:
    from av import VideoFrame

SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mts", ".m2ts", ".ts")
# No playlists, which name other files and hosts.
OPTIONS = {"format_whitelist": "mov,mp4,avi,matroska,webm,mpegts", "protocol_whitelist": "none"}
MAX_FRAMES = 20_000_000
NEAR = 100  # frames, which are sooner decoded than sought past

type Decoded = Iterator[tuple[int, VideoFrame]]  # with their numbers


def is_video(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


class Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as (container, stream):
            if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
                raise SteerwatchError(f"{path} has over {MAX_PIXELS:,} pixels a frame, the limit. Shrink it.")
            packets = (own for own in container.demux(stream) if own.size and not own.is_discard)
            stamps = (own.pts for own, _ in zip(packets, range(MAX_FRAMES + 1), strict=False))
            self._stamps = np.unique(np.fromiter(stamps, np.int64))
            self.times: Seconds = np.asarray((self._stamps - self._stamps[:1]) * float(stream.time_base), np.float64)
        if not 0 < len(self) <= MAX_FRAMES:
            raise SteerwatchError(f"{path} must have 1 to {MAX_FRAMES:,} frames. Give another video, or split it.")
        self._paused: tuple[int, Decoded] | None = None  # where the last reading ended

    def __len__(self) -> int:
        return len(self._stamps)

    def read(self, rows: range, shape: tuple[int, int] | None = None) -> Iterator[Pixels]:
        """Upright, and in RGB. Frames wider than `shape` are shrunk to it."""
        from av.video.reformatter import VideoReformatter  # pyright: ignore[reportMissingModuleSource]

        paused, self._paused = self._paused, None
        decoded = paused[1] if paused and 0 <= rows.start - paused[0] <= NEAR else self._decoded(rows.start)
        converter = VideoReformatter()
        for row in rows:
            number, frame = next((own for own in decoded if own[0] >= row), (None, None))
            if frame is None or number != row:
                raise self._unreadable(row)
            turns = round(frame.rotation / 90) % 4
            is_shrunk = shape and (frame.height if turns % 2 else frame.width) > shape[1]
            height, width = shape[:: -1 if turns % 2 else 1] if shape and is_shrunk else (None, None)
            image = converter.reformat(frame, width, height, "rgb24", interpolation="AREA", threads=1).to_ndarray()
            if row == rows[-1]:
                self._paused = rows.stop, decoded
            yield np.ascontiguousarray(np.rot90(image, turns), np.uint8)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        import av
        from av.error import FFmpegError  # pyright: ignore[reportMissingModuleSource]

        try:
            with self.path.open("rb") as file, av.open(file, "r", container_options=OPTIONS) as container:
                yield container, container.streams.video[0]
        except (FFmpegError, IndexError, TypeError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or "it has no timed pictures"
            raise SteerwatchError(f"{self.path} is not a readable video ({cause}). Copy or convert it again.") from None

    def _decoded(self, first: int) -> Decoded:
        """From this frame on, or from one before it. Those that are damaged are left out."""
        from av.error import FFmpegError  # pyright: ignore[reportMissingModuleSource]

        with self._opened() as (container, stream):
            stream.cctx.thread_type = "AUTO"  # decoding costs more than judging, so it needs both cores
            if first > NEAR:  # some formats can only be sought roughly
                container.seek(int(self._stamps[first - NEAR // 2]), stream=stream)
            for packet in container.demux(stream):
                with suppress(FFmpegError):
                    for frame in packet.decode():
                        if frame.pts is not None and not frame.is_corrupt:
                            yield int(self._stamps.searchsorted(frame.pts)), frame

    def _unreadable(self, known: int) -> SteerwatchError:
        is_bad = np.ones(len(self) + 1, bool)
        for number, _ in self._decoded(0):
            is_bad[number] = number == known
        numbers = np.flatnonzero(is_bad[:-1])
        return SteerwatchError(
            f"{self.path}: {len(numbers)} of {len(self)} frames cannot be decoded, counting from 0: "
            f"{listed(list(map(str, numbers)))}. Copy it again, or convert it with ffmpeg, which fills the gaps."
        )
