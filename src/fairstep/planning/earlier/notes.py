"""The small files in which an invocation leaves something for its jobs, or for the next invocation."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from fairstep.files import write_atomically
from fairstep.records.layout import STATE
from fairstep.records.model import Record

_Record = TypeVar("_Record", bound=Record)


@dataclass(frozen=True)
class Note:
    """A JSON object with a value for each case."""

    name: str

    def read(self, run: Path) -> dict[str, Any]:
        try:
            return dict(json.loads((run / STATE / self.name).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def write(self, run: Path, by_case: Mapping[str, object]) -> None:
        write_atomically(run / STATE / self.name, json.dumps(by_case))

    def remove(self, run: Path) -> None:
        (run / STATE / self.name).unlink(missing_ok=True)


UNFINISHED_AGAIN = Note("again.json")
"""The attempts that an `--again` is to replace, so that the same command resumes one that was interrupted."""
CHOSEN_CASES = Note("cases.json")
"""This invocation's keys, for its jobs. A cluster's node may see other files than its login node does."""
REHEARSED_STEPS = Note("steps.json")
"""The seconds that a step of each arm is expected to take."""


def read_if_valid(kind: type[_Record], file: Path) -> _Record | None:
    """Planning passes over a file that is missing or damaged. The audit reports it."""
    try:
        return kind.model_validate_json(file.read_bytes())
    except (OSError, ValueError):
        return None
