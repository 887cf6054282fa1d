"""Remembers which attempts an `--again` is to replace, so that the same command resumes one that was interrupted."""

import json
from collections.abc import Mapping
from pathlib import Path

from fairstep.files import write_atomically


def unfinished(run: Path) -> dict[str, str | None]:
    """By case, the attempt that was its newest when the `--again` began."""
    try:
        return dict(json.loads(_note(run).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def begin(run: Path, superseded: Mapping[str, str | None]) -> None:
    write_atomically(_note(run), json.dumps(superseded))


def finish(run: Path) -> None:
    _note(run).unlink(missing_ok=True)


def _note(run: Path) -> Path:
    return run / ".state" / "again.json"
