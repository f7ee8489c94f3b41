from typing import Annotated

from typer import Exit, Option

from ..options import AsJson, Centreline, Finish, HalfWidth, Horizon, MaxJump, Sources
from ..output import call_and_print

EXIT_STATUS = {None: 0, "safe": 0, "not safe": 3, "undecided": 4}


def safety(
    sources: Sources,
    delta: Annotated[float | None, Option(help="Judge whether every cell is safe with this probability.")] = None,
    min_completion: Annotated[float | None, Option(help="With --delta: and completes with this one.")] = None,
    confidence: Annotated[float | None, Option(help="Default: the sweep's own, or 0.95.")] = None,
    half_width: HalfWidth = None,
    horizon: Horizon = None,
    centreline: Centreline = None,
    finish: Finish = None,
    max_jump: MaxJump = None,
    as_json: AsJson = False,
) -> None:
    """Estimate the probability of safety from stored episodes.

    With --delta the exit status is 0 for safe, 3 for not safe and 4 for undecided.
    """
    raise Exit(EXIT_STATUS[call_and_print("safety", locals()).verdict])
