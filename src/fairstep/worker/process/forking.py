"""A process that has only imported torch, from which trials are forked.

Importing takes seconds and a fork takes milliseconds. A fork has built nothing and run nothing, so its model,
allocator, caches and compute threads are all its own.
"""

import json
import os
import socket
import sys
import tempfile
from pathlib import Path

_CHUNK = 1 << 16


def can_fork() -> bool:
    """Not if an import has left a thread running: a fork would inherit its locks without it."""
    if sys.platform != "linux":
        return False
    # A library that is safe to fork, such as numpy's own OpenBLAS, ends its threads at the first fork.
    if (child := os.fork()) == 0:
        os._exit(0)
    os.waitpid(child, 0)
    return len(list(Path("/proc/self/task").iterdir())) == 1


def serve_forks(channel: socket.socket) -> socket.socket:
    """Returns in each fork, with its own channel. The parent never returns."""
    while True:
        request, descriptors, _, _ = socket.recv_fds(channel, _CHUNK, 1)
        if not request:
            sys.exit()
        theirs = socket.socket(fileno=descriptors[0])
        theirs.set_inheritable(False)
        if (go_between := os.fork()) == 0:
            # Once this exits the supervisor adopts the fork, and can then wait for it as for any worker.
            if (fork := os.fork()) == 0:
                channel.close()
                _move_in(**json.loads(request))
                return theirs
            os.setpgid(fork, fork)
            theirs.sendall(str(fork).encode())
            os._exit(0)
        theirs.close()
        os.waitpid(go_between, 0)
        channel.sendall(b"\n")


def _move_in(old_home: str, home: str, output: str) -> None:
    with Path(output).open("ab") as printed:
        for descriptor in (1, 2):
            os.dup2(printed.fileno(), descriptor)
    # Besides HOME and TMPDIR, these are the cache folders that torch named as it was imported.
    for name, value in list(os.environ.items()):
        if Path(value).is_relative_to(old_home):
            os.environ[name] = str(home / Path(value).relative_to(old_home))
    tempfile.tempdir = None
