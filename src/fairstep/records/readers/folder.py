"""A run's files, reached so that no name or link in it leads anywhere else."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from fairstep import limits
from fairstep.files import file_digest, is_clutter

UNREADABLE = (OSError, ValueError, OverflowError)
"""What reading a bad file may raise."""
_CHUNK_BYTES = 2**20


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()

    def read(self, name: str, checksum: str | None, damage: list[str]) -> bytes:
        """A file that does not match its checksum is still read, and adds a sentence to `damage`."""
        content = self._file(name, limits.RECORD_BYTES).read_bytes()
        if checksum is not None and hashlib.sha256(content).hexdigest() != checksum:
            self.verify(name, checksum, damage)
        return content

    def verify(self, name: str, checksum: str, damage: list[str]) -> None:
        path = self._file(name, limits.ATTEMPT_BYTES)
        if file_digest(path) != checksum and checksum not in _digests_by_line_end(path):
            damage.append(changed(name))

    def bytes_in(self, names: Iterable[str]) -> int:
        """What cannot be found counts as nothing here. Reading it says why."""
        total = 0
        for name in names:
            try:
                total += (self.path / name).stat().st_size
            except UNREADABLE:
                continue
        return total

    def _file(self, name: str, most_bytes: int) -> Path:
        try:
            path = (self.path / name).resolve()
        except RuntimeError:
            raise ValueError("it is a link to itself") from None
        if not path.is_relative_to(self.path):
            raise ValueError("it leads out of the run's folder")
        if not path.is_file():
            raise ValueError("it is missing")
        if (found := path.stat().st_size) > most_bytes:
            raise ValueError(f"it has {limits.size(found)}, which is over the limit of {limits.size(most_bytes)}")
        return path


def _digests_by_line_end(path: Path) -> list[str]:
    """With every line ended by LF, and by CRLF. git turns either into the other."""
    digests = {end: hashlib.sha256() for end in (b"\n", b"\r\n")}
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES) + file.readline():
            plain = chunk.replace(b"\r\n", b"\n")
            for end, digest in digests.items():
                digest.update(plain.replace(b"\n", end))
    return [digest.hexdigest() for digest in digests.values()]


def without_clutter(checksums: dict[str, str]) -> dict[str, str]:
    """Earlier versions took a checksum of whatever lay in the folder."""
    return {name: checksum for name, checksum in checksums.items() if not is_clutter(name.rpartition("/")[2])}


def changed(name: str) -> str:
    return f"{name} has changed since it was written."


def why(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return " ".join([*map(str, first["loc"]), first["msg"]])[:300]
    return str(error.strerror if isinstance(error, OSError) else error)[:300]
