"""Compiling inner loops with numba."""

from collections.abc import Callable
from typing import Any, cast

from numba import njit


def compiler[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """A decorator: `njit` with these options. Machine code is kept on disk if some folder can be written."""

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:  # numba found no folder: the installation and the user's home are both read-only
            return cast(Function, njit(nogil=True, **options)(function))

    return decorate
