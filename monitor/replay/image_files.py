"""Finding and reading the images of a recording."""

import filecmp
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path, PureWindowsPath

import cv2
import numpy as np
from PIL import Image, ImageOps

from ...camera import Pixels
from ...errors import SteerwatchError
from ...files import IMAGE_SUFFIXES
from .timing import is_stamped

MAX_PIXELS = 50_000_000
MAX_DEPTH = 64  # folders in an image's path
IMAGE_FOLDERS = ("IMG", "images")
CAMERA_FOLDERS = ("center", "centre", "img", "images", "frames", "rgb")  # for names without an extension
MOST_LISTED = 1000  # in one message
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "AVIF")  # not EPS, which runs a program

Parts = tuple[str, ...]
Follow = Callable[[Path, Parts], Path | None]


def find_images(log: Path, names: Sequence[str]) -> list[Path]:
    """Each name's file: where its path leads or, since logs move between machines, near the log."""
    home = log.absolute().parent
    follow = _follower()
    written = {name: PureWindowsPath(name) for name in names}
    for name, path in written.items():
        if len(path.parts) > MAX_DEPTH:
            raise SteerwatchError(f"{log}: the path {name[:60]}... is over {MAX_DEPTH} folders deep. Correct its row.")
    followed = {name: _as_written(home, path, follow) for name, path in written.items()}
    exact = {name: file for name, file in followed.items() if file}
    found = {name: file for name, file in exact.items() if not written[name].anchor}
    for search in (_beside_log, _beside_folder):
        guesses = {name: search(home, path.parts, follow) for name, path in written.items() if name not in found}
        found |= _undisputed({name: file for name, file in guesses.items() if file}, exact | found, written)
        for name in exact:
            _require_same(log, exact[name], found.setdefault(name, exact[name]))
    if missing := [name for name in names if name not in found]:
        raise _missing(log, missing, len(names))
    return [found[name] for name in names]


def find_by_stem(log: Path, names: Sequence[str]) -> list[Path]:
    """Names without an extension, whose leading zeros a spreadsheet may have dropped."""
    home = log.parent
    folders = [home, *(own for own in sorted(home.iterdir()) if own.name.lower() in CAMERA_FOLDERS and own.is_dir())]
    files: dict[str, list[Path]] = defaultdict(list)
    for file in (file for folder in folders for file in _images(folder)):
        files[file.stem.casefold().lstrip("0")].append(file)
    found = [files[PureWindowsPath(name).name.casefold().lstrip("0")] if name else [] for name in names]
    if missing := [name for name, own in zip(names, found, strict=True) if not own]:
        raise _missing(log, missing, len(names))
    if twice := next((own for own in found if len(own) > 1), None):
        raise SteerwatchError(f"{log} could mean {twice[0]} or {twice[1]}. Give each image's whole name.")
    return [own[0] for own in found]


def images_in(folder: Path) -> list[Path]:
    """In the order of their names' numbers: 2.jpg before 10.jpg."""

    def order(file: Path) -> list[str | int]:
        return [
            int(part) if place % 2 else part for place, part in enumerate(re.split("([0-9]+)", file.name.casefold()))
        ]

    if files := sorted(_images(folder), key=order):
        return files
    raise SteerwatchError(f"{folder} holds no images, no video and no CSV log. Give the recording's own folder.")


def listed(names: Sequence[str], most: int = MOST_LISTED) -> str:
    return ", ".join(name[-120:] or "(no name)" for name in names[:most]) + ", ..." * (len(names) > most)


def _images(folder: Path) -> list[Path]:
    files = sorted(folder.iterdir())
    return [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES and not file.name.startswith(".")]


def _missing(log: Path, missing: Sequence[str], total: int) -> SteerwatchError:
    """Where all are missing, the fault is not in any one of them."""
    shown = listed(missing, 5 if len(missing) == total else MOST_LISTED)
    return SteerwatchError(
        f"{log}: {len(missing)} of {total} images missing: {shown}. "
        "Put them beside the log or in its IMG folder or, if they are of several folders, where it says. "
        "Or remove their rows."
    )


def _follower() -> Follow:
    """Follows a path from a folder to a file, in any letter case, as Windows and macOS would."""

    @cache
    def listing(folder: Path) -> dict[str, str]:
        try:
            entries = [entry.name for entry in folder.iterdir()]
        except OSError:
            return {}
        return {entry.casefold(): entry for entry in entries} | {entry: entry for entry in entries}

    @cache
    def descend(base: Path, folders: Parts) -> Path | None:
        for part in folders:
            base = base / listing(base).get(part, listing(base).get(part.casefold(), part))
            if not os.path.isdir(base):  # noqa: PTH112 - before Python 3.14, Path.is_dir raises for a name too long
                return None
        return base.resolve()

    def follow(base: Path, parts: Parts) -> Path | None:
        folder = descend(base, parts[:-1]) if parts else None
        if folder is None:
            return None
        entry = listing(folder).get(parts[-1]) or listing(folder).get(parts[-1].casefold())
        return folder / entry if entry and (folder / entry).is_file() else None

    return follow


