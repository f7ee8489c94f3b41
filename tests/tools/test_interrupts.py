import subprocess
import sys

import pytest

INTERRUPTED = """
import sys
from steerwatch.tools.cli import app, main

@app.command()
def work(notes: list[str] = None):
    interrupt = KeyboardInterrupt()
    for note in notes or ():
        interrupt.add_note(note)
    raise interrupt

main()
"""


@pytest.mark.parametrize("notes", [[], ["Two drives are kept.", "Go on with the same command."]])
def test_ctrl_c_claims_only_what_the_work_said_it_kept(notes):
    options = [word for note in notes for word in ("--notes", note)]
    done = subprocess.run([sys.executable, "-c", INTERRUPTED, "work", *options], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (130, "")
    assert done.stderr.strip() == " ".join(["steerwatch: interrupted.", *notes])
