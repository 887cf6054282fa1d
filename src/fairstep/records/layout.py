"""Where things lie in a run's folder."""

import os
import re
from pathlib import Path

from fairstep.records.model import ATTEMPT, MANIFEST, UNFINISHED

ORIGIN = "origin.json"
STATE = ".state"
"""The folder of a run that is not needed for reading it."""
_OPENING_BYTES = 200
_REPORT = re.compile(r"report\.(html|pdf)|summary\.(json|csv|md)|figures|microbench|\.logs|fairstep-\w{4}-\d+-\w+")


def case_folder(run: Path, key: str) -> Path:
    return run / "cases" / key


def attempts(case: Path) -> list[Path]:
    """A case's attempt folders, oldest first."""
    found = [path for path in case.glob("attempt-*") if path.name.removeprefix("attempt-").isdecimal()]
    return sorted(found, key=_number)


def complete(case: Path) -> list[Path]:
    return [path for path in attempts(case) if (path / ATTEMPT).is_file()]


def newest_complete(case: Path) -> Path | None:
    return next(reversed(complete(case)), None)


def resumable(case: Path) -> Path | None:
    """The case's last attempt, if it was interrupted after a round had ended."""
    last = attempts(case)[-1:]
    return next((path for path in last if (path / UNFINISHED).is_file() and not (path / ATTEMPT).is_file()), None)


def new_attempt(case: Path) -> Path:
    """The number of one that has been deleted is not used again, since the manifest still has its checksums."""
    manifest = case.parent.parent / MANIFEST
    text = manifest.read_text("utf-8", errors="replace") if manifest.is_file() else ""
    listed = re.findall(rf"cases/{re.escape(case.name)}/attempt-(\d+)/", text)
    path = case / f"attempt-{max([0, *map(int, listed), *map(_number, attempts(case))]) + 1:03d}"
    path.mkdir(parents=True)
    return path


def is_key(name: str) -> bool:
    """Whether it can name a folder within a run."""
    return bool(re.fullmatch(r"[\w-]{1,200}", name, re.ASCII))


def is_output(entry: Path) -> bool:
    """Whether this entry of an output folder is Fairstep's: a part of the report, or a host's runs."""
    return bool(_REPORT.fullmatch(entry.name)) or any(
        any(entry.glob(f"*/{name}")) for name in (ORIGIN, "cases/*/attempt-*")
    )


def find_runs(folder: Path, broken_too: bool = False) -> list[Path]:
    """`folder` if it is a run, and otherwise the runs at any depth below it."""
    found, waiting = [], [folder]
    while waiting:
        path = waiting.pop()
        if not os.access(path, os.R_OK | os.X_OK):  # Such as lost+found.
            continue
        if ((path / MANIFEST).is_file() and (path / "cases").is_dir()) or (broken_too and _is_broken_run(path)):
            found.append(path)
        else:
            below = (p for p in path.iterdir() if not p.name.startswith(".") and not p.is_symlink() and p.is_dir())
            waiting += sorted(below, reverse=True)
    return found


def _is_broken_run(folder: Path) -> bool:
    """One that has lost its manifest or its cases. Other programs have a manifest.json too."""
    if (manifest := folder / MANIFEST).is_file() and os.access(manifest, os.R_OK):
        with manifest.open("rb") as file:
            return b'"fairstep_version"' in file.read(_OPENING_BYTES)
    return any(folder.glob(f"cases/*/attempt-*/{ATTEMPT}"))


def _number(attempt: Path) -> int:
    return int(attempt.name.removeprefix("attempt-"))
