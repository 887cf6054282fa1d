"""Ctrl-C, a kill and a closed terminal all end a job in the same, orderly way."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def stop_once(first: Callable[[], None] = lambda: None) -> None:
    """The first signal raises KeyboardInterrupt. A second must not break off the clean-up that the first began."""

    def interrupt(*_: object) -> None:
        for number in _SIGNALS:
            # A SIGTERM often comes with the Ctrl-C. If it is ignored once it has come, Python prints a traceback.
            signal.signal(number, (lambda *_: None) if number == signal.SIGTERM else signal.SIG_IGN)
        first()
        raise KeyboardInterrupt

    for number in _SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, interrupt)


@contextmanager
def deferring_ctrl_c() -> Iterator[None]:
    """A process started in here gets none until it calls `accept_ctrl_c`, so none breaks into its imports."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def accept_ctrl_c() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal takes effect only once the block has ended."""
    came: list[int] = []
    handlers = {number: signal.signal(number, lambda which, _: came.append(which)) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for which in came:
            signal.raise_signal(which)
