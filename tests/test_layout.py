import ast
import subprocess
import sys
import zipfile
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RANK = {"tools": 3, "training": 2, "explain": 2, "monitor": 1, "controllers": 0, "scenarios": 0}
FILES = [*ROOT.glob("*.py"), *(path for folder in RANK for path in (ROOT / folder).rglob("*.py"))]
TREES = {path.relative_to(ROOT).with_suffix("").parts: ast.parse(path.read_text("utf-8")) for path in FILES}


def imported(module):
    """The modules of this project that one imports, lazily or not, each as the parts of its path."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*module[: len(module) - node.level], *(node.module.split(".") if node.module else ()))
            for alias in node.names:
                places = [(*base, alias.name), (*base, alias.name, "__init__"), base, (*base, "__init__")]
                yield next(place for place in places if place in TREES)


# The root's own file offers the library, so it alone looks upwards.
IMPORTS = {module: set(imported(module)) for module in TREES if module != ("__init__",)}


def test_imports_point_down():
    def rank(module):
        return RANK.get(module[0], -1)

    pairs = [(module, other) for module, others in IMPORTS.items() for other in others if other[0] != module[0]]
    assert pairs
    assert not [(module, other) for module, other in pairs if len(other) > 1 and rank(other) >= rank(module)]


def test_no_modules_import_each_other_in_a_circle():
    TopologicalSorter(IMPORTS).prepare()


def test_no_sub_packages_import_each_other_in_a_circle():
    packages = defaultdict(set)
    for module, others in IMPORTS.items():
        if len(module) > 2:
            packages[module[:2]] |= {other[:2] for other in others if len(other) > 2} - {module[:2]}
    assert len(packages) > 20
    TopologicalSorter(packages).prepare()


def test_each_package_says_what_it_holds_and_may_import():
    texts = {module: ast.get_docstring(TREES[module]) or "" for module in TREES if module[1:][-1:] == ("__init__",)}
    assert not [module for module, text in texts.items() if "\n" not in text or "import" not in text.lower()]


def test_only_carlas_folder_imports_carla():
    def names(node):
        if isinstance(node, ast.ImportFrom):
            return [] if node.level else [node.module]
        return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []

    users = {module[:2] for module, tree in TREES.items() for node in ast.walk(tree) if "carla" in names(node)}
    assert users == {("scenarios", "carla")}


def test_no_code_asks_a_simulator_for_its_name():
    def asks(node):
        parts = ast.walk(node) if isinstance(node, ast.Compare | ast.MatchValue) else ()
        return any(isinstance(part, ast.Constant) and part.value in ("embedded", "carla") for part in parts)

    own = [("scenarios", "carla"), ("scenarios", "embedded")]
    assert not [module for module, tree in TREES.items() if module[:2] not in own and any(map(asks, ast.walk(tree)))]


def test_the_wheel_holds_every_source_and_data_file(wheel):
    copy = wheel.with_name("source")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name.removeprefix("steerwatch/") for name in archive.namelist() if ".dist-info" not in name}
    wanted = [path for folder in RANK for path in (copy / folder).rglob("*") if path.is_file()]
    wanted += [*copy.glob("*.py"), copy / "py.typed"]
    assert packed == {path.relative_to(copy).as_posix() for path in wanted}
    assert (copy / "controllers" / "shipped.safetensors").stat().st_size <= 3_000_000


def test_help_loads_nothing_heavy():
    code = "import sys, steerwatch.tools.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert not {"numpy", "torch", "pydantic", "pandas"} & set(loaded)
