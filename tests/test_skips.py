"""In CI, only the want of outside data excuses a test."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parent
CASES = """
import pytest
def test_package(): pytest.importorskip("no_such_package")
@pytest.mark.skipif(True, reason="no browser")
def test_browser(): pass
def test_data(outside_data): pass
"""


def test_a_skip_fails_in_ci(tmp_path):
    folder = tmp_path / "checkout" / "tests"
    folder.mkdir(parents=True)
    shutil.copy(TESTS / "conftest.py", folder)
    (folder / "test_cases.py").write_text(CASES)
    (folder / "test_module.py").write_text("import pytest; pytest.importorskip('no_such_package')")

    def summary(ci):
        command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
        variables = os.environ | {"CI": ci, "PYTHONPATH": str(TESTS), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        return done.stdout.splitlines()[-1].partition(" in ")[0]

    assert summary("") == "4 skipped"
    assert summary("true") == "1 failed, 1 skipped, 2 errors"
