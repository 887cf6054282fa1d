"""Fairstep replaces only files that it wrote. It knows them by what they hold, so a copied folder is known too."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from fairstep.errors import InputError
from fairstep.records.layout import ORIGIN, STATE
from fairstep.records.model import MANIFEST

Recogniser = Callable[[Path], bool]
ANOTHER_FOLDER = "choose another folder with --out"
_OPENING_BYTES = 2**16


def opens_with(pattern: str) -> Recogniser:
    """Git or an editor may have changed the line ends, and a spreadsheet may have added a byte order mark."""

    def recognise(path: Path) -> bool:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return bool(re.match(pattern, file.read(_OPENING_BYTES), re.DOTALL))

    return recognise


def check_replaceable(files: Mapping[Path, Recogniser], remedy: str | None = None) -> None:
    """Raises InputError if any of `files` is there and is not Fairstep's. A link is the user's, wherever it leads."""
    _check_folders(files, remedy)
    theirs = [
        str(path)
        for path, is_ours in files.items()
        if os.path.lexists(path) and (path.is_symlink() or not path.is_file() or not is_ours(path))
    ]
    if theirs:
        them = "it" if len(theirs) == 1 else "them"
        problem = f"{', '.join(theirs)}: Fairstep did not write {them}, and will not replace {them}"
        raise InputError(f"{problem}. Move {them}{_or(remedy)}.")


def check_run_folder(run: Path) -> None:
    """In a folder that is no run yet, a suite.yaml or a manifest is the user's."""
    if not (run / STATE).is_dir() and not any(run.glob("cases/*/attempt-*")):
        is_manifest = opens_with(r'.{0,200}"fairstep_version"')
        is_described = (run / MANIFEST).is_file() and is_manifest(run / MANIFEST)
        files = {
            MANIFEST: is_manifest,
            ORIGIN: opens_with(r'\{\s*"from_results"'),
            "suite.yaml": lambda _: is_described,
        }
        check_replaceable({run / name: is_ours for name, is_ours in files.items()}, ANOTHER_FOLDER)


def _check_folders(files: Iterable[Path], remedy: str | None) -> None:
    for folder in dict.fromkeys(folder for path in files for folder in path.parents):
        if os.path.lexists(folder) and not folder.is_dir():
            raise InputError(f"{folder}: cannot be written to, since it is a file. Move it{_or(remedy)}.")


def _or(remedy: str | None) -> str:
    return f", or {remedy}" if remedy else ""
