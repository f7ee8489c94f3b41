"""The cost of one frame on one core, side by side with other ways to get the same samples.

python tests/benchmarks/frame_speed.py [MODEL...]
"""

import sys
from functools import partial
from time import perf_counter

import cv2
import numpy as np
import pyro
import pyro.distributions as dist
import torch
from pyro.infer import Predictive
from steerwatch.camera import SHARP_CAMERA
from steerwatch.controllers.model import load_model
from steerwatch.controllers.nn.torch_layers import TorchNetwork
from steerwatch.controllers.preprocessing import normalised
from steerwatch.monitor.loop.agent import run_agent
from steerwatch.monitor.loop.drivers import ExpertDriver
from steerwatch.monitor.loop.environments import simulate
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.step import EpisodeKey
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.training.data.collection import random_episodes
from steerwatch.training.pilotnet.network import PilotNet

PLAIN = "plain batched torch"


def camera_images():
    simulator, images = EmbeddedSimulator(SHARP_CAMERA), []
    episodes = [next(random_episodes(simulator, ["WetNoon"], 0, "benchmark"))]
    with simulate(simulator, episodes, [EpisodeKey(0, 0, 0)]) as world:
        run_agent(world, ExpertDriver(episodes), [lambda step: images.append(step.observation.image)])
    return images


def tensors(layers):
    return [(torch.tensor(layer.weight), torch.tensor(layer.bias)) for layer in layers]


def forward(weights, values):
    for depth, (weight, bias) in enumerate(weights):
        values = (weight @ (values.relu() if depth else values)[..., None])[..., 0] + bias
    return values


def measures(logits):
    logs = logits.log_softmax(-1)
    chances = logs.exp()
    mean, votes = chances.mean(0), torch.bincount(logits.argmax(-1), minlength=logits.shape[-1])
    decision, entropy = int(mean.argmax()), torch.special.entr(mean).sum()
    confidence = votes[max(decision - 1, 0) : decision + 2].sum() / len(logits)
    return float(confidence), float(entropy + (chances * logs).sum() / len(logits)), 1 - int(votes.max()) / len(logits)


def member_ways(member):
    """Three ways from a frame's features to so many samples' logits, and the member's network."""
    posterior = member.posterior
    network = PilotNet.continuing(member, bool(member.lane))
    mean = tensors(posterior.mean)
    deviation = tensors(posterior.deviation) if posterior.kind == "vi" else []
    variance = [(weight**2, bias**2) for weight, bias in deviation]
    rates = [0.0, *posterior.rates.tolist()] if posterior.kind == "mcd" else []
    draws = tensors(posterior.draws) if posterior.kind in ("hmc", "ensemble") else []

    def one_head(sample):
        if deviation:
            pairs = enumerate(zip(mean, deviation, strict=True))
            return [
                [sample(f"{n}.{k}", dist.Normal(m[k], d[k]).to_event(2 - k)) for k in (0, 1)] for n, (m, d) in pairs
            ]
        if rates:
            keep = [dist.Bernoulli(1 - rate).expand((1, w.shape[1])) for rate, (w, _) in zip(rates, mean, strict=True)]
            return [(w * sample(str(n), keep[n].to_event(2)) / (1 - rates[n]), b) for n, (w, b) in enumerate(mean)]
        chosen = sample("draw", dist.Categorical(logits=torch.zeros(len(draws[0][0]))))
        return [(weight[chosen], bias[chosen]) for weight, bias in draws]

    def whole_network(frame, _, samples):
        heads = (one_head(lambda _, law: law.sample()) for _ in range(samples))
        return torch.stack([forward(head, network.features(frame)[0]) for head in heads])

    def pyro_model(values):
        return forward(one_head(pyro.sample), values)

    def predictive(_, values, samples):
        drawn = Predictive(pyro_model, num_samples=samples, parallel=True, return_sites=["_RETURN"])(values[0])
        return drawn["_RETURN"].reshape(samples, -1)

    def plain_torch(_, values, samples):
        if draws:
            return forward(draws, values[0])[torch.randint(len(draws[0][0]), (samples,))]
        for depth, (weight, bias) in enumerate(mean):
            if rates and depth:
                values = values * torch.rand(samples, values.shape[1]).ge_(rates[depth]).div_(1 - rates[depth])
            centre = torch.addmm(bias, values, weight.T)
            if variance:
                spread = torch.addmm(variance[depth][1], values.square(), variance[depth][0].T).sqrt_()
                centre = torch.addcmul(centre, spread, torch.randn(samples, len(bias)))
            values = centre.relu_() if depth < len(mean) - 1 else centre
        return values

    return {"whole network a sample": whole_network, "Pyro Predictive": predictive, PLAIN: plain_torch}, network


def peers(model, samples):
    """Each reads the lane and measures the samples. The forecast and the camera's checks are left out of theirs."""
    members = [member_ways(member) for member in model.members]
    detector = TorchNetwork(model.detector.layers) if model.detector else None

    def judge(name, image):
        frame = torch.from_numpy(normalised(model.card.preprocessing.frame(image)))[None, None]
        counts = torch.bincount(torch.randint(len(members), (samples,)), minlength=len(members)).tolist()
        logits = []
        for (ways, network), count in zip(members, counts, strict=True):
            features = network.features(frame)
            logits.append(ways[name](frame, features, count))
            if network.lane_layers:
                network.lane(features)
        if detector is not None:
            for strip in model.detector.inputs(image):
                detector(torch.from_numpy(strip[None]))
        return measures(torch.cat(logits))

    return {name: (partial(judge, name), frames) for name, frames in zip(members[0][0], (1, 2, 200), strict=True)}


def compare(ways, images, rounds=5):
    """Ways take turns, so that a busy spell slows them all."""
    times = {name: [] for name in ways}
    for _ in range(rounds):
        for name, (judge, count) in ways.items():
            for image in images[:count]:
                began = perf_counter()
                judge(image)
                times[name].append((perf_counter() - began) * 1000)
    for name, own in times.items():
        print(f"  {name:<34} median {np.median(own):8.3f} ms   p99 {np.quantile(own, 0.99):8.3f} ms")


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    cv2.setNumThreads(0)
    pyro.enable_validation(False)
    images = camera_images()
    for path in sys.argv[1:] or [None]:
        model = load_model(path)
        print(f"{model.card.posterior}, {len(model.members)} members, 738 samples")
        compare(peers(model, 738) | {"steerwatch": (Monitor(model, policy=()).judge, 200)}, images)
        print("26,492 samples")
        many = {"steerwatch": (Monitor(model, samples=26_492, policy=()).judge, 10)}
        compare({PLAIN: (peers(model, 26_492)[PLAIN][0], 4)} | many, images)
