import json
import shlex
import shutil
from contextlib import closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd
import pytest
import steerwatch
from pages import resources
from PIL import Image
from steerwatch.controllers.model import load_model
from steerwatch.errors import SteerwatchError
from steerwatch.explain.concepts import results
from steerwatch.explain.driving.store import ExplainConfig, FrameExplanation, store
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.replay.footage import open_footage
from steerwatch.monitor.replay.judging import replay
from steerwatch.monitor.run import Run
from steerwatch.monitor.safety.sources import load_evidence
from steerwatch.monitor.sweeps.jobs import Site
from steerwatch.monitor.sweeps.plan import Plan, prepare
from steerwatch.monitor.sweeps.pool import Resources
from steerwatch.monitor.sweeps.sweep import Shift, sweep
from steerwatch.rules import Level, Rule
from steerwatch.tools.report import page as paging
from steerwatch.tools.report.pictures import overlays
from steerwatch.tools.report.server import Resources as Served
from steerwatch.tools.report.server import Server

NAME = "</script><img src=x onerror=alert(1)> {{7*7}} $\\frac$ '; ls"


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Drives at a van, by a model whose one rule fires when the van is plain to see."""
    folder = tmp_path_factory.mktemp("report")
    model = load_model()
    rules = (Rule(signal="obstacle", level=Level.SEVERE, threshold=0, frames=4),)
    card = model.card.model_copy(update={"calibration": model.card.calibration.model_copy(update={"rules": rules})})
    replace(model, card=card).save(folder / "<b>.safetensors")
    text = f'name = {json.dumps(NAME)}\nroute.points = [[0, 0], [25, 0]]\nobstacles = [{{kind = "van", along = 17}}]'
    (folder / "van.toml").write_text(text)
    plan = Plan(
        scenarios=str(folder / "van.toml"),
        models=str(folder / "<b>.safetensors"),
        monitor=[True, False],
        episodes=4,
        samples=16,
    )
    sweep(prepare(plan), folder / "a run", Shift(Resources([Site(allow_mismatch=True)], 1)))
    return Run(folder / "a run")


@pytest.fixture(scope="module")
def rises(swept):
    steps = swept.steps()
    level = steps["warning"].cat.codes
    return steps[level > level.groupby(steps["episode"]).shift(fill_value=0)]


def explanation(**keys):
    same = {"patch": 8, "features": 48, "eps": 0.02, "decision": 10, "steering": 0, "cost": 1, "proved": True}
    return FrameExplanation(method="ore", statement="Proved <i>so</i>.", explanation=(9,), **same, **keys)


@pytest.fixture(scope="module")
def report(swept, rises):
    episode, step = rises[["episode", "step"]].iloc[0].tolist()
    store(swept.folder, ExplainConfig(), explanation(episode=episode, step=step))
    rule = results.TheoryClause(text="<u>Near</u>", coverage=1, precision=0.9)
    scores = {"fidelity": 0.97, "label_fidelity": None, "baseline": 0.6, "enough": True, "optimal": True, "held_out": 9}
    theory = results.Theory(target="Warns", formula=rule.text, clauses=((rule.text,),), rules=(rule,), **scores)
    analysis = results.Analysis(theories=(theory,), frames=50, held_out_by="drives")
    results.Stored(analysis=analysis, warnings=((episode, step, 0, 0),)).save(swept.folder)
    folder = swept.folder.parent
    return steerwatch.report(swept.folder, out=folder / "report.html", figures=folder / "figures", maps=1).to_dict()


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, timeout=300_000)


@pytest.fixture
def visit(browser):
    """Opens a page, and fails on any error, dialog or request for something that is not the page's own."""
    page = browser.new_page()
    faults = []
    page.set_default_timeout(120_000)
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    own = "file:", "blob:", "http://127.0.0.1:"
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))

    def visit(where, view=""):
        page.goto(f"{where if '://' in str(where) else f'file://{where}'}#/{view}")
        return settled(page)

    yield visit
    assert not page.locator("main :is(b, u, img[src=x]), [role=alert]").count()
    page.close()
    assert not faults


def settled(page):
    page.evaluate("new Promise((done) => setTimeout(done))")
    page.wait_for_selector("body[aria-busy=false]")
    return page


def column(page, table, heading):
    place = [text.strip() for text in page.locator(f"#{table} th").all_inner_texts()].index(heading) + 1
    return page.locator(f"#{table} td:nth-child({place})").all_inner_texts()


