"""The lane as a network reads it from an image.

A *reading* is the car's offset from the lane's middle, in metres to the right, and then the lane's direction at each of
`STATIONS`, in radians to the right of the car's heading.
"""

import numpy as np

from .nn.layers import Floats

STATIONS = np.array([0.0, 4, 8, 12, 17, 23, 30])  # metres along the lane from the car's centre
UNITS = np.array([0.5, 0.1, 0.12, 0.18, 0.25, 0.35, 0.45, 0.55], np.float32)  # what one unit of a network's output is
SIZE = len(UNITS)
LOG_DEVIATIONS = (-5.0, 2.0)  # the least and the most, in those units


def readings(outputs: Floats) -> Floats:
    """From the outputs of several networks, (networks, 2, SIZE): each one's reading, and its standard deviation."""
    values = outputs.reshape(-1, 2, SIZE).copy()
    values[:, 1] = np.exp(np.minimum(np.maximum(values[:, 1], LOG_DEVIATIONS[0]), LOG_DEVIATIONS[1]))
    return values * UNITS
