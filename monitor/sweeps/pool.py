"""Keeping workers busy, and dealing with those that fail."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread
from time import monotonic

from ...errors import SteerwatchError
from ..logformat import LogChunk
from .jobs import CellSetup, End, Job, Message, NotDriven, Site, Worker
from .plan import Study
from .process import ProcessWorker
from .restarts import Restart, command_words, listening
from .schedule import Schedule

PAUSES = (0.0, 1.0, 10.0, 60.0)  # seconds before each new try. One more failure in a row, and the worker is given up
STARTING_PAUSE = 1.0  # seconds between tries on a server that is starting
JOB_SIZE = 8


@dataclass(frozen=True)
class Resources:
    """Where a sweep runs. None of this changes its result."""

    sites: Sequence[Site] = (Site(),)  # the embedded simulator, or one for each server
    workers: int | None = None  # on the embedded simulator. Default: one for each core, or each thread of the cluster
    scheduler: str | None = None
    restart: str | None = None  # a command that restarts a dead server; {host} and {port} are filled in
    patience: float = 180.0  # seconds for a step, and for a server to start

    def __post_init__(self) -> None:
        served = self.sites[0].capabilities.remote
        if len(set(self.sites)) < len(self.sites):
            raise SteerwatchError("A server is named twice, and it takes one worker only. Name each once.")
        if served and self.workers not in (None, len(self.sites)):
            raise SteerwatchError("Each CARLA server takes one worker. Leave out --workers, and repeat --server.")
        if self.restart is not None and not (served and shutil.which(self.restart_command(self.sites[0])[0])):
            raise SteerwatchError("--restart needs --sim carla, and a command that begins with a program that exists.")

    def count(self, threads: int | None = None) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return len(self.sites) if self.sites[0].capabilities.remote else self.workers or threads or cores or 1

    def restart_command(self, site: Site) -> list[str]:
        words = command_words(self.restart or "")
        return [word.replace("{host}", site.host).replace("{port}", str(site.port)) for word in words]


@dataclass(eq=False)
class _WorkerSlot:
    name: str
    site: Site
    worker: Worker
    job: Job | None = None
    town: str | None = None
    failures: int = 0  # since its last finished episode
    resting_until: float = 0.0
    starting: Restart | None = None  # until its server has driven, or its time is up
    restarts: int = 0  # since its last finished episode


class WorkerPool:
    def __init__(self, study: Study, resources: Resources, folder: Path, warn: Callable[[str], None]) -> None:
        self._study, self._resources, self._folder, self._warn = study, resources, folder, warn
        self._models = {digest: model.to_bytes() for digest, model in study.models.items()}
        self._messages: SimpleQueue[tuple[_WorkerSlot, Message]] = SimpleQueue()
        self._seats: list[_WorkerSlot] = []
        self._closing = Event()
        self._numbers = count()
        self._cluster = None
        if resources.scheduler:
            from .cluster import Cluster

            self._cluster = Cluster(resources.scheduler, resources.patience)
        self._fit_seats()
        self._size = 1 if resources.sites[0].capabilities.remote and not self._cluster else JOB_SIZE
        self._proven = False  # whether any simulator has answered yet

    def run(self, schedule: Schedule, deadline: float) -> Iterator[tuple[Job, CellSetup | LogChunk | NotDriven]]:
        """Until the schedule is finished or `monotonic()` reaches the deadline. The caller records each piece."""
        while not schedule.finished and (left := deadline - monotonic()) > 0:
            self._fit_seats()
            self._hand_out(schedule)
            try:
                seat, message = self._messages.get(timeout=min(left, 1))
            except Empty:
                continue
            assert seat.job is not None
            if isinstance(message, End):
                schedule.give_back(seat.job.keys)
                if message.failure:
                    self._failed(seat, message)
                seat.job = None
            else:
                self._proven = True
                if not isinstance(message, CellSetup):  # the server on its way out may still have sent that
                    seat.failures = seat.restarts = 0
                    seat.starting = None
                yield seat.job, message

    def close(self) -> None:
        self._closing.set()
        with ThreadPoolExecutor(64) as threads:
            list(threads.map(lambda seat: seat.worker.close(), self._seats))

    def _fit_seats(self) -> None:
        """As many as there are workers now. A cluster without any keeps one, whose job waits for the next."""
        resources = self._resources
        wanted = resources.count(max(self._cluster.threads, 1) if self._cluster else None)
        while len(self._seats) < wanted:
            number = next(self._numbers)
            site = resources.sites[number % len(resources.sites)]
            name = f"Server {site.host}:{site.port}" if site.capabilities.remote else f"Worker {number + 1}"
            self._seats.append(_WorkerSlot(name, site, self._cluster or ProcessWorker(resources.patience)))
        if (spare := len(self._seats) - wanted) > 0:
            idle = sorted((seat for seat in self._seats if seat.job is None), key=lambda seat: -seat.failures)
            self._seats = [seat for seat in self._seats if seat not in idle[:spare]]

    def _hand_out(self, schedule: Schedule) -> None:
        seats = [seat for seat in self._seats if seat.failures <= len(PAUSES)]
        # A seat in trouble comes last, so that a sound one gets the episodes that it gave back.
        free = [seat for seat in seats if seat.job is None and seat.resting_until <= monotonic()]
        for seat in sorted(free, key=lambda seat: seat.failures):
            towns = {other.town for other in seats if other is not seat and other.town}
            if not (keys := schedule.take(self._size, len(seats), seat.town, towns)):
                return
            seat.job = Job(seat.site, self._study.cells[keys[0].cell], keys)
            if seat.site.capabilities.remote:
                seat.town = schedule.town(keys[0].cell) or seat.town
            Thread(target=self._work, args=(seat, seat.job), daemon=True).start()

    def _failed(self, seat: _WorkerSlot, end: End) -> None:
        if end.fatal:
            raise SteerwatchError(end.failure)
        seat.town = None
        if seat.starting and seat.starting.pending:  # to run the command again would kill the server again
            seat.resting_until = monotonic() + STARTING_PAUSE
            return
        seat.starting = None
        seat.failures += 1
        # A server that was never there is a mistyped address, and not worth a wait.
        unreachable = seat.site.capabilities.remote and not (self._proven or self._resources.restart)
        if all(other.failures > (0 if unreachable else len(PAUSES)) for other in self._seats):
            raise SteerwatchError(
                f"{seat.name}: {end.failure.rstrip('.')}. No worker is left. "
                "Put that right and run the same command again: every finished episode is kept."
            )
        if seat.failures <= len(PAUSES) and (seat.site.capabilities.remote or self._resources.scheduler):
            seat.resting_until = monotonic() + min(PAUSES[seat.failures - 1], self._resources.patience)
        fate = "It is given up" if seat.failures > len(PAUSES) else "It will try again"
        self._warn(f"{seat.name}: {end.failure.rstrip('.')}. {fate}; no episode is lost.")

    def _work(self, seat: _WorkerSlot, job: Job) -> None:
        try:
            if self._needs_restart(seat):
                self._restart(seat)
            while seat.starting and seat.starting.pending and not listening(seat.site):
                if self._closing.wait(STARTING_PAUSE):
                    break
            for message in seat.worker.drive(job, self._models[job.cell.model]):
                self._messages.put((seat, message))
        except Exception as error:  # the sweep waits for an end, whatever happens here
            self._messages.put((seat, End(f"the worker could not be run ({error})")))

    def _needs_restart(self, seat: _WorkerSlot) -> bool:
        """A server that still listens gets one more try first."""
        if not (self._resources.restart and seat.failures) or seat.starting or self._closing.is_set():
            return False
        return seat.failures > 1 or not listening(seat.site)

    def _restart(self, seat: _WorkerSlot) -> None:
        seconds = self._resources.patience * 2**seat.restarts  # the last wait may have been too short
        self._warn(f"{seat.name}: running the restart command, and waiting up to {seconds:g} s for an answer.")
        seat.starting = Restart(self._resources.restart_command(seat.site), self._folder / "restart.log", seconds)
        seat.restarts += 1
        self._closing.wait(STARTING_PAUSE)  # for the old server to go
