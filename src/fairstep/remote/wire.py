"""Messages and files over a pair of pipes. A message is a line of JSON, and the files that it names follow it."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from fairstep.errors import FairstepError

GREETING = b"fairstep is listening\n"
"""It parts the messages from whatever a login script has printed."""
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Wire:
    """Raises ConnectionError once the other end has gone."""

    incoming: IO[bytes]
    outgoing: IO[bytes]

    def send(self, message: Mapping[str, Any], files: Mapping[str, Path] | None = None) -> None:
        files = files or {}
        self._line({**message, "files": len(files)})
        for name, path in files.items():
            with path.open("rb") as file:
                status = os.fstat(file.fileno())
                self._line({"name": name, "size": status.st_size, "executable": bool(status.st_mode & 0o100)})
                if _copy(file, self.outgoing, status.st_size):
                    raise FairstepError(f"{path} shrank while it was being sent.")
        self.outgoing.flush()

    def receive(self, folder: Path) -> dict[str, Any]:
        """Its files are put under `folder`, and no name can lead out of that."""
        message = self._next()
        for _ in range(message.pop("files")):
            header = self._next()
            name = PurePosixPath(header["name"])
            if name.is_absolute() or ".." in name.parts or not name.parts:
                raise FairstepError(f"The other machine sent a file named {header['name']!r}, which was refused.")
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            with path.open("xb") as file:
                if _copy(self.incoming, file, header["size"]):
                    raise ConnectionError
            if header["executable"]:
                path.chmod(path.stat().st_mode | 0o100)
        return message

    def await_greeting(self) -> None:
        if not any(line.endswith(GREETING) for line in self.incoming):
            raise ConnectionError

    def _line(self, message: Mapping[str, Any]) -> None:
        self.outgoing.write(json.dumps(message).encode() + b"\n")

    def _next(self) -> dict[str, Any]:
        if not (line := self.incoming.readline()).endswith(b"\n"):
            raise ConnectionError
        return dict(json.loads(line))


def _copy(original: IO[bytes], target: IO[bytes], size: int) -> int:
    """Returns how many bytes were missing."""
    while size and (chunk := original.read(min(size, _CHUNK))):
        target.write(chunk)
        size -= len(chunk)
    return size
