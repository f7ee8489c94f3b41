import pytest
import torch
from steerwatch.training.detector.pool import ExamplePool


def test_the_oldest_make_room_and_the_hard_come_up_more_often():
    examples = ExamplePool(10, torch.Generator().manual_seed(0))
    examples.add([torch.arange(7)])
    assert set(examples.draw(500)[1].tolist()) == set(range(7))
    examples.add([torch.arange(7, 14)])
    examples.update(torch.arange(10), torch.tensor([100.0] + [0] * 9))
    drawn = examples.draw(20_000)[1].tolist()
    assert set(drawn) == set(range(4, 14))
    # It is among the three rivals in 27% of draws, and then outbids the others nine times in ten.
    assert drawn.count(10) / len(drawn) == pytest.approx(0.25, abs=0.015)
