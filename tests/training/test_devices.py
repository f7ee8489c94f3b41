import pytest
import torch
from steerwatch.errors import SteerwatchError
from steerwatch.training import devices
from steerwatch.training.devices import choose_device


@pytest.fixture
def gpus(monkeypatch):
    """Whether each of some made-up GPUs works. One that does is stood in for by the CPU."""
    working = []
    exercise = devices._exercise

    def on_gpu(device):
        if not working[device.index or 0]:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nCompile with...")
        exercise(torch.device("cpu"))

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", working.__len__)
    monkeypatch.setattr(devices, "_exercise", on_gpu)
    return working


@pytest.mark.parametrize(("working", "chosen"), [([True], "cuda:0"), ([False], "cpu"), ([False, True], "cuda:1")])
def test_a_gpu_is_used_only_if_it_works(gpus, caplog, working, chosen):
    gpus += working
    assert str(choose_device()) == chosen
    assert ("no kernel image" in caplog.text) == (not working[0])
    assert str(choose_device("CPU")) == "cpu"


def test_a_device_that_is_asked_for_must_work(gpus):
    gpus.append(False)
    with pytest.raises(SteerwatchError, match=r"no kernel image.*--device cpu"):
        choose_device("cuda")
    with pytest.raises(SteerwatchError, match="auto, cpu, cuda"):
        choose_device("tpu")


def test_torchs_own_refusal_is_caught():
    with pytest.raises(SteerwatchError, match="Cannot train on cuda:99"):
        choose_device("cuda:99")
