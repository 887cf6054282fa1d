"""What a run stores of another tool's log. It holds what that log says, and nothing that it does not."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, model_validator

from fairstep.records.blocks import Numbers, finite_or_nan
from fairstep.records.model import Record, Sealed
from fairstep.records.plausible import LARGEST, SMALLEST

STEPS = "steps.jsonl"
Positive = Annotated[float, Field(ge=SMALLEST, le=LARGEST)]
Timed = Literal["step", "call", "job", "share of a job"]


class Process(Record):
    """The times that one process logged. A line of steps.jsonl."""

    arm: str = ""
    seconds: list[Positive] = Field(min_length=1)
    items: list[Positive] | None = None
    """None is one for each time."""
    loss: list[float | None] | None = None
    warmup_s: list[float] = []
    evaluation_s: list[float] = []
    """These two are not counted."""

    @model_validator(mode="after")
    def _same_lengths(self) -> "Process":
        if any(len(series) != len(self.seconds) for series in (self.items, self.loss) if series is not None):
            raise ValueError("seconds, items and loss differ in length")
        return self

    @property
    def step_ns(self) -> Numbers:
        """Not rounded to whole nanoseconds, of which a call may take only a few."""
        return np.multiply(self.seconds, 1e9)

    @property
    def losses(self) -> Numbers:
        return finite_or_nan(np.array(self.loss or [], np.float64))


class LogOrigin(Record):
    """The log that one arm's times were read from."""

    file: str = ""
    sha256: str = ""
    format: str = ""
    timed: Timed
    """What each time is that of."""
    unit: str
    hardware: str | None = None
    note: str | None = None
    warmups: int = 0
    evaluations: int = 0
    """These two count the times that were left out."""


class Imported(Sealed):
    """It takes the place of an `Attempt`."""

    sources: dict[str, LogOrigin]
    """By arm."""
