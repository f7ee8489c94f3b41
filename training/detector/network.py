"""The detector as torch trains it."""

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ...controllers.nn.layers import Conv
from ...controllers.obstacle_detector import OUTPUTS, ObstacleDetector
from ...controllers.strips import CHANNELS
from ..networks import load_layers, to_conv

# Each hidden layer's channels, size, stride and padding. A cell sees 36 pixels each way, and a proof takes no more.
LAYERS = ((32, 4, 2, 1), (32, 3, 2, 1), (48, 4, 2, 1), (80, 3, 1, 1), (96, 1, 1, 0), (48, 1, 1, 0))


class DetectorNet(nn.Module):
    def __init__(self, start: ObstacleDetector | None = None) -> None:
        super().__init__()
        shapes = list(map(_shape, start.layers[:-1])) if start else LAYERS
        channels = [CHANNELS, *(shape[0] for shape in shapes)]
        self.hidden = [nn.Conv2d(before, *shape) for before, shape in zip(channels, shapes, strict=False)]
        self.last = nn.Conv2d(channels[-1], OUTPUTS, 1)
        # A saved detector has its normalisation folded in, and goes on without.
        self.norms = [nn.Identity() if start else nn.BatchNorm2d(layer.out_channels) for layer in self.hidden]
        stages = [part for pair in zip(self.hidden, self.norms, strict=True) for part in (*pair, nn.ReLU(inplace=True))]
        self.body = nn.Sequential(*stages, self.last)
        if start:
            load_layers([*self.hidden, self.last], start.layers)

    def layers(self) -> tuple[Conv, ...]:
        self.eval()
        fused = [
            fuse_conv_bn_eval(layer, norm) if isinstance(norm, nn.BatchNorm2d) else layer
            for layer, norm in zip(self.hidden, self.norms, strict=True)
        ]
        return tuple(map(to_conv, (*fused, self.last)))


def _shape(layer: Conv) -> tuple[int, int, int, int]:
    return len(layer.bias), layer.weight.shape[2], layer.stride, layer.padding
