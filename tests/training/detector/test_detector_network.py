import numpy as np
import pytest
import torch
from steerwatch import load_model
from steerwatch.camera import SHARP_CAMERA
from steerwatch.controllers.strips import STRIPS
from steerwatch.training.data.dataset import BAND
from steerwatch.training.data.paths import AHEAD
from steerwatch.training.detector.network import DetectorNet
from steerwatch.training.detector.painters import painted

IMAGE = np.random.default_rng(0).integers(60, 140, (*SHARP_CAMERA.shape, 3), np.uint8)


def test_the_network_that_is_trained_is_the_one_that_drives():
    detector = load_model().detector
    pixels = torch.from_numpy(np.stack([strip.cut(IMAGE) for strip in STRIPS]))
    horizons = torch.tensor([strip.horizon for strip in STRIPS], dtype=torch.float32)
    trained = DetectorNet(detector)(pixels, horizons).detach().numpy()
    assert trained == pytest.approx(detector.maps(IMAGE)[0], abs=1e-3)


def test_the_examples_are_the_same_however_they_are_batched():
    paths = np.column_stack([AHEAD, 0 * AHEAD])[None].astype(np.float32)
    small, large = (painted(IMAGE[None, BAND], paths, 3, count, 0) for count in (2, 4))
    for first, second, both in zip(next(small), next(small), next(large), strict=True):
        assert torch.equal(torch.cat([first, second]), both)
    assert not torch.equal(next(small)[0], next(painted(IMAGE[None, BAND], paths, 4, 2, 0))[0])
