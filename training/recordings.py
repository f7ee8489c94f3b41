"""Recordings as people have them: Udacity's driving_log.csv, or image names with steering."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PureWindowsPath

import cv2
import numpy as np

from ..controllers.layers import Pixels
from ..errors import SteerwatchError
from ..monitor.tables import Row, below_header, number, read_rows, split_by_commas

IMAGE_NAMES = ("center", "centre", "center image", "centre image", "image", "image path", "image name", "img")
IMAGE_NAMES += ("filename", "file", "path", "frame", "name")
STEERING_NAMES = ("steering", "steering angle", "steer", "angle")
LOG_NAMES = ("driving_log.csv", "labels.csv", "data.txt")
_IMAGE = re.compile(r"\.(jpe?g|png|bmp|webp|tiff?)$", re.IGNORECASE)


@dataclass(frozen=True)
class Recording:
    log: Path
    names: list[str]  # of the images, as the log has them
    steering: list[float]  # as the log has it

    def degrees(self, scale: float | None, limit: float) -> list[float]:
        """Steering at `scale` degrees a unit; by default a fraction of `limit`."""
        largest = max(map(abs, self.steering))
        if scale is None and largest > 1.5:
            raise SteerwatchError(
                f"{self.log} has steering up to {largest:g}, so it is not a fraction of full lock. Give "
                "--steering-scale, the degrees at the road wheels for one unit (1 if it is in those degrees already)."
            )
        if scale is not None and not 0 < abs(scale) < np.inf:
            raise SteerwatchError(f"--steering-scale must be a number other than 0, not {scale}.")
        return [value * (scale or limit) for value in self.steering]

    def images(self) -> Iterator[Pixels]:
        """RGB images in order. Missing ones are reported before the first is read."""
        return map(_read_image, self._paths())

    def _paths(self) -> list[Path]:
        @cache
        def listing(folder: Path) -> dict[str, Path]:
            entries = list(folder.iterdir()) if folder.is_dir() else []
            return {entry.name.casefold(): entry for entry in entries} | {entry.name: entry for entry in entries}

        def find(name: str) -> Path | None:
            # Paths often come from another machine: look for ever shorter endings beside the log.
            parts = PureWindowsPath(name).parts
            endings = [parts[first:] for first in range(len(parts))]
            for ending in (*endings, ("IMG", *parts[-1:]), ("images", *parts[-1:])):
                path: Path | None = self.log.parent
                for part in ending:
                    path = path and (listing(path).get(part) or listing(path).get(part.casefold()))
                if path and path.is_file():
                    return path
            return path if (path := self.log.parent / name).is_file() else None

        paths = list(map(find, self.names))
        if missing := [name for name, path in zip(self.names, paths, strict=True) if path is None]:
            shown = ", ".join(PureWindowsPath(name).name or "(no name)" for name in missing[:5])
            raise SteerwatchError(
                f"{self.log}: {len(missing)} of {len(paths)} images missing: {shown}{', ...' * (len(missing) > 5)}. "
                "Put them beside the log or in its IMG folder, or remove their rows."
            )
        return [path for path in paths if path]


def read_recording(path: str | Path) -> Recording:
    """A recording from its folder or its log."""
    log = _find_log(Path(path))
    rows = read_rows(log)
    if table := below_header(log, rows, [IMAGE_NAMES, STEERING_NAMES]):
        rows, steering = table.rows, table.find(*STEERING_NAMES)
        first = rows[0].cells if rows else []
        pictured = [index for index, cell in enumerate(first) if _IMAGE.search(cell)]
        image = named if (named := table.find(*IMAGE_NAMES)) in pictured or not pictured else pictured[0]
    else:
        rows, image, steering = _without_header(log, rows)
    if not rows or image is None or steering is None:
        raise SteerwatchError(f"{log} lists no images. Each row needs an image's name and then its steering.")
    cells = [(line, cells + [""] * (max(image, steering) + 1 - len(cells))) for line, cells in rows]
    return Recording(log, [row[image] for _, row in cells], [number(row[steering], log, line) for line, row in cells])


def _without_header(log: Path, rows: list[Row]) -> tuple[list[Row], int | None, int | None]:
    start = next((index for index, row in enumerate(rows) if any(map(_IMAGE.search, row.cells))), len(rows))
    rows = rows[start:]
    if not rows:
        return rows, None, None
    first = rows[0].cells
    image = next(index for index, cell in enumerate(first) if _IMAGE.search(cell))
    # Udacity's simulator puts the side cameras next, or leaves their cells empty.
    sides = len(first) > image + 3 and all(not cell or _IMAGE.search(cell) for cell in first[image + 1 : image + 3])
    steering, usual = (image + 3, 4) if sides else (image + 1, 1)
    values = [row.cells[steering:] for row in rows]
    if all(re.fullmatch(r"-?\d+(E-?\d+)?", cell, re.IGNORECASE) for cells in values for cell in cells):
        wide = [row.line for row, cells in zip(rows, values, strict=True) if len(cells) > usual]
        if wide:
            raise split_by_commas(log, wide[0])
    return rows, image, steering


def _find_log(path: Path) -> Path:
    if path.is_file():
        return path
    if not path.is_dir():
        raise SteerwatchError(f"There is no recording or run at {path}. Give a recording's folder or its CSV file.")
    files = sorted(path.iterdir())
    logs = [file for file in files if file.name.lower() in LOG_NAMES]
    logs = logs or [file for file in files if file.suffix.lower() in (".csv", ".tsv")]
    if len(logs) != 1:
        found = ", ".join(log.name for log in logs) or "none"
        raise SteerwatchError(f"{path} should hold one CSV log, but has {found}. Give the log's own path.")
    return logs[0]


def _read_image(path: Path) -> Pixels:
    content = np.fromfile(path, np.uint8)
    image = cv2.imdecode(content, cv2.IMREAD_COLOR) if content.size else None
    if image is None:
        raise SteerwatchError(f"{path} is not a readable image. Replace it, or remove its row from the log.")
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), np.uint8)
