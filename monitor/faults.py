"""The reasons, other than signals, for which the monitor warns, and what each tells a person."""

from collections.abc import Iterable

from .signals.signal import SignalInfo

CAMERA_FAULTS = {
    "missing": "no camera image",
    "frozen": "camera image frozen",
    "blank": "camera image blank",
    "covered": "half the view is hidden",
    "test_pattern": "camera shows a test pattern",
    "other_camera": "not the camera of calibration",
}
CONTROLLER_FAULTS = {
    "not_finite": "no usable result",
    "crashed": "the controller failed",
    "late": "the controller answered late",
    "indecisive": "the controller has no opinion",
    "one_sample": "one sample shows no uncertainty",
}
FAULTS = CAMERA_FAULTS | CONTROLLER_FAULTS


def alerts(signals: Iterable[SignalInfo]) -> dict[str, str]:
    """What a warning says, for each cause that it can have."""
    return {"": "", **{signal.name: signal.alert for signal in signals}, **FAULTS}
