"""Whether a simulator's frames look like those that a model was calibrated on.

An origin names the simulator and the camera. It cannot record that one release draws the same scene with another
contrast on Windows than on Linux, or at another quality level. Only the frames show that.
"""

from itertools import cycle

from ...controllers.model import Model
from ...errors import SteerwatchError
from ...rules import Level, Rule
from ...scenarios.conformance.probes import Failed
from ...scenarios.episode import Episode, draw_episode
from ...scenarios.simulator import Simulator
from ...scenarios.weather import weather_named
from ..origins import require_calibrated_on
from ..policy import Alarm
from ..step import EpisodeKey, Step
from .agent import run_agent
from .drivers import ExpertDriver
from .environments import simulate

DRIVES = 30
SECONDS = 0.5  # of each
MOST_WARNED = 0.1  # of them; calibration lets `obscured` warn in 6% of whole drives, which are 25 times as long
NOVEL = Rule(signal="novelty", level=Level.STANDARD, threshold=2.0, frames=5)  # twice as far out as a training scene


def compare_frames(model: Model, simulator: Simulator) -> str:
    """A conformance probe. The expert drives as calibration did: on the practice roads, in its weathers."""
    calibration = model.card.calibration
    detector = model.detector
    if calibration is None or detector is None:
        lack = "is not calibrated" if detector else "has no obstacle detector"
        raise SteerwatchError(f"The model {lack}, so there is nothing to compare with. Give another --model.")
    require_calibrated_on(model, simulator.info)
    rules = [NOVEL, *(rule for rule in calibration.rules if rule.signal == "obscured")]

    def warnings_in(episode: Episode) -> set[str]:
        alarm = Alarm(rules, latch=False)
        causes = set()

        def listen(step: Step) -> None:
            if step.observation.image is not None:
                detection = detector.detect(detector.camera.resample(step.observation.image))
                level, cause = alarm.update(detection.scores)
                if level > Level.NONE:
                    causes.add(cause)

        with simulate(simulator, [episode], [EpisodeKey(0, 0, episode.seed)]) as environment:
            run_agent(environment, ExpertDriver([episode]), [listen])
        return causes

    warned = []
    for seed, weather in zip(range(DRIVES), cycle(calibration.origin.weathers or ["ClearNoon"])):
        scenario = simulator.practice(seed).model_copy(update={"horizon": SECONDS})
        causes = warnings_in(draw_episode(scenario, simulator.plan(scenario), weather_named(weather), seed))
        if causes:
            warned.append(causes)
    if len(warned) > MOST_WARNED * DRIVES:
        raise Failed(
            f"unlike those of calibration: {' or '.join(sorted(set().union(*warned)))} warned in {len(warned)} of "
            f"{DRIVES} ordinary drives",
            "Use the operating system and quality level that the model was made on, or train one on this server.",
        )
    return f"like those of calibration: a warning about the picture in {len(warned)} of {DRIVES} ordinary drives"
