"""The detector in torch, from the camera's own pixels, and where a run's obstacle shows in them."""

import numpy as np
import torch
from steerwatch.camera import SHARP_CAMERA
from steerwatch.controllers.nn.torch_layers import TorchNetwork
from steerwatch.controllers.strips import ROW_UNIT, STRIPS
from steerwatch.explain.warnings.explainer import margin_for
from steerwatch.explain.warnings.sightings import surest_cell
from steerwatch.monitor.replay.hindsight import Hindsight
from steerwatch.rules import Level
from steerwatch.scenarios.geometry import Pose
from torch.nn import functional


class Sighted:
    """The obstacle warning at one step of a drive."""

    def __init__(self, run, step):
        model = run.model()
        self.view = run.view(0, step)
        self.hindsight = Hindsight(run, model, 0, step, self.view)
        self.margin = margin_for(run.cells[0].rules, "obstacle", Level.SLOW)
        self.place, _ = surest_cell(self.hindsight, model.detector.maps(self.view)[0], "obstacle", self.margin)
        self.image = torch.tensor(self.view, dtype=torch.float32).permute(2, 0, 1)[None]
        self._network = TorchNetwork(model.detector.layers)

    def outputs(self, images):
        """The cell's, for (images, 3, rows, columns) in grey levels."""
        strip = STRIPS[self.place[0]]
        size = strip.shape[1:]
        rows, columns = (slice(at, at + strip.shrink * own) for at, own in zip(strip[:2], size, strict=True))
        logs = 3 * (functional.avg_pool2d(images[:, :, rows, columns], strip.shrink) + 12).log()
        logs = logs - logs[:, 1:2, 26:, size[1] // 2 - 64 : size[1] // 2 + 64].mean((2, 3), keepdim=True)
        below = ((torch.arange(size[0]) - strip.horizon) / ROW_UNIT - 1)[:, None].expand(len(images), 1, *size)
        return self._network(torch.cat([logs, below], 1))[:, :, self.place[1], self.place[2]]

    def attacked_margin(self, region, levels, steps=25):
        """The least that the whole monitor gives, where gradients push the sighting out, away or aside."""
        free = torch.tensor(~covered(region))
        aims = torch.zeros(4, 8)
        aims[0, 0] = aims[1, [3, 5]] = aims[2, [2, 4]] = 1
        aims[3, [2, 4]] = -1
        low, high = ((self.image + way * levels * free).clamp(0, 255) for way in (-1, 1))
        images = self.image.repeat(len(aims), 1, 1, 1)
        for step in range(steps):
            [gradient] = torch.autograd.grad((self.outputs(images.requires_grad_()) * aims).sum(), images)
            images = torch.clamp(images.detach() - levels * 0.85**step * gradient.sign(), low, high)
        views = images.round().permute(0, 2, 3, 1).contiguous().byte().numpy()
        return min(self.margin(self.hindsight.given_image(view).signals["obstacle"]) for view in views)


def covered(boxes):
    """The camera's pixels that some boxes cover."""
    mask = np.zeros(SHARP_CAMERA.shape, bool)
    for box in boxes:
        left, top, right, bottom = np.rint(np.tile(SHARP_CAMERA.shape[::-1], 2) * box).clip(0).astype(int)
        mask[top:bottom, left:right] = True
    return mask


def obstacle_box(run, step):
    """About the first actor, from the simulator's state."""
    row = run.rows(0)[step]
    car = Pose(row["x"], row["y"], np.radians(row["yaw"]))
    thing = run.actors(0).query(f"step == {step}").iloc[0]
    centre = Pose(thing.x, thing.y, np.radians(thing.yaw))
    points = []
    for along, across in ((-0.5, -0.5), (-0.5, 0.5), (0.5, -0.5), (0.5, 0.5)):
        ahead, right = car.relative(*centre.moved(along * thing.length, across * thing.width)[:2])
        x, y = SHARP_CAMERA.project(ahead, right)
        points += [(x, y), (x, y - SHARP_CAMERA.focal_length * thing.height / (ahead - SHARP_CAMERA.ahead))]
    return np.concatenate([np.min(points, 0), np.max(points, 0)]) / np.tile(SHARP_CAMERA.shape[::-1], 2)
