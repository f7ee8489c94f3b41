"""A trained controller, and the file that holds it: safetensors, with the card as JSON in its header."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from ..camera import DEFAULT_CAMERA, Camera, Pixels
from ..errors import SteerwatchError
from ..files import write_new
from ..settings import checked
from . import lane
from .card import Card
from .cell_detector import CellDetector
from .imported.networks import Function
from .imported.steering import Imported
from .member import MAX_MEMBERS, Member
from .nn.layers import Conv, Dense, Floats, Layer, run_dense, stacked
from .obstacle_detector import ObstacleDetector
from .posteriors.chain import Chain, DeepEnsemble
from .posteriors.dropout import Dropout
from .posteriors.mean_field import MeanField
from .posteriors.mixture import Mixture
from .preprocessing import FRAME, SteeringClasses, normalised
from .scenes import UsualScenes

FORMAT = 3
OLDEST_FORMAT = 2  # has one member, which reads no lane, and a detector that knows no distance
DETECTORS = {"detector": ObstacleDetector, "lookout": CellDetector}  # by the name of their layers in a file
SHIPPED_NAME = "shipped"
SHIPPED = Path(__file__).with_name(f"{SHIPPED_NAME}.safetensors")
MAX_BYTES = 2**30


@dataclass(frozen=True)
class Model:
    """A posterior over whole networks, in which each of `members` is as likely as the next.

    Where a network is `imported`, that steers, and the members only read the lane.
    """

    card: Card
    members: tuple[Member, ...]
    detector: ObstacleDetector | CellDetector | None = None
    imported: Imported | None = None

    @cached_property
    def posterior(self) -> Mixture:
        return Mixture(tuple(member.posterior for member in self.members))

    @property
    def camera(self) -> Camera:
        """With as many pixels as any of its networks needs."""
        if self.imported:
            return self.imported.about.form.camera
        return self.detector.camera if self.detector else DEFAULT_CAMERA

    @property
    def classes(self) -> SteeringClasses:
        """Those of whatever steers, like the next."""
        return self.imported.about.classes if self.imported else self.card.classes

    def frame(self, view: Pixels) -> Pixels:
        if self.imported:
            return self.imported.about.form.frame(self.camera.resample(view))
        return self.card.preprocessing.frame(view)

    @property
    def reads_lane(self) -> bool:
        return bool(self.members[0].lane)

    def features(self, frame: Pixels) -> Floats:
        """Every member's, end to end."""
        values = normalised(frame)
        return np.concatenate([member.features(values) for member in self.members])

    def lanes(self, features: Floats) -> Floats:
        """(members, 2, `lane.SIZE`): each one's reading of the lane, and its standard deviation."""
        return lane.readings(run_dense(self._lane_heads, features.reshape(len(self.members), -1)))

    @cached_property
    def _lane_heads(self) -> tuple[Dense, ...]:
        return stacked([member.lane for member in self.members])

    def to_bytes(self) -> bytes:
        return self._packed({"digest": self.digest})

    def _packed(self, more: dict[str, str]) -> bytes:
        """In the oldest format that can hold the model, so that its digest outlasts every release."""
        stacks: dict[str, Sequence[Layer]] = {}
        arrays: dict[str, Floats] = {}
        for number, member in enumerate(self.members):
            prefix = _prefix(number)
            stacks[f"{prefix}trunk"] = member.trunk
            if member.lane:
                stacks[f"{prefix}lane"] = member.lane
            match member.posterior:
                case MeanField(mean, deviation):
                    stacks |= {f"{prefix}mean": mean, f"{prefix}deviation": deviation}
                case Dropout(mean, rates):
                    stacks[f"{prefix}mean"] = mean
                    arrays[f"{prefix}rates"] = rates
                case Chain(draws):
                    stacks[f"{prefix}draws"] = draws
        for name, kind in DETECTORS.items():
            if self.detector and isinstance(self.detector, kind):
                stacks[name] = self.detector.layers
                arrays |= {"usual": self.detector.scenes.mean, "whitening": self.detector.scenes.whitening}
        for name, layers in stacks.items():
            for depth, layer in enumerate(layers):
                arrays |= {f"{name}.{depth}.weight": layer.weight, f"{name}.{depth}.bias": layer.bias}
        geometry = {name: list(map(_geometry, layers)) for name, layers in stacks.items()}
        is_new = len(self.members) > 1 or self.reads_lane or "detector" in stacks or self.imported
        version = FORMAT if is_new else OLDEST_FORMAT
        header = {"format": version, "card": self.card.model_dump(mode="json"), "layers": geometry, **more}
        packed = {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}
        packed |= self.imported.arrays() if self.imported else {}
        return safetensors.numpy.save(packed, {"steerwatch": json.dumps(header, sort_keys=True)})

    @cached_property
    def digest(self) -> str:
        """Names these weights and thresholds, wherever the file lies."""
        return hashlib.sha256(self._packed({})).hexdigest()[:16]

    def save(self, path: str | Path) -> None:
        write_new(Path(path), self.to_bytes())


