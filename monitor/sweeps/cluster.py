"""Workers on a Dask cluster. Each task runs its job in a watched child process, just as a local worker does."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from threading import Event, Lock, Thread, get_ident
from typing import Any

from ...errors import SteerwatchError
from .jobs import End, Job, Message
from .process import ProcessWorker

CONNECTING = 20  # seconds
COUNT_EVERY = 2.0  # seconds between looks at the cluster's size

_resident: dict[tuple[int, float], ProcessWorker] = {}
"""On a Dask worker: each thread's process, kept from one task to the next."""


def _task(job: Job, model: bytes, patience: float) -> list[Message]:
    if job.site.capabilities.remote:  # its next job may run elsewhere, and a server takes one driver at a time
        with closing(ProcessWorker(patience)) as worker:
            return list(worker.drive(job, model))
    return list(_resident.setdefault((get_ident(), patience), ProcessWorker(patience)).drive(job, model))


def _release() -> None:
    while _resident:
        _resident.popitem()[1].close()


class Cluster:
    """Serves as any number of workers at once. Models and episodes travel as messages, never as files."""

    def __init__(self, address: str, patience: float) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise SteerwatchError("--scheduler needs Dask. Run `pip install 'steerwatch[cluster]'`.") from None
        try:
            self._client: Any = Client(address, timeout=CONNECTING, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SteerwatchError(
                f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
            ) from None
        self._patience = patience
        self._lock = Lock()
        self._closed = Event()
        self._models: dict[str, Any] = {}
        try:
            self._client.wait_for_workers(1, timeout=patience)
        except TimeoutError:
            self.close()
            raise SteerwatchError(f"The scheduler has no workers. Start some with `dask worker {address}`.") from None
        self.threads = self._count()
        Thread(target=self._keep_counting, daemon=True).start()

    def _count(self) -> int:
        return sum(self._client.nthreads().values())

    def _keep_counting(self) -> None:
        """Workers come and go, as a batch queue grants and ends their jobs."""
        while not self._closed.wait(COUNT_EVERY):
            with suppress(Exception):  # the jobs report a scheduler that has gone
                self.threads = self._count()

    def drive(self, job: Job, model: bytes) -> Iterator[Message]:
        try:
            with self._lock:
                if job.cell.model not in self._models:  # as a task, it outlives the workers that hold it
                    self._models[job.cell.model] = self._client.submit(bytes, model)
            task = self._client.submit(_task, job, self._models[job.cell.model], self._patience, pure=False)
            messages = task.result()
        except (Exception, CancelledError) as error:  # Dask raises whatever went wrong on the other machine
            messages = [End(f"the cluster failed ({error!r})")]
        yield from messages

    def close(self) -> None:
        with self._lock:
            closed = self._closed.is_set()
            self._closed.set()
        if not closed:
            with suppress(Exception):
                self._client.run(_release, callback_timeout=CONNECTING)
            self._client.close()
