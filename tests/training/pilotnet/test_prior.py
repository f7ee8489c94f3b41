import numpy as np
from steerwatch.controllers.preprocessing import exposed
from steerwatch.monitor.signals.measures import TOLERANCE
from steerwatch.training.pilotnet.prior import anchors, faded
from steerwatch.training.recipes import DEFAULT


def test_no_two_members_anchors_count_as_agreeing():
    assert np.diff(anchors(DEFAULT.members, 21)).min() > 2 * TOLERANCE + 1
    assert anchors(1, 21) == [None]


def test_the_anchor_weighs_more_the_less_is_left_of_the_frame():
    rng = np.random.default_rng(0)
    frame, other = rng.integers(256, size=(2, 48, 64), dtype=np.uint8)
    images, weights = zip(*(faded(frame, other, rng) for _ in range(200)), strict=True)
    lost = [np.abs(image.astype(int) - exposed(frame)).mean() for image in images]
    assert np.corrcoef(lost, weights)[0, 1] > 0.7
