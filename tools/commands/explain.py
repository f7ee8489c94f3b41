from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ...errors import SteerwatchError
from ..options import AsJson, Seed
from ..output import finish, progress_bars

# The horizon of the default camera crosses row 18.
REGIONS = {"sky": (0, 0, 18, 64), "ground": (19, 0, 48, 64), "left": (0, 0, 48, 32), "right": (0, 32, 48, 64)}


def explain(
    target: Annotated[Path, Argument(metavar="RUN|NETWORK.onnx", help="A run's folder, or an ONNX network.")],
    step: Annotated[int | None, Option(min=0, help="Explain this step's frame.")] = None,
    warnings: Annotated[
        bool, Option("--warnings", help="Explain the frame where each warning rises. The default.")
    ] = False,
    every: Annotated[
        int | None, Option(min=1, help="Explain every nth frame, or with --warnings nth warned one.")
    ] = None,
    episode: Annotated[
        int | None, Option(min=0, help="Only this episode. With --step the default is the first.")
    ] = None,
    method: Annotated[str | None, Option(help="ore (default), b-ore, robustness, lrp, ig or shap.")] = None,
    patch: Annotated[int | None, Option(help="A feature's side in pixels. Default: 8.")] = None,
    eps: Annotated[str | None, Option(help="The radius, such as 8/255. Default: chosen for each frame.")] = None,
    region: Annotated[
        str | None, Option(help=f"Can this alone sway the decision? {', '.join(REGIONS)} or TOP,LEFT,BOTTOM,RIGHT.")
    ] = None,
    include: Annotated[str | None, Option(help="Features that the explanation must hold, such as 3,4.")] = None,
    exclude: Annotated[str | None, Option(help="Features that it may not hold.")] = None,
    samples: Annotated[int | None, Option(help="Posterior samples. Default: 100, or 738 for robustness.")] = None,
    case: Annotated[Path | None, Option("--input", help="For a network: a JSON file with its input.")] = None,
    collect: Annotated[bool, Option("--all", help="For a network: find every optimal explanation.")] = False,
    timeout: Annotated[float | None, Option(min=0, help="Seconds each. Default: 5 for a frame's ORE, else 60.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Show which parts of the input hold a decision, with a proof."""
    asked = {
        "method": method and method.lower(),
        "patch": patch,
        "eps": eps and _fraction(eps),
        "region": region and (REGIONS.get(region.lower()) or _numbers(region, f"--region ({', '.join(REGIONS)})")),
        "include": include and _numbers(include, "--include"),
        "exclude": exclude and _numbers(exclude, "--exclude"),
        "samples": samples,
    }
    if case or collect or target.suffix.lower() == ".onnx":
        picks = {"step": step, "warnings": warnings or None, "every": every, "episode": episode}
        for name, value in (asked | picks).items():
            if value not in (None, "ore") and name not in ("eps", "include", "exclude"):
                raise SteerwatchError(
                    f"--{name} is for runs. A network takes --input, --all, --eps, --include, --exclude."
                )
        if case is None or target.is_dir():
            raise SteerwatchError("--input and --all are for a network: explain NETWORK.onnx --input CASE.json.")
        changes = {name: asked[name] for name in ("eps", "include", "exclude") if asked[name] is not None}
        return finish(*_network(target, case, changes, collect, 60.0 if timeout is None else timeout, seed), as_json)
    if step is not None and (warnings or every):
        raise SteerwatchError("--step names one frame. Leave out --warnings and --every.")

    from ...explain.driving.runs import choose_frames, explain_run
    from ...explain.driving.store import ExplainConfig
    from ...monitor.run import Run
    from ...settings import checked
    from ..explain_text import describe_frames

    asked |= {"timeout": timeout, "seed": seed}
    question = checked(ExplainConfig, {name: value for name, value in asked.items() if value is not None}, "explain")
    run = Run(target)
    places = choose_frames(run, episode, step, warnings or not every, every)
    with progress_bars() as progress:
        found = list(explain_run(run, places, question, progress))
    return finish({"explanations": [own.model_dump() for own in found]}, describe_frames(found, run.folder), as_json)


def _network(
    network: Path, path: Path, changes: dict[str, Any], collect: bool, timeout: float, seed: int
) -> tuple[dict[str, Any], str]:
    from ...explain.cases import explain_case, read_case
    from ..explain_text import describe_case

    case = read_case(path).model_copy(update=changes)
    entry = explain_case(network, case, collect, timeout, seed)
    whole = {"collection": entry["collection"]} if collect else {}
    return {"explanations": [entry], **whole}, describe_case(entry, case.names)


def _fraction(text: str) -> float:
    try:
        return float(Fraction(text) if "/" in text else text)
    except (ValueError, ArithmeticError):
        raise SteerwatchError(f"--eps is {text!r}. Give a number or a fraction, such as 0.03 or 8/255.") from None


def _numbers(text: str, option: str) -> tuple[int, ...]:
    try:
        return tuple(int(part) for part in text.split(","))
    except ValueError:
        raise SteerwatchError(f"{option} takes whole numbers with commas between them, not {text!r}.") from None
