"""A worker in a child process, reached through pipes and replaced when it crashes or hangs."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from threading import Event, Lock, Thread
from time import monotonic

from .jobs import End, Job, Message

STARTING = 60.0  # further seconds for a new process to load its libraries and take its first step
LEAVING = 10.0  # seconds for it to hand a server back as it was, before it is killed
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


class ProcessWorker:
    """The process starts with the first job. It counts as hung after `patience` seconds without a step."""

    def __init__(self, patience: float) -> None:
        self._patience, self._due, self._leaving = patience, 0.0, 0.0
        self._process: subprocess.Popen[bytes] | None = None
        self._models: set[str] = set()
        self._lock, self._closed = Lock(), False

    def drive(self, job: Job, model: bytes) -> Iterator[Message]:
        self._due, self._leaving = monotonic() + self._patience, LEAVING * job.site.capabilities.remote
        if (process := self._running()) is None:
            yield End("the sweep has ended")
            return
        assert process.stdin and process.stdout
        over, hung = Event(), Event()
        Thread(target=self._watch, args=(process, over, hung), daemon=True).start()
        try:
            pickle.dump((job, b"" if job.cell.model in self._models else model), process.stdin)
            process.stdin.flush()
            self._models.add(job.cell.model)
            while not isinstance(message := pickle.load(process.stdout), End):
                if message is None:  # it took a step
                    self._due = monotonic() + self._patience
                else:
                    yield message
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            silent, crashed = f"took no step for {self._patience:g} s", f"crashed (exit status {self._stop(process)})"
            message = End(f"the worker {silent if hung.is_set() else crashed}")
        finally:
            over.set()
        yield message

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self._process:
            self._stop(self._process)

    def _running(self) -> subprocess.Popen[bytes] | None:
        with self._lock:
            if self._closed:
                return None
            if self._process is None or self._process.poll() is not None:
                self._due += STARTING
                self._models.clear()
                command = [sys.executable, "-P", "-m", f"{__package__}.worker"]
                pipe = subprocess.PIPE
                self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | ONE_THREAD)
            return self._process

    def _watch(self, process: subprocess.Popen[bytes], over: Event, hung: Event) -> None:
        while not over.wait(0.2):
            if monotonic() > self._due:
                hung.set()
                self._stop(process)
                return

    def _stop(self, process: subprocess.Popen[bytes]) -> int:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(self._leaving)
        process.kill()
        status = process.wait()
        for pipe in filter(None, (process.stdin, process.stdout)):
            with suppress(OSError):
                pipe.close()
        return status
