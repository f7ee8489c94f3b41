"""Find short logical rules for a network's steering and warnings, or for a column of a table."""

from typing import TYPE_CHECKING

from ...errors import SteerwatchError
from ...explain.concepts.results import Analysis
from ...explain.concepts.wording import describe
from ...progress import Progress, silent
from . import limits
from .arguments import Location, OneOrMore, as_list, as_model, as_path
from .result import Result

if TYPE_CHECKING:
    from ...controllers.model import Model

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


class ConceptsResult(Result, Analysis):
    ROWS = "theories"

    def __str__(self) -> str:
        return describe(self)

    def _remarks(self) -> list[str]:
        return list(self.notes)


def concepts(
    sources: OneOrMore[Location],
    *,
    target: OneOrMore[str] | None = None,
    labels: Location | None = None,
    model: "Model | Location | None" = None,
    price: float = 0.01,
    samples: int = 20,
    seed: int = 0,
    progress: Progress = silent,
) -> ConceptsResult:
    """Theories of runs, which are stored with them. With `target`, of those columns of one table."""
    limits.SEED.require(seed=seed)
    limits.THEORY_SAMPLES.require(samples=samples)
    if not 0 <= price <= 1:
        raise SteerwatchError(f"--price must be from 0 to 1, not {price}.")
    paths = list(map(as_path, as_list(sources)))
    if not paths:
        raise SteerwatchError("Give a run, or a table with --target.")
    if target:
        from ...explain.concepts.table import table_theories

        if len(paths) > 1 or paths[0].is_dir() or labels or model:
            raise SteerwatchError(
                "--target goes with one CSV table, and no --labels or --model. Runs need no --target."
            )
        return ConceptsResult(**dict(table_theories(paths[0], as_list(target), price, seed)))

    for path in paths:
        if path.suffix.lower() in TABLE_SUFFIXES:
            raise SteerwatchError(f"{path} is a table. Name its column with --target, or pass it as --labels for runs.")
    from ...explain.concepts.driving import run_theories

    network = as_model(model) if model else None
    table = as_path(labels) if labels else None
    analysis = run_theories(paths, network, labels=table, samples=samples, price=price, seed=seed, progress=progress)
    return ConceptsResult(**dict(analysis))