def load_model(path: str | Path | None = None, digest: str | None = None, *, function: Function | None = None) -> Model:
    """The model in a file, or the shipped one. With a `digest`, any other model is refused.

    `function` is the one that was imported, if any was.
    """
    path = SHIPPED if path is None else Path(path)
    with _opened(path) as (file, header):
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        weights = [array for name, array in arrays.items() if not name.startswith("graph")]
        if not all(array.dtype == np.float32 and np.isfinite(array).all() for array in weights):
            raise ValueError("some weights are not finite float32 numbers")
        card = checked(Card, header["card"], path)
        if function and (not card.imported or card.imported.graphs):
            raise SteerwatchError(f"{path} was not made for a function. Leave that out, or use `import_network`.")
        model = _assemble(card, header["layers"], arrays)
        if card.imported:
            model = replace(model, imported=Imported.of(card.imported, arrays, function))
        if any(expected not in (None, model.digest) for expected in (header.get("digest"), digest)):
            raise ValueError("it does not match its digest, so it was damaged or replaced")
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
            if not OLDEST_FORMAT <= header["format"] <= FORMAT:
                remedy = "Upgrade steerwatch." if header["format"] > FORMAT else "Train it again."
                raise SteerwatchError(f"{path} has model format {header['format']}, not {FORMAT}. {remedy}")
            yield file, header
    except (SafetensorError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise SteerwatchError(f"{path} is not a whole steerwatch model ({error}). Copy or train it again.") from None


def _geometry(layer: Layer) -> list[int] | None:
    return [layer.stride, layer.padding, layer.dilation] if isinstance(layer, Conv) else None


def _prefix(member: int) -> str:
    """Of the names of a member's arrays."""
    return f"member{member}." if member else ""


def _assemble(card: Card, geometry: dict[str, list[list[int] | None]], arrays: dict[str, Floats]) -> Model:
    def stack(name: str) -> tuple[Any, ...]:
        return tuple(
            (Conv if shape else Dense)(arrays[f"{name}.{depth}.weight"], arrays[f"{name}.{depth}.bias"], *shape or ())
            for depth, shape in enumerate(geometry[name])
        )

    def member(prefix: str) -> Member:
        match card.posterior:
            case "vi":
                posterior = MeanField(stack(f"{prefix}mean"), stack(f"{prefix}deviation"))
            case "mcd":
                posterior = Dropout(stack(f"{prefix}mean"), arrays[f"{prefix}rates"])
            case "hmc":
                posterior = Chain(stack(f"{prefix}draws"))
            case "ensemble":
                posterior = DeepEnsemble(stack(f"{prefix}draws"))
        return Member(stack(f"{prefix}trunk"), posterior, stack(f"{prefix}lane") if "lane" in geometry else ())

    count = sum(name.endswith("trunk") for name in list(geometry))
    if not 1 <= count <= MAX_MEMBERS:
        raise ValueError(f"it has {count} members, and must have 1 to {MAX_MEMBERS}")
    detector = None
    for name in DETECTORS.keys() & geometry.keys():
        detector = DETECTORS[name](stack(name), UsualScenes(arrays["usual"], arrays["whitening"]))
    return Model(card, tuple(member(_prefix(number)) for number in range(count)), detector)


def _try_out(model: Model) -> None:
    """The compiled loops trust the arrays' shapes, so let checked code meet them first."""
    try:
        features = model.features(np.zeros(FRAME, np.uint8))
        if model.reads_lane and len(model.lanes(features)) != len(model.members):
            raise ValueError
        if model.detector:
            model.detector.detect(np.zeros((*model.detector.camera.shape, 3), np.uint8))
        if (imported := model.imported) and imported.about.graphs:
            own = imported.features(model.frame(np.zeros((*FRAME, 3), np.uint8)), features)
            imported.posterior.sample_logits(own.ravel(), 1, np.random.default_rng(0))
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise ValueError("its layers do not fit together") from error
    shapes = [(layer.weight.shape[-2:], layer.weight.shape[-2:-1]) for layer in model.members[0].posterior.mean]
    for member, own in zip(model.members, np.split(features, len(model.members)), strict=True):
        posterior = member.posterior
        if not all(layer.weight.any() for layer in (*member.trunk, *posterior.mean, *member.lane)):
            raise ValueError("a layer's weights are all zero")
        heads = [posterior.mean, posterior.sample_weights(1, np.random.default_rng(0))]
        heads += [posterior.deviation] if isinstance(posterior, MeanField) else []
        for head in heads:
            fits = shapes == [(layer.weight.shape[-2:], layer.bias.shape[-1:]) for layer in head]
            if len(head) < 2 or not fits or run_dense(head, own).size != model.card.classes.count:
                raise ValueError("its head does not fit its steering classes")
