import numpy as np
import pytest
import torch
from steerwatch import load_model
from steerwatch.camera import SHARP_CAMERA
from steerwatch.training.detector import network


def test_training_goes_on_from_a_detector_of_another_shape(monkeypatch):
    monkeypatch.setattr(network, "LAYERS", ((8, 8, 8, 0),))
    detector = load_model().detector
    image = np.random.default_rng(0).integers(60, 140, (*SHARP_CAMERA.shape, 3), np.uint8)
    maps = network.DetectorNet(detector).body(torch.from_numpy(detector.inputs(image)[0][None]))
    assert maps.detach().numpy() == pytest.approx(detector.maps(image)[0][0][None], abs=1e-3)
