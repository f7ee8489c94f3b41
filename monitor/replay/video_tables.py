"""A video with a table of its steering: by frame number, by time, or a row for each frame."""

from functools import partial
from math import nan
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import SteerwatchError
from ..tabular.tables import Row
from .recording import Recording
from .recording_columns import RecordingColumns, find_numbered_columns
from .timing import GAP_SECONDS, Seconds, UnusableStamps, times_in_cells, timing_of
from .videos import Video


def bare_video(video: Video) -> Recording:
    unknown = [nan] * len(video)
    return Recording(video.path, lambda: video, partial(timing_of, video.times), unknown, unknown)


def with_table(video: Video, log: Path, rows: list[Row]) -> Recording:
    """Where the table has a time for each frame, that counts: a video's own rate is often only nominal."""
    columns = find_numbered_columns(log, rows)
    places = _rows_of_frames(video, columns)

    def by_frame(values: list[float]) -> list[float]:
        return np.where(places >= 0, np.array(values)[places], nan).tolist()

    def times() -> Seconds:
        is_complete = len(np.unique(places[places >= 0])) == len(video) == len(columns.table.rows)
        own = columns.times() if is_complete else None
        return video.times if own is None else own[places]

    steering = by_frame(columns.table.numbers(columns.steering.place))
    return Recording(
        log, lambda: video, lambda: timing_of(times()), steering, by_frame(columns.speeds()), *columns.steering_unit
    )


def _rows_of_frames(video: Video, columns: RecordingColumns) -> NDArray[np.intp]:
    """For each frame its row, or -1."""
    table = columns.table
    if columns.image is not None:
        numbers = np.array(table.numbers(columns.image))
        numbers -= numbers.min() == 1  # some count from there
        wrong = (numbers % 1 != 0) | (numbers < 0) | (numbers >= len(video))
        wrong[np.setdiff1d(np.arange(len(numbers)), np.unique(numbers, return_index=True)[1])] = True
        if wrong.any():
            raise SteerwatchError(
                f"{table.path}, line {table.rows[wrong.argmax()].line}: {video.path.name} has {len(video)} frames, "
                "and this is none of them, or one that an earlier row has. Correct or remove the row."
            )
        places = np.full(len(video), -1)
        places[numbers.astype(int)] = np.arange(len(numbers))
        return places
    if len(table.rows) == len(video):
        return np.arange(len(video))
    if columns.time is None:
        raise SteerwatchError(
            f"{table.path} has {len(table.rows)} rows, but {video.path.name} has {len(video)} frames. "
            "Add a column `frame`, or `time` in seconds from the video's start."
        )
    return _nearest_in_time(video, columns, columns.time.place, columns.time.unit)


def _nearest_in_time(video: Video, columns: RecordingColumns, place: int, unit: float | None) -> NDArray[np.intp]:
    """Times by a clock are taken to begin with the video."""
    try:
        times = times_in_cells(columns.table.texts(place), unit)
    except UnusableStamps as error:
        raise SteerwatchError(f"{columns.table.path}: its time stamps {error}. Correct them.") from None
    if not 0 <= times.min() <= video.times[-1]:
        times = times - times.min()
    order = np.argsort(times, kind="stable")
    nearest = order[np.searchsorted((times[order][1:] + times[order][:-1]) / 2, video.times)]
    return np.where(abs(times[nearest] - video.times) <= GAP_SECONDS, nearest, -1)
