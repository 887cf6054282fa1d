"""Runs as one zip file, for a host that lets only a few files leave."""

import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fairstep import limits
from fairstep.errors import InputError
from fairstep.files import files_under, writing
from fairstep.records import layout
from fairstep.records.model import ATTEMPT
from fairstep.records.ownership import ANOTHER_FOLDER, check_replaceable

ARCHIVE = "runs.zip"
_COMMENT = b"Fairstep runs"
_ENCRYPTED = 0x1
_opened: list[tempfile.TemporaryDirectory[str]] = []
"""Each is removed as Python exits, since a run's files are read for as long as it is in use."""


def write_archive(out: Path) -> None:
    """Of all the runs in `out`, without their working state. The old one stands until the new one is whole."""
    files = [
        path
        for run in layout.find_runs(out)
        for path in files_under(run)
        if not path.is_relative_to(run / layout.STATE)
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


def take_up_archive(out: Path) -> None:
    """Before measuring into `out`. Unpacks an archive that lies there alone, and refuses one that would be lost."""
    if not os.path.lexists(path := out / ARCHIVE):
        return
    with _reading(path) as archive:
        check_replaceable({path: lambda _: archive.comment == _COMMENT}, ANOTHER_FOLDER)
        seals = {entry.filename: entry.CRC for entry in archive.infolist() if entry.filename.endswith(f"/{ATTEMPT}")}
    if not layout.find_runs(out):
        extract_runs(path, out)
    elif lacking := [name for name, crc in seals.items() if not _has(out / name, crc)]:
        raise InputError(
            f"{path} holds results that {out} lacks, such as {Path(lacking[0]).parent}, and would be written over. "
            "To go on from it, put it alone into a new --out. Otherwise move it away."
        )


def _has(path: Path, crc: int) -> bool:
    return path.is_file() and zlib.crc32(path.read_bytes()) == crc


def opened_archive(path: Path) -> Path:
    """A temporary folder with its files."""
    _opened.append(folder := tempfile.TemporaryDirectory(prefix="fairstep-runs-"))
    extract_runs(path, Path(folder.name))
    return Path(folder.name)


def extract_runs(path: Path, folder: Path) -> None:
    """zipfile makes no links, lets no name lead out of `folder`, and writes no more than each entry declares."""
    with _reading(path) as archive:
        entries = archive.infolist()
        if len(entries) > limits.ARCHIVE_FILES:
            raise InputError(
                f"{path}: has {len(entries):,} files, which is over the limit of {limits.ARCHIVE_FILES:,}."
            )
        if (total := sum(entry.file_size for entry in entries)) > limits.ARCHIVE_BYTES:
            most = limits.size(limits.ARCHIVE_BYTES)
            raise InputError(f"{path}: holds {limits.size(total)}, which is over the limit of {most}.")
        if any(entry.flag_bits & _ENCRYPTED for entry in entries):
            raise InputError(f"{path}: is encrypted. Unpack it first.")
        for entry in entries:
            entry.filename = entry.filename.replace("\\", "/")  # As some tools for Windows write them.
        archive.extractall(folder, entries)


@contextmanager
def _reading(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotADirectoryError, IsADirectoryError) as error:
        raise InputError(
            f"{path}: cannot be read as a zip file: {error}. If it was cut short, copy it again. "
            "Unpack any other kind of archive first."
        ) from None
