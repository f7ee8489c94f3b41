"""A head's weights as one vector, which is how VI and HMC see them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..controllers.nn.layers import Dense
from ..controllers.nn.torch_layers import run_dense_tensors
from .networks import to_array


class FlatHead:
    """Each layer's weights and then its biases. The prior is normal about zero, and as wide as their trained values."""

    def __init__(self, head: Sequence[Dense], device: torch.device) -> None:
        parts = [part for layer in head for part in (layer.weight, layer.bias)]
        self._shapes = [part.shape for part in parts]
        self._sizes = [part.size for part in parts]
        widths = np.repeat([np.sqrt(np.square(part).mean()) + 0.01 for part in parts], self._sizes)
        self.trained = torch.tensor(np.concatenate([part.ravel() for part in parts]), device=device)
        self.prior_width = torch.tensor(widths, dtype=self.trained.dtype, device=device)

    def tensors(self, weights: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each layer's weight and bias, from one vector or a stack of them."""
        parts = [
            part.unflatten(-1, own) for part, own in zip(weights.split(self._sizes, -1), self._shapes, strict=True)
        ]
        return list(zip(parts[::2], parts[1::2], strict=True))

    def layers(self, weights: Tensor) -> tuple[Dense, ...]:
        return tuple(Dense(to_array(weight), to_array(bias)) for weight, bias in self.tensors(weights))

    def logits(self, weights: Tensor, features: Tensor) -> Tensor:
        return run_dense_tensors(self.tensors(weights), features)

    def surprise(self, weights: Tensor, columns: Tensor, labels: Tensor) -> Tensor:
        """The negative log likelihood of one vector. `columns` is (features, frames), the quicker way round."""
        for depth, (weight, bias) in enumerate(self.tensors(weights)):
            columns = torch.addmm(bias[:, None], weight, columns.relu_() if depth else columns)
        return -columns.log_softmax(0).gather(0, labels[None]).sum()
