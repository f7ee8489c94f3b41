"""Where torch trains."""

import logging
import re
import warnings

import torch
from torch.nn import functional

from ..errors import SteerwatchError


def choose_device(name: str = "auto") -> torch.device:
    """`name` is cpu, cuda, cuda:N, or auto for the first GPU that works and otherwise the CPU."""
    name = name.strip().lower()
    if name == "cpu":
        return torch.device(name)
    if name == "auto":
        return _first_that_works()
    if not re.fullmatch(r"cuda(:(0|[1-9][0-9]?))?", name):
        raise SteerwatchError(f"Unknown device {name!r}. Choose from auto, cpu, cuda, or cuda:N for the Nth GPU.")
    if fault := _fault(torch.device(name)):
        raise SteerwatchError(f"Cannot train on {name}: {fault}. Give --device cpu, or install a torch built for it.")
    return torch.device(name)


def _first_that_works() -> torch.device:
    count = max(torch.cuda.device_count(), 1) if torch.cuda.is_available() else 0
    for device in (torch.device("cuda", index) for index in range(count)):
        if not (fault := _fault(device)):
            return device
        logging.getLogger(__name__).warning("Not training on %s: %s.", device, fault)
    return torch.device("cpu")


def _fault(device: torch.device) -> str:
    """A GPU older than torch's build counts as available, and fails only when it is given work."""
    try:
        with warnings.catch_warnings(action="ignore"):
            _exercise(device)
    except Exception as error:  # torch raises AssertionError and errors of its own, as well as RuntimeError
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return ""


def _exercise(device: torch.device) -> None:
    """Use each library that training does: torch's own kernels, cuDNN, and cuBLAS in Muon's bfloat16."""
    weight = torch.ones(4, 1, 3, 3, device=device, requires_grad=True)
    maps = functional.conv2d(torch.ones(2, 1, 8, 8, device=device), weight).flatten(1).bfloat16()
    loss = (maps @ maps.T).sum()
    loss.backward()
    loss.item()  # a kernel's error comes only when its result is asked for
