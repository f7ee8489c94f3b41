from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..options import AsJson, ModelPath, Policy, Samples, Seed, SteeringScale
from ..output import finish, progress_bars


def replay(
    source: Annotated[Path, Argument(help="A recording's folder or CSV file, or a run.")],
    out: Annotated[Path, Option(help="A new folder for the log.")],
    model: ModelPath = None,
    policy: Policy = "calibrated",
    samples: Samples = 738,
    steering_scale: SteeringScale = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Run the monitor over a recording or an earlier run."""
    from ...controllers.model import load_model
    from ...monitor.monitor import Monitor
    from ...training import replay as replaying
    from ...training.footage import open_footage

    network = load_model(model)
    footage = open_footage(source, steering_scale, network.card.classes)
    monitor, name = Monitor(network, samples=samples, policy=policy, acting=False), model.stem if model else "shipped"
    with progress_bars() as progress:
        result = replaying.replay(footage, monitor, out, seed=seed, model_name=name, progress=progress)
    causes = "".join(f"\n  {cause}: {count}" for cause, count in result["causes"].items())
    error = "" if result["steering_mae"] is None else f"Mean steering error: {result['steering_mae']:.2f} degrees\n"
    text = f"{result['warned_frames']} of {result['frames']} frames warned{causes}\n{error}Log: {out}"
    finish({**result, "run": str(out)}, text, as_json)
