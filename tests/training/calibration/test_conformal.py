import numpy as np
import pytest
from scipy import stats
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.policy import Alarm
from steerwatch.monitor.signals import SIGNALS
from steerwatch.rules import Level
from steerwatch.training.calibration.conformal import (
    combined,
    mild_rules,
    peaks,
    severe_rules,
    unblunted_rate,
    units_needed,
)

WORSE = {signal.name: signal.info.worse for signal in SIGNALS}


def drives(rng, count):
    """Peaks of very different shapes, all above the least thresholds."""
    columns = rng.uniform(-0.5, -0.1, count), 2 + rng.lognormal(0, 1, count), 0.5 + 0.05 * rng.random(count)
    return [dict(zip(("confidence", "obstacle", "obscured"), row, strict=True)) for row in zip(*columns, strict=True)]


@pytest.mark.parametrize(("rate", "scored"), [(0.02, 49), (0.02, 149)])
def test_the_rate_of_needless_stops_is_the_one_chosen(rate, scored):
    rng, stopped = np.random.default_rng(0), []
    for _ in range(400):
        rules = severe_rules(drives(rng, 10), drives(rng, scored), rate)
        for drive in drives(rng, 100):
            stopped.append(any(drive[rule.signal] >= WORSE[rule.signal] * rule.threshold for rule in rules))
    assert np.mean(stopped) == pytest.approx(rate, rel=0.15)


def test_the_rate_holds_where_faults_stop_some_drives():
    rng = np.random.default_rng(0)
    stopped = []
    for _ in range(200):
        faults = rng.binomial(199, 0.03)
        rules = severe_rules(drives(rng, 10), drives(rng, 199 - faults), 0.1, ["frozen"] * faults)
        for drive in drives(rng, 100):
            signalled = any(drive[rule.signal] >= WORSE[rule.signal] * rule.threshold for rule in rules)
            stopped.append(signalled or rng.random() < 0.03)
    assert np.mean(stopped) == pytest.approx(0.1, rel=0.1)


def test_one_odd_drive_among_few_is_stopped_and_leaves_the_thresholds_within_reach():
    calm = {"confidence": -0.8, "braking": 2.0, "obscured": 0.1}
    scored = [calm] * 27 + [calm | {"obscured": 0.99}]
    assert unblunted_rate([calm] * 9, scored[:-1], 0) == pytest.approx(1 / 28)
    rate = unblunted_rate([calm] * 9, scored, 1)
    assert rate == pytest.approx(3 / 30)
    thresholds = {rule.signal: rule.threshold for rule in severe_rules([calm] * 9, scored, rate, ["covered"])}
    assert thresholds["braking"] == pytest.approx(5)
    assert thresholds["confidence"] > 0.2


def test_one_signals_long_tail_does_not_blunt_another():
    rng = np.random.default_rng(0)

    def overrun_stops_at(scale):
        pairs = rng.exponential((0.05, scale), (4000, 2))
        units = [{"overrun": overrun, "obstacle": obstacle} for overrun, obstacle in pairs]
        return next(
            rule.threshold for rule in severe_rules(units[:2000], units[2000:], 0.02) if rule.signal == "overrun"
        )

    # Each gets half of the rate, whatever the other's scale.
    assert [overrun_stops_at(scale) for scale in (1, 100)] == pytest.approx(
        [stats.expon(0, 0.05).isf(0.01)] * 2, rel=0.15
    )


def test_a_rate_that_the_data_cannot_support_is_refused():
    rng = np.random.default_rng(0)
    assert units_needed(0.005) == 199
    with pytest.raises(SteerwatchError, match="needs 199"):
        severe_rules(drives(rng, 10), drives(rng, 198), 0.005)


@pytest.mark.parametrize("fps", [20, 5, 60])
def test_a_peak_is_just_what_sets_off_the_live_alarm(fps):
    rng = np.random.default_rng(1)
    for _ in range(30):
        signal = ("confidence", "obstacle")[rng.integers(2)]
        frames = [{signal: value} for value in rng.uniform(0, 15 if signal == "obstacle" else 0.6, 60)]
        rules = mild_rules([peaks(frames, fps=fps)], 0.05)
        keener = [rule.model_copy(update={"threshold": rule.threshold - WORSE[signal] * 1e-5}) for rule in rules]
        for own, level in ((rules, Level.NONE), (keener, rules[0].level)):
            alarm = Alarm(own, True, fps)
            assert max(alarm.update(frame)[0] for frame in frames) is level


@pytest.mark.parametrize("tail", ["exponential", "normal"])
def test_few_blocks_still_give_about_the_rate_of_mild_warnings(tail):
    rng, draw = np.random.default_rng(2), {"exponential": stats.expon(1), "normal": stats.norm(5)}[tail]
    samples = draw.rvs((1500, 30), random_state=rng)
    thresholds = [mild_rules([{"obstacle": value} for value in row], 0.01)[0].threshold for row in samples]
    assert 0.005 < draw.sf(thresholds).mean() < 0.016  # the largest of 30 alone would give 1/31


def test_frames_that_training_saw_only_raise_a_mild_threshold():
    unseen = [{"obstacle": 2.0}] * 200
    thresholds = [mild_rules(unseen, 0.01, [{"obstacle": value}] * 500)[0].threshold for value in (0.0, 3.0)]
    assert thresholds == pytest.approx([2, 3], abs=1e-4)


def test_a_driver_that_is_always_unsure_is_still_warned():
    rng = np.random.default_rng(0)
    units = [{"overrun": value} for value in rng.uniform(0.3, 1, 13)]
    [rule] = mild_rules(units)
    assert rule.threshold == pytest.approx(0.2, abs=1e-4)


def test_an_obstacle_stops_the_car_only_where_no_distance_is_known():
    calm = [{"obstacle": -5.0, "braking": 0.0}] * 20
    assert [rule.signal for rule in severe_rules(calm, calm, 0.05)] == ["braking"]


def test_no_stop_comes_sooner_than_its_milder_warning():
    calm, bend = {"confidence": -0.99, "obstacle": -5.0}, {"confidence": -0.4, "obstacle": -5.0}
    rules = combined(severe_rules([calm] * 5, [calm] * 20, 0.05), mild_rules([calm] * 25, 0.01, [bend]))
    stops = {(rule.signal, rule.frames): rule.threshold for rule in rules if rule.level is Level.SEVERE}
    assert stops == pytest.approx({("confidence", 2): 0.4, ("obstacle", 3): 0.6}, abs=1e-4)
