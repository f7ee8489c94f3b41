"""A sweep's run: made whole or not at all, resumed only by the same sweep, and by one process at a time."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock, Timeout

from ...errors import SteerwatchError
from ...files import require_new
from ...scenarios.backends import capabilities
from ...scenarios.scenario import KINDS
from ..log.migrations import FORMAT_2_SIZES
from ..log.writer import RunWriter
from ..run import Run, is_run
from ..safety.logged import logged_episodes, shows_safety
from .plan import Study
from .schedule import Schedule

BACKLOG = 256  # episodes that share a commit, where workers finish them faster than the disk takes them


def _identity(study: Study, sim: str) -> dict[str, Any]:
    specs = [spec for cell in study.cells if cell.scenario for spec in cell.scenario.obstacles]
    sizes = {kind: list(KINDS[kind]) for spec in specs if not spec.size for kind in spec.kind}
    return {"rule": study.rule.model_dump(), "seed": study.seed, "sim": sim, "sizes": sizes}


def resumed(study: Study, sim: str, folder: Path) -> Schedule:
    """The schedule, less whatever the run in `folder` holds already."""
    schedule = Schedule(study, capabilities(sim))
    run = Run(folder)
    if run.settings["kind"] != "sweep":
        raise SteerwatchError(f"{folder} already holds a {run.settings['kind']}. Choose another --out.")
    identity = _identity(study, sim)
    sizes = identity.pop("sizes")
    pairs = [({key: run.settings[key] for key in identity}, identity)]
    pairs.append(({"number of cells": len(run.cells)}, {"number of cells": len(study.cells)}))
    for cells in zip(run.cells.values(), study.cells, strict=False):
        theirs, ours = (cell.model_dump(exclude={"route", "town", "lanes", "model_name"}) for cell in cells)
        pairs.append((theirs, ours))
    older = {kind: list((KINDS | FORMAT_2_SIZES)[kind]) for kind in sizes}
    pairs.append((run.settings.get("sizes", older), sizes))
    for theirs, ours in pairs:
        if theirs != ours:
            raise SteerwatchError(
                f"{folder} holds a sweep of another model or plan ({_difference(theirs, ours)}). "
                "Resume it with its own command, or choose another --out."
            )
    for logged in chain.from_iterable(logged_episodes(run).values()):
        schedule.record(logged.episode, shows_safety(logged.outcome, logged.doubt))
    return schedule


def _difference(theirs: Any, ours: Any, name: str = "") -> str:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        key = next(key for key in theirs | ours if theirs.get(key) != ours.get(key))
        return _difference(theirs.get(key), ours.get(key), key)
    return f"other {name}" if isinstance(theirs, tuple | dict) else f"{name} was {theirs}, now {ours}"


@contextmanager
def claimed(study: Study, sim: str, folder: Path) -> Iterator[tuple[RunWriter, Schedule]]:
    """The sweep's run, made if need be, and locked against other sweeps."""
    is_new = not is_run(folder)
    if is_new:
        require_new(folder)
        with TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
            with RunWriter.create(Path(scratch, "run"), "sweep", _identity(study, sim), backlog=BACKLOG) as writer:
                for number, cell in enumerate(study.cells):
                    writer.add_cell(number, cell, study.models[cell.model])
            writer.folder.rename(folder)
    folder = Run(folder).folder
    try:
        # Only a lock of the system's ends with its process, however that ends.
        lock = FileLock(folder / "sweep.lock", fallback_to_soft=False).acquire(timeout=0)
    except Timeout:
        raise SteerwatchError(f"Another sweep is writing to {folder}. Wait for it, or stop it first.") from None
    except OSError as error:
        raise SteerwatchError(
            f"Cannot lock {folder}: {error.strerror}. Check that you may write to it, and that its file system has "
            "file locks."
        ) from None
    with lock:
        schedule = resumed(study, sim, folder)
        try:
            with RunWriter(folder, backlog=BACKLOG) as writer:
                yield writer, schedule
        except SteerwatchError:
            if is_new and not any(schedule.done):  # an empty run would only refuse the corrected command
                with suppress(OSError):
                    shutil.rmtree(folder)
            raise
