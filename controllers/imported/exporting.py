"""A torch module as an ONNX graph, which needs no code to run."""

import logging
import warnings
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from onnx import ModelProto
from torch import nn

from ...errors import SteerwatchError
from .graphs import first_line, read_onnx


def exported(module: nn.Module, shape: Sequence[int]) -> ModelProto:
    """As it runs in evaluation, on inputs of this shape. The module itself is left as it is."""
    module = deepcopy(module).cpu().eval()
    example = next(module.parameters(), torch.empty(0)).new_zeros(1, *shape)
    log = logging.getLogger("torch.onnx")
    level = log.level
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "module.onnx")
        log.setLevel(logging.ERROR)
        try:
            torch.onnx.export(module, (example,), path, verbose=False)
        except Exception as error:  # the module's own code may raise anything
            cause = first_line(error.__cause__ if isinstance(error.__cause__, Exception) else error)
            raise SteerwatchError(
                f"The module cannot be exported for inputs of shape {tuple(example.shape)} ({cause}). Check the shape."
            ) from error
        finally:
            log.setLevel(level)
        return read_onnx(path)
