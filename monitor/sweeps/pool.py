"""Keeping workers busy, and dealing with those that fail."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from queue import Empty, SimpleQueue
from threading import Event, Thread
from time import monotonic

from ...errors import SteerwatchError
from ..logformat import LogChunk
from ..run import Run
from .jobs import Agenda, CellSetup, End, Job, Message, NotDriven, Site, Worker
from .plan import Study
from .process import ProcessWorker
from .restarts import Restart, command_words, listening

PAUSES = (0.0, 1.0, 10.0, 60.0)  # seconds before each new try. One more failure in a row, and the worker is given up
STARTING_PAUSE = 1.0  # seconds between tries on a server that is starting
JOB_SIZE = 8  # episodes, on a cluster: enough to outweigh a task's own cost


@dataclass(frozen=True)
class Resources:
    """Where a sweep runs. None of this changes its result."""

    sites: Sequence[Site] = (Site(),)  # one simulator that runs in the workers, or one for each server
    workers: int | None = None  # unless on servers. Default: one for each core, or each thread of the cluster
    scheduler: str | None = None
    restart: str | None = None  # a command that restarts a dead server; {host} and {port} are filled in
    patience: float = 180.0  # seconds for a step, and for a server to start

    def __post_init__(self) -> None:
        remote = self.sites[0].capabilities.remote
        if len(set(self.sites)) < len(self.sites):
            raise SteerwatchError("A server is named twice, and it takes one worker only. Name each once.")
        if remote and self.workers not in (None, len(self.sites)):
            raise SteerwatchError("Each server takes one worker. Leave out --workers, and repeat --server.")
        if self.restart is not None and not (remote and shutil.which(self.restart_command(self.sites[0])[0])):
            raise SteerwatchError("--restart needs --sim carla, and a command that begins with a program that exists.")

    def count(self, threads: int | None = None) -> int:
        """Of workers, given the `threads` of a cluster."""
        if self.sites[0].capabilities.remote:
            return len(self.sites)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.workers or threads or cores or 1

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

    @property
    def given_up(self) -> bool:
        return self.failures > len(PAUSES)


class WorkerPool:
    def __init__(self, study: Study, resources: Resources, run: Run, warn: Callable[[str], None]) -> None:
        self._study = study
        self._resources = resources
        self._restart_log = run.folder / "restart.log"
        self._signals = tuple(run.signals.values())
        self._warn = warn
        self._models = {digest: model.to_bytes() for digest, model in study.models.items()}
        self._messages: SimpleQueue[tuple[_WorkerSlot, Message]] = SimpleQueue()
        self._slots: list[_WorkerSlot] = []
        self._closing = Event()
        self._numbers = count()
        self._cluster = None
        if resources.scheduler:
            from .cluster import Cluster

            self._cluster = Cluster(resources.scheduler, resources.patience)
        self._fit_slots()
        self._job_size = JOB_SIZE if self._cluster else resources.sites[0].capabilities.batch_size
        self._any_answered = False

    def run(self, schedule: Agenda, deadline: float) -> Iterator[tuple[Job, CellSetup | LogChunk | NotDriven]]:
        """Until the schedule is finished or `monotonic()` reaches the deadline. The caller records each message."""
        while not schedule.finished and (left := deadline - monotonic()) > 0:
            self._fit_slots()
            self._hand_out(schedule)
            try:
                slot, message = self._messages.get(timeout=min(left, 1))
            except Empty:
                continue
            assert slot.job is not None
            if isinstance(message, End):
                schedule.give_back(slot.job.keys)
                if message.failure:
                    self._failed(slot, message)
                slot.job = None
            else:
                self._any_answered = True
                if not isinstance(message, CellSetup):  # the server on its way out may still have sent that
                    slot.failures = 0
                    slot.restarts = 0
                    slot.starting = None
                yield slot.job, message

    def close(self) -> None:
        self._closing.set()
        with ThreadPoolExecutor(64) as threads:
            list(threads.map(lambda slot: slot.worker.close(), self._slots))

    def _fit_slots(self) -> None:
        """As many as there are workers now. A cluster without any keeps one, whose job waits for the next."""
        resources = self._resources
        wanted = resources.count(max(self._cluster.threads, 1) if self._cluster else None)
        while len(self._slots) < wanted:
            number = next(self._numbers)
            site = resources.sites[number % len(resources.sites)]
            name = f"Server {site.host}:{site.port}" if site.capabilities.remote else f"Worker {number + 1}"
            self._slots.append(_WorkerSlot(name, site, self._cluster or ProcessWorker(resources.patience)))
        spare = len(self._slots) - wanted
        if spare > 0:
            idle = sorted((slot for slot in self._slots if slot.job is None), key=lambda slot: -slot.failures)
            self._slots = [slot for slot in self._slots if slot not in idle[:spare]]

    def _hand_out(self, schedule: Agenda) -> None:
        slots = [slot for slot in self._slots if not slot.given_up]
        # A slot in trouble comes last, so that a sound one gets the episodes that it gave back.
        free = [slot for slot in slots if slot.job is None and slot.resting_until <= monotonic()]
        for slot in sorted(free, key=lambda slot: slot.failures):
            towns = {other.town for other in slots if other is not slot and other.town}
            keys = schedule.take(self._job_size, len(slots), slot.town, towns)
            if not keys:
                return
            slot.job = Job(slot.site, schedule.cell(keys[0].cell), keys, self._signals, self._study.camera)
            slot.town = schedule.town(keys[0].cell) or slot.town
            Thread(target=self._work, args=(slot, slot.job), daemon=True).start()

    def _failed(self, slot: _WorkerSlot, end: End) -> None:
        if end.fatal:
            raise SteerwatchError(end.failure)
        slot.town = None
        if slot.starting and slot.starting.pending:  # to run the command again would kill the server again
            slot.resting_until = monotonic() + STARTING_PAUSE
            return
        slot.starting = None
        slot.failures += 1
        failure = f"{slot.name}: {end.failure.rstrip('.')}"
        # A server that was never there is a mistyped address, and not worth a wait.
        unreachable = slot.site.capabilities.remote and not (self._any_answered or self._resources.restart)
        if all(other.failures if unreachable else other.given_up for other in self._slots):
            raise SteerwatchError(
                f"{failure}. No worker is left. "
                "Put that right and run the same command again: every finished episode is kept."
            )
        if not slot.given_up and (slot.site.capabilities.remote or self._resources.scheduler):
            slot.resting_until = monotonic() + min(PAUSES[slot.failures - 1], self._resources.patience)
        fate = "It is given up" if slot.given_up else "It will try again"
        self._warn(f"{failure}. {fate}; no episode is lost.")

    def _work(self, slot: _WorkerSlot, job: Job) -> None:
        try:
            if self._needs_restart(slot):
                self._restart(slot)
            while slot.starting and slot.starting.pending and not listening(slot.site):
                if self._closing.wait(STARTING_PAUSE):
                    break
            for message in slot.worker.drive(job, self._models[job.cell.model]):
                self._messages.put((slot, message))
        except Exception as error:  # the sweep waits for an end, whatever happens here
            self._messages.put((slot, End(f"the worker could not be run ({error})")))

    def _needs_restart(self, slot: _WorkerSlot) -> bool:
        """A server that still listens gets one more try first."""
        if not (self._resources.restart and slot.failures) or slot.starting or self._closing.is_set():
            return False
        return slot.failures > 1 or not listening(slot.site)

    def _restart(self, slot: _WorkerSlot) -> None:
        seconds = self._resources.patience * 2**slot.restarts  # the last wait may have been too short
        self._warn(f"{slot.name}: running the restart command, and waiting up to {seconds:g} s for an answer.")
        slot.starting = Restart(self._resources.restart_command(slot.site), self._restart_log, seconds)
        slot.restarts += 1
        self._closing.wait(STARTING_PAUSE)  # for the old server to go
