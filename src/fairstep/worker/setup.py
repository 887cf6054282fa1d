"""How an arm runs its workload, and the way to say that it cannot."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Setup:
    device: str = "cpu"
    dtype: str = "fp32"
    mode: str = "eager"
    task: str = "train"
    data_on_device: bool | None = None
    """None puts it there if it fits."""
    cache: str | None = None
    """Where compiled code is kept. It is empty for an arm's first trial, and shared by its later ones."""
    inspected: bool = False
    """Whether it will be asked to `inspect`, which needs a note of its weights as they begin."""
    rounded_as: str | None = None
    """A dtype whose rounding errors are added, in the parity check."""
    replayed: bool = False
    """Whether its steps will be counted, by `replay`, and not timed."""
    command: list[str] | None = None


class UnsupportedError(Exception):
    """This host or environment cannot run the arm. It is skipped with this reason, and has not failed."""
