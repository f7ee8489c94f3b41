import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from steerwatch.controllers.model import load_model
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.driving import drive
from steerwatch.monitor.export import export
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.run import Run
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import Start, load_scenario
from steerwatch.scenarios.weather import WEATHERS

DOOMED = """
import os, resource, signal, sys
from pathlib import Path
from steerwatch.controllers.model import load_model
from steerwatch.monitor.driving import drive
from steerwatch.monitor.monitor import Monitor
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import load_scenario
from steerwatch.scenarios.weather import WEATHERS

def doom(step):
    print(step.index, flush=True)
    if step.index == 57 and sys.argv[2] == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if step.index == 57:
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

simulator, scenario = EmbeddedSimulator(), load_scenario("straight")
episode = draw_episode(scenario, simulator.plan(scenario), WEATHERS["ClearNoon"], 0)
drive(simulator, episode, Monitor(load_model()), Path(sys.argv[1]), listeners=[doom])
"""


def logged(out, monitor, listener, base="obstacle", **changes):
    simulator, scenario = EmbeddedSimulator(), load_scenario(base).model_copy(update=changes)
    episode = draw_episode(scenario, simulator.plan(scenario), WEATHERS["WetSunset"], 4)
    return drive(simulator, episode, monitor, out, listeners=[listener])


def test_the_log_holds_what_happened_and_exports_it(tmp_path):
    steps, model = [], load_model()
    result = logged(tmp_path / "run", Monitor(model), steps.append, name="=cmd()")
    run, table = Run(tmp_path / "run"), Run(tmp_path / "run").steps()
    assert list(table.step) == list(range(result["frames"]))
    assert list(table.x) == [step.observation.state.pose.x for step in steps]
    assert list(table.gap) == pytest.approx([step.observation.state.gap for step in steps])
    assert list(table.entropy) == pytest.approx([step.decision.judgement.measures.entropy for step in steps])
    assert list(table.warning) == [step.decision.judgement.level.label for step in steps]
    assert all(
        np.array_equal(view, step.observation.image) for (_, view), step in zip(run.views(0), steps, strict=True)
    )
    assert (run.model().digest, run.episodes().outcome[0]) == (model.digest, result["outcome"])
    assert result["latency_ms"]["p50"] == pytest.approx(table.latency_ms.quantile(0.5, "lower"), rel=0.01)

    assert export(run, tmp_path / "a.csv") == export(run, tmp_path / "a.parquet") == len(table)
    text, packed = pd.read_csv(tmp_path / "a.csv"), pd.read_parquet(tmp_path / "a.parquet")
    for exported in (text, packed):
        assert list(exported.confidence) == pytest.approx(list(table.confidence))
        assert list(exported.warning) == list(table.warning)
    assert (text.scenario[0], packed.scenario[0]) == ("'=cmd()", "=cmd()")
    with pytest.raises(SteerwatchError, match="already exists"):
        export(run, tmp_path / "a.csv")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
@pytest.mark.parametrize("fate", ["kill", "no room"])
def test_a_run_cut_short_lacks_at_most_a_second(tmp_path, fate):
    done = subprocess.run([sys.executable, "-c", DOOMED, tmp_path / "run", fate], capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL if fate == "kill" else "What was logged before is intact" in done.stderr
    run, driven = Run(tmp_path / "run"), len(done.stdout.split())
    assert driven - 20 <= len(run.steps()) == len(list(run.views(0)))
    assert run.episodes().outcome.isna().all()


def test_memory_stays_flat(tmp_path):
    sizes = {}

    def weigh(step):
        if step.index == 49:
            tracemalloc.start()
        if step.index in (149, 449):
            sizes[step.index] = tracemalloc.get_traced_memory()[0]

    ahead = Monitor(lambda images: np.eye(21)[None, 10:11])
    try:
        logged(tmp_path / "run", ahead, weigh, "straight", speed=17, start=Start(along=0, offset=0, heading=0))
    finally:
        tracemalloc.stop()
    assert sizes[449] - sizes[149] < 45_000
