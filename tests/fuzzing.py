"""A seeded fuzz of a file reader, under a cap on memory and time.

    fuzz(read, [sample_bytes, ...], tmp_path / "file.csv", check=lambda content, result: ...)

Each case is a sample, spoilt a little and written to the path. `read(path)` must return or raise `SteerwatchError`.
`check` is how a silent misread shows: given the file and what was read from it, it asserts what an independent reading
says. `spoil(content, rng)` replaces the spoiling of text, for a format that needs its own; `spoil_bytes` suits a binary
one. `STEERWATCH_FUZZ=N` runs N cases in place of the quick count, and `STEERWATCH_FUZZ_SEED` chooses others.
"""

import faulthandler
import os
import random
import re
import resource
import signal
import sys
from collections import Counter
from contextlib import contextmanager

import psutil
from steerwatch.errors import SteerwatchError

MEMORY = 2 * 2**30  # bytes of address space that a reader may add
CPU_SECONDS = 20  # for one case, compiling included
STUCK_SECONDS = 300  # by the clock; native code that never returns ends the process

NUMBERS = [b"", b"0", b"-1", b"-0", b"0.5", b"1,5", b"1e-320", b"1e9", b"1e308", b"1e999", b"nan", b"inf", b"-inf"]
NUMBERS += [b"2147483648", b"9" * 30, b"9" * 5000, b"true", b"null", b"[]", b"{}", b'"x"']
MARKS = [bytes([mark]) for mark in b"\"',;\t |\n\r\0[]{}=#.-\\/\xff"] + [
    b"\xef\xbb\xbf",
    "é\N{MINUS SIGN}".encode(),
    b"[" * 3000,
]


def spoil_bytes(content, rng):
    at = rng.randrange(len(content) + 1)
    end = at + rng.choice([1, 1, 2, 4, 16, 64])
    match rng.randrange(5):
        case 0:
            return content[:at]
        case 1:
            return content[:at] + content[end:]
        case 2:
            return content[:end] + content[at:]
        case 3:
            return content[:at] + rng.choice([b"\0", b"\xff", b"\x7f"]) * len(content[at:end]) + content[end:]
    return content[:at] + rng.randbytes(1) + content[at + 1 :]


def spoil_text(content, rng):
    lines = content.splitlines(keepends=True) or [b""]
    line = rng.randrange(len(lines))
    numbers = list(re.finditer(rb"-?\d+\.?\d*", content))
    words = list(re.finditer(rb"[A-Za-z_]+", content))
    at = rng.randrange(len(content) + 1)
    match rng.randrange(9):
        case 0 | 1 | 2 if numbers:
            found = rng.choice(numbers)
            return content[: found.start()] + rng.choice(NUMBERS) + content[found.end() :]
        case 3 if words:
            found = rng.choice(words)
            return content[: found.start()] + rng.choice(words)[0] + content[found.end() :]
        case 4:
            return content[:at] + rng.choice(MARKS) + content[at:]
        case 5:
            return b"".join(lines[:line] + lines[line + 1 :])
        case 6:
            lines.insert(rng.randrange(len(lines) + 1), lines[line])
            return b"".join(lines)
    return spoil_bytes(content, rng)


class TooSlow(BaseException):
    """Not an `Exception`, so that no reader catches it."""


def _too_slow(*_):
    raise TooSlow(f"over {CPU_SECONDS} s of CPU")


@contextmanager
def capped():
    limits = resource.getrlimit(resource.RLIMIT_AS)
    handler = signal.signal(signal.SIGPROF, _too_slow)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MEMORY, limits[1]))
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    faulthandler.dump_traceback_later(STUCK_SECONDS, exit=True, file=sys.__stderr__)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, limits)
        signal.signal(signal.SIGPROF, handler)


def fuzz(read, samples, path, *, check=None, spoil=spoil_text, cases=150):
    for sample in samples:
        path.write_bytes(sample)
        result = read(path)
        if check:
            check(sample, result)
    seed = os.environ.get("STEERWATCH_FUZZ_SEED", "0")
    ends = Counter()
    for case in range(int(os.environ.get("STEERWATCH_FUZZ", cases))):
        rng = random.Random(f"{seed}/{case}")
        content = rng.choice(samples)
        for _ in range(rng.choice([1, 1, 1, 2, 3])):
            content = spoil(content, rng)
        path.write_bytes(content)
        try:
            with capped():
                result = read(path)
            if check:
                check(content, result)
            ends["read"] += 1
        except SteerwatchError:
            ends["refused"] += 1
        except BaseException as error:
            error.add_note(f"Case {case} of seed {seed}, left in {path}: {content[:2000]!r}")
            raise
    assert ends["read"] and ends["refused"], f"the cases must reach both ends, but gave {dict(ends)}"
