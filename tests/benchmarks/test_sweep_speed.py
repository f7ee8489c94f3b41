"""The speed and size of sweeps, `safety` and `report`. Run with `pytest -s`, and choose with `-k`."""

import json
import resource
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from itertools import cycle

import pandas as pd
import psutil
import pytest
from playwright.sync_api import sync_playwright
from steerwatch.monitor.log.writer import RunWriter
from steerwatch.monitor.logformat import LogChunk
from steerwatch.monitor.run import Run
from steerwatch.monitor.safety.stopping import StoppingRule
from steerwatch.monitor.step import EpisodeKey
from steerwatch.scenarios.runner import Outcome


def measured(cli, *arguments):
    """The command's result, its seconds on the clock, and the peak megabytes of it and its workers together."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    began = time.perf_counter()
    peaks = {}
    with subprocess.Popen([cli.path, *map(str, arguments), "--json"], stdout=subprocess.PIPE) as process:
        while True:
            with suppress(psutil.Error):
                for one in (own := psutil.Process(process.pid), *own.children()):
                    peaks[one.pid] = max(peaks.get(one.pid, 0), one.memory_info().rss / 1e6)
            with suppress(subprocess.TimeoutExpired):
                output, _ = process.communicate(timeout=0.2)
                break
    assert process.returncode == 0
    wall = time.perf_counter() - began
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(used[:2])
    words = " ".join(getattr(word, "name", str(word)) for word in arguments)
    print(f"\n{words}: {wall:.1f} s on the clock, {cpu:.1f} s of CPU, {sum(peaks.values()):.0f} MB")
    return json.loads(output), wall, sum(peaks.values())


def test_738_roundabout_episodes(cli, tmp_path):
    result, seconds, _ = measured(cli, "sweep", "roundabout", "--workers", 2, "--out", tmp_path / "run")
    print(f"{result['frames']} frames, {result['cells'][0]['completed']} episodes completed")
    assert result["cells"][0]["episodes"] == 738 and seconds <= 300


def test_memory_is_flat(cli, tmp_path):
    """Episodes of three frames, so that 7,380 are quick. Each ends in a collision, and so stores its frames too."""
    (scenario := tmp_path / "brief.toml").write_text(
        'route.points = [[0, 0], [10, 0]]\nstart.along = 0\nobstacles = [{kind = "box", along = 3.6}]'
    )
    peaks = [
        measured(cli, "sweep", scenario, "--episodes", count, "--workers", 2, "--out", tmp_path / str(count))[2]
        for count in (738, 7380)
    ]
    shutil.rmtree(tmp_path)
    assert peaks[1] <= 1.02 * peaks[0]


@pytest.fixture(scope="module")
def large(cli, tmp_path_factory):
    """10,000 full-length episodes with their frames, copied from 32 real ones. Nearly all have warnings."""
    folder = tmp_path_factory.mktemp("large")
    flags = "--on-and-off", "--episodes", 4, "--severity", 0.8, "--out", folder / "real"
    cli.json("sweep", "roundabout", "fog", "glare", "dirty_lens", *flags)
    real = Run(folder / "real")
    chunks = []
    for episode, cell, seed, _, outcome in real.episode_rows():
        frames = dict(real._log.query(f"SELECT step, png FROM frames WHERE episode = {episode}"))
        chunks.append(LogChunk(EpisodeKey(episode, cell, seed), real.rows(episode).copy(), frames, Outcome(outcome)))
    settings = real.settings | {"rule": StoppingRule(episodes=10_000 // len(real.cells)).model_dump()}
    with RunWriter.create(folder / "run", settings.pop("kind"), settings) as writer:
        for number, cell in real.cells.items():
            writer.add_cell(number, cell, real.model(number))
        for episode, chunk in zip(range(10_000), cycle(chunks), strict=False):
            chunk.rows["episode"] = episode
            writer.add(replace(chunk, key=replace(chunk.key, episode=episode)))
    steps = Run(folder / "run").episodes()["steps"].sum()
    size = (folder / "run" / "run.sqlite").stat().st_size
    print(f"\n{steps:,} steps, {size / 1e9:.1f} GB")
    yield folder / "run"
    shutil.rmtree(folder)


@pytest.mark.parametrize("flags", [(), ("--half-width", 1, "--horizon", 8)])
def test_safety_on_10000_episodes(cli, large, flags):
    result, seconds, _ = measured(cli, "safety", large, *flags)
    assert sum(cell["episodes"] for cell in result["cells"]) == 10_000 and seconds <= 5


def test_safety_on_10000_imported_episodes(cli, large, tmp_path):
    run = Run(large)
    points = pd.DataFrame(run.rows(0)[["x", "y"]]).astype(float).round(3)
    block = points.to_csv(index=False, header=False).splitlines()
    x, y = points.iloc[0]
    with (tmp_path / "paths.csv").open("w") as file:
        file.write("episode,x,y\n")
        for episode in range(10_000):
            block[0] = f"{x + episode * 1e-5:.5f},{y}"  # a start of its own, since identical paths count once
            file.write(f"{episode}," + f"\n{episode},".join(block) + "\n")
    pd.DataFrame(run.cells[0].route, columns=["x", "y"]).to_csv(tmp_path / "line.csv", index=False)
    corridor = "--centreline", tmp_path / "line.csv", "--half-width", 1.5
    result, seconds, _ = measured(cli, "safety", tmp_path / "paths.csv", *corridor)
    print(f"{10_000 * len(block):,} rows")
    assert result["cells"][0]["episodes"] == 10_000 and seconds <= 5


def test_report_on_10000_episodes(cli, large, tmp_path):
    result, seconds, _ = measured(cli, "report", large, "--out", tmp_path / "report.html")
    print(f"{result['bytes'] / 1e6:.1f} MB")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        openings = []
        for _ in range(3):
            page = browser.new_context().new_page()
            began = time.perf_counter()
            page.goto(f"file://{result['path']}")
            page.wait_for_selector("body[aria-busy=false]")
            openings.append(time.perf_counter() - began)
            page.wait_for_selector(".js-plotly-plot")
            print(f"Its first plot is there after {time.perf_counter() - began:.2f} s")
            page.close()
    print("It opens in", ", ".join(f"{own:.2f}" for own in openings), "s")
    assert result["bytes"] <= 20e6 and seconds <= 30 and sorted(openings)[1] < 2
