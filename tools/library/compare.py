"""Compare controllers on the episodes that they share."""

from typing import Annotated

from ...errors import SteerwatchError
from ...monitor.questions import comparison
from ...monitor.safety.estimates import confidence_of, require_evidence
from ...monitor.safety.sources import load_evidence
from ..question_text import comparison_text
from .arguments import Location, OneOrMore, as_list, as_path
from .options import Option
from .result import Result


class CompareResult(Result):
    ROWS = "pairs"

    pairs: tuple[comparison.Pair, ...]  # for each condition
    overall: tuple[comparison.Overall, ...]  # for two controllers that share several

    def __str__(self) -> str:
        return comparison_text(self.to_dict())


def compare(
    runs: Annotated[OneOrMore[Location], Option("One sweep with several controllers, or two sweeps: old, then new.")],
    *,
    confidence: Annotated[float | None, Option("Default: the sweep's own, or 0.95.")] = None,
) -> CompareResult:
    """Each difference is the later controller's figure less the earlier one's."""
    paths = list(map(as_path, as_list(runs)))
    if not 1 <= len(paths) <= 2:
        raise SteerwatchError(f"Give one run or two, not {len(paths)}.")
    cells = [cell for path in paths for cell in load_evidence([path])]
    require_evidence(cells)
    pairs, overall = comparison.compare(cells, len(paths) == 2, confidence_of(cells, confidence))
    if not pairs:
        raise SteerwatchError(
            "No two controllers here met the same episodes. Sweep with --model twice or --on-and-off; or sweep the "
            "same scenarios twice, with the same weathers and seed."
        )
    return CompareResult(pairs=tuple(pairs), overall=tuple(overall))
