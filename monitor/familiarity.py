"""Whether a simulator's frames look like those that a model was calibrated on.

An origin names the simulator and the camera. It cannot record that one release draws the same scene with another
contrast on Windows than on Linux, or at another quality level. Only the frames show that.
"""

from itertools import cycle

from ..controllers.card import Level, Signal
from ..controllers.model import Model
from ..controllers.preprocessing import to_view
from ..errors import SteerwatchError
from ..scenarios.episode import Episode, draw_episode
from ..scenarios.probes import Failed
from ..scenarios.simulator import Simulator
from ..scenarios.weather import weather_named
from .agent import Step, Ticket, run_agent
from .drivers import ExpertDriver
from .origins import require_calibrated_on
from .policy import Alarm
from .worlds import simulate

SIGNALS: tuple[Signal, ...] = ("novelty", "obscured")  # those that are about the whole picture
DRIVES = 30
SECONDS = 0.5  # of each
MOST_WARNED = 0.1  # of them; calibration lets each signal warn in 6% of whole drives, which are 25 times as long


def compare_frames(model: Model, simulator: Simulator) -> str:
    """A check as in `scenarios.probes`. The expert drives as calibration did: practice roads, in its weathers."""
    calibration = model.card.calibration
    lookout = model.lookout
    if calibration is None or lookout is None:
        lack = "is not calibrated" if lookout else "has no lookout"
        raise SteerwatchError(f"The model {lack}, so there is nothing to compare with. Give another --model.")
    require_calibrated_on(model, simulator.info)
    rules = [rule for rule in calibration.rules if rule.signal in SIGNALS]

    def warnings_in(episode: Episode) -> set[str]:
        alarm = Alarm(rules, latch=False)
        causes = set()

        def listen(step: Step) -> None:
            if step.observation.image is not None:
                seen = lookout(to_view(step.observation.image))
                level, cause = alarm.update({signal: getattr(seen, signal) for signal in SIGNALS})
                if level > Level.NONE:
                    causes.add(cause)

        with simulate(simulator, [episode], [Ticket(0, 0, episode.seed)]) as world:
            run_agent(world, ExpertDriver([episode]), [listen])
        return causes

    warned = []
    for seed, weather in zip(range(DRIVES), cycle(calibration.origin.weathers or ["ClearNoon"])):
        scenario = simulator.practice(seed).model_copy(update={"horizon": SECONDS})
        if causes := warnings_in(draw_episode(scenario, simulator.plan(scenario), weather_named(weather), seed)):
            warned.append(causes)
    if len(warned) > MOST_WARNED * DRIVES:
        raise Failed(
            f"unlike those of calibration: {' or '.join(sorted(set().union(*warned)))} warned in {len(warned)} of "
            f"{DRIVES} ordinary drives",
            "Use the operating system and quality level that the model was made on, or train one on this server.",
        )
    return f"like those of calibration: a warning about the picture in {len(warned)} of {DRIVES} ordinary drives"
