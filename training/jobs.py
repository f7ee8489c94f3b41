"""Training several small networks side by side, which uses the cores far better than one network on all of them."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from threading import Event
from typing import Any, NamedTuple

import torch

from ..progress import Progress

MOST_THREADS = 4  # for one network
REPORT_EVERY = 0.2  # seconds


class Job(NamedTuple):
    run: Callable[[Progress], Any]
    steps: int


def run_jobs(jobs: Sequence[Job], stage: str, progress: Progress) -> list[Any]:
    """Each job's result. They begin in their order, and a failure or a Ctrl-C ends them all."""
    cores = os.cpu_count() or 1
    workers = max(min(cores + 1, len(jobs)), 1)  # the spare one keeps the last job from running alone
    done = [0] * len(jobs)
    abandoned = Event()

    def run(number: int) -> Any:
        def note(_: str, steps: int, __: int) -> None:
            if abandoned.is_set():
                raise CancelledError
            done[number] = steps

        torch.set_num_threads(min(max(cores // workers, 1), MOST_THREADS))
        return jobs[number].run(note)

    before = torch.get_num_threads()
    with ThreadPoolExecutor(workers) as pool:
        try:
            futures = [pool.submit(run, number) for number in range(len(jobs))]
            pending = futures
            while pending:
                ended, pending = wait(futures, REPORT_EVERY, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                progress(stage, sum(done), sum(job.steps for job in jobs))
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(before)
    return [future.result() for future in futures]
