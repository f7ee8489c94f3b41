"""A training step as a CUDA graph. These networks are so small that a GPU would otherwise wait on Python."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

import torch
from torch import Tensor

type Step = Callable[..., None]

WARM_UP = 3  # steps, in which torch makes its optimisers' state and its libraries' workspaces
_TURN = Lock()  # while one thread captures a graph, no other may capture or launch one


@contextmanager
def repeatable(step: Step, device: torch.device) -> Iterator[Step]:
    """`step`, as fast as it can be repeated. On a GPU it gets a stream of its own, so that several run side by side.

    It takes tensors of the same shapes each time, and its Python may not run again: it must not read a tensor's
    values, draw random numbers, or change anything but tensors, in place.
    """
    if device.type != "cuda":
        yield step
        return
    stream = torch.cuda.Stream(device)
    stream.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(stream):
        try:
            yield _Graphed(step, stream)
        finally:
            stream.synchronize()


class _Graphed:
    def __init__(self, step: Step, stream: torch.cuda.Stream) -> None:
        self._step = step
        self._stream = stream
        self._graph = torch.cuda.CUDAGraph()
        self._inputs: list[Tensor] = []
        self._calls = 0

    def __call__(self, *batch: Tensor) -> None:
        self._calls += 1
        for kept, given in zip(self._inputs, batch, strict=False):
            kept.copy_(given)
        with _TURN:
            if self._calls <= WARM_UP:
                self._step(*batch)
                return
            if not self._inputs:
                self._inputs = [given.clone() for given in batch]
                with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                    self._step(*self._inputs)
            self._graph.replay()
