"""The detector on frames that CARLA rendered, as shipped and after adapting on the clear frames of Town01 and Town02.

python tests/benchmarks/stills.py CARLA_STILLS SCRATCH_FOLDER
"""

import shutil
import sys
from pathlib import Path
from time import perf_counter

import pandas as pd
from scipy.stats import mannwhitneyu
from steerwatch import replay, train

CAMERA = {"fov": 90, "pitch": 0, "height": 2.4, "stills": True}


def measure(folder, labels, out, model=None):
    scores = replay(folder, model=model, out=out, **CAMERA).run.steps()["obstacle"]
    for towns, own in labels.assign(score=scores).groupby("towns"):
        blocked, clear = (own["score"][own["path"] == path] for path in ("blocked", "clear"))
        auc = mannwhitneyu(blocked, clear).statistic / len(blocked) / len(clear)
        caught = blocked > clear.nlargest(int(0.02 * len(clear)) + 1).min()
        print(f"{out.name}, {towns}: AUC {auc:.3f}; caught {caught.sum()}/{len(blocked)} at 2% of {len(clear)} clear")


if __name__ == "__main__":
    stills, scratch = map(Path, sys.argv[1:])
    labels = pd.read_csv(stills / "labels.csv")
    tuning = labels["image"].str.startswith(("Town01", "Town02"))
    labels["towns"] = tuning.map({True: "Town01 and Town02", False: "Town03 and Town04"})
    (scratch / "clear").mkdir(parents=True)
    for name in labels["image"][tuning & (labels["path"] == "clear")]:
        shutil.copy(stills / "images" / name, scratch / "clear")
    measure(stills, labels, scratch / "shipped")
    began = perf_counter()
    adapted = train(scratch / "clear", out=scratch / "adapted.safetensors", **CAMERA)
    print(f"Adapting took {perf_counter() - began:.0f} s")
    measure(stills, labels, scratch / "adapted", adapted.model)
