"""The system calls for which Python has no function. Each raises OSError."""

import ctypes
import os
import signal
import sys
from pathlib import Path

NEW_MOUNTS, NEW_USER, NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
BIND, RECURSIVE, PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
_PARENT_DEATH_SIGNAL, _NO_NEW_PRIVILEGES = 1, 38


def call(name: str, *arguments: object) -> int:
    if sys.platform != "linux":
        raise OSError("this system is not Linux")
    widened = [ctypes.c_long(one) if isinstance(one, int) else one for one in arguments]
    if (result := getattr(ctypes.CDLL(None, use_errno=True), name)(*widened)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(result)


def mount(source: Path | str, target: Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    call("mount", os.fsencode(source), bytes(target), kind.encode(), flags, options.encode())


def set_read_only(mount_point: Path, read_only: bool) -> None:
    """Read-only goes for all the mounts below it too, and writable for this one alone."""
    attributes = (ctypes.c_uint64 * 4)(*((_READ_ONLY, 0) if read_only else (0, _READ_ONLY)))
    flags = _AT_RECURSIVE if read_only else 0
    call("syscall", _MOUNT_SETATTR, _AT_CWD, bytes(mount_point), flags, attributes, ctypes.sizeof(attributes))


def give_up_privileges() -> None:
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)


def die_with_parent() -> None:
    if sys.platform == "linux":
        call("prctl", _PARENT_DEATH_SIGNAL, int(signal.SIGKILL), 0, 0, 0)
