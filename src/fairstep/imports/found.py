"""What a format's reader returns, and what several of them share."""

import json
import math
from dataclasses import dataclass
from typing import Any

from fairstep.records.imported import Process, Source


@dataclass(frozen=True)
class Found:
    workload: str
    source: Source
    processes: list[Process]
    arm: str | None = None
    """None names it after its file."""


def json_object(text: str) -> dict[str, Any]:
    """Empty for anything else."""
    if not text.lstrip().startswith("{"):
        return {}
    try:
        return dict(json.loads(text))
    except (json.JSONDecodeError, RecursionError):
        return {}


def finite(text: str) -> float | None:
    return value if math.isfinite(value := float(text)) else None
