"""A throwaway copy of the folder in which a script starts. What is large or far down is linked, and not copied."""

import contextlib
import os
import shutil
from collections import deque
from itertools import islice
from pathlib import Path

LARGEST_COPIED_BYTES = 2**22
_MOST_ENTRIES, _MOST_BYTES = 2000, 2**26


def copy_folder(folder: Path, root: Path) -> Path:
    """The copy repeats the folder's whole path below `root`, with links on the way, so that `../data` still holds."""

    def copy_of(path: Path) -> Path:
        return root / path.relative_to("/")

    copy_of(folder).mkdir(parents=True)
    for above in folder.parents:
        for entry in _entries(above, _MOST_ENTRIES) or []:
            if not folder.is_relative_to(entry):
                copy_of(entry).symlink_to(entry)
    waiting, copied_bytes = deque(sorted(folder.iterdir())), 0
    room = _MOST_ENTRIES - len(waiting)
    while waiting:
        copy = copy_of(entry := waiting.popleft())
        is_plain = not entry.is_symlink() and os.access(entry, os.R_OK) and not root.is_relative_to(entry)
        if is_plain and _may_be_written_to(entry) and (entries := _entries(entry, room)) is not None:
            copy.mkdir()
            waiting += entries
            room -= len(entries)
        elif is_plain and entry.is_file() and _fits(size := entry.stat().st_size, copied_bytes):
            shutil.copy2(entry, copy)
            copied_bytes += size
        else:
            copy.symlink_to(entry)
    return copy_of(folder)


def _may_be_written_to(path: Path) -> bool:
    """A repository's history and a virtual environment are folders that training only reads."""
    return path.is_dir() and path.name != ".git" and not any(map(os.path.lexists, _marks_of_a_python(path)))


def _marks_of_a_python(folder: Path) -> list[Path]:
    return [folder / "pyvenv.cfg", folder / "conda-meta"]


def _fits(size: int, copied_bytes: int) -> bool:
    return size <= LARGEST_COPIED_BYTES and copied_bytes + size <= _MOST_BYTES


def _entries(folder: Path, most: int) -> list[Path] | None:
    """None if there are more, or they cannot be listed."""
    with contextlib.suppress(OSError), os.scandir(folder) as listed:
        if len(entries := [Path(entry) for entry in islice(listed, max(0, most) + 1)]) <= most:
            return sorted(entries)
    return None
