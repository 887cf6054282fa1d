"""Runs as one zip file, for a host that lets only a few files leave."""

import os
import tempfile
import zipfile
import zlib
from pathlib import Path

from fairstep import limits
from fairstep.errors import InputError
from fairstep.files import files_under, writing
from fairstep.records import layout
from fairstep.records.ownership import ANOTHER_FOLDER, check_replaceable

ARCHIVE = "runs.zip"
_COMMENT = b"Fairstep runs"
_opened: list[tempfile.TemporaryDirectory[str]] = []
"""Each is removed as Python exits, since a run's files are read for as long as it is in use."""


def write_archive(out: Path) -> None:
    """Of all the runs in `out`, without their working state. The old one stands until the new one is whole."""
    files = [
        path for run in layout.find_runs(out) for path in files_under(run) if not path.is_relative_to(run / ".state")
    ]
    if not files:
        return
    partial = out / f".{ARCHIVE}.partial"
    with writing(out / ARCHIVE), partial.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.comment = _COMMENT
            for path in files:
                archive.write(path, path.relative_to(out))
        file.flush()
        os.fsync(file.fileno())
    partial.replace(out / ARCHIVE)


def check_archive_is_ours(path: Path) -> None:
    def is_ours(path: Path) -> bool:
        if not zipfile.is_zipfile(path):
            return False
        with zipfile.ZipFile(path) as archive:
            return archive.comment == _COMMENT

    check_replaceable({path: is_ours}, ANOTHER_FOLDER)


def opened_archive(path: Path) -> Path:
    """A temporary folder with its files."""
    _opened.append(folder := tempfile.TemporaryDirectory(prefix="fairstep-runs-"))
    extract_runs(path, Path(folder.name))
    return Path(folder.name)


def extract_runs(path: Path, folder: Path) -> None:
    """zipfile makes no links, lets no name lead out of `folder`, and writes no more than each entry declares."""
    try:
        with zipfile.ZipFile(path) as archive:
            if (count := len(archive.infolist())) > limits.ARCHIVE_FILES:
                raise InputError(f"{path}: has {count:,} files, which is over the limit of {limits.ARCHIVE_FILES:,}.")
            if (total := sum(entry.file_size for entry in archive.infolist())) > limits.ARCHIVE_BYTES:
                most = limits.size(limits.ARCHIVE_BYTES)
                raise InputError(f"{path}: holds {limits.size(total)}, which is over the limit of {most}.")
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotADirectoryError, IsADirectoryError) as error:
        raise InputError(
            f"{path}: is no folder, and cannot be read as a zip file: {error}. If it was cut short, copy it again. "
            "Unpack any other kind of archive first."
        ) from None
