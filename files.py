"""Kinds of file, and creating one without ever replacing another."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import SteerwatchError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".avif")


def require_new(path: Path) -> None:
    """Call this before long work, so that its result is sure of a place."""
    if path.exists():
        raise SteerwatchError(f"{path} already exists, and nothing is overwritten. Choose another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(exist_ok=False)
    path.unlink()


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Claim `path` for the caller to fill. If that fails, no part-written file stays."""
    require_new(path)
    path.touch(exist_ok=False)
    try:
        yield path
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def write_new(path: Path, content: bytes) -> None:
    with new_file(path):
        path.write_bytes(content)
