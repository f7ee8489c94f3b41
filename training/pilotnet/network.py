"""PilotNet as torch trains it (section 5.5.1)."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...controllers.nn.intervals import through_linear, through_relu
from ...controllers.nn.layers import Layer
from ..networks import to_conv, to_dense

HEAD = (100, 50, 32, 16)
TEMPERATURE = 0.1  # of concrete dropout's relaxed masks


class PilotNet(nn.Module):
    """NVIDIA's five convolutions and a dense layer, then a head with concrete dropout before its last three layers."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.convolutions = [
            nn.Conv2d(1, 24, 5, 2),
            nn.Conv2d(24, 36, 5, 2),
            nn.Conv2d(36, 48, 5, 2),
            nn.Conv2d(48, 64, 3, padding=1),  # a 64x48 frame is too small to lose another border
            nn.Conv2d(64, 64, 3),
        ]
        self.last = nn.Linear(64 * 3, HEAD[0])
        self.head = [nn.Linear(*sizes) for sizes in pairwise((*HEAD, classes))]
        self.layers = nn.ModuleList([*self.convolutions, self.last, *self.head])
        self.dropout = nn.Parameter(torch.logit(torch.full((len(self.head) - 1,), 0.1)))
        for layer in (*self.convolutions, self.last, *self.head):
            nn.init.kaiming_normal_(layer.weight, a=0.5)

    def trunk_layers(self) -> tuple[Layer, ...]:
        return (*map(to_conv, self.convolutions), to_dense(self.last))

    def features(self, frames: Tensor) -> Tensor:
        for convolution in self.convolutions:
            frames = torch.relu_(convolution(frames))
        return torch.relu(self.last(frames.flatten(1)))

    def forward(self, frames: Tensor) -> Tensor:
        values = self.head[0](self.features(frames))
        for layer, log_odds in zip(self.head[1:], self.dropout, strict=True):
            dropped = torch.sigmoid((log_odds + torch.logit(torch.rand_like(values), 1e-6)) / TEMPERATURE)
            values = layer(torch.relu(values) * (1 - dropped) / torch.sigmoid(-log_odds))
        return values

    def dropout_divergence(self) -> Tensor:
        """Concrete dropout's KL term for the head (Gal, Hron and Kendall), before dividing by the data's size."""
        rates = torch.sigmoid(self.dropout)
        entropy = -(rates * rates.log() + (1 - rates) * (1 - rates).log())
        terms = [
            0.01 * layer.weight.square().sum() / (1 - rates[index]) - 2 * layer.in_features * entropy[index]
            for index, layer in enumerate(self.head[1:])
        ]
        return torch.stack(terms).sum()

    def margin_upper_bounds(self, frames: Tensor, radius: float, labels: Tensor) -> Tensor:
        """(frames, classes): interval bounds on each logit less the label's, when every input may move by `radius`."""
        box = frames, torch.full_like(frames, radius)
        for layer in self.convolutions:
            assert layer.bias is not None
            convolve = partial(functional.conv2d, stride=layer.stride[0], padding=int(layer.padding[0]))
            box = through_relu(*through_linear(convolve, layer.weight, layer.bias, *box))
        box = box[0].flatten(1), box[1].flatten(1)
        for layer in (self.last, *self.head[:-1]):
            box = through_relu(*through_linear(functional.linear, layer.weight, layer.bias, *box))
        # A difference of two logits has far narrower bounds than each of them.
        weight, bias = (values - values[labels, None] for values in (self.head[-1].weight, self.head[-1].bias))
        return (weight @ box[0][..., None] + weight.abs() @ box[1][..., None])[..., 0] + bias
