import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import steerwatch


def test_importing_the_package_loads_nothing_else_of_it():
    code = "import sys, steerwatch; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert [name for name in loaded if name.startswith(("steerwatch", "numpy", "pydantic"))] == ["steerwatch"]


def test_type_checkers_and_dir_see_the_names_that_the_package_gives():
    source = ast.walk(ast.parse(Path(steerwatch.__file__).read_text("utf-8")))
    homes = {node.names[0].name: node.module for node in source if isinstance(node, ast.ImportFrom) and node.level}
    assert dir(steerwatch) == sorted([*homes, "__version__"])
    assert {"Monitor", "Run", "load_model", "drive", "replay", "sweep", "safety", "report"} <= set(steerwatch.__all__)
    for name, home in homes.items():
        assert getattr(steerwatch, name) is getattr(import_module(f"steerwatch.{home}"), name)
    with pytest.raises(AttributeError, match="drvie"):
        _ = steerwatch.drvie
