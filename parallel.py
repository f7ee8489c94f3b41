"""Independent calls, on several cores."""

import signal
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import cast

from joblib import Parallel, delayed, parallel_config

IDLE = 5  # seconds, after which a spare worker leaves


@contextmanager
def side_by_side[T](calls: Iterable[Callable[[], T]], workers: int) -> Iterator[Iterator[T]]:
    """Their results, in order. With several `workers` each call is copied to a process, and may be made early."""
    if workers < 2:
        yield (call() for call in calls)
        return
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}  # this process ends them
    with parallel_config("loky", inner_max_num_threads=1, idle_worker_timeout=IDLE, **deaf):
        parallel = Parallel(workers, return_as="generator", batch_size=1, max_nbytes=None)  # pyright: ignore[reportArgumentType]
        results = cast(Generator[T], parallel(delayed(call)() for call in calls))
    try:
        yield results
    finally:
        with warnings.catch_warnings(action="ignore"):  # that some calls were cancelled
            results.close()
