"""Whether a network steers as the expert does, and if not, which flags would make it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...camera import Pixels
from ...controllers.imported.form import InputForm
from ...controllers.imported.networks import Call, Graph
from ...controllers.imported.stated import StatedForm, flags_of
from ...errors import SteerwatchError

LEAST_CORRELATION = 0.6
LEAST_HUMAN_CORRELATION = 0.35  # people steer a recording in taps, whose timing no image can tell
GAINS = (0.7, 1.45)  # between which the scale is taken to be right
BETTER = 0.95  # of the likeliest form's mean residual, for another to be taken where none was stated
FAR_BETTER = 0.85  # and for a stated one to be doubted
SURELY = 3  # standard errors by which it must be better, since a few odd frames favour any form
LEAST_GAIN = 0.1  # and degrees
LEAST_STEERING = 0.3  # degrees: the deviation without which a drive shows nothing


class Following(NamedTuple):
    form: InputForm
    correlation: float  # of the network's steering with the right one
    gain: float  # by which the scale would best be multiplied
    error: float  # degrees, in the mean
    residuals: NDArray[np.float64]  # each frame's error at the best scale and offset

    @property
    def unexplained(self) -> float:
        return float(self.residuals.mean())

    def beats(self, other: "Following", share: float) -> bool:
        gains = other.residuals - self.residuals
        least = max(SURELY * gains.std() / len(gains) ** 0.5, LEAST_GAIN)
        return self.unexplained < share * other.unexplained and gains.mean() > least


def degrees_of(outputs: NDArray[np.floating], scale: float) -> NDArray[np.float64]:
    """From a number, or a score for each class, along the last axis."""
    count = outputs.shape[-1]
    return scale * (outputs[..., 0].astype(float) if count == 1 else np.linspace(-1, 1, count)[outputs.argmax(-1)])


def followed(
    networks: Sequence[Graph | Call],
    stated: StatedForm,
    scale: float,
    images: Sequence[Pixels],
    right: NDArray[np.float64],
    is_human: bool,
) -> Following:
    """In the form that suits them best, of those that agree with what is stated. Each network must follow alone."""
    if not right.std() > LEAST_STEERING:
        raise SteerwatchError("The drives hardly steer, so they cannot check a network. Give some with bends.")

    def measured(network: Graph | Call, form: InputForm) -> Following:
        steering = degrees_of(np.array([network(form.values(form.frame(image)))[1] for image in images]), scale)
        if not (np.isfinite(steering).all() and steering.std() > 0):
            return Following(form, 0.0, 0.0, np.inf, abs(right - right.mean()))
        covariance = np.cov(steering, right)
        correlation = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
        gain = covariance[0, 1] / covariance[0, 0]
        residuals = abs(gain * (steering - steering.mean()) - (right - right.mean()))
        return Following(form, correlation, gain, abs(steering - right).mean(), residuals)

    tried = {form: measured(networks[0], form) for form in stated.forms(every=True)}
    likeliest, *others = (tried[form] for form in stated.forms())
    chosen = min(others, key=lambda own: own.unexplained, default=likeliest)
    chosen = chosen if chosen.beats(likeliest, BETTER) else likeliest
    least = LEAST_HUMAN_CORRELATION if is_human else LEAST_CORRELATION
    # Where the scale suits the chosen form, one that needs another scale as well is the less likely.
    rivals = [own for own in tried.values() if _is_scaled(own) or not _is_scaled(chosen)]
    best = min(rivals, key=lambda own: own.unexplained)
    is_mistaken = best.beats(chosen, FAR_BETTER) or abs(chosen.correlation) < least
    whose = "the recorded steering" if is_human else "the expert"
    if is_mistaken and abs(best.correlation) >= least:
        raise SteerwatchError(
            f"The network follows {whose} better with {flags_of(best.form)} (correlation {abs(best.correlation):.2f}) "
            f"than with {flags_of(chosen.form)} ({abs(chosen.correlation):.2f}). Give the former"
            + ("." if _is_scaled(best) else f", and a --steering-scale of about {best.gain * scale:.3g}.")
        )
    for number, own in enumerate([chosen, *(measured(network, chosen.form) for network in networks[1:])], 1):
        _require_following(own, "The network" if len(networks) == 1 else f"Network {number}", whose, least, scale)
    return chosen


def _is_scaled(found: Following) -> bool:
    return GAINS[0] <= found.gain <= GAINS[1]


def _require_following(found: Following, name: str, whose: str, least: float, scale: float) -> None:
    if abs(found.correlation) < least:
        raise SteerwatchError(
            f"{name} does not follow {whose}: with {flags_of(found.form)} their correlation is "
            f"{found.correlation:.2f}. Check --crop against its training. If it learnt on other roads, give those "
            "with --data, --sim or --scenario."
        )
    if not _is_scaled(found):
        fault = "steers the wrong way" if found.gain < 0 else f"steers {1 / found.gain:.2g} times as far as {whose}"
        raise SteerwatchError(
            f"{name} {fault} with --steering-scale {scale:g}. Give the degrees to the right for an output of 1, or "
            f"for its last class: they seem to be about {found.gain * scale:.3g}."
        )
