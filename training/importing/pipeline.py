"""From a user's networks to a calibrated model, in one call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...camera import Camera
from ...controllers.imported.form import InputForm
from ...controllers.imported.networks import Call, Graph
from ...controllers.imported.stated import StatedForm
from ...controllers.imported.steering import Import, Imported
from ...controllers.model import Model
from ...errors import SteerwatchError
from ...monitor.replay.footage import Footage, common_origin
from ...monitor.step import Observation
from ...progress import Progress, silent
from ...scenarios.scenario import Scenario
from ...scenarios.simulator import Simulator
from ...settings import checked
from ..calibration.by_driving import calibrate_by_driving, nominal_episodes
from ..calibration.on_frames import calibrate_on_frames
from ..calibration.watching import left_uncalibrated
from .following import Following, followed
from .frames import divided, driven
from .laplace import fit_laplace
from .picture import save_picture

CHECKED = 200  # frames
LEAST_CHECKED = 20
FITTED = 3000
LEAST_FITTED = 5
SLOWLY_FITTED = 600  # on a slow simulator: five minutes of driving
STOP_RATE = 0.02  # lower than our own model's, since these drives are fewer
MOST_STOP_RATE = 0.05  # to which faults may raise it


class ImportedModel(NamedTuple):
    model: Model
    picture: Path
    following: Following | None  # None if it was not checked


@dataclass(frozen=True)
class Importer:
    """`base` gives the detector and the lane reading. If calibration fails, the model is saved without it."""

    networks: tuple[Graph | Call, ...]
    stated: StatedForm
    outputs: int
    scale: float
    base: Model
    out: Path
    check: bool = True
    stop_rate: float | None = None
    seed: int = 0
    progress: Progress = silent

    @cached_property
    def camera(self) -> Camera:
        return self.stated.forms()[0].camera

    def by_driving(self, simulator: Simulator, scenarios: Sequence[Scenario], weathers: Sequence[str]) -> ImportedModel:
        most = SLOWLY_FITTED if simulator.capabilities.slow else FITTED
        episodes = nominal_episodes(self.base, simulator, weathers, scenarios, self.seed, "importing")
        found = self._fitted(islice(driven(simulator, islice(episodes, most)), most), most, is_human=False)
        calibrate = partial(
            calibrate_by_driving,
            simulator=simulator,
            rate=STOP_RATE if self.stop_rate is None else self.stop_rate,
            most_rate=0 if self.stop_rate else MOST_STOP_RATE,
            scenarios=scenarios,
            weathers=weathers,
            keep_in=self.out.parent,
        )
        return self._calibrated(found, calibrate)

    def on_footage(self, footage: Sequence[Footage]) -> ImportedModel:
        frames, others = divided([clip for part in footage for clip in part.clips], self.seed)
        origin = common_origin(footage)
        found = self._fitted(islice(frames, FITTED), FITTED, is_human=origin.simulator == "recording")
        return self._calibrated(found, partial(calibrate_on_frames, clips=others, origin=origin, rate=self.stop_rate))

    def _calibrated(self, found: ImportedModel, calibrate: partial[Model]) -> ImportedModel:
        model = found.model
        try:
            model = calibrate(model, seed=self.seed, progress=self.progress)
        except SteerwatchError as error:
            raise SteerwatchError(f"{error} {left_uncalibrated(self.out)}") from None
        finally:
            model.save(self.out)
        return found._replace(model=model)

    def _fitted(self, frames: Iterator[Observation], most: int, is_human: bool) -> ImportedModel:
        self.progress("Checking the network", 0, 1)
        first = list(islice(frames, CHECKED))
        if not first or first[0].image is None:
            raise SteerwatchError("There are no frames of ordinary driving to import with. Give other data.")
        shown = self.camera.resample(first[0].image)
        try:
            following = self._following(first, is_human)
        except SteerwatchError as error:
            picture = save_picture(self.stated.forms()[0], shown, self.out)
            raise SteerwatchError(f"{error} {picture} shows what it got. --no-check imports it as it is.") from None
        self.progress("Checking the network", 1, 1)
        form = following.form if following else self._stated_form()
        picture = save_picture(form, shown, self.out)
        imported = self._with_posterior(form, chain(first, frames), most)
        validation = {key: value for key, value in self.base.card.validation.items() if key == "fitted"}
        card = {"imported": imported.about, "calibration": None, "validation": validation}
        model = replace(self.base, card=self.base.card.model_copy(update=card), imported=imported)
        return ImportedModel(model, picture, following)

    def _following(self, frames: Sequence[Observation], is_human: bool) -> Following | None:
        steered = [
            (seen.image, seen.reference) for seen in frames if seen.image is not None and seen.reference > -np.inf
        ]
        if not self.check or len(steered) < LEAST_CHECKED:
            return None
        images = [self.camera.resample(image) for image, _ in steered]
        right = np.array([degrees for _, degrees in steered])
        return followed(self.networks, self.stated, self.scale, images, right, is_human)

    def _stated_form(self) -> InputForm:
        form, *others = self.stated.forms()
        unknown = [
            name for name in ("colour", "range") if any(getattr(own, name) != getattr(form, name) for own in others)
        ]
        if unknown:
            flags = " and ".join(f"--{name}" for name in unknown)
            raise SteerwatchError(f"The file does not say what its input is, and no steering checks it. Give {flags}.")
        return form

    def _with_posterior(self, form: InputForm, frames: Iterator[Observation], most: int) -> Imported:
        graphs = [network for network in self.networks if isinstance(network, Graph)]
        is_alone = len(self.networks) == 1
        values = {"form": form, "outputs": self.outputs, "scale": self.scale, "graphs": len(graphs)}
        values["posterior"] = "laplace" if is_alone else "ensemble"
        values["borrows"] = is_alone and not (graphs and len(graphs[0].outputs) > 1)
        imported = Imported(checked(Import, values, "The network"), self.networks)
        if not is_alone:
            return imported
        rows = []
        right = []
        for seen in frames:
            assert seen.image is not None
            view = self.camera.resample(seen.image)
            borrowed = self.base.features(self.base.card.preprocessing.frame(view))
            rows.append(imported.features(form.frame(view), borrowed)[0])
            right.append(seen.reference)
            self.progress("Fitting the posterior", len(rows), most)
        self.progress("Fitting the posterior", most, most)
        features = np.array(rows)
        if len(features) < LEAST_FITTED or not np.isfinite(features).all():
            raise SteerwatchError(
                "The network gives values that are not finite, or there are too few frames. Check both."
            )
        return replace(imported, laplace=fit_laplace(imported.about, features, np.array(right)))
