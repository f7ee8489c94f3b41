"""An image as the case of an ONNX network."""

from pathlib import Path
from typing import Any

from ..controllers.imported.graphs import read_onnx, steering_output
from ..controllers.imported.networks import FEWEST_CLASSES
from ..controllers.imported.stated import StatedForm, flags_of
from ..controllers.preprocessing import SteeringClasses
from ..monitor.replay.image_files import read_image
from ..monitor.signals.measures import TOLERANCE
from .cases import Case
from .driving.inputs import WHITE, Inputs
from .driving.radius import USUAL
from .networks.onnx_file import network_of

_CLASSES = SteeringClasses()
BAND = (TOLERANCE + 0.5) * _CLASSES.spacing  # degrees either way, within which a steering counts as the same


def image_case(
    network: Path, image: Path, stated: StatedForm, scale: float | None, patch: int, eps: float | None
) -> tuple[Case, dict[str, Any]]:
    """And what was assumed. `eps` is of full brightness. An output of one or two values is taken to be the steering."""
    model = read_onnx(network)
    form = stated.with_file(model).forms()[0]
    inputs = Inputs(form)
    point = inputs.point(form.frame(read_image(image)))
    eps = USUAL / WHITE if eps is None else eps
    radius = eps * WHITE * inputs.level
    black, white = inputs.ends
    is_number = network_of(model, [steering_output(model.graph)], network).output.size < FEWEST_CLASSES
    case = Case.model_construct(
        input=point.tolist(),
        groups=inputs.groups(patch),
        lower=(point - radius).clip(black, white).tolist(),
        upper=(point + radius).clip(black, white).tolist(),
        steering_within=BAND / abs(scale or _CLASSES.limit) if is_number else None,
    )
    return case, {"eps": eps, "patch": patch, "input": flags_of(form)}
