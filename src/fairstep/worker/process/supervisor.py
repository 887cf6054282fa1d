"""Starts workers inside their environment, and lets each run only while it is answering a request.

One supervisor serves a whole case, so that a trial pays neither for a container's start nor for unpacking torch
from its image. It talks over standard input and output, which every kind of launcher carries. Each line is a
worker's number, a space and a message. A number's first message says what to start or which worker to fork,
`end` ends it, and any other is passed on. When standard input closes, for whatever reason, every worker and all
that it has started is killed, so nothing is left running or frozen.

This file is run as a script, with the standard library alone. Its arguments are a name, by which it can be found
among the host's processes, and the CPUs that it may use, which an engine's container does not inherit.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

_LOOK_FOR_DEATH_S = 1.0
_CHUNK = 1 << 20
_MOST_OUTPUT, _KEPT_OUTPUT, _LONGEST_REPLY = 16 << 20, 1 << 17, 256 << 20
_LOOK_FOR_STRAYS_S, _FIRST_LOOKS = 1.0, 4
_PR_SET_CHILD_SUBREAPER = 36


class Strays:
    """Finds the process groups that a worker's descendants have made for themselves, as a daemon does."""

    def __init__(self) -> None:
        self.owners: dict[int, int | None] = {}
        """For each process that has been seen, the worker that it descends from."""

    def groups_of(self, worker: int) -> set[int]:
        """An orphan comes to us. It is put down to this worker, since the others have been frozen."""
        if sys.platform != "linux":
            return set()
        living = {int(entry.name) for entry in os.scandir("/proc") if entry.name.isdecimal()}
        parents = {pid: _parent(pid) for pid in living - self.owners.keys()}
        self.owners = {pid: owner for pid, owner in self.owners.items() if pid in living}
        for pid in parents:
            above = parents[pid]
            while above in parents and above != os.getpid():
                above = parents[above]
            self.owners[pid] = worker if above == os.getpid() else self.owners.get(above)
        groups = set()
        for pid in (pid for pid, owner in self.owners.items() if owner == worker):
            with contextlib.suppress(ProcessLookupError):
                groups.add(os.getpgid(pid))
        return groups - {os.getpgrp(), *(other for other in self.owners.values() if other != worker)}


