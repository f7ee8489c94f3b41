"""What the calls take: strings, paths, runs and results alike, and one value or several."""

from collections.abc import Iterable
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import SteerwatchError

if TYPE_CHECKING:
    from ...controllers.adapters import Steerer
    from ...controllers.model import Model
    from ...monitor.run import Run

type Location = str | PathLike[str] | Run
"""A file or folder. A result that wrote one stands for its path."""
type Name = Location
"""A built-in's name, or a file."""
type ModelSource = Model | Location
type ControllerSource = Steerer | Location
type OneOrMore[T] = T | Iterable[T]


def as_path(location: Location) -> Path:
    try:
        return Path(getattr(location, "folder", location))  # pyright: ignore[reportArgumentType]
    except TypeError:
        raise SteerwatchError(
            f"Expected a path, a run or a result that has one, but got a {type(location).__name__}. "
            "Save it, and give its file."
        ) from None


def as_name(location: Name) -> str:
    """Where a built-in's name would do too. A string stays as it is, so `./fog` still means the file."""
    return location if isinstance(location, str) else str(as_path(location))


def as_list(values: Any) -> list[Any]:
    if values is None:
        return []
    is_several = isinstance(values, Iterable) and not isinstance(values, str | PathLike)
    return list(values) if is_several else [values]


def as_model(model: ModelSource | None) -> "Model":
    from ...controllers.model import Model, open_model

    return model if isinstance(model, Model) else open_model(as_name(model) if model else None)


def named_controller(model: ControllerSource | None) -> "tuple[Steerer, str]":
    """Whatever is to steer, and what a log calls it."""
    from ...controllers.model import SHIPPED_NAME, Model

    if model is None:
        model = SHIPPED_NAME
    if isinstance(model, str | PathLike):
        return as_model(model), Path(model).stem
    name = model.digest if isinstance(model, Model) else getattr(model, "__name__", type(model).__name__)
    return model, name  # pyright: ignore[reportReturnType]


def new_run_folder(name: str) -> Path:
    """Under `runs`, named by the time to the millisecond."""
    return Path("runs", f"{name}-{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3])
