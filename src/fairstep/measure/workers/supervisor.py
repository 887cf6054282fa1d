"""A started environment, such as a running container: our end of its supervisor."""

import contextlib
import functools
import os
import select
import shutil
import signal
import subprocess
import time
from collections import defaultdict, deque
from dataclasses import replace
from pathlib import Path

import psutil

from fairstep.environments.launchers import Access, Launcher
from fairstep.files import remove_tree
from fairstep.paths import PACKAGE
from fairstep.scratch import new_scratch

_EXIT_PATIENCE_S = 10


class Supervisor:
    def __init__(self, launcher: Launcher, access: Access | None = None, prepared: Path | None = None) -> None:
        """`prepared` is the home in which the workload's `prepare` ran."""
        self.launcher, self.prepared = launcher, prepared
        self.scratch, self.started_at = new_scratch(), time.time()
        # Through a link, so that a worker sees this package and none of those installed beside it.
        self.library = self.scratch / "lib"
        self.library.mkdir()
        (self.library / "fairstep").symlink_to(PACKAGE)
        for module in launcher.lent_modules:
            shutil.copy(module, self.library)
        self.output = self.scratch / "launcher.txt"
        cpus = ",".join(map(str, os.sched_getaffinity(0))) if psutil.LINUX else ""
        supervisor = [
            str(launcher.python),
            "-I",
            "-S",
            str(PACKAGE / "worker/process/supervisor.py"),
            self.scratch.name,
            cpus,
        ]
        access = access or Access()
        readable = [PACKAGE, *access.readable, *filter(None, [prepared])]
        access = replace(access, readable=readable, writable=[*access.writable, self.scratch])
        with self.output.open("wb") as printed:
            self._process = subprocess.Popen(
                launcher.wrap(supervisor, access, self.scratch.name),
                env=launcher.variables(),
                cwd="/",
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=printed,
                # Out of reach of Ctrl-C, which would kill the supervisor before it could end its workers.
                start_new_session=True,
            )
        self.has_answered = False
        self._workers = 0
        self._unread = b""
        self._replies: dict[bytes, deque[bytes]] = defaultdict(deque)

    @functools.cached_property
    def pids(self) -> set[int]:
        """Of the supervisor and its wrappers, once it has answered. Under Docker they are no descendants of ours."""
        return {p.pid for p in psutil.process_iter(["cmdline"]) if self.scratch.name in (p.info["cmdline"] or ())}

    def new_number(self) -> int:
        self._workers += 1
        return self._workers

    def send(self, number: int, message: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # `receive` reports it.
            self._process.stdin.write(f"{number} {message}\n".encode())
            self._process.stdin.flush()

    def receive(self, number: int, patience_s: float) -> bytes:
        """Raises TimeoutError, or EOFError if the supervisor has gone."""
        self.wait(number, patience_s)
        return self._replies[str(number).encode()].popleft()

    def wait(self, number: int, patience_s: float) -> None:
        """The same, but the reply is left to be received."""
        assert self._process.stdout
        stdout, deadline = self._process.stdout.fileno(), time.monotonic() + patience_s
        replies = self._replies[str(number).encode()]
        while not replies:
            if not select.select([stdout], [], [], max(0, deadline - time.monotonic()))[0]:
                raise TimeoutError
            if not (chunk := os.read(stdout, 1 << 20)):
                raise EOFError
            self.has_answered = True
            *lines, self._unread = (self._unread + chunk).split(b"\n")
            for sender, _, reply in (line.partition(b" ") for line in lines):
                self._replies[sender].append(reply)

    def close(self) -> None:
        """End the environment and all that runs in it."""
        try:
            self._process.communicate(timeout=_EXIT_PATIENCE_S)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self.launcher.stop(self.scratch.name)
        remove_tree(self.scratch)
