"""Explain one logged warning by the signal that raised it, and put that into words."""

import time
from collections.abc import Callable, Sequence
from math import isfinite
from typing import Any

import numpy as np

from ...camera import Pixels
from ...controllers.model import Model
from ...monitor.replay.hindsight import Hindsight
from ...monitor.run import Run
from ...monitor.signals import SIGNALS
from ...rules import Level, Rule
from ..bayesian import BayesianNetwork
from ..clock import start_clock
from ..driving.explainer import MARGIN, ORE_TIMEOUT, FrameExplainer, fewest_text, steering_text
from ..driving.inputs import WHITE, Inputs
from ..driving.radius import levels_for
from ..driving.store import REVISION, Counterfactual, ExplainConfig, FrameExplanation, patch_numbers
from ..ore import explain
from .claims import Claim, Margin, NoClaim
from .counterfactual import counterfactual
from .lanes import lane_claim
from .sides import sides_of
from .sightings import sighting_claim

SAMPLES = 32  # for the B-ORE of a disagreement
LEAST_LEFT = 0.3  # the share of the time that a proof gets, however long the rest took
SPARE = 1.5  # log-odds by which a sighting should clear: hiding its foot alone only moves it further off
DISAGREEMENTS = "confidence", "mutual_information"
CLAIMS: dict[str, Callable[[Hindsight, str, Margin, int], Claim]] = {
    "obstacle": sighting_claim,
    "hazard": sighting_claim,
    "departure": lane_claim,
    "overrun": lane_claim,
}
# `braking` builds up over many frames, and each adds what `obstacle` measures.
RESTS_ON = {"braking": "obstacle"}
BUILT_IN = {signal.name: signal for signal in SIGNALS}
DONE = {Level.SLOW: "asked to slow", Level.STANDARD: "warned", Level.SEVERE: "asked to stop"}

Fields = dict[str, Any]


def explain_warning(
    run: Run, model: Model, config: ExplainConfig, episode: int, step: int, view: Pixels
) -> FrameExplanation:
    """The step's cause must be one of `BUILT_IN`."""
    start = start_clock()
    row = run.rows(episode)[step]
    cause = run.codes["cause"][int(row["cause"])]
    level = Level(row["warning"])
    signal = RESTS_ON.get(cause, cause)
    hindsight = Hindsight(run, model, episode, step, view)
    margin = margin_for(run.cells[run.key(episode)[0]].rules, signal, level)
    steering = float(np.nan_to_num(hindsight.seen.steering))
    fields: Fields = {
        "method": "ore",
        "patch": config.patch,
        "top": model.card.preprocessing.top,
        "eps": 0.0,
        "explanation": (),
        "decision": round(float(model.classes.position(steering))),
        "steering": steering,
    }
    reason = _reason(run, cause, row)
    if not margin(hindsight.seen.signals.get(signal, np.nan)) > 0:
        fields["statement"] = "Not explained: this frame does not keep the warning up, so it comes from earlier ones."
        found = None
    else:
        found = _counterfactual(hindsight, signal, margin)
        allowed = MARGIN * (ORE_TIMEOUT if config.timeout is None else config.timeout)
        deadline = max(start + allowed, time.monotonic() + LEAST_LEFT * allowed)
        if signal in DISAGREEMENTS:
            reason, more = _disagreement(model, config, view, deadline)
            fields |= more | {"decision": fields["decision"], "steering": steering}
        else:
            fields |= _proof(hindsight, signal, margin, config, deadline)
        fields["statement"] += _counterfactual_text(found, run.signals[signal].label)
    fields |= {
        "about": cause,
        "sentence": f"The monitor {DONE[level]} because {reason}{_remedy(found)}.",
        "counterfactual": found,
        "features": int(patch_numbers(fields["patch"]).max()) + 1,
        "cost": len(fields["explanation"]),
        "seconds": round(time.monotonic() - start, 3),
        "revision": REVISION,
    }
    return FrameExplanation.model_validate(fields)


def margin_for(rules: Sequence[Rule], name: str, level: Level) -> Margin:
    """By the most sensitive rule of that level, or else of any: a warning that is up lasts until that one clears."""
    signal = BUILT_IN[name]
    worse = signal.info.worse
    own = [rule for rule in rules if rule.signal == name]
    threshold = min((rule.level != level, worse * rule.threshold) for rule in own)[1] * worse if own else 0.0
    return lambda value: worse * (value - threshold) + signal.clearing(threshold)


