"""A sweep's run: made whole or not at all, resumed only by the same sweep, and by one process at a time."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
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
from ..logformat import Cell
from ..run import Run, is_run
from ..safety.logged import counted_as, logged_episodes
from ..safety.stopping import StoppingRule
from .plan import Study
from .schedule import Schedule

BACKLOG = 256  # episodes that share a commit, where workers finish them faster than the disk takes them


def settings_of(study: Study, sim: str) -> dict[str, Any]:
    specs = [spec for cell in study.cells if cell.scenario for spec in cell.scenario.obstacles]
    sizes = {kind: list(KINDS[kind]) for spec in specs if not spec.size for kind in spec.kind}
    rule = study.rule.model_dump(mode="json")
    return {
        "rule": rule,
        "delta": study.delta,
        "boundary": study.boundary,
        "seed": study.seed,
        "sim": sim,
        "sizes": sizes,
    }


def extended(study: Study, folder: Path) -> Study:
    """Where the sweep in `folder` asked for less, or for another claim: with what that has spent of the risk."""
    settings = Run(folder).settings
    if settings["kind"] != "sweep" or study.boundary or settings.get("boundary"):
        return study
    earlier = StoppingRule(**settings["rule"])
    rule = study.rule
    is_same = rule.model_dump() == earlier.model_dump(exclude={"first"}) and study.delta == settings.get("delta")
    asks_more = rule.count > earlier.count or (rule.count == earlier.count and study.delta != settings.get("delta"))
    if is_same:
        return replace(study, rule=earlier)
    return (
        replace(study, rule=rule.extending(earlier)) if asks_more and rule.confidence == earlier.confidence else study
    )


def resumed(study: Study, sim: str, folder: Path, kind: type[Schedule] = Schedule) -> Schedule:
    """The schedule, less whatever the run in `folder` holds already."""
    run = Run(folder)
    settings = settings_of(study, sim)
    sizes = settings.pop("sizes")
    if study.rule.first and tuple(study.rule.first) == StoppingRule(**run.settings["rule"]).planned:
        del settings["rule"], settings["delta"]
    require_same(run, "sweep", settings, study.cells)
    older = {kind: list((KINDS | FORMAT_2_SIZES)[kind]) for kind in sizes}
    _require_equal(run, run.settings.get("sizes", older), sizes)
    schedule = kind(study, capabilities(sim))
    for logged in chain.from_iterable(logged_episodes(run).values()):
        schedule.record(logged.episode, counted_as(logged.outcome, logged.doubt))
    return schedule


def require_same(run: Run, kind: str, settings: Mapping[str, Any], cells: Sequence[Cell] = ()) -> None:
    if run.settings["kind"] != kind:
        raise SteerwatchError(f"{run.folder} already holds a {run.settings['kind']}. Choose another --out.")
    _require_equal(run, {key: run.settings.get(key) for key in settings}, settings)
    if cells:
        _require_equal(run, {"number of cells": len(run.cells)}, {"number of cells": len(cells)})
    for pair in zip(run.cells.values(), cells, strict=False):
        _require_equal(run, *(cell.model_dump(exclude={"route", "town", "lanes", "model_name"}) for cell in pair))


def _require_equal(run: Run, theirs: Any, ours: Any) -> None:
    if theirs != ours:
        raise SteerwatchError(
            f"{run.folder} holds a {run.settings['kind']} of another model or plan ({_difference(theirs, ours)}). "
            "Resume it with its own command, or choose another --out."
        )


def _difference(theirs: Any, ours: Any, name: str = "") -> str:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        key = next(key for key in theirs | ours if theirs.get(key) != ours.get(key))
        return _difference(theirs.get(key), ours.get(key), key)
    is_long = any(isinstance(value, tuple | list | dict) and len(str(value)) > 40 for value in (theirs, ours))
    return f"other {name}" if is_long else f"{name} was {theirs}, now {ours}"


@contextmanager
def claimed(
    folder: Path, kind: str, settings: Mapping[str, Any], study: Study, cells: Sequence[Cell]
) -> Iterator[Path]:
    """The run's folder, made with these of the study's cells if need be, and locked against other sweeps."""
    is_new = not is_run(folder)
    if is_new:
        require_new(folder)
        with TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
            with RunWriter.create(Path(scratch, "run"), kind, settings, backlog=BACKLOG) as writer:
                for number, cell in enumerate(cells):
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
        try:
            yield folder
        except SteerwatchError:
            with suppress(OSError, SteerwatchError):
                if is_new and not any(logged_episodes(Run(folder)).values()):  # it would refuse the corrected command
                    shutil.rmtree(folder)
            raise
