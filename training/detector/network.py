"""The detector as torch trains it."""

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ...controllers.nn.layers import Conv
from ...controllers.obstacle_detector import OUTPUTS, ObstacleDetector
from ...controllers.strips import LOGARITHMS, ROAD_ROWS, ROW_UNIT, SHAPE
from ..networks import load_layers, to_conv

# Each hidden layer's channels, size, stride and padding.
LAYERS = ((32, 4, 2, 1), (32, 3, 2, 1), (48, 4, 2, 1), (48, 3, 1, 1), (32, 3, 1, 1))


class DetectorNet(nn.Module):
    logarithms: Tensor

    def __init__(self, start: ObstacleDetector | None = None) -> None:
        super().__init__()
        shapes = (
            [(len(own.bias), own.weight.shape[2], own.stride, own.padding) for own in start.layers[:-1]]
            if start
            else LAYERS
        )
        channels = [SHAPE[0], *(shape[0] for shape in shapes)]
        self.hidden = [nn.Conv2d(before, *shape) for before, shape in zip(channels, shapes, strict=False)]
        self.last = nn.Conv2d(channels[-1], OUTPUTS, 1)
        # A saved detector has its normalisation folded in, and goes on without.
        self.norms = [nn.Identity() if start else nn.BatchNorm2d(layer.out_channels) for layer in self.hidden]
        stages = [part for pair in zip(self.hidden, self.norms, strict=True) for part in (*pair, nn.ReLU(inplace=True))]
        self.body = nn.Sequential(*stages)
        self.register_buffer("logarithms", torch.tensor(LOGARITHMS), persistent=False)
        if start:
            load_layers([*self.hidden, self.last], start.layers)

    def inputs(self, pixels: Tensor, horizons: Tensor) -> Tensor:
        """`strip_input` of a batch."""
        values = self.logarithms[pixels.int()]
        values -= values[:, ROAD_ROWS, :, 1].mean((1, 2))[:, None, None, None]
        rows = (torch.arange(SHAPE[1], device=pixels.device) - horizons[:, None]) / ROW_UNIT - 1
        return torch.cat([values, rows[:, :, None, None].expand(*pixels.shape[:3], 1)], 3).movedim(3, 1)

    def forward(self, pixels: Tensor, horizons: Tensor) -> Tensor:
        hidden = self.body(self.inputs(pixels, horizons))
        with torch.autocast(pixels.device.type, enabled=False):  # a place needs more digits than bfloat16 has
            return self.last(hidden.float())

    def layers(self) -> tuple[Conv, ...]:
        self.eval()
        fused = [
            fuse_conv_bn_eval(layer, norm) if isinstance(norm, nn.BatchNorm2d) else layer
            for layer, norm in zip(self.hidden, self.norms, strict=True)
        ]
        return tuple(map(to_conv, (*fused, self.last)))
