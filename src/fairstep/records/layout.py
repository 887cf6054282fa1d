"""Where things lie in a run's folder."""

import os
import re
from pathlib import Path

from fairstep.records.model import ATTEMPT, MANIFEST


def case_folder(run: Path, key: str) -> Path:
    return run / "cases" / key


def attempts(case: Path) -> list[Path]:
    """A case's attempt folders, oldest first."""
    found = [path for path in case.glob("attempt-*") if path.name.removeprefix("attempt-").isdecimal()]
    return sorted(found, key=_number)


def newest_complete(case: Path) -> Path | None:
    return next((path for path in reversed(attempts(case)) if (path / ATTEMPT).is_file()), None)


def new_attempt(case: Path) -> Path:
    """The number of one that has been deleted is not used again, since the manifest still has its checksums."""
    manifest = case.parent.parent / MANIFEST
    listed = re.findall(
        rf"cases/{re.escape(case.name)}/attempt-(\d+)/", manifest.read_text("utf-8") if manifest.is_file() else ""
    )
    path = case / f"attempt-{max([0, *map(int, listed), *map(_number, attempts(case))]) + 1:03d}"
    path.mkdir(parents=True)
    return path


def find_runs(folder: Path) -> list[Path]:
    """`folder` if it is a run, and otherwise the runs at any depth below it."""
    if not os.access(folder, os.R_OK | os.X_OK):  # Such as lost+found.
        return []
    if (folder / MANIFEST).is_file() and (folder / "cases").is_dir():
        return [folder]
    below = (p for p in folder.iterdir() if p.is_dir() and not p.is_symlink() and not p.name.startswith("."))
    return [run for child in sorted(below) for run in find_runs(child)]


def _number(attempt: Path) -> int:
    return int(attempt.name.removeprefix("attempt-"))
