"""Fit a Laplace posterior to a network's last dense layers.

Its covariance is the inverse of the features' own, as Laplace's is under a squared error. At its plain size it would
shrink to nothing as frames are added, so it is tempered: on ordinary frames, samples spread as far as the network errs.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ...controllers.imported.steering import Import
from ...controllers.nn.layers import Dense, Floats, run_dense
from ...controllers.posteriors.laplace import Laplace
from ...controllers.scenes import UsualScenes
from .following import degrees_of

DEVIATIONS = (0.3, 1.5)  # degrees; more than the latter is the recorded driver's unsteadiness
UNKNOWN_DEVIATION = 1.0  # without the right steering
FITTED = 0.7  # of the frames; those would look too usual, so the others set the spread
NORMAL_MEDIAN = 0.6745  # of the size of a standard normal


def fit_laplace(about: Import, features: Floats, right: NDArray[np.float64]) -> Laplace:
    """Each row of `features` ends with the network's output. `right` is in degrees, and NaN where unknown."""
    own, outputs = np.split(features, [-about.outputs], axis=1)
    errors = abs(degrees_of(outputs, about.scale) - right)[np.isfinite(right)]
    deviation = np.clip(np.median(errors) / NORMAL_MEDIAN, *DEVIATIONS) if len(errors) else UNKNOWN_DEVIATION
    sizes = own.std(0) + 0.1 * own.std(0).mean() + 1e-9  # layers differ in scale
    fitted, others = np.split(own / sizes, [round(FITTED * len(own))])
    usual = UsualScenes.of(np.asarray(fitted, np.float32))
    spreads = np.linalg.norm((others - usual.mean) @ usual.whitening.T, axis=1)
    weight = usual.whitening * deviation / (np.median(spreads) + 1e-9)
    parts = np.pad(weight / sizes, ((0, 0), (0, about.outputs))), -weight @ usual.mean
    head = about.head(own.shape[1])

    # Tilting a distribution by angle / variance moves its mean by a degree.
    angles = about.classes.angles
    chances = softmax(run_dense([head], features), axis=1)
    variance = max(np.median(chances @ angles**2 - (chances @ angles) ** 2), about.classes.spacing**2 / 12)
    shifts = Dense(*(np.ascontiguousarray(part, np.float32) for part in parts))
    return Laplace(head, shifts, (angles / variance).astype(np.float32))
