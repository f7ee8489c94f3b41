"""VerifAI's samplers for `rare_failures.py`, in VerifAI's own environment. Each line in and out is JSON.

A list [sampler, dimensions, seed] begins a search, and a number is the margin of the last point. Both get the next.
"""

import json
import random
import sys

import numpy as np
from dotmap import DotMap
from verifai.features import Box, Feature, FeatureSpace
from verifai.server import choose_sampler

sampler = None
for line in sys.stdin:
    feedback = json.loads(line)
    if isinstance(feedback, list):
        name, dimensions, seed = feedback
        random.seed(seed)
        np.random.seed(seed)
        space = FeatureSpace({"shares": Feature(Box(*[(0, 1)] * dimensions))})
        _, sampler = choose_sampler(space, name, DotMap(sample_index=1000 * seed) if name == "halton" else None)
        feedback = None
    print(json.dumps(list(map(float, sampler.nextSample(feedback).shares))), flush=True)
