from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import steerwatch
from steerwatch.controllers.model import load_model
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.judgement import Judgement
from steerwatch.monitor.log.recorder import Recorder
from steerwatch.monitor.log.writer import RunWriter
from steerwatch.monitor.loop.driving import describe
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.replay.playback import Playback
from steerwatch.monitor.run import Run
from steerwatch.monitor.signals.measures import UNMEASURED
from steerwatch.monitor.step import Decision, EpisodeKey, Observation, Step
from steerwatch.rules import Level
from steerwatch.scenarios.runner import Outcome
from steerwatch.scenarios.simulator import Control
from steerwatch.tools.hud.panels import BANNER, CAMERA, LEVEL_COLOURS, Hud, pygame
from steerwatch.tools.hud.player import Player

EPISODES = {0: (range(20, 30), Outcome.COMPLETED), 1: ((), Outcome.COMPLETED), 4: (range(3, 50), Outcome.COLLISION)}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Three episodes of 50 steps. A frame's red is its step."""
    folder = tmp_path_factory.mktemp("player") / "run"
    model = load_model()
    with RunWriter.create(folder, "drive", {}) as writer, Recorder(writer.add, "events") as recorder:
        writer.add_cell(0, describe("made up", None, Monitor(model, samples=16, allow_mismatch=True)), model)
        for episode, (warned, outcome) in EPISODES.items():
            for step in range(50):
                view = cv2.merge([np.full((96, 128), value, np.uint8) for value in (step, 0, 0)])
                level, cause = (Level.SEVERE, "confidence") if step in warned else (Level.NONE, "")
                decision = Decision(
                    Control(0, 0), "network", Judgement(0, 0, level, cause, 1, UNMEASURED, {}, None, None, view, None)
                )
                recorder(
                    Step(
                        EpisodeKey(episode, 0, 0), step, Observation(view), decision, 1, outcome if step == 49 else None
                    )
                )
    return Run(folder)


def test_frames_are_kept_around_warnings_and_before_failures(run):
    kept = {episode: [step for step, _ in run.views(episode)] for episode in EPISODES}
    assert kept == {
        0: [10, 15, 18, 19, 20, 21, 22, 25, 30],
        1: [],
        4: [1, 2, 3, 4, 5, 8, 9, 13, 19, 29, 34, 39, 44, 47, 48, 49],
    }
    assert all(view[0, 0, 0] == step for step, view in run.views(4))


def test_pause_step_and_jump(run, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with closing(Player(Playback(run))) as player:

        def press(*keys):
            for key in keys:
                pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))
            player.tick()
            return player.playback.episode, player.playback.step

        assert [press(), press(), press(pygame.K_SPACE), press()] == [(0, 1), (0, 2), (0, 2), (0, 2)]
        assert press(pygame.K_n) == (0, 20)
        assert player.hud.surface.get_at(BANNER.topleft)[:3] == LEVEL_COLOURS[Level.SEVERE]
        assert press(pygame.K_LEFT) == (0, 19)
        assert player.hud.surface.get_at(BANNER.topleft)[:3] == LEVEL_COLOURS[Level.NONE]
        assert player.hud.surface.get_at(CAMERA.topleft)[0] == pytest.approx(19, abs=2)
        jumps = [press(key) for key in (pygame.K_RIGHT, pygame.K_n, pygame.K_n, pygame.K_p, pygame.K_DOWN)]
        assert jumps == [(0, 20), (4, 3), (4, 3), (0, 20), (1, 0)]
        press(pygame.K_ESCAPE)
        assert player.quit


def test_show_plays_to_the_end_and_writes_nothing(run, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(pygame.time, "Clock", lambda: SimpleNamespace(tick=lambda fps: None))
    drawn = []
    monkeypatch.setattr(Hud, "draw", lambda *_, status, notice: drawn.append(status))
    before = (run.folder / "run.sqlite").read_bytes()
    assert steerwatch.replay(run.folder, show=True, episode=4).to_dict() == {"run": str(run.folder)}
    assert (len(drawn), drawn[-1]) == (50, "episode 4    2.45 s")
    assert (run.folder / "run.sqlite").read_bytes() == before
    with pytest.raises(SteerwatchError, match="--out"):
        steerwatch.replay(run.folder)
