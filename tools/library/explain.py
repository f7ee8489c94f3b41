"""Show which parts of an input hold a decision: of a run's frames, or of an ONNX network on one case."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from ...errors import SteerwatchError
from ...explain.driving.store import ExplainConfig, FrameExplanation
from ...files import IMAGE_SUFFIXES, require_new
from ...progress import Progress, silent
from ...settings import checked
from ..explain_text import describe_case, describe_frames
from .arguments import Location, OneOrMore, as_list, as_model, as_path
from .options import (
    FROM_ZERO,
    SECONDS,
    Colour,
    Crop,
    Levels,
    Limit,
    NetworkScale,
    Option,
    Seed,
    within_limits,
)
from .result import Result

# The horizon of the default camera crosses row 18.
REGIONS = {"sky": (0, 0, 18, 64), "ground": (19, 0, 48, 64), "left": (0, 0, 48, 32), "right": (0, 32, 48, 64)}
CASE_SECONDS = 60.0


class ExplainedFrames(Result):
    ROWS = "explanations"

    explanations: tuple[FrameExplanation, ...]
    folder: Path | None = Field(exclude=True)  # of the run, which stores them

    def __str__(self) -> str:
        return describe_frames(self.explanations, self.folder)


class ExplainedCase(Result):
    ROWS = "explanations"

    explanations: tuple[Mapping[str, Any]]
    collection: tuple[tuple[int, ...], ...] = ()  # with `all`
    names: Sequence[str] | None = Field(exclude=True)  # of the features

    def __str__(self) -> str:
        return describe_case(self.explanations[0], self.names)


@within_limits
def explain(
    target: Annotated[
        Location, Option("A run's folder, an ONNX network, or with --input a model.", metavar="RUN|NETWORK.onnx|MODEL")
    ],
    *,
    step: Annotated[int | None, Option("Explain this step's frame.", FROM_ZERO)] = None,
    warnings: Annotated[bool, Option("Explain the frame where each warning rises. The default.")] = False,
    every: Annotated[
        int | None, Option("Explain every nth frame, or with --warnings nth warned one.", Limit(1))
    ] = None,
    episode: Annotated[
        int | None, Option("Only this episode. With --step the default is the first.", FROM_ZERO)
    ] = None,
    about: Annotated[
        str | None, Option("warning or steering. Default: the warning where frames are chosen by theirs.")
    ] = None,
    method: Annotated[
        str | None, Option("For the steering: ore (default), b-ore, robustness, lrp, ig or shap.")
    ] = None,
    patch: Annotated[int | None, Option("A feature's side in pixels. Default: 8.")] = None,
    eps: Annotated[
        str | float | None, Option("The radius (default 8/255), or `least` that changes the answer.")
    ] = None,
    region: Annotated[
        str | Sequence[int] | None,
        Option("Can this alone sway the decision? sky, ground, left, right or TOP,LEFT,BOTTOM,RIGHT."),
    ] = None,
    include: Annotated[
        str | OneOrMore[int] | None, Option("Features that the explanation must hold, such as 3,4.")
    ] = None,
    exclude: Annotated[str | OneOrMore[int] | None, Option("Features that it may not hold.")] = None,
    samples: Annotated[int | None, Option("Posterior samples. Default: 100, or 738 for robustness.")] = None,
    input: Annotated[Location | None, Option("An image; or for a network, a JSON file with its input.")] = None,
    colour: Colour = None,
    range: Levels = None,
    crop: Crop = None,
    steering_scale: NetworkScale = None,
    all: Annotated[bool, Option("For a network: find every optimal explanation.")] = False,
    timeout: Annotated[float | None, Option("Seconds each. Default: 5 for a frame's ORE, else 60.", SECONDS)] = None,
    pictures: Annotated[Location | None, Option("A new folder, for a picture of each frame's explanation.")] = None,
    workers: Annotated[int | None, Option("Processes that share the frames. Default: one a core.", Limit(1))] = None,
    seed: Seed = 0,
    progress: Progress = silent,
) -> ExplainedFrames | ExplainedCase:
    """Explain frames of a run, by default those where a warning rises; or a network or a model on `input`."""
    path = as_path(target)
    for_both = _given(eps=_radius(eps), include=_numbers(include, "--include"), exclude=_numbers(exclude, "--exclude"))
    for_runs = _given(method=method and method.lower(), patch=patch, region=_region(region), samples=samples)

    of_frames = _given(step=step, warnings=warnings or None, every=every, episode=episode)
    of_frames |= _given(about=about, pictures=pictures, workers=workers)
    source = as_path(input) if input else None
    is_image = bool(source and source.suffix.lower() in IMAGE_SUFFIXES)
    is_model = is_image and (path.suffix.lower() == ".safetensors" or target == "shipped")
    if _given(colour=colour, range=range, crop=crop, scale=steering_scale) and (is_model or not is_image):
        raise SteerwatchError("--colour, --range, --crop and --steering-scale are for an ONNX network on an image.")
    if source and is_model and not (all or of_frames):
        config = checked(ExplainConfig, _given(**for_both, **for_runs, timeout=timeout, seed=seed), "explain")
        return _explain_image(target, source, config, progress)

    if input or all or path.suffix.lower() == ".onnx":
        for name, value in (for_runs | of_frames).items():
            if value != "ore" and not (is_image and name == "patch"):
                raise SteerwatchError(
                    f"--{name} is for runs. A network takes --input, --all, --eps, --include, --exclude."
                )
        if source is None or path.is_dir():
            raise SteerwatchError("--input and --all are for a network: explain NETWORK.onnx --input CASE.json.")
        if for_both.get("eps") == "least":
            raise SteerwatchError("--eps least is for runs and models. For a network, give a number.")
        from ...explain.cases import explain_case, read_case

        if is_image:
            from ...controllers.imported.stated import StatedForm
            from ...explain.images import image_case

            config = checked(ExplainConfig, _given(patch=patch, eps=for_both.pop("eps", None)), "explain")
            stated = StatedForm.of_flags(colour, range, crop)
            assert config.eps != "least"
            case, assumed = image_case(path, source, stated, steering_scale, config.patch, config.eps)
        else:
            case, assumed = read_case(source), {}
        seconds = CASE_SECONDS if timeout is None else timeout
        entry = explain_case(path, case.model_copy(update=for_both), all, seconds, seed) | assumed
        return ExplainedCase(explanations=(entry,), names=case.names, **_given(collection=entry.get("collection")))

    if step is not None and (warnings or every):
        raise SteerwatchError("--step names one frame. Leave out --warnings and --every.")
    from ...explain.runs import choose_frames, explain_run
    from ...monitor.run import Run

    by_warning = step is None and (warnings or not every)
    is_of_steering = for_runs.get("method", "ore") != "ore" or region or include or exclude
    about = about.lower() if about else "warning" if by_warning and not is_of_steering else "steering"
    asked = _given(**for_both, **for_runs, about=about, timeout=timeout, seed=seed)
    config = checked(ExplainConfig, asked, "explain")
    run = Run(path)
    if pictures:
        require_new(as_path(pictures))
    found = tuple(explain_run(run, choose_frames(run, episode, step, by_warning, every), config, progress, workers))
    if pictures:
        from ..report.pictures import write_sheets

        write_sheets(found, run, as_path(pictures))
    return ExplainedFrames(explanations=found, folder=run.folder)


def _explain_image(model: Location, image: Path, config: ExplainConfig, progress: Progress) -> ExplainedFrames:
    from ...explain.driving.explainer import FrameExplainer
    from ...monitor.replay.image_files import read_image

    network = as_model(model)
    found = FrameExplainer(network, config, progress=progress)(network.frame(read_image(image)))
    return ExplainedFrames(explanations=(found,), folder=None)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _radius(eps: str | float | None) -> float | str | None:
    if not isinstance(eps, str):
        return eps
    if eps.lower() == "least":
        return "least"
    try:
        return float(Fraction(eps) if "/" in eps else eps)
    except (ValueError, ArithmeticError):
        raise SteerwatchError(f"--eps is {eps!r}. Give a number or a fraction, such as 8/255, or least.") from None


def _region(region: str | Sequence[int] | None) -> tuple[int, ...] | None:
    if isinstance(region, str) and region.lower() in REGIONS:
        return REGIONS[region.lower()]
    return _numbers(region, f"--region ({', '.join(REGIONS)})")


def _numbers(given: str | OneOrMore[int] | None, option: str) -> tuple[int, ...] | None:
    if given is None:
        return None
    text = given if isinstance(given, str) else ",".join(map(str, as_list(given)))
    try:
        return tuple(map(int, text.split(","))) if text else ()
    except ValueError:
        raise SteerwatchError(f"{option} takes whole numbers with commas between them, not {given!r}.") from None
