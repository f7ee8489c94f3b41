"""Ctrl-C, and saying what the work that it cut short has kept."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


def interrupt_behind(error: BaseException | None) -> KeyboardInterrupt | None:
    """typer turns Ctrl-C into a silent exit, and one that lands as a numba function returns becomes a SystemError."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error


@contextmanager
def if_interrupted(kept: Callable[[], str]) -> Iterator[None]:
    """Note on a Ctrl-C what is `kept` at that moment, for the command line to say."""
    try:
        yield
    except (KeyboardInterrupt, SystemError) as error:
        if (interrupt := interrupt_behind(error)) is None:
            raise
        if text := kept():
            interrupt.add_note(text)
        raise interrupt from None
