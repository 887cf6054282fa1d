"""Starts workers inside their environment, and lets each run only while it is answering a request.

One keeper serves a whole case, so that a trial pays neither for a container's start nor for unpacking torch
from its image. It talks over standard input and output, which every kind of launcher carries. Each line is a
worker's number, a space and a message. A number's first message says what to start, `end` ends it, and any
other is passed on. When standard input closes, for whatever reason, every worker's process group is killed, so
nothing is left running or frozen.

This file is run as a script, with the standard library alone.
"""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

_LOOK_FOR_DEATH_S = 1.0
_CHUNK = 1 << 20


class Worker:
    def __init__(self, command: list[str], variables: dict[str, str], cwd: str, output: str) -> None:
        self.channel, theirs = socket.socketpair()
        with theirs, Path(output).open("ab") as printed:
            self._process = subprocess.Popen(
                command,
                env=variables | {"FAIRSTEP_CHANNEL": str(theirs.fileno())},
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        self.busy = False
        self._heard = b""

    def ask(self, request: bytes) -> None:
        self.busy = True
        self._signal(signal.SIGCONT)
        with contextlib.suppress(ConnectionError):  # `listen` reports it.
            self.channel.sendall(request + b"\n")

    def listen(self, readable: bool) -> bytes | None:
        """The reply, once all of it has come. By then the worker is frozen."""
        if readable:
            try:
                chunk = self.channel.recv(_CHUNK)
            except ConnectionError:
                chunk = b""
            self._heard += chunk
            if chunk:
                return self._freeze() if chunk.endswith(b"\n") else None
        elif self._process.poll() is None:  # If it is dead, a child of it may still hold the channel open.
            return None
        self.busy = False
        return json.dumps({"error": self._obituary()}).encode()

    def end(self) -> None:
        self._signal(signal.SIGKILL)
        self._process.wait()
        self.channel.close()

    def _freeze(self) -> bytes:
        reply, self._heard, self.busy = self._heard.rstrip(b"\n"), b"", False
        self._signal(signal.SIGSTOP)
        if self._process.returncode is None:
            _, status = os.waitpid(self._process.pid, os.WUNTRACED)
            if not os.WIFSTOPPED(status):
                self._process.returncode = os.waitstatus_to_exitcode(status)
        return reply

    def _signal(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def _obituary(self) -> str:
        try:
            status = self._process.wait(_LOOK_FOR_DEATH_S)
        except subprocess.TimeoutExpired:
            return "The worker closed its channel."
        if status >= 0:
            return f"The worker exited with status {status}."
        hint = " The host may have run out of memory." if status == -signal.SIGKILL else ""
        return f"The worker was killed by signal {-status} ({signal.strsignal(-status)}).{hint}"


def _say(number: bytes, reply: bytes) -> None:
    sys.stdout.buffer.write(number + b" " + reply + b"\n")
    sys.stdout.buffer.flush()


def _obey(workers: dict[bytes, Worker], line: bytes) -> None:
    number, _, message = line.partition(b" ")
    if number not in workers:
        workers[number] = Worker(**json.loads(message))
    elif message == b"end":
        workers.pop(number).end()
        _say(number, b'{"ended": true}')
    else:
        workers[number].ask(message)


def _serve(workers: dict[bytes, Worker]) -> None:
    stdin, unread = sys.stdin.fileno(), b""
    while True:
        busy = {number: worker for number, worker in workers.items() if worker.busy}
        sources = [stdin, *(worker.channel.fileno() for worker in busy.values())]
        ready, _, _ = select.select(sources, [], [], _LOOK_FOR_DEATH_S if busy else None)
        for number, worker in busy.items():
            if (reply := worker.listen(worker.channel.fileno() in ready)) is not None:
                _say(number, reply)
        if stdin in ready:
            if not (chunk := os.read(stdin, _CHUNK)):
                return
            *lines, unread = (unread + chunk).split(b"\n")
            for line in lines:
                _obey(workers, line)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    workers: dict[bytes, Worker] = {}
    try:
        _serve(workers)
    finally:
        for worker in workers.values():
            worker.end()


if __name__ == "__main__":
    main()
