"""Whether a model's thresholds were set on the simulator that it is about to drive."""

from collections.abc import Sequence

from ..controllers.card import Origin
from ..controllers.model import Model
from ..errors import SteerwatchError
from ..scenarios.simulator import SimulatorInfo


def origin_of(info: SimulatorInfo, weathers: Sequence[str] = ()) -> Origin:
    camera = info.camera.model_dump()
    return Origin(
        simulator=info.name, version=info.version, vehicle=info.vehicle, camera=camera, weathers=tuple(weathers)
    )


def require_calibrated_on(model: Model, info: SimulatorInfo) -> None:
    if model.card.calibration is None:
        return
    theirs, ours = model.card.calibration.origin, origin_of(info)
    if (theirs.simulator, theirs.version, theirs.camera) != (ours.simulator, ours.version, ours.camera):
        same = (theirs.simulator, theirs.version) == (ours.simulator, ours.version)
        place = "another camera" if same else f"{theirs.simulator} {theirs.version}".strip()
        raise SteerwatchError(
            f"This model was calibrated on {place}, so its thresholds mean nothing on {info.name} {info.version}. "
            f"Make one with `steerwatch train --sim {info.name} --out MODEL`, or pass --allow-mismatch."
        )
