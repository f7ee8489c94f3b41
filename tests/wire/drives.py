"""Short drives that several tests share."""

import psutil
from steerwatch.monitor.loop.agent import run_agent
from steerwatch.monitor.loop.drivers import ExpertDriver
from steerwatch.monitor.loop.environments import simulate
from steerwatch.monitor.step import EpisodeKey
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import load_scenario
from steerwatch.scenarios.weather import weather_named


def episode_of(simulator, scenario="straight", weather="ClearNoon", seed=0, **changes):
    scenario = (load_scenario(scenario) if isinstance(scenario, str) else scenario).model_copy(update=changes)
    return draw_episode(scenario, simulator.plan(scenario), weather_named(weather), seed)


def expert_drive(simulator, episode, *listeners):
    """Every step."""
    steps = []
    with simulate(simulator, [episode], [EpisodeKey(0, 0, episode.seed)]) as environment:
        run_agent(environment, ExpertDriver([episode]), [steps.append, *listeners])
    return steps


def at_step(index, action):
    return lambda step: action() if step.index == index else None


def clients(parent=None):
    """The living processes that hold CARLA's client for a process, by default this one."""
    children = (child for child in psutil.Process(parent).children() if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in children if child.cmdline()[-1:] == ["steerwatch.scenarios.carla.worker"]]
