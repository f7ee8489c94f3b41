from typing import Annotated

from typer import Exit, Option

from ...errors import SteerwatchError
from .. import safety_text
from ..options import AsJson, Centreline, Finish, HalfWidth, Horizon, MaxJump, Sources
from ..output import finish as print_result

EXIT_STATUS = {"safe": 0, "not safe": 3, "undecided": 4}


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
    from ...monitor.safety.estimates import judge, summarise
    from ...monitor.safety.sources import load_evidence

    if min_completion is not None and delta is None:
        raise SteerwatchError("--min-completion is part of a verdict. Give --delta too.")
    cells = load_evidence(
        sources, centreline=centreline, half_width=half_width, horizon=horizon, finish=finish, max_jump=max_jump
    )
    summary = summarise(cells, confidence)
    lines, status = [safety_text.table(summary)], 0
    if delta is not None:
        verdict, names = judge(cells, delta, min_completion, confidence), safety_text.names(summary["cells"])
        reasons = [safety_text.printable(f"{names[place]}: {why}") for place, why in verdict.reasons]
        summary |= {"verdict": verdict.verdict, "delta": delta, "reasons": reasons}
        lines += [f"Verdict on all cells at once, at delta {delta:g}: {verdict.verdict}", *(f"  {r}" for r in reasons)]
        status = EXIT_STATUS[verdict.verdict]
    print_result(summary, "\n".join(lines), as_json)
    raise Exit(status)
