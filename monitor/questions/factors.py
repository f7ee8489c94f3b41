"""Which of the values that a cell's episodes drew go with failure."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from ...settings import Settings
from ..run import Run
from ..safety.evidence import Evidence
from ..safety.logged import FAILED, UNDECIDED

RISK = 0.05  # that any key is named where none matters
PARTS = 3  # into which a range is cut
LEAST = 3  # episodes that failed, and that did not


class Factor(Settings):
    """An association, which need not be a cause of its own."""

    key: str
    values: str  # the part of its range, or the kind, where most fail
    failed: int
    episodes: int  # that drew such a value
    failed_otherwise: int
    others: int
    p_value: float  # by Fisher's exact test, times the number of parts that were tried

    def __str__(self) -> str:
        return (
            f"with {self.key} {self.values}, {self.failed} of {self.episodes} fail, "
            f"against {self.failed_otherwise} of {self.others} otherwise"
        )


def factors_of(cells: Sequence[Evidence]) -> list[list[Factor]]:
    drawn = cache(Run.drawn)
    return [factors(cell, drawn(cell.run)) if cell.run and cell.count(*FAILED) >= LEAST else [] for cell in cells]


def factors(cell: Evidence, drawn: Mapping[int, Mapping[str, float | str]]) -> list[Factor]:
    """The strongest first. `drawn` is what `Run.drawn` gives."""
    decided = cell.outcomes != UNDECIDED
    failed = np.isin(cell.outcomes[decided], FAILED)
    if min(failed.sum(), (~failed).sum()) < LEAST:
        return []
    from scipy.stats import hypergeom

    columns = defaultdict(list)
    for episode in cell.episodes[decided].tolist():
        for key, value in drawn.get(episode, {}).items():
            columns[key].append(value)
    parts = [(key, *part) for key, values in columns.items() if len(values) == len(failed) for part in _parts(values)]
    found: dict[str, Factor] = {}
    for key, words, chosen in parts:
        p_value = len(parts) * float(hypergeom.sf(failed[chosen].sum() - 1, len(failed), failed.sum(), chosen.sum()))
        if p_value <= (found[key].p_value if key in found else RISK):
            found[key] = Factor(
                key=key,
                values=words,
                failed=int(failed[chosen].sum()),
                episodes=chosen.sum(),
                failed_otherwise=int(failed[~chosen].sum()),
                others=(~chosen).sum(),
                p_value=p_value,
            )
    return sorted(found.values(), key=lambda factor: factor.p_value)


def _parts(drawn: Sequence[float | str]) -> Iterator[tuple[str, np.ndarray]]:
    """In words, and for each episode whether it lies there. They are chosen without regard to the outcomes."""
    values = np.array(drawn)
    if values.dtype.kind != "f":
        yield from ((str(kind), values == kind) for kind in np.unique(values))
        return
    low, high = np.quantile(values, [1 / PARTS, 1 - 1 / PARTS])
    between = (values > low) & (values < high)
    yield f"up to {low:.3g}", values <= low
    yield f"from {high:.3g}", values >= high
    yield f"between {low:.3g} and {high:.3g}", between
    yield f"outside {low:.3g} to {high:.3g}", ~between
