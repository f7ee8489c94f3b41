"""Marabou, the peer of the benchmarks. It has no build past Python 3.11, so it runs as a child in its own environment.

That is made in `.tools` on first use. The child runs this file, and answers one line of JSON with another.
"""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np

SERIES = "3.11"
PACKAGES = "maraboupy==2.0.0", "numpy", "onnx", "onnxruntime"
ENVIRONMENT = Path(__file__).resolve().parents[1] / ".tools" / "marabou"


@cache
def interpreter():
    from steerwatch.scenarios.carla.interpreters import downloaded, installed, uv

    python = ENVIRONMENT / "bin" / "python"
    ready = ENVIRONMENT / ".installed"
    if ready.exists() and python.exists():
        return python
    base = installed(SERIES) or downloaded(SERIES)
    if base is None:
        raise RuntimeError(f"Marabou needs Python {SERIES}. Get one with `pyenv install {SERIES}` or from conda-forge.")
    steps = (
        ("venv", "--no-project", "--clear", "--python", base.path, ENVIRONMENT),
        ("pip", "install", "-p", python, *PACKAGES),
    )
    for step in steps:
        if (done := uv(*step)).returncode:
            raise RuntimeError(f"Marabou could not be installed in {ENVIRONMENT}:\n{done.stderr}")
    ready.touch()
    return python


class Marabou:
    """A context manager. Entering it waits until the child is ready, so that its start-up is not timed."""

    def __init__(self, network):
        self._command = [interpreter(), "-I", __file__, network]

    def __enter__(self):
        self._child = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._answer()
        return self

    def __exit__(self, *error):
        self._child.kill()
        self._child.communicate()

    def counterexample(self, low, high, label, seconds=0):
        """An input on which the other of two classes draws level, or None. Raises TimeoutError or ChildProcessError."""
        print(json.dumps([low.tolist(), high.tolist(), label, seconds]), file=self._child.stdin, flush=True)
        answer, point = self._answer()
        if answer not in ("sat", "unsat"):
            raise TimeoutError(answer)
        return np.array(point) if answer == "sat" else None

    def _answer(self):
        if not (line := self._child.stdout.readline()):
            raise ChildProcessError(f"Marabou ended with status {self._child.wait()}.")
        return json.loads(line)


def _serve(path):
    import warnings

    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what Marabou prints must not be taken for an answer
    with warnings.catch_warnings(action="ignore"):
        from maraboupy import Marabou as api

    print(json.dumps("ready"), file=answers)
    for line in sys.stdin:
        low, high, label, seconds = json.loads(line)
        network = api.read_onnx(path)
        inputs = network.inputVars[0].ravel()
        outputs = network.outputVars[0].ravel()
        for variable, least, most in zip(inputs, low, high, strict=True):
            network.setLowerBound(variable, least)
            network.setUpperBound(variable, most)
        network.addInequality([outputs[label], outputs[1 - label]], [1, -1], 0)
        answer, values, _ = network.solve(
            options=api.createOptions(verbosity=0, timeoutInSeconds=seconds), verbose=False
        )
        print(
            json.dumps([answer, [values[variable] for variable in inputs] if answer == "sat" else None]), file=answers
        )


if __name__ == "__main__":
    _serve(sys.argv[1])
