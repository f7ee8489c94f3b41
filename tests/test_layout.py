import ast
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
RANK = {"tools": 3, "training": 2, "explain": 2, "monitor": 1, "controllers": 0, "scenarios": 0}


def imports(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.removeprefix("steerwatch.").split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            module = node.module.removeprefix("steerwatch.") if node.module else node.names[0].name
            yield (*base, *module.split("."))[0]


@pytest.mark.parametrize("folder", RANK)
def test_imports_point_down(folder):
    found = {(path.name, name) for path in (ROOT / folder).rglob("*.py") for name in imports(path)}
    assert found
    assert not {pair for pair in found if pair[1] != folder and RANK.get(pair[1], -1) >= RANK[folder]}
    assert folder == "scenarios" or not {pair for pair in found if pair[1] == "carla"}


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