def _counterfactual(hindsight: Hindsight, signal: str, margin: Margin) -> Counterfactual | None:
    is_sighted = CLAIMS.get(signal) is sighting_claim
    clearly = counterfactual(hindsight, signal, lambda value: margin(value) + SPARE) if is_sighted else None
    return clearly or counterfactual(hindsight, signal, margin)


def _proof(hindsight: Hindsight, signal: str, margin: Margin, config: ExplainConfig, deadline: float) -> Fields:
    try:
        if signal not in CLAIMS:
            raise NoClaim("it is a mean over the whole road")
        claim = CLAIMS[signal](hindsight, signal, margin, config.patch)
    except NoClaim as error:
        return {"statement": f"Nothing is proved: {error}."}
    levels = levels_for(config.eps, claim.within)
    found = explain(claim.within(levels), timeout=max(deadline - time.monotonic(), 0), seed=config.seed)
    statement = (
        f"Proved: with {len(found.features)} of {patch_numbers(claim.patch).max() + 1} patches fixed, {claim.text} "
        f"however the rest change by up to {levels:.3g} grey levels. {fewest_text(found)}"
    )
    about = {"patch": claim.patch, "top": claim.top, "bottom": claim.bottom, "member": claim.member}
    proved, unbroken = (claim.patches[list(own)].tolist() for own in (found.features, found.unbroken))
    proof = {"explanation": proved, "unbroken": unbroken, "eps": levels / WHITE, "proved": True}
    return found.summary() | about | proof | {"statement": statement}


def _disagreement(model: Model, config: ExplainConfig, view: Pixels, deadline: float) -> tuple[str, Fields]:
    network = BayesianNetwork.of(model)
    frame = model.frame(view)
    sides = sides_of(network, Inputs.of(network).point(frame), config.seed)
    angles = [model.classes.angles.item(side.decision) for side in sides]
    shares = [f"{side.share:.0%} steer about {steering_text(angle)}" for side, angle in zip(sides, angles, strict=True)]
    reason = f"the posterior's samples are split: {', '.join(shares[:-1])} and {shares[-1]}"
    if len(sides) == 1:
        reason = f"the posterior's samples differ in how sure they are, though {shares[0]}"
    asked = {"method": "b-ore", "samples": config.samples or SAMPLES, "timeout": max(deadline - time.monotonic(), 0)}
    found = FrameExplainer(model, config.model_copy(update=asked))(frame, angles[0])
    return reason, dict(found) | {"sides": tuple(zip(angles, (round(side.share, 3) for side in sides), strict=True))}


def _reason(run: Run, cause: str, row: np.void) -> str:
    logged = dict(zip(row.dtype.names or (), row.tolist(), strict=True))
    distance = logged.get("distance", np.nan)
    ahead = f"{distance:.0f} m ahead" if isfinite(distance) else "ahead"
    value = logged[cause]
    speed = f"at {3.6 * logged['speed']:.0f} km/h " if isfinite(logged["speed"]) else ""
    return {
        "obstacle": f"it sees something in the car's path {ahead}",
        "braking": f"it sees something {ahead}, too near to slow for gently",
        "hazard": "it sees someone beside the car's path, who might step out",
        "departure": f"{speed}it gives the car a {value:.0%} chance of leaving the lane within 3 s",
        "overrun": f"{speed}it gives the car a {value:.0%} chance of not stopping in the lane",
        "obscured": f"it cannot see {value:.0%} of the road",
    }.get(cause, run.alerts[cause])


def _remedy(found: Counterfactual | None) -> str:
    return f"; with ordinary road in {_share(found)} of the image it would not have" if found else ""


def _counterfactual_text(found: Counterfactual | None, label: str) -> str:
    if found is None:
        return "\nNo part of the image was found whose replacement by ordinary road clears the warning."
    return (
        f"\nFound, not proved: replacing {_share(found)} of the image by ordinary road takes {label.lower()} from "
        f"{found.before:.2f} to {found.after:.2f}, which clears the warning."
    )


def _share(found: Counterfactual) -> str:
    left, top, right, bottom = found.region
    return f"{100 * (right - left) * (bottom - top):.2g}%".replace("1e+02", "100")
