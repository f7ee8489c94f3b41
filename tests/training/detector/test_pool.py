import numpy as np
import pytest
from steerwatch.training.detector import pool


def test_the_oldest_make_room_and_the_hard_come_up_more_often(monkeypatch):
    monkeypatch.setattr(pool, "SIZE", 10)
    examples = pool.ExamplePool(np.random.default_rng(0))
    examples.add(range(14))
    examples.update(np.arange(10), [100] + [0] * 9)
    _, drawn = examples.draw(20_000)
    assert set(drawn) == set(range(4, 14))
    # It is among the three rivals in 27% of draws, and then outbids the others nine times in ten.
    assert drawn.count(10) / len(drawn) == pytest.approx(0.25, abs=0.015)
