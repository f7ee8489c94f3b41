"""The shipped model, in the loop."""

import numpy as np
import pytest
from steerwatch import Level, Rule, drive
from steerwatch.monitor.policy import Alarm


def test_the_car_waits_behind_a_lead_and_follows_it_away(tmp_path):
    driven = drive("follow", out=tmp_path / "run")
    steps = driven.run.steps()
    assert driven.outcome == "completed"
    assert steps["speed"].min() < 1 < 8 < steps["speed"].iloc[-1]
    assert 4 < steps["gap"].min() < 8
    near = steps[steps["gap"] < 30]
    assert np.median(abs(near["distance"] / near["gap"] - 1)) < 0.1


def test_the_car_stands_before_an_obstacle_without_braking_hard(tmp_path):
    (tmp_path / "van.toml").write_text('extends = "straight"\n[[obstacles]]\nkind = "van"\nalong = 45')
    driven = drive(tmp_path / "van.toml", out=tmp_path / "run")
    steps = driven.run.steps()
    assert (driven.outcome, set(steps["warning"])) == ("stopped", {"none", "slow"})
    assert steps["gap"].iloc[-1] == pytest.approx(6, abs=1)


@pytest.mark.parametrize(
    ("level", "limit", "factor"),
    [("SLOW", 0.8, 0.8), ("SLOW", 0, 0), ("SLOW", np.inf, 1), ("SLOW", np.nan, 0.5), ("STANDARD", 0.8, 0.5)],
)
def test_a_speed_limit_holds_only_while_its_signal_warns(level, limit, factor):
    alarm = Alarm([Rule(signal="obstacle", level=Level[level], threshold=0)], latch=True)
    alarm.update({"obstacle": -5})
    assert alarm.speed_factor({"obstacle": limit}) == 1
    alarm.update({"obstacle": 5})
    assert alarm.speed_factor({"obstacle": limit}) == factor
    alarm.update({}, "blank")
    assert alarm.speed_factor({"obstacle": limit}) == 0
