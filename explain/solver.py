"""Mixed-integer programs, solved by HiGHS. It prints stray lines from C whatever its options say."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import Any

from scipy.optimize import OptimizeResult, milp

STDOUT = 1
CHATTER = b"Highs"  # each stray line starts with the name of a C++ class
_redirecting = threading.Lock()


def solve(*arguments: Any, **keywords: Any) -> OptimizeResult:
    """As `scipy.optimize.milp`, but silent. Only `success` means anything: scipy reports some errors as infeasible."""
    with _redirecting, _without_chatter():
        return milp(*arguments, **keywords)


@contextmanager
def _without_chatter() -> Iterator[None]:
    """What other threads print meanwhile is passed on afterwards."""
    if sys.__stdout__ is None:
        yield
        return
    libc = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
    with TemporaryFile() as caught, os.fdopen(os.dup(STDOUT), "wb") as original:
        os.dup2(caught.fileno(), STDOUT)
        try:
            yield
        finally:
            libc.fflush(None)
            os.dup2(original.fileno(), STDOUT)
            caught.seek(0)
            original.writelines(line for line in caught if not line.startswith(CHATTER))
