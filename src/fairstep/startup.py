"""Shortens the start and the exit of Fairstep's own processes. A worker's start is measured, so none uses this."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting_imports() -> Iterator[None]:
    """What a module makes is never garbage. The collector would search it again and again, and once more at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
