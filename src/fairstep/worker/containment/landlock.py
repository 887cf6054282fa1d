"""Forbids this process and its children to write outside some folders. It needs no privilege and no namespace."""

import ctypes
import os
import struct
from collections.abc import Iterable
from pathlib import Path

from fairstep.worker.containment import linux

_CREATE, _ADD_RULE, _RESTRICT = 444, 445, 446
_ASK_VERSION, _BENEATH = 1, 1
_OLDEST_VERSION = 3
"""That of Linux 6.2. Before it, a file could still be truncated."""
# From linux/landlock.h: writing a file, and then removing, making, moving and truncating.
_WRITING = 1 << 1 | sum(1 << right for right in range(4, 15))


def allow_writes_only_in(folders: Iterable[Path]) -> None:
    """Raises OSError."""
    if linux.call("syscall", _CREATE, None, 0, _ASK_VERSION) < _OLDEST_VERSION:
        raise OSError("this kernel's Landlock is too old")
    handled = ctypes.c_uint64(_WRITING)
    rules = linux.call("syscall", _CREATE, ctypes.byref(handled), ctypes.sizeof(handled), 0)
    for folder in folders:
        descriptor = os.open(folder, os.O_PATH)
        linux.call("syscall", _ADD_RULE, rules, _BENEATH, struct.pack("=Qi", _WRITING, descriptor), 0)
        os.close(descriptor)
    linux.give_up_privileges()
    linux.call("syscall", _RESTRICT, rules, 0)
    os.close(rules)