def _as_written(home: Path, path: PureWindowsPath, follow: Follow) -> Path | None:
    if not path.anchor:
        return follow(home, path.parts)
    root = Path(PureWindowsPath(path.anchor).as_posix())
    return follow(root, path.parts[1:]) if root.is_absolute() and "\0" not in path.anchor else None


def _beside_log(home: Path, parts: Parts, follow: Follow) -> Path | None:
    usual = [(folder, *parts[-1:]) for folder in IMAGE_FOLDERS]
    return _first(follow(home, ending) for ending in (*_endings(parts), *usual))


def _beside_folder(home: Path, parts: Parts, follow: Follow) -> Path | None:
    """For a log that takes in its neighbours, such as lap1/both.csv naming /elsewhere/lap2/IMG/0.jpg."""
    endings = (ending for ending in _endings(parts)[:-1] if ending[0] not in IMAGE_FOLDERS)
    return _first(follow(home / "..", ending) for ending in endings)


def _endings(parts: Parts) -> list[Parts]:
    """The longest first, and none with a root or a step up."""
    named = _named(parts)
    return [named[first:] for first in range(len(named))]


def _named(parts: Parts) -> Parts:
    return tuple(takewhile(lambda part: part != ".." and not part.endswith(("\\", ":")), reversed(parts)))[::-1]


def _first(files: Iterable[Path | None]) -> Path | None:
    return next(filter(None, files), None)


def _undisputed(
    guesses: dict[str, Path], settled: dict[str, Path], written: dict[str, PureWindowsPath]
) -> dict[str, Path]:
    """The guesses that cannot be a namesake from another folder, as lap1/IMG/0.jpg is for lap2/IMG/0.jpg."""
    best: dict[Path, int] = defaultdict(int)  # how well any of the log's paths fits each folder
    claims: dict[Path, list[tuple[int, PureWindowsPath]]] = defaultdict(list)
    for name, file in (*settled.items(), *guesses.items()):
        fit = _fit(written[name].parts, file)
        best[file.parent] = max(best[file.parent], fit)
        claims[file].append((fit, written[name]))

    def undisputed(path: PureWindowsPath, file: Path) -> bool:
        fit = _fit(path.parts, file)
        if is_stamped(path.name) or fit == len(_named(path.parts)):
            return True
        leads_elsewhere = ".." in path.parts
        contested = any(other != path and their_fit >= fit for their_fit, other in claims[file])
        return fit == best[file.parent] and not leads_elsewhere and not contested

    return {name: file for name, file in guesses.items() if undisputed(written[name], file)}


def _fit(parts: Parts, file: Path) -> int:
    """How many parts the two paths share at their ends."""
    pairs = zip(reversed(parts), reversed(file.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0].casefold() == pair[1].casefold(), pairs)))


def _require_same(log: Path, named: Path, near: Path) -> None:
    if named != near and not filecmp.cmp(named, near):
        raise SteerwatchError(
            f"{log} names {named}, but has a different image of that name beside it, {near}. Make its paths "
            "relative to the log, so that they say which is meant."
        )


@dataclass(frozen=True)
class ImageFiles:
    files: Sequence[Path]

    def read(self, rows: range, shape: tuple[int, int] | None = None) -> Iterator[Pixels]:
        for row in rows:
            try:
                image = read_image(self.files[row])
            except SteerwatchError as error:
                others = [file.name for file in dict.fromkeys(self.files) if file != self.files[row] and _is_bad(file)]
                raise SteerwatchError(f"{error} Likewise {listed(others)}.") if others else error from None
            yield image


def _is_bad(path: Path) -> bool:
    try:
        read_image(path)
    except SteerwatchError:
        return True
    return False


def read_image(path: Path) -> Pixels:
    """In RGB."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I;16"):  # Pillow would clip these, not scale them
                return np.asarray(cv2.cvtColor((np.asarray(image) >> 8).astype(np.uint8), cv2.COLOR_GRAY2RGB), np.uint8)
            return np.array(image if image.mode == "RGB" else image.convert("RGB"))
    except Image.DecompressionBombError:
        raise SteerwatchError(f"{path} has over {MAX_PIXELS:,} pixels, the limit for an image. Shrink it.") from None
    except Exception as error:  # Pillow's decoders have no common error
        raise SteerwatchError(
            f"{path} is not a readable image ({error}). Replace it, or remove its row from the log."
        ) from None
