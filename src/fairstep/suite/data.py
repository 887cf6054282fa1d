"""The user's files, as a suite names them: where they are, where their links lead, and their digests."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from fairstep.digests import data_digest
from fairstep.files import digest_of, files_at


def locate(folder: Path, name: str) -> Path:
    """A path as a suite in `folder` means it."""
    return (folder / _expanded(name)).resolve()


def as_named(folder: Path, name: str) -> Path:
    """The same, with no link followed."""
    return Path(os.path.normpath(folder / _expanded(name)))


def _expanded(name: str) -> str:
    return os.path.expanduser(name)  # noqa: PTH111  Path's would raise for a user who does not exist.


class Snapshot:
    """One look at the user's files, in which each folder is walked once. Only a new snapshot sees a later change."""

    def __init__(self) -> None:
        self.files = functools.cache(files_at)
        self.stamp = functools.cache(self._stamp)
        self.digest = functools.cache(self._digest)
        self._real_folders = functools.cache(self._folders_behind)

    def link_targets(self, data: Sequence[Path]) -> list[Path]:
        """The folders outside `data` that its links lead to. A container has to be given those too."""
        real = {folder for path in data if path.is_dir() for folder in self._real_folders(path)}
        real |= {path.resolve() for path in data if path.exists()}
        outside = {folder for folder in real if not any(folder.is_relative_to(path) for path in data)}
        return sorted(folder for folder in outside if outside.isdisjoint(folder.parents))

    def _folders_behind(self, folder: Path) -> set[Path]:
        return {file.resolve().parent for file in self.files(folder)}

    def _stamp(self, path: Path) -> str:
        """Of the files' sizes and times. It is cheaper than a digest, and also shows an edit that has been undone."""
        files = filter(Path.exists, self.files(path))
        return digest_of([(str(file), (status := file.stat()).st_size, status.st_mtime_ns) for file in files])

    def _digest(self, path: Path) -> str:
        self.stamp(path)  # First, so that an edit made while the files are read changes it.
        if path.is_dir():
            return digest_of({file.relative_to(path).as_posix(): data_digest(file) for file in self.files(path)})
        return data_digest(path) if path.exists() else "missing"
