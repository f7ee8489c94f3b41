from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..library import limits
from ..options import (
    AsJson,
    Seed,
    within,
)
from ..output import call_and_print


def explain(
    target: Annotated[Path, Argument(metavar="RUN|NETWORK.onnx", help="A run's folder, or an ONNX network.")],
    step: Annotated[int | None, within(limits.FROM_ZERO, help="Explain this step's frame.")] = None,
    warnings: Annotated[
        bool, Option("--warnings", help="Explain the frame where each warning rises. The default.")
    ] = False,
    every: Annotated[
        int | None, within(limits.FROM_ONE, help="Explain every nth frame, or with --warnings nth warned one.")
    ] = None,
    episode: Annotated[
        int | None, within(limits.FROM_ZERO, help="Only this episode. With --step the default is the first.")
    ] = None,
    method: Annotated[str | None, Option(help="ore (default), b-ore, robustness, lrp, ig or shap.")] = None,
    patch: Annotated[int | None, Option(help="A feature's side in pixels. Default: 8.")] = None,
    eps: Annotated[str | None, Option(help="The radius, such as 8/255. Default: chosen for each frame.")] = None,
    region: Annotated[
        str | None, Option(help="Can this alone sway the decision? sky, ground, left, right or TOP,LEFT,BOTTOM,RIGHT.")
    ] = None,
    include: Annotated[str | None, Option(help="Features that the explanation must hold, such as 3,4.")] = None,
    exclude: Annotated[str | None, Option(help="Features that it may not hold.")] = None,
    samples: Annotated[int | None, Option(help="Posterior samples. Default: 100, or 738 for robustness.")] = None,
    input: Annotated[Path | None, Option("--input", help="For a network: a JSON file with its input.")] = None,
    all: Annotated[bool, Option("--all", help="For a network: find every optimal explanation.")] = False,
    timeout: Annotated[
        float | None, within(limits.SECONDS, help="Seconds each. Default: 5 for a frame's ORE, else 60.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Show which parts of the input hold a decision, with a proof."""
    call_and_print("explain", locals())
