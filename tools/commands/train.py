from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..options import AsJson, Host, Port, Seed, Sim, SteeringScale, StopRate
from ..output import finish, progress_bars
from .calibrate import describe_calibration
from .replay import Fps


def train(
    out: Annotated[Path, Option(help="A new file for the model.")],
    data: Annotated[list[Path] | None, Argument(help="Runs or recordings. Default: collect from --sim.")] = None,
    posterior: Annotated[str, Option(help="vi, mcd, hmc or ensemble.")] = "vi",
    recipe: Annotated[str | None, Option(help="default, or thesis: clear noon, no augmentation, no lookout.")] = None,
    start: Annotated[str | None, Option("--from", help="A model file to continue from, or `shipped`.")] = None,
    keep_trunk: Annotated[bool, Option("--keep-trunk", help="With --from: fit only the posterior anew.")] = False,
    effort: Annotated[float, Option(help="Scales the training steps and, below 1, the drives collected.")] = 1.0,
    stop_rate: StopRate = None,
    steering_scale: SteeringScale = None,
    fps: Fps = None,
    device: Annotated[str, Option(help="auto (a GPU if it works, or else the CPU), cpu, cuda or cuda:N.")] = "auto",
    sim: Sim = "embedded",
    host: Host = "127.0.0.1",
    port: Port = 2000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Train and calibrate a model. With no DATA, collect it first."""
    from ...controllers.model import open_model
    from ...scenarios.backends import open_simulator
    from ...training import pipeline

    earlier = open_model(start) if start else None
    with nullcontext(data) if data else open_simulator(sim, host, port) as source, progress_bars() as progress:
        model = pipeline.train(
            source,
            out,
            posterior=posterior,
            recipe=recipe,
            start=earlier,
            keep_trunk=keep_trunk,
            effort=effort,
            stop_rate=stop_rate,
            steering_scale=steering_scale,
            fps=fps,
            device=device,
            seed=seed,
            progress=progress,
        )
    scores = {name: value for name, value in model.card.validation.items() if name != "fitted"}
    lines = [
        f"Frame rate: {', '.join(scores['frame_rates'])}",
        f"On {scores['frames']} held-out frames: {scores['within_one_class']:.1%} within one class, "
        f"mean error {scores['steering_mae']:.2f} degrees",
    ]
    if hmc := scores.get("hmc"):
        r_hat, size = hmc["r_hat"]["max"], hmc["effective_sample_size"]["min"]
        mixed = "" if r_hat < 1.1 else ". The chains have not mixed; a higher --effort runs them longer"
        lines.append(f"HMC: R-hat up to {r_hat:.2f}, effective sample size from {size:.0f}{mixed}")
    result, text = describe_calibration(model, out)
    finish({"validation": scores, **result}, "\n".join([*lines, text]), as_json)
