"""Verdicts as JUnit XML, which CI systems show."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..errors import SteerwatchError
from ..files import require_new
from .safety_text import printable

SUITE = "steerwatch"


def require_place(path: Path) -> None:
    """An earlier verdict is replaced, since a resumed sweep has a newer one. No other file is."""
    if not path.is_file():
        require_new(path)
        return
    with path.open("rb") as file:
        if f'<testsuite name="{SUITE}"'.encode() not in file.read(1000):
            raise SteerwatchError(f"{path} is not a verdict of steerwatch's, so it is kept. Choose another --junit.")


def write_junit(claims: Iterable[Mapping[str, Any]], path: Path) -> None:
    """A test for each claim. One that is undecided fails too: nothing has shown that it holds."""
    from junitparser import Failure, JUnitXml, TestCase, TestSuite

    suite = TestSuite(SUITE)
    for claim in claims:
        test = TestCase(f"{claim['measure']} at least {claim['floor']:g}", printable(claim["name"]))
        test.system_out = claim["reason"]
        if claim["verdict"] != "safe":
            test.result = [Failure(claim["reason"], claim["verdict"])]
        suite.add_testcase(test)
    document = JUnitXml()
    document.add_testsuite(suite)
    document.update_statistics()
    document.write(str(path), pretty=True)
