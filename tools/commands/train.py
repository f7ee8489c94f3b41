from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..options import (
    AsJson,
    Fps,
    Host,
    Port,
    Seed,
    Sim,
    SteeringScale,
    StopRate,
)
from ..output import call_and_print


def train(
    out: Annotated[Path, Option(help="A new file for the model.")],
    data: Annotated[list[Path] | None, Argument(help="Runs or recordings. Default: collect from --sim.")] = None,
    posterior: Annotated[str, Option(help="vi, mcd, hmc or ensemble.")] = "vi",
    recipe: Annotated[str | None, Option(help="default, or thesis: clear noon, no augmentation, no detector.")] = None,
    from_: Annotated[str | None, Option("--from", help="A model file to continue from, or `shipped`.")] = None,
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
    call_and_print("train", locals())
