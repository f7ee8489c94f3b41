"""Recordings as people have them: which form a path holds, and how each form of separate images is read."""

import re
from collections.abc import Callable
from functools import partial
from math import nan
from pathlib import Path

import numpy as np

from ...errors import SteerwatchError
from ..tabular.tables import Row, read_rows
from .image_files import ImageFiles, find_by_stem, find_images, images_in
from .recording import Recording
from .recording_columns import RecordingColumns, find_columns, find_image_names, find_numbered_columns, names_images
from .timing import Timing, times_in_names, timing_of
from .tubs import TubRecord, read_tub, tub_index
from .video_tables import bare_video, with_table
from .videos import Video, is_video

LOG_NAMES = ("driving_log.csv", "labels.csv", "data.txt")
TABLES = (".csv", ".tsv")
# SullyChen's of 2018, whose milliseconds follow a colon and lack their leading zeros:
_SULLY_CHEN = re.compile(r"(\S+\.jpg) (\S+),(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d):(\d{1,3})", re.ASCII)


def read_recording(path: str | Path) -> Recording:
    """From its folder, its log or its video."""
    path = Path(path)
    if not path.exists():
        raise SteerwatchError(f"There is no recording or run at {path}. Give a folder, a CSV file or a video.")
    if index := tub_index(path.parent if path.suffix.lower() == ".json" else path):
        return _from_tub(index, read_tub(index))
    if path.is_dir():
        path = _only(_logs_in(path), path, "CSV log") or _only(_videos_in(path), path, "video") or path
    if path.is_dir():
        return _from_folder(path)
    if is_video(path):
        log = _only([own for own in _logs_in(path.parent) if _is_named_for(own, path)], path.parent, "table for it")
        return with_table(Video(path), log, read_rows(log)) if log else bare_video(Video(path))
    return _from_log(path)


def find_stills(path: Path) -> list[Path]:
    """Those that a log lists, in its order. In a folder without one, its images by name."""
    if not path.exists() or is_video(path):
        raise SteerwatchError(f"There are no stills at {path}. Give their folder or its CSV file.")
    log = _only(_logs_in(path), path, "CSV log") if path.is_dir() else path
    return find_images(log, find_image_names(log, read_rows(log))) if log else images_in(path)


def _from_log(log: Path) -> Recording:
    rows = _apart(read_rows(log))
    if names_images(rows):
        columns = find_columns(log, rows)
        return _listed(columns, partial(find_images, log))
    videos = _videos_in(log.parent)
    if video := _only([own for own in videos if _is_named_for(log, own)] or videos, log.parent, "video for its table"):
        return with_table(Video(video), log, rows)
    return _listed(find_numbered_columns(log, rows, needs_images=True), partial(find_by_stem, log))


def _listed(columns: RecordingColumns, find: Callable[[list[str]], list[Path]]) -> Recording:
    table = columns.table
    assert columns.image is not None
    names = table.texts(columns.image)

    def timing() -> Timing | None:
        times = columns.times()
        return _timing_of_names(names) if times is None else timing_of(times)

    steering = table.numbers(columns.steering.place)
    return Recording(
        table.path, lambda: ImageFiles(find(names)), timing, steering, columns.speeds(), *columns.steering_unit
    )


def _from_folder(folder: Path) -> Recording:
    files = images_in(folder)
    unknown = [nan] * len(files)
    timing = partial(_timing_of_names, [file.name for file in files])
    return Recording(folder, partial(ImageFiles, files), timing, unknown, unknown)


def _from_tub(index: Path, records: list[TubRecord]) -> Recording:
    def timing() -> Timing | None:
        times = np.array([record.milliseconds for record in records], float) / 1000
        found = timing_of(times) if np.isfinite(times).all() else None
        # Records that were deleted would slow the mean.
        return found and found._replace(fps=float(f"{1 / np.median(np.diff(np.unique(times))):.3g}"))

    names = [record.image for record in records]
    steering = [record.steering for record in records]
    return Recording(index, lambda: ImageFiles(find_images(index, names)), timing, steering, [nan] * len(records))


def _timing_of_names(names: list[str]) -> Timing | None:
    times = times_in_names(names)
    return None if times is None else timing_of(times)


def _apart(rows: list[Row]) -> list[Row]:
    """SullyChen's log has two separators in each row, and the steering wheel's degrees."""
    found = [_SULLY_CHEN.fullmatch(",".join(row.cells)) for row in rows]
    if not (rows and all(found)):
        return rows
    parts = (own.groups() for own in found if own)
    cells = ([name, angle, f"{time}.{milliseconds:0>3}"] for name, angle, time, milliseconds in parts)
    return [Row(0, ["image", "steering wheel", "time"]), *map(Row, (row.line for row in rows), cells)]


def _is_named_for(log: Path, video: Path) -> bool:
    """As drive.csv is for drive.mp4, and DeepPicar's out-key-1.csv for out-video-1.avi."""
    return video.stem.casefold() in (log.stem.casefold(), log.stem.casefold().replace("key", "video"))


def _logs_in(folder: Path) -> list[Path]:
    files = [file for file in sorted(folder.iterdir()) if not file.name.startswith(".")]
    logs = [file for file in files if file.name.lower() in LOG_NAMES]
    return logs or [file for file in files if file.suffix.lower() in TABLES]


def _videos_in(folder: Path) -> list[Path]:
    return sorted(filter(is_video, folder.iterdir()))


def _only(files: list[Path], folder: Path, what: str) -> Path | None:
    if len(files) > 1:
        found = ", ".join(file.name for file in files[:20])
        raise SteerwatchError(f"{folder} should hold one {what}, but has {found}. Give the one that is meant.")
    return files[0] if files else None
