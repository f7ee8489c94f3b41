"""Explain one frame by any method, and put what was proved into words."""

import time
from collections.abc import Sequence
from typing import Any

from ...camera import Pixels
from ...controllers.model import Model
from ...controllers.preprocessing import VIEW
from ...monitor.signals.measures import TOLERANCE
from ...progress import Progress, silent
from ..bayesian import BayesianNetwork
from ..bore import BayesianExplanation, explain_bayesian, robustness
from ..clock import start_clock
from ..ore import check_bias, explain
from ..search.explanation import Explanation
from .frames import FrameProblem, frame_problem
from .inputs import WHITE, Inputs
from .store import REVISION, DecisionSummary, ExplainConfig, FrameExplanation, patch_numbers, side_of
from .witness import NoWitness, predicted

ORE_TIMEOUT = 5.0
TIMEOUT = 60.0
SAMPLES = 100
PAIRS = 5
MARGIN = 0.97  # of the time allowed, so that the last step ends within it

Fields = dict[str, Any]


class FrameExplainer:
    """`background` is some typical frames, which SHAP compares with. Without it, and for IG, that is plain grey."""

    def __init__(
        self, model: Model, config: ExplainConfig, background: Sequence[Pixels] = (), progress: Progress = silent
    ) -> None:
        self._network = BayesianNetwork.of(model)
        self._crop = _crop(model)
        self._classes = model.classes
        self._inputs = Inputs.of(self._network)
        self._config = config
        self._background = background
        self._progress = progress
        self._deadline = 0.0

    def __call__(self, frame: Pixels, steering: float | None = None) -> FrameExplanation:
        """`steering` is the decision to explain, in degrees; by default the one that the car would make."""
        start = start_clock()
        config = self._config
        usual = ORE_TIMEOUT if config.method == "ore" else TIMEOUT
        timeout = usual if config.timeout is None else config.timeout
        self._deadline = start + MARGIN * timeout
        if steering is None:
            decision = predicted(self._network, self._inputs.point(frame), config.seed)
        else:
            decision = self._decision(steering)
        try:
            posed = frame_problem(self._network, frame, decision, config.patch, config.eps, config.seed)
        except NoWitness as error:
            reason = f"the posterior steers {self._steers(decision)}, but {error}"
            return self.unexplained(self._angle(decision), reason)
        proofs = {"ore": self._ore, "b-ore": self._bore, "robustness": self._robustness}
        fields = proofs.get(config.method, self._scores)(posed)
        return self._answer(decision, fields | {"eps": posed.eps, "seconds": round(time.monotonic() - start, 3)})

    def unexplained(self, steering: float, reason: str) -> FrameExplanation:
        """The answer for a frame about which nothing can be proved."""
        fields = {"statement": f"Not explained: {reason}.", "explanation": (), "eps": 0.0}
        return self._answer(self._decision(steering), fields)

    def _answer(self, decision: int, fields: Fields) -> FrameExplanation:
        config = self._config
        common = {
            "method": config.method,
            "patch": config.patch,
            "asked_region": config.region,
            "features": int(patch_numbers(config.patch).max()) + 1,
            "decision": decision,
            "steering": self._angle(decision),
            "cost": len(fields["explanation"]),
            "revision": REVISION,
            **self._crop,
        }
        return FrameExplanation.model_validate(fields | common)

    def _decision(self, steering: float) -> int:
        return round(float(self._classes.position(steering)))

    def _left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.0)

    def _angle(self, decision: int) -> float:
        return self._classes.angles.item(decision)

    def _steers(self, decision: int) -> str:
        return steering_text(self._angle(decision))

    def _held(self, decision: int) -> str:
        return f"within {TOLERANCE * self._classes.spacing:g}° of {self._steers(decision)}"

    def _count(self, count: int, posed: FrameProblem) -> str:
        return f"{count} of {posed.problem.features} {'pixels' if self._config.patch == 1 else 'patches'}"

    def _ore(self, posed: FrameProblem) -> Fields:
        config = self._config
        sways = None
        about_region = ""
        if config.region:
            holds = check_bias(posed.region(config.region), [1], self._left() / 2, config.seed).holds
            sways = None if holds is None else not holds
            about_region = _REGION[holds]
        found = explain(
            posed.problem, include=config.include, exclude=config.exclude, timeout=self._left(), seed=config.seed
        )
        least = fewest_text(found, " under these constraints" if config.include or config.exclude else "")
        statement = (
            f"Proved: with {self._count(len(found.features), posed)} fixed, {posed.witness.name} steers "
            f"{self._held(posed.problem.decision)} however the rest change by {_levels(posed)}. "
            f"{least}{about_region}"
        )
        members = len(self._network.members)
        if members > 1:
            statement += f" This is about that network alone: the model has {members} members."
        about = {"member": posed.witness.sample.member.number, "sample": posed.witness.number}
        return found.summary() | about | {"statement": statement, "proved": True, "sways": sways}

    def _bore(self, posed: FrameProblem) -> Fields:
        config = self._config
        parts = explain_bayesian(
            self._network,
            posed.problem,
            samples=config.samples or SAMPLES,
            timeout=self._left(),
            seed=config.seed,
            progress=self._progress,
        )
        decision = posed.problem.decision
        lines = [f"Each sample's own set is proved against changes of {_levels(posed)}."]
        members = len(self._network.members)
        if members > 1:
            lines[0] += f" Each sample is a whole network, from any of the model's {members} members."
        lines += [self._why(part, posed) for part in parts]
        fields: Fields = {"explanation": (), "decisions": [self._summary(part) for part in parts]}
        main = next((part for part in parts if part.decision == decision), None)
        if main:
            fields |= {
                "explanation": main.ensemble.covering,
                "lower_bound": main.lower_bound,
                "optimal": main.proved and main.lower_bound == len(main.ensemble.covering),
                "proved": main.proved,
                "probability": main.probability.probability,
                "interval": main.probability.interval,
            }
        else:
            lines.append(f"Not explained: no sample drawn steers {self._steers(decision)}. Ask for more samples.")
        return fields | {"statement": "\n".join(lines)}

    def _why(self, part: BayesianExplanation, posed: FrameProblem) -> str:
        ensemble = part.ensemble
        return (
            f"Why {self._steers(part.decision)}: {self._count(len(ensemble.covering), posed)}, proved robust for "
            f"{ensemble.covered} of {len(ensemble.explanations)} samples (optimum proved for {ensemble.optimal}). "
            f"On fresh samples it is robust with probability {part.robust}, and also the cheapest found with "
            f"probability {part.probability}."
        )

    def _summary(self, part: BayesianExplanation) -> DecisionSummary:
        ensemble = part.ensemble
        return DecisionSummary(
            decision=part.decision,
            steering=self._angle(part.decision),
            samples=len(ensemble.explanations),
            optimal_samples=ensemble.optimal,
            explanation=ensemble.ranking,
            probability=part.probability,
            robust=part.robust,
            feature_probability=tuple(ensemble.feature_probability.round(4).tolist()),
            feature_uncertainty=tuple(ensemble.feature_uncertainty.round(4).tolist()),
            aeu=ensemble.aeu,
            meu=ensemble.meu,
            mutual_information=tuple(ensemble.strongest_pairs(PAIRS)),
            unbroken_probability=tuple(ensemble.unbroken_probability.round(4).tolist()),
        )

    def _robustness(self, posed: FrameProblem) -> Fields:
        config = self._config
        problem, fixed = (posed.region(config.region), [0]) if config.region else (posed.problem, [])
        found = robustness(
            self._network,
            problem,
            fixed,
            samples=config.samples,
            timeout=self._left(),
            seed=config.seed,
            progress=self._progress,
        )
        statement = (
            f"A posterior sample provably steers {self._held(problem.decision)}, however the "
            f"{'region' if config.region else 'frame'} changes by {_levels(posed)}, with probability {found}."
        )
        return {"statement": statement, "explanation": (), "probability": found.probability, "interval": found.interval}

    def _scores(self, posed: FrameProblem) -> Fields:
        from ..covering import score_covering, threshold_covering, uai
        from ..scores import sample_scores

        config = self._config
        method = config.method
        assert method in ("lrp", "ig", "shap")
        usual = list(map(self._inputs.point, self._background))
        scores = sample_scores(
            self._network,
            posed.problem,
            method,
            samples=2 * (config.samples or SAMPLES),
            background=usual if usual and method == "shap" else None,
            timeout=0.9 * self._left(),
            seed=config.seed,
        )
        summed = score_covering(scores, timeout=min(self._left(), 5))
        thresholded = threshold_covering(scores)
        statement = (
            f"Not proved: by {method.upper()}, {self._count(len(summed.features), posed)} explain steering "
            f"{self._steers(posed.problem.decision)} with probability {summed.probability}."
        )
        details = {
            "exact": summed.exact,
            "threshold": {"explanation": thresholded.features, **thresholded.probability.model_dump()},
            "uai": {str(level): uai(scores, level).round(6).tolist() for level in (5, 50, 95)},
        }
        chance = {"probability": summed.probability.probability, "interval": summed.probability.interval}
        return {"statement": statement, "explanation": summed.features, "scores": details, **chance}


_REGION = {
    True: " Proved: the region alone cannot sway the decision.",
    False: " The region alone can sway the decision: a counterexample was found.",
    None: " Whether the region alone can sway the decision was not settled in time.",
}


def fewest_text(found: Explanation, proviso: str = "") -> str:
    if found.optimal:
        return f"No fewer will do{proviso}."
    fewer = f" No attack broke a set of {len(found.unbroken)}, which is not proved."
    return f"At least {found.lower_bound:g} must be fixed{proviso}.{fewer if found.unbroken != found.features else ''}"


def steering_text(degrees: float) -> str:
    return f"{abs(degrees):g}° {side_of(degrees)}" if degrees else "straight"


def _crop(model: Model) -> Fields:
    if not model.imported:
        return {"top": model.card.preprocessing.top}
    rows = model.imported.about.form.kept_rows(VIEW[0])
    return {"top": rows.start, "bottom": VIEW[0] - rows.stop}


def _levels(posed: FrameProblem) -> str:
    return f"up to {posed.eps * WHITE:.3g} grey levels"
