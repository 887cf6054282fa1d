"""A script's own time, which stands still while Fairstep's hooks run."""

from collections.abc import Callable
from threading import get_ident
from time import perf_counter_ns
from typing import Any


class Clock:
    def __init__(self) -> None:
        self.thread: int | None = None
        """The one that trains, once it has begun. It goes on training while a hook runs on another."""
        self._behind_ns = 0
        self._stopped_at_ns: int | None = None

    def now_ns(self) -> int:
        return perf_counter_ns() - self._behind_ns if self._stopped_at_ns is None else self._stopped_at_ns

    def stopping(self, hook: Callable[..., None]) -> Callable[..., None]:
        def stopped(*arguments: Any) -> None:
            now_ns = perf_counter_ns()
            if self._stopped_at_ns is not None or self.thread not in (None, get_ident()):
                return hook(*arguments)
            self._stopped_at_ns = now_ns - self._behind_ns
            try:
                return hook(*arguments)
            finally:
                at_ns, self._stopped_at_ns = self._stopped_at_ns, None
                self._behind_ns = perf_counter_ns() - at_ns

        return stopped

    def count(self, wait: Callable[[], None]) -> None:
        """The time of a wait for the device is the script's, even within a hook."""
        began_ns = perf_counter_ns()
        wait()
        if self._stopped_at_ns is not None:
            self._stopped_at_ns += perf_counter_ns() - began_ns
