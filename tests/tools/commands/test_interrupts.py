import subprocess
import sys

import pytest

INTERRUPTED = """
import sys
from steerwatch.tools.cli import app, main

@app.command()
def work(notes: list[str] = None, compiled: bool = False):
    interrupt = KeyboardInterrupt()
    for note in notes or ():
        interrupt.add_note(note)
    if compiled:
        raise SystemError('returned a result with an exception set') from interrupt
    raise interrupt

main()
"""


@pytest.mark.parametrize(
    "notes, where", [([], "--compiled"), (["Two drives are kept.", "Run it again."], "--no-compiled")]
)
def test_ctrl_c_claims_only_what_the_work_said_it_kept(notes, where):
    options = [word for note in notes for word in ("--notes", note)]
    done = subprocess.run([sys.executable, "-c", INTERRUPTED, "work", where, *options], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (130, "")
    assert done.stderr.strip() == " ".join(["steerwatch: interrupted.", *notes])
