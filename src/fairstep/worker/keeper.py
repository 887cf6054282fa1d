"""Starts one worker inside its environment, and lets it run only while it is answering a request.

Requests arrive on standard input and replies leave on standard output, which every kind of launcher carries.
The first line says what to start. When standard input closes, for whatever reason, the worker's whole process
group is killed, so nothing is left running or frozen.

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

_LOOK_FOR_DEATH_S = 1.0


class Worker:
    def __init__(self, command: list[str], variables: dict[str, str], cwd: str) -> None:
        self._channel, theirs = socket.socketpair()
        self._process = subprocess.Popen(
            command,
            env=variables | {"FAIRSTEP_CHANNEL": str(theirs.fileno())},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            pass_fds=[theirs.fileno()],
            process_group=0,
        )
        theirs.close()

    def answer(self, request: bytes) -> bytes:
        self.signal(signal.SIGCONT)
        try:
            self._channel.sendall(request)
            reply = self._reply()
        except (ConnectionError, EOFError):
            return self._obituary()
        self.signal(signal.SIGSTOP)
        _, status = os.waitpid(self._process.pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            self._process.returncode = os.waitstatus_to_exitcode(status)
        return reply

    def signal(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def _reply(self) -> bytes:
        reply = b""
        while not reply.endswith(b"\n"):
            ready, _, _ = select.select([self._channel, sys.stdin], [], [], _LOOK_FOR_DEATH_S)
            if self._channel in ready:
                chunk = self._channel.recv(1 << 20)
                if not chunk:
                    raise EOFError
                reply += chunk
            elif ready:
                raise SystemExit  # Nobody is waiting for the answer any more.
            elif self._process.poll() is not None:
                raise EOFError  # A child of the dead worker still holds the channel open.
        return reply

    def _obituary(self) -> bytes:
        try:
            status = self._process.wait(_LOOK_FOR_DEATH_S)
        except subprocess.TimeoutExpired:
            return _error("The worker closed its channel.")
        if status >= 0:
            return _error(f"The worker exited with status {status}.")
        hint = " The host may have run out of memory." if status == -signal.SIGKILL else ""
        return _error(f"The worker was killed by signal {-status} ({signal.strsignal(-status)}).{hint}")


def _error(message: str) -> bytes:
    return json.dumps({"error": message}).encode() + b"\n"


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    launch = sys.stdin.buffer.readline()
    if not launch:
        return
    worker = Worker(**json.loads(launch))
    try:
        for request in sys.stdin.buffer:
            sys.stdout.buffer.write(worker.answer(request))
            sys.stdout.buffer.flush()
    finally:
        worker.signal(signal.SIGKILL)


if __name__ == "__main__":
    main()
