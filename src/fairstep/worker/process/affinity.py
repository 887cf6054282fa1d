"""Keeps the binding of the compute threads from spreading to anything else.

OpenMP binds the main thread to one core, and every thread or process that it starts inherits that core. A
DataLoader's workers would then compete with the step for it.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any


class Affinity:
    """Create this before torch is imported, while the main thread's mask is still the host's."""

    def __init__(self) -> None:
        self._allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None

    def stop_passing_on(self) -> dict[str, str]:
        """Call once the compute threads are bound. Returns the variables that bound them."""
        os.register_at_fork(after_in_child=self._release)
        # A child's OpenMP would read these and bind itself again.
        return {name: os.environ.pop(name) for name in ("OMP_PROC_BIND", "OMP_PLACES") if name in os.environ}

    @contextmanager
    def unbound(self) -> Iterator[None]:
        """Whatever starts in here may use every core."""
        if self._allowed is None:
            yield
            return
        bound = os.sched_getaffinity(0)
        self._release()
        try:
            yield
        finally:
            os.sched_setaffinity(0, bound)

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Put off the binding that OpenMP makes as it loads, or processes that start together share one core."""
        bound = self._allowed

        def find_spec(*_: object) -> None:
            nonlocal bound
            if self._allowed is not None and (mask := os.sched_getaffinity(0)) != self._allowed:
                bound = mask
                self._release()

        watcher: Any = SimpleNamespace(find_spec=find_spec)
        sys.meta_path.insert(0, watcher)
        try:
            yield
        finally:
            sys.meta_path.remove(watcher)
            find_spec()
            if bound is not None:
                os.sched_setaffinity(0, bound)

    def _release(self) -> None:
        if self._allowed is not None:
            os.sched_setaffinity(0, self._allowed)
