"""One Fairstep job at a time on a host, and one invocation at a time in a folder."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

LOCK_VARIABLE = "FAIRSTEP_HOST_LOCK"
"""Another file for the host's lock. It is for tests, which hold the usual one and then share out the cores."""
_held: dict[Path, BaseFileLock] = {}


def hold_until_exit(file: Path, if_taken: str) -> bool:
    """Returns whether it had to wait. On a disk that has no locks it does nothing."""
    if file in _held:
        return False
    file.parent.mkdir(parents=True, exist_ok=True)
    _held[file] = FileLock(file, thread_local=False)
    try:
        return _acquire(_held[file], if_taken)
    except (NotImplementedError, OSError):
        return False


def _acquire(lock: BaseFileLock, if_taken: str) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"{if_taken} Waiting for it to finish.", file=sys.stderr)
        lock.acquire(poll_interval=1.0)
        return True
    return False


@contextmanager
def exclusive_host() -> Iterator[None]:
    """The kernel drops this lock when its process dies, so it never has to be cleared by hand."""
    # Not in the cache or $TMPDIR: invocations that differ in those still share the cores.
    lock = FileLock(os.environ.get(LOCK_VARIABLE) or f"/tmp/fairstep-{os.getuid()}.lock")
    _acquire(lock, "Another Fairstep job is using this machine.")
    try:
        yield
    finally:
        lock.release()
