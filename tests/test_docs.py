import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from steerwatch.monitor.sweeps.plan import Plan
from steerwatch.scenarios.scenario import load_scenario

ROOT = Path(__file__).resolve().parents[1]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["monitor", "training", "explaining", "runs", "sweeps"])
def test_the_python_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = blocks(page, "python")
    assert examples
    for example in examples:
        for run in re.findall(r'"(runs/\w+)"', example):
            cli.json("drive", "obstacle", "--headless", "--out", run)
        exec(example, {"image": np.random.default_rng(0).integers(256, size=(96, 128, 3), dtype=np.uint8)})


def test_the_example_files_are_accepted(tmp_path):
    (tmp_path / "road.toml").write_text(blocks("scenarios", "toml")[0], "utf-8")
    assert load_scenario(str(tmp_path / "road.toml")).impairment.kind == "fog"
    assert Plan(**tomllib.loads(blocks("sweeps", "toml")[0])).stop == "sequential"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.is_file(), name
        headings = re.findall("^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
