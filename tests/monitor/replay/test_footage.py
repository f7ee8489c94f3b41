"""Replay and calibration see frames at their true rate and place, and each nominal one once."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from steerwatch.controllers.model import load_model
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.log.recorder import Recorder
from steerwatch.monitor.log.writer import RunWriter
from steerwatch.monitor.loop.agent import run_agent
from steerwatch.monitor.loop.drivers import NetworkDriver
from steerwatch.monitor.loop.driving import describe, drive
from steerwatch.monitor.loop.environments import simulate
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.replay.footage import common_origin, open_footage
from steerwatch.monitor.replay.judging import replay
from steerwatch.monitor.run import Run
from steerwatch.monitor.step import EpisodeKey
from steerwatch.scenarios.embedded.simulator import EmbeddedBatch, EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import Start, load_scenario
from steerwatch.scenarios.weather import WEATHERS
from steerwatch.training.calibration.by_driving import calibrate_by_driving
from steerwatch.training.calibration.on_frames import calibrate_on_frames
from steerwatch.training.data.collection import collect, scenario_episodes

SIMULATOR = EmbeddedSimulator()
CLEAR = WEATHERS["ClearNoon"]
LAST_METRES = load_scenario("straight").model_copy(update={"start": Start(along=(98, 100))})


@pytest.fixture(scope="module")
def model():
    return load_model()


@pytest.fixture(scope="module")
def thirds(tmp_path_factory):
    out = tmp_path_factory.mktemp("footage") / "drives"
    collect(SIMULATOR, scenario_episodes(SIMULATOR, [load_scenario("straight")], [CLEAR], 0), 1, out, every=3)
    return out


def recording(folder, run, times, blank=()):
    folder.mkdir()
    for (row, _), (_, view) in zip(enumerate(times), Run(run).views(0), strict=False):
        cv2.imwrite(str(folder / f"{row}.png"), view[..., ::-1] * (row not in blank))
    rows = [f"{row}.png,0,{time}\n" for row, time in enumerate(times)]
    (folder / "log.csv").write_text("image,steering,time\n" + "".join(rows))
    return folder


def replayed(model, source, out, **options):
    footage = open_footage(source)
    return replay(footage, Monitor(model, acting=False, fps=footage.fps), out, **options)


def calibrated(model, *sources, **options):
    footage = [open_footage(source) for source in sources]
    clips = [clip for part in footage for clip in part.clips]
    return calibrate_on_frames(model, clips, common_origin(footage), samples=30, **options).card


def test_a_warning_lasts_a_second_at_the_recordings_own_rate(model, thirds, tmp_path):
    source = recording(tmp_path / "slow", thirds, np.arange(20) / 4, blank=[2])
    result = replayed(model, source, tmp_path / "run")
    assert (result.fps, result.causes["blank"], Run(tmp_path / "run").settings["fps"]) == (4, 4, 4)
    assert open_footage(tmp_path / "run").fps == 4
    assert list(Run(tmp_path / "run").steps().time) == list(np.arange(20) / 4)
    assert open_footage(source, fps=10).fps == 10
    with pytest.raises(SteerwatchError, match="4 frames a second"):
        replay(open_footage(source), Monitor(model, acting=False), tmp_path / "other")


def test_no_warning_carries_over_a_gap(model, thirds, tmp_path):
    source = recording(tmp_path / "paused", thirds, [0, 0.1, 0.2, 60, 60.1, 60.2], blank=[2])
    replayed(model, source, tmp_path / "run")
    assert list(Run(tmp_path / "run").steps().cause) == ["", "", "blank", "", "", ""]


def test_every_third_frame_has_a_third_of_the_rate(model, thirds, tmp_path):
    result = replayed(model, thirds, tmp_path / "run")
    assert (result.fps, Run(tmp_path / "run").settings["fps"]) == (pytest.approx(20 / 3), 20)
    assert Run(tmp_path / "run").kept() == Run(thirds).kept()
    assert Run(thirds).clips(0) == [range(0, len(Run(thirds).rows()), 3)]
    blocks = len(Run(thirds).kept()) // 7
    assert calibrated(model, thirds).calibration.units == blocks - round(blocks / 4)


def test_a_sweeps_frames_keep_their_steps_and_are_not_nominal(model, tmp_path):
    scenario = load_scenario("obstacle")
    episode = draw_episode(scenario, SIMULATOR.plan(scenario), CLEAR, 0)
    monitor = Monitor(model, acting=False)
    with (
        RunWriter.create(tmp_path / "sweep", "sweep", {"simulator": SIMULATOR.info.model_dump()}) as writer,
        simulate(SIMULATOR, [episode], [EpisodeKey(7, 0, 0)]) as environment,
    ):
        writer.add_cell(0, describe("obstacle", episode, monitor))
        run_agent(environment, NetworkDriver(monitor, environment.keys), [Recorder(writer.add, "events", whole=True)])
    kept = Run(tmp_path / "sweep").kept()
    steps = [step for _, step in kept]
    clips = Run(tmp_path / "sweep").clips(7)
    assert [step for clip in clips for step in clip] == steps
    assert all(clip.step == 1 and clip.start - 1 not in steps for clip in clips)

    result = replayed(model, tmp_path / "sweep", tmp_path / "run")
    assert (result.frames, result.clips) == (len(kept), 1 + (np.diff(steps) > 1).sum())
    table = Run(tmp_path / "run").steps()
    assert Run(tmp_path / "run").kept() == kept
    assert Run(tmp_path / "run").clips(7) == clips
    assert list(table.step[table.confidence.notna()]) == steps
    assert list(table.x) == list(Run(tmp_path / "sweep").steps().x[: len(table)])
    for source in ("sweep", "run"):
        with pytest.raises(SteerwatchError, match="that a sweep keeps"):
            calibrated(model, tmp_path / source)


def test_the_seconds_before_a_collision_are_not_nominal(model, tmp_path):
    scenario = load_scenario("obstacle")
    episode = draw_episode(scenario, SIMULATOR.plan(scenario), CLEAR, 0)
    assert drive(SIMULATOR, episode, Monitor(model, acting=False), tmp_path / "run").outcome == "collision"
    with pytest.raises(SteerwatchError, match="before a failure"):
        calibrated(model, tmp_path / "run")


def test_the_same_frames_count_once_in_any_form(model, thirds, tmp_path):
    copy = shutil.copytree(thirds, tmp_path / "copy")
    exported = recording(tmp_path / "exported", thirds, np.arange(50) / 10)
    once = calibrated(model, thirds).calibration
    again = calibrated(model, thirds, copy, exported).calibration
    assert (again.units, again.stop_rate, again.rules) == (once.units, once.stop_rate, once.rules)


def test_a_block_that_a_fault_stops_counts_against_the_rate(model, thirds, tmp_path):
    source = recording(tmp_path / "blinking", thirds, np.arange(60) / 5, blank=[5, 40])
    card = calibrated(model, source)  # 12 blocks: 2 stopped, 2 that set the bases, and 8 more
    assert (card.calibration.units, card.calibration.stop_rate) == (10, 3 / 11)
    assert card.validation["calibration_faults"] == {"blank": 2}
    with pytest.raises(SteerwatchError, match=r"Faults stopped 2 of 10 .*camera image blank.*at least 0\.2728"):
        calibrated(model, source, rate=0.2)


def test_a_drive_that_a_fault_stops_counts_against_the_rate(model, monkeypatch):
    read = EmbeddedBatch.read
    blind = set()

    def flaky(batch, car, looking):
        seed = batch._cars[car].episode.seed
        if len(blind) < 3:
            blind.add(seed)
        reading = read(batch, car, looking)
        return replace(reading, image=None) if seed in blind else reading

    monkeypatch.setattr(EmbeddedBatch, "read", flaky)
    options = {"scenarios": [LAST_METRES], "weathers": ["ClearNoon"], "samples": 30}
    with pytest.raises(SteerwatchError, match=r"Faults stopped .*no camera image"):
        calibrate_by_driving(model, SIMULATOR, rate=0.25, **options)
    card = calibrate_by_driving(model, SIMULATOR, rate=0.6, **options).card
    assert (card.calibration.units, card.validation["calibration_faults"]) == (6, {"missing": 3})
    blind.clear()
    raised = calibrate_by_driving(model, SIMULATOR, rate=0.25, most_rate=0.5, **options).card.calibration
    assert (raised.units, raised.stop_rate) == (10, 4 / 11)


def test_an_interrupted_replay_or_collection_says_what_it_kept(model, thirds, tmp_path):
    def interrupt(stage, done, total):
        if done >= 8:
            raise SystemError("as from compiled code") from KeyboardInterrupt()

    with pytest.raises(KeyboardInterrupt, match="judged so far are logged"):
        replayed(model, thirds, tmp_path / "run", progress=interrupt)
    assert open_footage(tmp_path / "run").frames == 8
    episodes = scenario_episodes(SIMULATOR, [LAST_METRES], [CLEAR], 0)
    with pytest.raises(KeyboardInterrupt, match="8 of 20 drives are kept"):
        collect(SIMULATOR, episodes, 20, tmp_path / "data", progress=interrupt)
