"""Imported by the process that test servers are forked from, so that each starts with its towns built."""

import cv2

from .towns import stand_ins
from .world import scenery_of

cv2.setNumThreads(0)  # its threads would not outlive a fork
for town, opendrive in stand_ins().items():
    scenery_of(town, opendrive)