def test_the_first_screen_has_the_verdict_and_names_stay_text(report, visit):
    page = visit(report["path"])
    assert page.inner_text("h1") == "4 of 8 episodes in 2 cells failed."
    assert "In 1 cell the car never arrived" in page.inner_text(".verdict")
    assert page.locator("#attention li").first.inner_text().startswith(f"{NAME}, ClearNoon, monitor off: 4 collided")
    assert column(page, "cells", "Interval") == ["0.376 to 1.000", "0.000 to 0.624"]  # 0.02 ** (1 / 4)
    assert "share that arrived" in page.text_content(".js-plotly-plot:has(.legend)")
    assert column(page, "cells", "Remark") == ["never arrived", ""]
    assert "<b>, calibrated policy, embedded simulator: 4 failures" in visit(report["path"], "monitor").inner_text(
        "main"
    )
    assert "<u>Near</u>" in visit(report["path"], "reasons").inner_text("main")
    assert column(visit(report["path"], "questions"), "pairs", "Episodes") == ["4"]


def test_from_the_verdict_to_a_place_to_the_crash_and_back(swept, report, visit):
    page = visit(report["path"])
    page.locator("#attention a").first.press("Enter")
    settled(page).locator("#places a").first.click()
    begins, ends = map(float, column(settled(page), "places", "Along the route")[0].removesuffix(" m").split(" to "))
    assert column(page, "places", "Episodes failing")[0] == column(page, "places", "Episodes warned")[0] == "100.0%"
    assert all(begins <= float(metres) <= ends for metres in column(page, "events", "Along (m)"))
    place = page.url
    page.locator("#events tr", has_text="failure").first.locator("a").click()
    episode = int(settled(page).inner_text("h1").rpartition("episode ")[2].removesuffix(", collision"))
    rows = swept.rows(episode)
    assert page.inner_text("output") == f"{rows['time'][-1]:.2f} s, {rows['along'][-1]:.1f} m along"
    assert page.locator(".camera img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 256
    assert "Obstacle in the path (log-odds)" in page.text_content(".signals")
    page.keyboard.press("ArrowLeft")
    page.reload()
    assert settled(page).inner_text("output").startswith(f"{rows['time'][-2]:.2f} s")
    page.go_back()
    assert settled(page).url == place and page.locator("#places").count()


def test_the_log_sorts_filters_keeps_its_view_and_prints_whole(report, rises, visit):
    page = visit(report["path"], "log")
    page.select_option("select[aria-label=Event]", "severe")
    shown = zip(map(int, column(settled(page), "events", "Episode")), column(page, "events", "Time (s)"), strict=True)
    assert len(rises) >= 8
    assert sorted(shown) == sorted((episode, f"{step / 20:.2f}") for episode, step in rises[["episode", "step"]].values)
    page = visit(report["path"], "log")
    page.click("#events th >> text=Nearest thing")
    page.reload()
    metres = list(map(float, column(settled(page), "events", "Nearest thing (m)")))
    assert metres == sorted(metres) and len(set(metres)) > 2
    page.set_viewport_size({"width": 700, "height": 1000})  # the printed part of a sheet
    page.emulate_media(media="print")
    box = page.locator("#events").bounding_box()
    assert box["x"] + box["width"] <= 700

    page.locator("#events tr", has_text="yes").locator("a").click()
    reason = settled(page).inner_text("#reason")
    assert "something in the path" in reason and "<u>Near</u>" in reason and "Proved <i>so</i>." in reason
    assert page.locator(".camera .region:visible").count() == page.locator("#reason img").count() == 1


def test_figures_are_a_column_wide_and_come_with_their_data(report):
    figures = {path.stem: path for path in map(Path, report["figures"])}
    assert {"safety", "warnings-against-distance", "mutual-information-against-distance"} < figures.keys()
    for path in figures.values():
        assert np.asarray(Image.open(path).convert("L")).std() > 5
        assert b"/MediaBox [ 0 0 244.8 " in path.with_suffix(".pdf").read_bytes()  # 3.4 inches
        assert len(pd.read_csv(path.with_suffix(".csv")))
    assert pd.read_csv(figures["safety"].with_suffix(".csv"))["safety"].tolist() == [1, 0]


def test_the_collect_command_runs_as_printed(report, cli, tmp_path):
    words = shlex.split(resources(report["path"])["cell/1"]["weakest"][0]["command"])
    result = cli.json(*words[1:], "--episodes", 1, cwd=tmp_path)
    assert Run(tmp_path / result["run"]).cells[0].scenario.name == NAME


def test_replays_and_imported_trajectories_share_a_page(swept, visit, tmp_path):
    frames = replay(open_footage(swept.folder), Monitor(swept.model(), acting=False), tmp_path / "replay").frames
    (tmp_path / "line.csv").write_text("x,y\n0,0\n10,0\n")
    (tmp_path / "paths.csv").write_text("episode,x,y\n<b>,0,0\n<b>,3,2\nb,0,0\nb,3,0\n")
    options = {"centreline": tmp_path / "line.csv", "half_width": 1, "out": tmp_path / "page.html"}
    page = visit(steerwatch.report([tmp_path / "replay", tmp_path / "paths.csv"], **options).path)
    assert column(page, "cells", "Safe") == ["1/2"]
    assert column(page, "watched", "Frames") == [str(frames)]
    visit(options["out"], "log?kind=failure").click("#events a")
    assert "episode <b>, left safe set" in settled(page).inner_text("h1")
    assert page.inner_text("output").startswith("point 2")
    with pytest.raises(SteerwatchError, match="already exists"):
        steerwatch.report(tmp_path / "paths.csv", **options)


def test_failures_get_their_last_frames_before_anything_else_gets_any(swept, tmp_path, monkeypatch):
    monkeypatch.setattr(paging, "EPISODES_BYTES", 25_000)
    found = resources(steerwatch.report(swept, out=tmp_path / "page.html", maps=0).path)
    episodes = [own for name, own in found.items() if name.startswith("episode/")]
    crashes = [own for own in episodes if own["outcome"] == "collision"]
    assert len(crashes) == 4 and len(episodes) < 8
    assert all(own["frames"][-1][0] == own["steps"][-1] for own in crashes)


def test_two_runs_of_one_scenario_are_told_apart_and_glare_is_named(tmp_path):
    text = 'horizon = 1.5\nextends = "glare"\n[impairment]\nkind = "glare"\nseverity = 1\nonset = 0\nramp = 0.1'
    (tmp_path / "sun.toml").write_text(text)
    runs = [
        steerwatch.drive(tmp_path / "sun.toml", seed=seed, monitor=seed == 1, out=tmp_path / name).run
        for seed, name in enumerate(("monday", "tuesday", "friday"))
    ]
    found = resources(steerwatch.report(runs, out=tmp_path / "page.html").path)
    assert len({cell["name"] for cell in found["index"]["cells"]}) == 3
    causes = [event[6] for event in found["log"]["events"]]
    assert causes and all(cause.startswith("glare") for cause in causes)
    assert "never arrived" in " ".join(found["index"]["verdict"]) and found["index"]["tone"] != "good"


@contextmanager
def serving(folders):
    with Server(Served(lambda: load_evidence(folders))) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def test_the_server_follows_the_runs_and_explains_on_demand(swept, visit, tmp_path):
    folders = [shutil.copytree(swept.folder, tmp_path / "copy")]
    with serving(folders) as server:
        page = visit(server.url, "episode/0/1")
        page.click("text=Explain this warning")
        assert "something in the car's path" in page.inner_text("#reason strong")
        assert page.locator(".camera img").evaluate("image => image.naturalWidth") == 256
        visit(server.url)
        folders.append(steerwatch.drive(swept.folder.with_name("van.toml"), seed=9, out=tmp_path / "more").run.folder)
        page.wait_for_selector("h1:has-text('of 9 episodes')")
        page.goto("about:blank")


def test_the_server_gives_nothing_without_its_secret_or_to_another_host_or_beyond_the_runs(swept):
    def status(path, **headers):
        with closing(HTTPConnection(*server.server_address)) as connection:
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status

    with serving([swept.folder]) as server:
        assert server.server_address[0] == "127.0.0.1"
        own = f"/{server.secret}"
        assert status(f"{own}/index") == status(f"{own}/episode/0/0") == 200
        assert status(f"{own}/index", Host="example.org") == 404
        for path in ("/", "/index", "/guess/index", f"{own}/../run.sqlite", f"{own}/cell/9", f"{own}/explain/0/0/0"):
            assert status(path) == 404


def test_an_overlay_keeps_the_explanation_and_dims_the_rest():
    [(_, picture)] = overlays(explanation(), np.full((96, 128, 3), 210, np.uint8))
    rows, columns = np.nonzero((picture == 210).all(axis=2))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (32, 63, 32, 63)  # patch 9 of 8 a row, at 4x
