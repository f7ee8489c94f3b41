"""A trained controller, and the file that holds it: safetensors, with the card as JSON in its header."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from ..camera import Pixels
from ..errors import SteerwatchError
from ..files import write_new
from ..settings import checked
from .card import Card
from .nn.layers import Conv, Dense, Floats, Layer, run_dense, without_dead_channels
from .nn.runtime import Runtime
from .obstacle_detector import ObstacleDetector
from .posteriors.chain import Chain, DeepEnsemble
from .posteriors.dropout import Dropout
from .posteriors.mean_field import MeanField
from .posteriors.posterior import Posterior
from .preprocessing import CONTRAST, FRAME, MID_GREY, VIEW, normalised

FORMAT = 2
SHIPPED_NAME = "shipped"
SHIPPED = Path(__file__).with_name(f"{SHIPPED_NAME}.safetensors")
MAX_BYTES = 2**30
_DIGEST = re.compile(r"(?!\d+$)[0-9a-f]{16}")  # sixteen digits are more likely a date and time


@dataclass(frozen=True)
class Model:
    """Logits are `head(relu(trunk(normalised(frame))))`, for a head drawn from the posterior."""

    card: Card
    trunk: tuple[Layer, ...]
    posterior: Posterior
    detector: ObstacleDetector | None = None

    @cached_property
    def _runtime(self) -> Runtime:
        # Training for narrow bounds switches about a third of the channels off for good.
        return Runtime(without_dead_channels(self.trunk, MID_GREY / CONTRAST), (1, *FRAME))

    def features(self, frame: Pixels) -> Floats:
        return np.maximum(self._runtime(normalised(frame))[0], 0)

    def to_bytes(self) -> bytes:
        return self._packed({"digest": self.digest})

    def _packed(self, more: dict[str, str]) -> bytes:
        stacks: dict[str, Sequence[Layer]] = {"trunk": self.trunk}
        arrays: dict[str, Floats] = {}
        match self.posterior:
            case MeanField(mean, deviation):
                stacks |= {"mean": mean, "deviation": deviation}
            case Dropout(mean, rates):
                stacks["mean"] = mean
                arrays["rates"] = rates
            case Chain(draws):
                stacks["draws"] = draws
        if self.detector:
            stacks["lookout"] = self.detector.layers
            arrays |= {"usual": self.detector.usual, "whitening": self.detector.whitening}
        for name, layers in stacks.items():
            for depth, layer in enumerate(layers):
                arrays |= {f"{name}.{depth}.weight": layer.weight, f"{name}.{depth}.bias": layer.bias}
        geometry = {name: list(map(_geometry, layers)) for name, layers in stacks.items()}
        header = {"format": FORMAT, "card": self.card.model_dump(mode="json"), "layers": geometry, **more}
        packed = {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}
        return safetensors.numpy.save(packed, {"steerwatch": json.dumps(header, sort_keys=True)})

    @cached_property
    def digest(self) -> str:
        """Names these weights and thresholds, wherever the file lies."""
        return hashlib.sha256(self._packed({})).hexdigest()[:16]

    def save(self, path: str | Path) -> None:
        write_new(Path(path), self.to_bytes())


def load_model(path: str | Path | None = None) -> Model:
    """The model in a file, or the shipped one."""
    path = SHIPPED if path is None else Path(path)
    with _opened(path) as (file, header):
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if not all(array.dtype == np.float32 and np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("some weights are not finite float32 numbers")
        model = _assemble(checked(Card, header["card"], path), header["layers"], arrays)
        # A run names its copy of a model by the digest.
        named = path.stem if _DIGEST.fullmatch(path.stem) else None
        if any(digest not in (None, model.digest) for digest in (header.get("digest"), named)):
            raise ValueError("it does not match its digest, so it was damaged or replaced")
        if not all(layer.weight.any() for layer in (*model.trunk, *model.posterior.mean)):
            raise ValueError("a layer's weights are all zero")
        _try_out(model)
    return model


def open_model(name: str | Path | None) -> Model:
    """The model that a person means: a file, or `shipped`."""
    return load_model(None if name == SHIPPED_NAME else name)


def read_card(path: str | Path) -> Card:
    """A model file's card, without the cost of its weights."""
    with _opened(Path(path)) as (_, header):
        return checked(Card, header["card"], path)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The file and its header. Whatever shows that it is damaged, here or in the caller, becomes one message."""
    if not path.is_file():
        raise SteerwatchError(f"There is no model file at {path}. Make one with `steerwatch train --out {path}`.")
    if path.stat().st_size > MAX_BYTES:
        raise SteerwatchError(f"{path} is over 1 GiB, the limit for a model file.")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["steerwatch"])
            if header["format"] != FORMAT:
                remedy = "Upgrade steerwatch." if header["format"] > FORMAT else "Train it again."
                raise SteerwatchError(f"{path} has model format {header['format']}, not {FORMAT}. {remedy}")
            yield file, header
    except (SafetensorError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise SteerwatchError(f"{path} is not a whole steerwatch model ({error}). Copy or train it again.") from None


def _geometry(layer: Layer) -> list[int] | None:
    return [layer.stride, layer.padding, layer.dilation] if isinstance(layer, Conv) else None


def _assemble(card: Card, geometry: dict[str, list[list[int] | None]], arrays: dict[str, Floats]) -> Model:
    def stack(name: str) -> tuple[Any, ...]:
        return tuple(
            (Conv if shape else Dense)(arrays[f"{name}.{depth}.weight"], arrays[f"{name}.{depth}.bias"], *shape or ())
            for depth, shape in enumerate(geometry[name])
        )

    match card.posterior:
        case "vi":
            posterior = MeanField(stack("mean"), stack("deviation"))
        case "mcd":
            posterior = Dropout(stack("mean"), arrays["rates"])
        case "hmc":
            posterior = Chain(stack("draws"))
        case "ensemble":
            posterior = DeepEnsemble(stack("draws"))
    detector = (
        ObstacleDetector(stack("lookout"), arrays["usual"], arrays["whitening"]) if "lookout" in geometry else None
    )
    return Model(card, stack("trunk"), posterior, detector)


def _try_out(model: Model) -> None:
    """The compiled loops trust the arrays' shapes, so let checked code meet them first."""
    try:
        features = model.features(np.zeros(FRAME, np.uint8))
        if model.detector:
            model.detector.detect(np.zeros((*VIEW, 3), np.uint8))
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise ValueError("its layers do not fit together") from error
    posterior = model.posterior
    heads = [posterior.mean, posterior.sample_weights(1, np.random.default_rng(0))]
    heads += [posterior.deviation] if isinstance(posterior, MeanField) else []
    shapes = [(layer.weight.shape[-2:], layer.weight.shape[-2:-1]) for layer in posterior.mean]
    for head in heads:
        fits = shapes == [(layer.weight.shape[-2:], layer.bias.shape[-1:]) for layer in head]
        if len(head) < 2 or not fits or run_dense(head, features).size != model.card.classes.count:
            raise ValueError("its head does not fit its steering classes")
