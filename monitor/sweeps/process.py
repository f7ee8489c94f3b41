"""A worker in a child process, which is replaced when it crashes or hangs."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from threading import Event, Lock, Thread
from time import monotonic

from ...ipc import ChannelClosed, Child
from .jobs import End, Job, Message

STARTING = 60.0  # further seconds for a new process to load its libraries and take its first step
LEAVING = 10.0  # seconds for it to hand a server back as it was, before it is killed
WATCH_EVERY = 0.2  # seconds
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


class ProcessWorker:
    """The process starts with the first job. It counts as hung after `patience` seconds without a step."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._step_due = 0.0
        self._seconds_to_leave = 0.0
        self._child: Child | None = None
        self._models_sent: set[str] = set()
        self._lock = Lock()
        self._closed = False

    def drive(self, job: Job, model: bytes) -> Iterator[Message]:
        self._step_due = monotonic() + self._patience
        self._seconds_to_leave = LEAVING if job.site.capabilities.remote else 0.0
        child = self._running()
        if child is None:
            yield End("the sweep has ended")
            return
        job_over = Event()
        hung = Event()
        Thread(target=self._watch, args=(child, job_over, hung), daemon=True).start()
        try:
            child.send((job, b"" if job.cell.model in self._models_sent else model))
            self._models_sent.add(job.cell.model)
            while not isinstance(message := child.receive(), End):
                if message is None:  # a heartbeat
                    self._step_due = monotonic() + self._patience
                else:
                    yield message
        except ChannelClosed:
            status = self._stop(child)
            fate = f"took no step for {self._patience:g} s" if hung.is_set() else f"crashed (exit status {status})"
            message = End(f"the worker {fate}")
        finally:
            job_over.set()
        yield message

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self._child:
            self._stop(self._child)

    def _running(self) -> Child | None:
        with self._lock:
            if self._closed:
                return None
            if self._child is None or self._child.process.poll() is not None:
                self._step_due += STARTING
                self._models_sent.clear()
                self._child = Child([sys.executable, "-P", "-m", f"{__package__}.worker"], env=os.environ | ONE_THREAD)
            return self._child

    def _watch(self, child: Child, job_over: Event, hung: Event) -> None:
        while not job_over.wait(WATCH_EVERY):
            if monotonic() > self._step_due:
                hung.set()
                self._stop(child)
                return

    def _stop(self, child: Child) -> int:
        child.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.process.wait(self._seconds_to_leave)
        child.process.kill()
        status = child.process.wait()
        child.stop_sending()
        child.incoming.close()
        return status
