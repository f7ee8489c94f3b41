"""Keeping workers busy, and dealing with those that fail."""

import os
import shlex
import shutil
import socket
import subprocess
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread
from time import monotonic

from ...errors import SteerwatchError
from ..logformat import Piece
from .jobs import End, Job, Message, Site, Stage, Worker
from .plan import Study
from .process import ProcessWorker
from .schedule import Schedule

PAUSES = (0.0, 1.0, 10.0, 60.0)  # seconds before each new try. One more failure in a row, and the worker is given up
JOB_SIZE = 8


@dataclass(frozen=True)
class Resources:
    """Where a sweep runs. None of this changes its result."""

    sites: Sequence[Site] = (Site(),)  # the embedded simulator, or one for each server
    workers: int | None = None  # on the embedded simulator. Default: one for each core, or each thread of the cluster
    scheduler: str | None = None
    restart: str | None = None  # a command that restarts a dead server; {host} and {port} are filled in
    patience: float = 180.0  # seconds

    def __post_init__(self) -> None:
        served = self.sites[0].is_server
        if len(set(self.sites)) < len(self.sites):
            raise SteerwatchError("A server is named twice, and it takes one worker only. Name each once.")
        if served and self.workers not in (None, len(self.sites)):
            raise SteerwatchError("Each CARLA server takes one worker. Leave out --workers, and repeat --server.")
        if self.restart is not None and not (served and shutil.which(self.restart_command(self.sites[0])[0])):
            raise SteerwatchError("--restart needs --sim carla, and a command that begins with a program that exists.")

    def count(self, threads: int | None = None) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return len(self.sites) if self.sites[0].is_server else self.workers or threads or cores or 1

    def restart_command(self, site: Site) -> list[str]:
        try:
            words = shlex.split(self.restart or "", posix=os.name == "posix") or [""]
        except ValueError as error:
            raise SteerwatchError(f"--restart: {error}. Check its quotation marks.") from None
        return [word.replace("{host}", site.host).replace("{port}", str(site.port)) for word in words]


@dataclass
class _Seat:
    name: str
    site: Site
    worker: Worker
    job: Job | None = None
    town: str | None = None
    failures: int = 0  # since its last finished episode
    resting_until: float = 0.0


class Crew:
    def __init__(self, study: Study, resources: Resources, folder: Path, warn: Callable[[str], None]) -> None:
        self._study, self._resources, self._folder, self._warn = study, resources, folder, warn
        self._models = {digest: model.to_bytes() for digest, model in study.models.items()}
        self._messages: SimpleQueue[tuple[_Seat, Message]] = SimpleQueue()
        self._seats: list[_Seat] = []
        self._closing, cluster = Event(), None
        if resources.scheduler:
            from .cluster import Cluster

            cluster = Cluster(resources.scheduler, resources.patience)
        for number in range(resources.count(cluster.threads if cluster else None)):
            site = resources.sites[number % len(resources.sites)]
            name = f"Server {site.host}:{site.port}" if site.is_server else f"Worker {number + 1}"
            self._seats.append(_Seat(name, site, cluster or ProcessWorker(resources.patience)))
        self._size = 1 if resources.sites[0].is_server and not cluster else JOB_SIZE
        self._proven = False  # whether any simulator has answered yet

    def run(self, schedule: Schedule, deadline: float) -> Iterator[tuple[Job, Stage | Piece]]:
        """Until the schedule is finished or `monotonic()` reaches the deadline. The caller records each piece."""
        while not schedule.finished and (left := deadline - monotonic()) > 0:
            self._hand_out(schedule)
            try:
                seat, message = self._messages.get(timeout=min(left, 1))
            except Empty:
                continue
            assert seat.job is not None
            if isinstance(message, End):
                schedule.give_back(seat.job.tickets)
                if message.failure:
                    self._failed(seat, message)
                seat.job = None
            else:
                self._proven = True
                if isinstance(message, Piece):
                    seat.failures = 0
                yield seat.job, message

    def close(self) -> None:
        self._closing.set()
        with ThreadPoolExecutor(64) as threads:
            list(threads.map(lambda seat: seat.worker.close(), self._seats))

    def _hand_out(self, schedule: Schedule) -> None:
        seats = [seat for seat in self._seats if seat.failures <= len(PAUSES)]
        # A seat in trouble comes last, so that a sound one gets the episodes that it gave back.
        free = [seat for seat in seats if seat.job is None and seat.resting_until <= monotonic()]
        for seat in sorted(free, key=lambda seat: seat.failures):
            towns = {other.town for other in seats if other is not seat and other.town}
            if not (tickets := schedule.take(self._size, len(seats), seat.town, towns)):
                return
            seat.job = Job(seat.site, self._study.cells[tickets[0].cell], tickets)
            if seat.site.is_server:
                seat.town = schedule.town(tickets[0].cell) or seat.town
            Thread(target=self._work, args=(seat, seat.job), daemon=True).start()

    def _failed(self, seat: _Seat, end: End) -> None:
        if end.fatal:
            raise SteerwatchError(end.failure)
        seat.failures, seat.town = seat.failures + 1, None
        # A server that was never there is a mistyped address, and not worth a wait.
        unreachable = seat.site.is_server and not (self._proven or self._resources.restart)
        if all(other.failures > (0 if unreachable else len(PAUSES)) for other in self._seats):
            raise SteerwatchError(
                f"{seat.name}: {end.failure.rstrip('.')}. No worker is left. "
                "Put that right and run the same command again: every finished episode is kept."
            )
        if seat.failures <= len(PAUSES) and (seat.site.is_server or self._resources.scheduler):
            seat.resting_until = monotonic() + min(PAUSES[seat.failures - 1], self._resources.patience)
        fate = "It is given up" if seat.failures > len(PAUSES) else "It will try again"
        self._warn(f"{seat.name}: {end.failure.rstrip('.')}. {fate}; no episode is lost.")

    def _work(self, seat: _Seat, job: Job) -> None:
        try:
            if seat.failures and self._resources.restart and (seat.failures > 1 or not _listening(seat.site)):
                self._restart(seat)
            for message in seat.worker.drive(job, self._models[job.cell.model]):
                self._messages.put((seat, message))
        except Exception as error:  # the sweep waits for an end, whatever happens here
            self._messages.put((seat, End(f"the worker could not be run ({error})")))

    def _restart(self, seat: _Seat) -> None:
        """The command may return when the server is up, return at once, or be the server itself."""
        if self._closing.is_set():
            return
        self._warn(f"{seat.name}: running the restart command.")
        with (self._folder / "restart.log").open("ab") as log:
            command = self._resources.restart_command(seat.site)
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
        deadline = monotonic() + self._resources.patience
        while not self._closing.wait(1) and not _listening(seat.site) and monotonic() < deadline:
            pass


def _listening(site: Site) -> bool:
    with suppress(OSError), socket.create_connection((site.host, site.port), timeout=2):
        return True
    return False
