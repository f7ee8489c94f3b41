import ast
import re
import tomllib
from importlib.util import find_spec
from pathlib import Path
from shutil import copytree

import numpy as np
import pytest
from steerwatch import drive
from steerwatch.monitor.sweeps.plan import Plan
from steerwatch.scenarios.scenario import load_scenario

ROOT = Path(__file__).resolve().parents[1]

PROMISED = {
    "controllers.model": "load_model",
    "monitor.monitor": "Monitor",
    "monitor.run": "Run",
    "monitor.logformat": "FORMAT",
    "monitor.safety.estimates": "summarise",
    "monitor.safety.sources": "load_evidence",
    "scenarios.simulator": "Simulator",
    "scenarios.carla.controls": "Cruise Steering",
    "explain.ore": "explain check_bias repair",
    "explain.bore": "explain_bayesian",
    "explain.problem": "Problem",
    "explain.bayesian": "BayesianNetwork",
    "explain.torch_module": "from_torch",
    "explain.scores": "sample_scores",
    "explain.covering": "score_covering threshold_covering uai",
    "explain.text": "Embedding PAD UNKNOWN tokenise highlight word_uncertainty "
    "simple_costs probabilistic_costs hybrid_costs",
    "training.descent": "descend",
    "training.fit_posterior": "fit_vi",
    "training.networks": "to_array to_dense",
    "progress": "silent",
}
"""The import paths that a released version's docs have shown."""


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text("utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    (folder / "near.toml").write_text('extends = "obstacle"\nstart.along = 20')
    return drive(folder / "near.toml", out=folder / "run")


@pytest.mark.parametrize("page", ["library", "monitor", "training", "explaining", "runs", "sweeps"])
def test_the_python_examples_run(page, driven, workers_in_process, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = blocks(page, "python")
    assert examples
    for example in examples:
        for run in re.findall(r"runs/\w+", example):
            if not Path(run).exists() and f'out="{run}"' not in example:
                copytree(driven, run)
        exec(example, {"image": np.random.default_rng(0).integers(256, size=(96, 128, 3), dtype=np.uint8)})


@pytest.mark.parametrize("path", PROMISED)
def test_promised_import_paths_are_where_their_names_are_defined(path):
    defined = set()
    for statement in ast.parse(Path(find_spec(f"steerwatch.{path}").origin).read_text("utf-8")).body:
        match statement:
            case ast.FunctionDef(name) | ast.ClassDef(name):
                defined.add(name)
            case ast.Assign(targets, value) if not isinstance(value, ast.Name | ast.Attribute):
                defined.update(node.id for node in ast.walk(targets[0]) if isinstance(node, ast.Name))
    assert set(PROMISED[path].split()) <= defined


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
