"""Train and calibrate a model."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from ...controllers.model import Model
from ...progress import Progress, silent
from ...scenarios.backends import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_SIMULATOR, open_simulator
from ...training import pipeline
from . import limits
from .arguments import Location, OneOrMore, as_list, as_model, as_path
from .calibrate import CalibrationResult

MIXED_R_HAT = 1.1


class TrainResult(CalibrationResult):
    validation: Mapping[str, Any]  # as the model's card has it

    def __str__(self) -> str:
        scores = self.validation
        lines = [
            f"Frame rate: {', '.join(scores['frame_rates'])}",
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


def train(
    data: OneOrMore[Location] | None = None,
    *,
    out: Location,
    posterior: str = "vi",
    recipe: str | None = None,
    from_: Model | Location | None = None,
    keep_trunk: bool = False,
    effort: float = 1.0,
    stop_rate: float | None = None,
    steering_scale: float | None = None,
    fps: float | None = None,
    device: str = "auto",
    sim: str = DEFAULT_SIMULATOR,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    seed: int = 0,
    progress: Progress = silent,
) -> TrainResult:
    """Train on runs and recordings, or else on drives collected from `sim`, and save the model in `out`."""
    limits.SEED.require(seed=seed)
    limits.PORT.require(port=port)
    start = as_model(from_) if from_ else None
    sources = list(map(as_path, as_list(data)))
    with nullcontext(sources) if sources else open_simulator(sim, host, port) as source:
        model = pipeline.train(
            source,
            as_path(out),
            posterior=posterior,
            recipe=recipe,
            start=start,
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
    return TrainResult.of(model, as_path(out), validation=scores)