def _parent(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return 0


_strays = Strays()


class Worker:
    """A child of ours that leads a process group."""

    def __init__(self, pid: int, channel: socket.socket, output: str) -> None:
        _strays.owners[pid] = pid
        self._groups = {pid}
        self._replies, self._looked_s = 0, 0.0
        self._output = Path(output)
        self.channel = channel
        self.busy = False
        self._pid = pid
        self._status: int | None = None
        self._heard = bytearray()

    @classmethod
    def launch(cls, command: list[str], variables: dict[str, str], cwd: str, output: str) -> "Worker":
        ours, theirs = socket.socketpair()
        with theirs, Path(output).open("ab") as printed:
            process = subprocess.Popen(
                command,
                env=variables | {"FAIRSTEP_CHANNEL": str(theirs.fileno())},
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        process.returncode = 0  # We wait for it ourselves, so `subprocess` must not.
        return cls(process.pid, ours, output)

    def fork(self, request: dict[str, str]) -> "Worker":
        """Raises OSError or ValueError if this parent has died."""
        ours, theirs = socket.socketpair()
        self._signal(signal.SIGCONT)
        with theirs:
            socket.send_fds(self.channel, [json.dumps(request).encode()], [theirs.fileno()])
        self.channel.recv(1)  # By now the fork is our child.
        return Worker(int(ours.recv(_CHUNK)), ours, request["output"])

    def ask(self, request: bytes) -> None:
        self.busy = True
        self._signal(signal.SIGCONT)
        with contextlib.suppress(ConnectionError):  # `listen` reports it.
            self.channel.sendall(request + b"\n")

    def listen(self, readable: bool) -> bytes | None:
        """The reply, once all of it has come. By then the worker is frozen."""
        self._trim_output()
        if len(self._heard) > _LONGEST_REPLY:
            self._freeze()
            return b'{"error": "The worker\'s reply never ended. It must be one line of JSON."}'
        if readable:
            try:
                chunk = self.channel.recv(_CHUNK)
            except ConnectionError:
                chunk = b""
            self._heard += chunk
            if chunk:
                return self._freeze() if chunk.endswith(b"\n") else None
        elif self._wait(os.WNOHANG) is None:  # If it is dead, a child of it may still hold the channel open.
            return None
        self.busy = False
        return json.dumps({"error": self._obituary()}).encode()

    def end(self) -> None:
        self._signal(signal.SIGSTOP)
        self._groups |= _strays.groups_of(self._pid)
        groups = set(self._groups)
        self._signal(signal.SIGKILL)
        self._wait(0)
        for group in groups:
            with contextlib.suppress(ChildProcessError):
                while True:
                    os.waitpid(-group, 0)  # Its own children, which we have now adopted.
        self.channel.close()

    def _freeze(self) -> bytes:
        reply, self._heard, self.busy = bytes(self._heard).strip().replace(b"\n", b" "), bytearray(), False
        self._replies += 1
        if self._replies <= _FIRST_LOOKS or time.monotonic() > self._looked_s + _LOOK_FOR_STRAYS_S:
            self._groups, self._looked_s = {self._pid} | _strays.groups_of(self._pid), time.monotonic()
        self._signal(signal.SIGSTOP)
        self._wait(os.WUNTRACED)
        return reply

    def _signal(self, number: signal.Signals) -> None:
        for group in list(self._groups):
            try:
                os.killpg(group, number)
            except (ProcessLookupError, PermissionError):
                self._groups.discard(group)  # Its number may be given to another.

    def _trim_output(self) -> None:
        """A worker that prints without end must not fill the disk. It appends, so its file can be cut under it."""
        with contextlib.suppress(OSError):
            if self._output.stat().st_size > _MOST_OUTPUT:
                with self._output.open("r+b") as file:
                    file.seek(-_KEPT_OUTPUT, os.SEEK_END)
                    last = file.read(_KEPT_OUTPUT)
                    file.seek(0)
                    file.write(last)
                    file.truncate()

    def _wait(self, options: int) -> int | None:
        """Its exit status, or None while it lives."""
        if self._status is None:
            pid, status = os.waitpid(self._pid, options)
            if pid and not os.WIFSTOPPED(status):
                self._status = os.waitstatus_to_exitcode(status)
        return self._status

    def _obituary(self) -> str:
        deadline = time.monotonic() + _LOOK_FOR_DEATH_S
        while (status := self._wait(os.WNOHANG)) is None:
            if time.monotonic() > deadline:
                return "The worker closed its channel."
            time.sleep(0.01)
        if status >= 0:
            return f"The process exited with status {status}."
        hint = " The machine may have run out of memory." if status == -signal.SIGKILL else ""
        return f"The process was killed by signal {-status} ({signal.strsignal(-status)}).{hint}"


def _say(number: bytes, reply: bytes) -> None:
    sys.stdout.buffer.write(number + b" " + reply + b"\n")
    sys.stdout.buffer.flush()


def _obey(workers: dict[bytes, Worker], line: bytes) -> None:
    number, _, message = line.partition(b" ")
    if message == b"end":
        if number in workers:
            workers.pop(number).end()
        _say(number, b'{"ended": true}')
    elif number in workers:
        workers[number].ask(message)
    elif "command" in (request := json.loads(message)):
        workers[number] = Worker.launch(**request)
    elif "parent" in request:
        try:
            workers[number] = workers[str(request.pop("parent")).encode()].fork(request)
        except (OSError, ValueError):
            _say(number, b'{"error": "Its process could not be started. The machine may have run out of memory."}')


def _serve(workers: dict[bytes, Worker]) -> None:
    stdin, unread = sys.stdin.fileno(), b""
    while True:
        busy = {number: worker for number, worker in workers.items() if worker.busy}
        descriptors = [stdin, *(worker.channel.fileno() for worker in busy.values())]
        ready, _, _ = select.select(descriptors, [], [], _LOOK_FOR_DEATH_S if busy else None)
        for number, worker in busy.items():
            if (reply := worker.listen(worker.channel.fileno() in ready)) is not None:
                _say(number, reply)
        if stdin in ready:
            if not (chunk := os.read(stdin, _CHUNK)):
                return
            *lines, unread = (unread + chunk).split(b"\n")
            for line in lines:
                _obey(workers, line)


def main(_name: str, cpus: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        os.sched_setaffinity(0, map(int, cpus.split(",")))
    workers: dict[bytes, Worker] = {}
    try:
        _serve(workers)
    finally:
        for worker in workers.values():
            worker.end()


if __name__ == "__main__":
    main(*sys.argv[1:])
