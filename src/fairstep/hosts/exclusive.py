"""One Fairstep job at a time on a host, even across invocations."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout


@contextmanager
def exclusive_host() -> Iterator[None]:
    """The kernel drops this lock when its process dies, so it never has to be cleared by hand."""
    # Not in the cache or $TMPDIR: invocations that differ in those still share the cores.
    lock = FileLock(f"/tmp/fairstep-{os.getuid()}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print("Another Fairstep job is using this host. Waiting for it.", file=sys.stderr)
        lock.acquire(poll_interval=1.0)
    try:
        yield
    finally:
        lock.release()
