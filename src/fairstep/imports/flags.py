"""What the user can say of a log, and the refusal that asks for it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Flags:
    pattern: str | None = None
    time: str | None = None
    unit: str | None = None
    step: str | None = None
    arm: tuple[str, ...] = ()
    """An empty name, here or in `step`, says that there is no such column."""
    cumulative: bool | None = None
    interval: bool = False

    def arguments(self) -> list[str]:
        named = [("pattern", self.pattern), ("time", self.time), ("unit", self.unit), ("step", self.step)]
        arguments = []
        for name, value in [*named, *(("arm", arm) for arm in self.arm)]:
            if value is not None:
                arguments += [f"--{name}={value}"] if value.startswith("-") else [f"--{name}", value]
        if self.cumulative is not None:
            arguments.append("--cumulative" if self.cumulative else "--no-cumulative")
        if self.interval:
            arguments.append("--interval")
        return arguments


NO_FLAGS = Flags()


@dataclass(frozen=True)
class Choice:
    condition: str
    """It completes a sentence that begins with "If"."""
    flags: dict[str, Any]


class Unclear(ValueError):
    """A log could be read in several ways. The likeliest choice comes first."""

    def __init__(self, cause: str, *choices: Choice) -> None:
        super().__init__(cause)
        self.choices = choices
        self.columns: list[str] = []


def quoted(text: str) -> str:
    """A log's own text, made safe for a terminal."""
    return "'" + "".join(letter if letter.isprintable() else " " for letter in text[:80]) + "'"
