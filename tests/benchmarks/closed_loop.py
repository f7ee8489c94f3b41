"""Search for a weak driver's failures, collect there, retrain, and compare on new episodes.

python tests/benchmarks/closed_loop.py FOLDER

The same command goes on from what FOLDER holds. The `one-way` driver learnt on bends to the left alone.
"""

import os
import sys
from pathlib import Path

from steerwatch import calibrate, collect, compare, search, sweep, train

UNSEEN = "route.points = [[0, 0, 0], [20, 0, 0], [33, 7, 55], [38, 22, 85], [39, 34, 85]]"  # a bend to the right


def once(call, *arguments, out, **options):
    if not Path(out).exists():
        call(*arguments, out=out, **options)
    return out


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    os.chdir(sys.argv[1])
    Path("unseen.toml").write_text(UNSEEN)
    old = once(train, recipe="one-way", stop_rate=0.05, out="one-way.safetensors")
    ranges = ["speed=20..40", "start.along=0..100"]
    found = search("curves", vary=ranges, model=old, monitor=False, episodes=20, workers=1, out="search")
    print(found, flush=True)
    weathers = ["ClearNoon", "WetSunset"]
    data = once(collect, [own.scenario for own in found.failures], weather=weathers, episodes=5, out="data")
    tuned = once(train, data, from_=old, out="tuned.safetensors")
    new = once(calibrate, tuned, stop_rate=0.05, out="retrained.safetensors")
    options = {"model": [old, new], "on_and_off": True, "episodes": 24, "seed": 1, "workers": 1}
    swept = sweep(["curves", "unseen.toml", "straight", "roundabout"], **options, out="sweep")
    print(swept, compare(swept), sep="\n")
