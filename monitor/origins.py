"""Whether a model's thresholds were set under the conditions in which they are about to be used."""

from collections.abc import Sequence

from ..camera import Camera, Pixels
from ..controllers.card import Calibration, Origin
from ..controllers.model import Model
from ..errors import SteerwatchError
from ..scenarios.simulator import SimulatorInfo
from ..settings import checked

SHAPE_TOLERANCE = 0.03  # of the ratio of width to height


def origin_of(info: SimulatorInfo, weathers: Sequence[str] = ()) -> Origin:
    camera = info.camera.model_dump()
    return Origin(
        simulator=info.name, version=info.version, vehicle=info.vehicle, camera=camera, weathers=tuple(weathers)
    )


def require_calibrated_on(model: Model, simulator: SimulatorInfo | str) -> None:
    if model.card.calibration is None:
        return
    theirs = model.card.calibration.origin
    if isinstance(simulator, str):
        name = used = simulator.lower()
        same_simulator = theirs.simulator == name
        same_camera = True
    else:
        name = simulator.name
        used = f"{name} {simulator.version}"
        same_simulator = (theirs.simulator, theirs.version) == (name, simulator.version)
        same_camera = _serves(simulator.camera, checked(Camera, theirs.camera, "The model's card"), model.camera)
    if not (same_simulator and same_camera):
        place = "another camera" if same_simulator else f"{theirs.simulator} {theirs.version}".strip()
        raise SteerwatchError(
            f"This model was calibrated on {place}, so its thresholds mean nothing on {used}. "
            f"Make one with `steerwatch train --sim {name} --out MODEL`, or pass --allow-mismatch."
        )


def _serves(camera: Camera, calibrated: Camera, needed: Camera) -> bool:
    """Pixels beyond those that the model looks at make no difference."""
    return camera.covers(calibrated) or (camera.covers(needed) and calibrated.covers(needed))


def require_samples(calibration: Calibration, samples: int) -> None:
    """More samples only measure the same things more exactly. Fewer scatter confidence and understate disagreement."""
    if samples < calibration.samples:
        raise SteerwatchError(
            f"This model was calibrated with {calibration.samples} samples a frame, so its thresholds do not hold for "
            f"{samples}. Use at least that many, run `steerwatch calibrate --samples {samples}`, or pass "
            "--allow-mismatch."
        )


def fits_camera(calibration: Calibration, image: Pixels) -> bool:
    """Whether the image has the shape of the calibrated camera's, at whatever resolution."""
    camera = calibration.origin.camera
    if not (camera.get("width") and camera.get("height")):
        return True
    rows, columns = image.shape[:2]
    return abs(columns / rows * camera["height"] / camera["width"] - 1) <= SHAPE_TOLERANCE
