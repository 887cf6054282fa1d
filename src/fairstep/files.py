"""Digests, safe names and atomic writes."""

import codecs
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from fairstep.errors import InputError

SHORT_DIGEST = 12
_MOST_LINKS = 200
_CLUTTER = {".ds_store", ".directory", "thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir"}


def digest_of(value: object) -> str:
    """The sha256 of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def short_digest(value: object) -> str:
    """For the name of a file."""
    return digest_of(value)[:SHORT_DIGEST]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_clutter(name: str) -> bool:
    """Whether a file of this name is one that a desktop, an archiver or a file server leaves beside others."""
    return name.startswith("._") or name.endswith(":Zone.Identifier") or name.lower() in _CLUTTER


def files_under(folder: Path) -> list[Path]:
    """Every file below `folder`, through links too, as a program that reads the folder would find them. No clutter."""
    found: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name != "__pycache__" and not is_clutter(name))
        found += filter(Path.is_file, (Path(parent, name) for name in names if not is_clutter(name)))
    return sorted(found)


def files_at(path: Path) -> list[Path]:
    """The files under `path` if it is a folder, and otherwise `path` itself."""
    return files_under(path) if path.is_dir() else [path]


def nearest_existing(path: Path) -> Path:
    return next(one for one in (path, *path.parents) if one.exists())


def tree_digests(folder: Path) -> dict[str, str]:
    """The sha256 of each file under `folder`, by relative path."""
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files_under(folder)}


def link_tree(original: Path, target: Path) -> None:
    """Make `original`'s files appear in `target`, in folders that can be written to, unless they are crowded."""
    for entry in os.scandir(original):
        path = target / entry.name
        if entry.is_dir(follow_symlinks=False) and len(list(islice(Path(entry).iterdir(), _MOST_LINKS))) < _MOST_LINKS:
            path.mkdir()
            link_tree(Path(entry), path)
        elif not (entry.name.endswith(".lock") and entry.is_file()):  # A library opens its locks for writing.
            path.symlink_to(entry)


def remove_tree(folder: Path) -> None:
    """Also the folders in it that may not be entered, such as an overlay leaves. No link is followed."""
    shutil.rmtree(folder, ignore_errors=True)
    for above, names, _ in os.walk(folder):
        for below in (below for name in names if not (below := Path(above, name)).is_symlink()):
            with suppress(OSError):
                below.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def slug(name: str) -> str:
    """A fragment of a file name that recalls `name`. Different names can share one."""
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40].lower() or "x"


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the whole new one, even if this process is killed or the power fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with writing(path), partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """An error from a write does not say which file it was, or so which disk is full."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def read_user_text(path: Path) -> str:
    """Read text as editors save it: UTF-8 or UTF-16, with any byte order mark and line ending."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw[: error.start].count(b"\n") + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
