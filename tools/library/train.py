"""Train and calibrate a model."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Annotated, Any

from ...controllers.model import load_model
from ...errors import SteerwatchError
from ...monitor.replay.mounts import mount_of
from ...progress import Progress, silent
from ...scenarios.backends import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_SIMULATOR, capabilities, open_simulator
from .arguments import Location, ModelSource, OneOrMore, as_list, as_model, as_path
from .calibrate import CalibrationResult
from .options import (
    Fov,
    Fps,
    Height,
    Host,
    Option,
    Pitch,
    Port,
    Seed,
    Sim,
    SteeringScale,
    Stills,
    StopRate,
    within_limits,
)

MIXED_R_HAT = 1.1


class TrainResult(CalibrationResult):
    validation: Mapping[str, Any]  # as the model's card has it

    def __str__(self) -> str:
        scores = self.validation
        lines = [f"Frame rate: {', '.join(scores['frame_rates'])}"] if scores["frame_rates"] else []
        lines += [
            f"On {scores['frames']} held-out frames: {scores['within_one_class']:.1%} within one class, "
            f"mean error {scores['steering_mae']:.2f} degrees",
        ]
        hmc = scores.get("hmc")
        if hmc:
            r_hat = hmc["r_hat"]["max"]
            size = hmc["effective_sample_size"]["min"]
            advice = "" if r_hat < MIXED_R_HAT else ". The chains have not mixed; a higher --effort runs them longer"
            lines.append(f"HMC: R-hat up to {r_hat:.2f}, effective sample size from {size:.0f}{advice}")
        return "\n".join([*lines, super().__str__()])


@within_limits
def train(
    data: Annotated[OneOrMore[Location] | None, Option("Runs or recordings. Default: collect from --sim.")] = None,
    *,
    out: Annotated[Location, Option("A new file for the model.")],
    posterior: Annotated[str, Option("vi, mcd, hmc or ensemble.")] = "vi",
    recipe: Annotated[
        str | None, Option("default, thesis, or a weak driver for the benchmark: scarce, noisy or one-way.")
    ] = None,
    members: Annotated[
        int | None, Option("Whole networks in the posterior. With 1, only the head is uncertain. Default: 4.")
    ] = None,
    from_: Annotated[ModelSource | None, Option("A model file to continue from, or `shipped`.")] = None,
    afresh: Annotated[bool, Option("In CARLA's towns: train a new model, and do not adapt the shipped one.")] = False,
    keep_trunk: Annotated[bool, Option("With --from: fit only the posterior anew.")] = False,
    effort: Annotated[float, Option("Scales the training steps and, below 1, the drives collected.")] = 1.0,
    stop_rate: StopRate = None,
    steering_scale: SteeringScale = None,
    fps: Fps = None,
    fov: Fov = None,
    pitch: Pitch = None,
    height: Height = None,
    stills: Stills = False,
    device: Annotated[str, Option("auto (a GPU if it works, or else the CPU), cpu, cuda or cuda:N.")] = "auto",
    sim: Sim = DEFAULT_SIMULATOR,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    seed: Seed = 0,
    progress: Progress = silent,
) -> TrainResult:
    """Train on runs and recordings, or else on drives collected from `sim`, and save the model in `out`.

    On a simulator as slow as CARLA, and with `stills`, it adapts the shipped model unless it is told otherwise.
    """
    from ...training import pipeline  # only now, or `train --help` would wait for torch

    if afresh and from_:
        raise SteerwatchError("--afresh begins from nothing, and --from from a model. Give one of them.")
    start = as_model(from_) if from_ else None
    sources = list(map(as_path, as_list(data)))
    if not (start or afresh or recipe or members) and (stills if sources else capabilities(sim).slow):
        start = load_model()
    with nullcontext(sources) if sources else open_simulator(sim, host, port) as source:
        model = pipeline.train(
            source,
            as_path(out),
            posterior=posterior,
            recipe=recipe,
            members=members,
            start=start,
            keep_trunk=keep_trunk,
            effort=effort,
            stop_rate=stop_rate,
            steering_scale=steering_scale,
            fps=fps,
            mount=mount_of(fov, pitch, height),
            stills=stills,
            device=device,
            seed=seed,
            progress=progress,
        )
    scores = {name: value for name, value in model.card.validation.items() if name != "fitted"}
    return TrainResult.of(model, as_path(out), validation=scores)
