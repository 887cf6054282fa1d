"""How the worker and a script's processes find each other: through files in the trial's home."""

import contextlib
import json
import os
import socket
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ORDERS = "FAIRSTEP_SCRIPT"
"""The variable that holds the `Orders`."""
STEPS, FAILURE, TRAINING, LENT = "steps", "failure", "training", "lent"
"""How many steps were made; the first exception that ended a process; a sign that training has begun; some modules."""
ARRIVED, HOOKED = "arrived-", "hooked-"
"""Before the id of each Python that has loaded Fairstep's hook, and of each that has then imported torch."""
PRINTED = "printed"
"""For each step, the size of the script's output at its end, in eight bytes."""
QUEUE = "starting.lock"
"""Beside the homes of all trials."""
_SOCKET = "ranks"


@dataclass(frozen=True, kw_only=True)
class Orders:
    home: str
    seed: int
    step: list[str] | None
    """The file and the function whose calls mark the steps."""
    is_check: bool
    """Then nothing is compiled."""
    inspected: bool
    copy: str | None
    """The root of the copy in which the script runs, if it is not in overlays."""
    output: str | None = None
    """The file that its output goes to, if that is to be read."""
    fused: bool = False
    channels_last: bool = False
    compiles: bool = False
    preloaded: str | None = None


class Link:
    """Lines of JSON."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._lines = connection.makefile("rb")

    def send(self, line: str) -> None:
        self.connection.sendall(line.encode() + b"\n")

    def reply(self, value: object) -> None:
        self.send(json.dumps(value or {}, default=vars))

    def receive(self) -> bytes:
        """Empty once the other end has gone."""
        try:
            return self._lines.readline()
        except ConnectionError:
            return b""

    def close(self) -> None:
        self._lines.close()
        self.connection.close()


def listen(home: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    with _address(home) as address:
        listener.bind(address)
    listener.listen(socket.SOMAXCONN)
    return listener


def connect(home: Path) -> Link:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(None)  # A script may have set a default.
    with _address(home) as address:
        connection.connect(address)
    return Link(connection)


def read_note(home: Path, name: str) -> Any:
    """None if there is none."""
    with contextlib.suppress(OSError, ValueError):
        return json.loads((home / name).read_bytes())
    return None


@contextlib.contextmanager
def _address(home: Path) -> Iterator[str]:
    """A socket's path is limited to about 100 bytes."""
    folder = os.open(home, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{_SOCKET}" if sys.platform == "linux" else str(home / _SOCKET)
    finally:
        os.close(folder)
