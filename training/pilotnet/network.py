"""PilotNet as torch trains it (section 5.5.1)."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...controllers.lane import SIZE
from ...controllers.member import Member
from ...controllers.nn.intervals import through_linear, through_relu
from ...controllers.nn.layers import Layer
from ...controllers.posteriors.dropout import Dropout
from ..networks import load_layers, to_conv, to_dense

NVIDIA_CHANNELS = (24, 36, 48, 64, 64)
# Size, stride and padding. A 64x48 frame is too small to lose a fourth border.
KERNELS = ((5, 2, 0), (5, 2, 0), (5, 2, 0), (3, 1, 1), (3, 1, 0))
HEAD = (100, 50, 32, 16)
LANE_HEAD = (HEAD[0], 64, 2 * SIZE)
TEMPERATURE = 0.1  # of concrete dropout's relaxed masks


class PilotNet(nn.Module):
    """NVIDIA's five convolutions and a dense layer, then a head with concrete dropout before its last three layers.

    With `reads_lane`, a second head reads the lane from the same features.
    """

    def __init__(self, classes: int, channels: Sequence[int] = NVIDIA_CHANNELS, reads_lane: bool = False) -> None:
        super().__init__()
        shapes = zip(pairwise((1, *channels)), KERNELS, strict=True)
        self.convolutions = [nn.Conv2d(*sizes, *kernel) for sizes, kernel in shapes]
        self.last = nn.Linear(channels[-1] * 3, HEAD[0])
        self.head = [nn.Linear(*sizes) for sizes in pairwise((*HEAD, classes))]
        self.steering_layers = [*self.convolutions, self.last, *self.head]
        self.lane_layers = [nn.Linear(*sizes) for sizes in pairwise(LANE_HEAD)] if reads_lane else []
        self.layers = nn.ModuleList([*self.steering_layers, *self.lane_layers])
        self.dropout = nn.Parameter(torch.logit(torch.full((len(self.head) - 1,), 0.1)))
        for layer in self.steering_layers:
            nn.init.kaiming_normal_(layer.weight, a=0.5)

    @classmethod
    def continuing(cls, member: Member, reads_lane: bool) -> Self:
        """With a member's weights. A lane head that it lacks starts afresh."""
        channels = [len(layer.bias) for layer in member.trunk[:-1]]
        network = cls(len(member.posterior.mean[-1].bias), channels, reads_lane)
        load_layers(network.steering_layers, (*member.trunk, *member.posterior.mean))
        if reads_lane and member.lane:
            load_layers(network.lane_layers, member.lane)
        if isinstance(member.posterior, Dropout):
            network.dropout.data = torch.logit(torch.tensor(member.posterior.rates))
        return network

    def trunk_layers(self) -> tuple[Layer, ...]:
        return (*map(to_conv, self.convolutions), to_dense(self.last))

    def features(self, frames: Tensor) -> Tensor:
        for convolution in self.convolutions:
            frames = torch.relu_(convolution(frames))
        return torch.relu(self.last(frames.flatten(1)))

    def logits(self, features: Tensor, dropping: torch.Generator) -> Tensor:
        values = self.head[0](features)
        for layer, log_odds in zip(self.head[1:], self.dropout, strict=True):
            chance = torch.rand(values.shape, generator=dropping, device=values.device)
            dropped = torch.sigmoid((log_odds + torch.logit(chance, 1e-6)) / TEMPERATURE)
            values = layer(torch.relu(values) * (1 - dropped) / torch.sigmoid(-log_odds))
        return values

    def lane(self, features: Tensor) -> Tensor:
        hidden, last = self.lane_layers
        return last(torch.relu(hidden(features)))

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
