"""Explanations as lines for a terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..explain.driving.store import FrameExplanation, decision_maps, patch_numbers
from ..explain.text import highlight

SHADES = ".-+*#"


def describe_frames(explanations: Sequence[FrameExplanation], run: Path | None) -> str:
    """Without a run, they are of an image."""
    if not explanations:
        return f"{run} has no such frames: no warning rose on a frame that it kept. Try --step K or --every N."
    parts = []
    for found in explanations:
        place = f"Episode {found.episode}, step {found.step}" if run else "The image"
        parts.append("\n".join(filter(None, [f"{place} ({found.seconds:.1f} s)", found.sentence, found.statement])))
        if found.explanation:
            parts[-1] += "\n" + _sets(found)
    if len(explanations) > 1:
        for side, picture in decision_maps(explanations).items():
            grid = _grid(picture / max(picture.max(), 1e-9), explanations[0].patch)
            parts.append(f"Where the explanations of steering {side} lie ({SHADES}: never to most often)\n{grid}")
    if run and any(found.counterfactual for found in explanations) and not any(found.rule for found in explanations):
        parts.append(f"For the concept rule behind each warning, first run: steerwatch concepts {run} MORE_RUNS...")
    if run:
        parts.append(f"Stored with the run. To see them on the frames: steerwatch report {run} --out FILE.html")
    return "\n\n".join(parts)


def _sets(found: FrameExplanation) -> str:
    if found.unbroken in (None, found.explanation):
        return _grid(found.mask(), found.patch)
    picture = np.maximum(found.mask(found.unbroken), found.mask() / 2)
    return f"{_grid(picture, found.patch)}\n  (#: the set that no attack broke; +: the rest of the proved one)"


def _grid(picture: NDArray[Any], patch: int) -> str:
    levels = np.ceil(picture[::patch, ::patch] * (len(SHADES) - 1)).astype(int)
    return "\n".join("  " + (" " if patch > 1 else "").join(SHADES[level] for level in row) for row in levels)


def describe_case(entry: Mapping[str, Any], names: Sequence[str] | None) -> str:
    def show(features: Sequence[int]) -> str:
        if "patch" in entry:
            return _grid(np.isin(patch_numbers(entry["patch"]), features), entry["patch"])
        return "  " + (highlight(names, features) if names else " ".join(map(str, features)) or "(none)")

    quality = (
        "optimal" if entry["optimal"] else f"not proved optimal; no explanation costs under {entry['lower_bound']:g}"
    )
    decision = f"Class {entry['decision']}"
    if "steering_within" in entry:
        decision = f"An output within {entry['steering_within']:g} of {entry['steering']:.3g}"
    lines = [
        f"{decision} is proved to hold with {len(entry['explanation'])} of {entry['features']} features "
        f"fixed. Cost {entry['cost']:g}, {quality} ({entry['seconds']:.2f} s).",
        show(entry["explanation"]),
    ]
    if "input" in entry:
        lines.append(
            f"The rest may change by {255 * entry['eps']:.3g} grey levels. The input is as for {entry['input']}."
        )
    if "collection" in entry:
        lines.append("All optimal explanations:" if entry["complete"] else "Those of that cost proved in the time:")
        lines += map(show, entry["collection"])
    if "biased" in entry:
        verdicts = {True: "can change", False: "provably cannot change", None: "may or may not be able to change"}
        lines.append(f"The protected features alone {verdicts[entry['biased']]} the decision.")
    return "\n".join(lines)
