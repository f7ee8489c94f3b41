import json
import shlex
import shutil
from dataclasses import replace

import numpy as np
import pytest
import steerwatch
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
from steerwatch.tools.report import warning_log
from steerwatch.tools.report.page import write_report
from steerwatch.tools.report.pictures import overlays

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
    return steerwatch.report(swept.folder, out=folder / "report.html", figures=folder / "figures").to_dict()


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, timeout=300_000)


@pytest.fixture
def visit(browser):
    """Opens a page, and fails on any error, dialog or request for something outside the file."""
    page = browser.new_page()
    faults = []
    page.set_default_timeout(120_000)
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def visit(path):
        page.goto(f"file://{path}")
        return page

    yield visit
    assert page.evaluate("[...document.images].every(image => image.decode && (!image.complete || image.naturalWidth))")
    page.close()
    assert not faults


def column(page, heading):
    place = page.locator("#events th").all_inner_texts().index(heading) + 1
    return page.locator(f"#events td:nth-child({place})").all_inner_texts()


def test_the_page_has_the_sweeps_figures_and_names_stay_text(swept, report, visit):
    page = visit(report["path"])
    rows = [row.split("\t") for row in page.locator("#safety table").first.locator("tbody tr").all_inner_texts()]
    assert rows[1] == [
        f"{NAME}, ClearNoon, monitor off",
        "0/4",
        "0.000",
        "0.000 to 0.680",
        "0.679",
        "0.000 to 0.603",
        "0.0%",
        "0.0%",
    ]
    assert page.locator("#side-by-side th").all_inner_texts() == ["Conditions", "monitor on", "monitor off"]
    assert "<b>, calibrated policy, embedded simulator: 4 failures" in page.inner_text("#prediction")
    assert "Obstacle in the path\t" in page.inner_text("#prediction")
    assert "Warns = <u>Near</u>" in page.inner_text("#theories")
    assert not page.locator("b, u, i, img[src=x]").count()

    measured = swept.steps().dropna(axis=1, how="all")
    labels = [
        swept.signals[name].label for name in ("confidence", "mutual_information", "departure") if name in measured
    ]
    maps = {image.get_attribute("alt").split(":")[0] for image in page.locator("#heatmaps img:visible").all()}
    assert maps == {"Visits", "Failures", *labels}
    assert {"Obstacle in the path", *labels} <= set(page.locator("#events th").all_inner_texts())
    shown = page.locator("#heatmaps img:visible").first.get_attribute("alt")
    page.select_option("#map-choice", index=1)
    assert page.locator("#heatmaps img:visible").first.get_attribute("alt") != shown
    assert len(report["figures"]) == page.locator("img").count() == 3 + 2 * len(maps)
    assert all(np.asarray(Image.open(path).convert("L")).std() > 5 for path in report["figures"])


def test_the_log_sorts_filters_and_shows_an_event(report, rises, visit):
    page = visit(report["path"])
    page.select_option("#filter-event", "severe")
    assert len(rises) >= 8
    assert sorted(zip(map(int, column(page, "Episode")), column(page, "Time (s)"), strict=True)) == sorted(
        (episode, f"{step / 20:.2f}") for episode, step in rises[["episode", "step"]].to_numpy().tolist()
    )
    page.select_option("#filter-event", "")
    for backwards in (False, True):
        page.click("#events th >> text=Obstacle (m)")
        metres = list(map(float, column(page, "Obstacle (m)")))
        assert metres == sorted(metres, reverse=backwards) and len(set(metres)) > 2

    page.check("#filter-explained")
    page.click("#events tbody tr")
    detail = page.inner_text("#detail")
    assert "something in the path" in detail and "Warns because <u>Near</u>" in detail and "Proved <i>so</i>." in detail
    assert page.locator("#detail .now .region").count() == page.locator("#detail .overlays img").count() == 1
    assert "Obstacle in the path(log-odds)" in page.text_content("#timeline")
    assert page.locator("#timeline .series").count() >= 8 and page.locator("#timeline .warned").count() == 1


def test_the_collect_command_runs_as_printed(report, visit, cli, tmp_path):
    words = shlex.split(visit(report["path"]).locator("#weakest .command").first.inner_text())
    result = cli.json(*words[1:], "--episodes", 1, cwd=tmp_path)
    assert Run(tmp_path / result["run"]).cells[0].scenario.name == NAME


def test_replays_and_imported_trajectories_share_a_page(swept, visit, tmp_path):
    frames = replay(open_footage(swept.folder), Monitor(swept.model(), acting=False), tmp_path / "replay").frames
    (tmp_path / "line.csv").write_text("x,y\n0,0\n10,0\n")
    (tmp_path / "paths.csv").write_text("episode,x,y\n<b>,0,0\n<b>,3,2\nb,0,0\nb,3,0\n")
    cells = load_evidence([tmp_path / "replay", tmp_path / "paths.csv"], centreline=tmp_path / "line.csv", half_width=1)
    page = visit(write_report(cells, tmp_path / "page.html", maps=1)["path"])
    assert page.locator("#safety tbody tr").count() == 1 and "1/2" in page.inner_text("#safety")
    assert f"\t{frames}\t" in page.inner_text("#replays")
    page.select_option("#filter-event", "failure")
    page.click("#events tbody tr")
    assert "episode <b>: failure at point 2" in page.inner_text("#detail")
    with pytest.raises(SteerwatchError, match="already exists"):
        write_report(cells, tmp_path / "page.html")


def test_a_log_that_does_not_fit_says_so_and_keeps_every_cell(swept, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(warning_log, "MAX_EVENTS", 4)
    monkeypatch.setattr(warning_log, "FRAME_BYTES", 1)
    page = visit(write_report(load_evidence([swept.folder]), tmp_path / "page.html", maps=0)["path"])
    assert "The log holds 4 of" in page.inner_text("#count")
    assert len(set(column(page, "Cell"))) == 2 and "failure" in column(page, "Event")
    page.check("#filter-frames")
    assert len(column(page, "Event")) == 1


def test_an_overlay_keeps_the_explanation_and_dims_the_rest():
    [(_, picture)] = overlays(explanation(), np.full((96, 128, 3), 210, np.uint8))
    rows, columns = np.nonzero((picture == 210).all(axis=2))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (32, 63, 32, 63)  # patch 9 of 8 a row, at 4x
