from steerwatch import SIGNALS, Level, Signal, SignalInfo, Tier, load_model
from steerwatch.camera import SHARP_CAMERA
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.scenario import scenario_from
from steerwatch.training.calibration import by_driving

BRIEF = scenario_from({"name": "brief", "route": {"points": [[0, 0], [10, 0]]}}, "brief")


def calibrated(model, **keys):
    simulator = EmbeddedSimulator(SHARP_CAMERA)
    return by_driving.calibrate_by_driving(model, simulator, rate=0.25, scenarios=[BRIEF], samples=50, **keys)


def test_the_thresholds_are_the_same_on_one_core_and_on_two(monkeypatch):
    model = load_model()
    alone = calibrated(model)
    assert alone.card.calibration.units == 7
    monkeypatch.setattr(by_driving, "cpu_count", lambda: 2)
    monkeypatch.setattr(by_driving, "WORTH_A_WORKER", 1)
    with monkeypatch.context() as here:
        here.delattr(EmbeddedSimulator, "start")  # so only another process can drive
        assert calibrated(model).card.calibration == alone.card.calibration

    frames = []
    counting = Signal(
        SignalInfo(name="count", label="Count", alert="counted"),
        compute=lambda frame: frames.append(frame) or 0,
        calibration=Tier(frames=3, level=Level.SLOW, mild=0.1),
    )
    calibrated(model, signals=[*SIGNALS, counting])
    assert frames, "a user's own signal runs in their process"
