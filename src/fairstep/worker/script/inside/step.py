"""What has been seen of one step of a script."""

from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from fairstep.protocol import ChoreName


class Mark(NamedTuple):
    part: str
    """The part of the step that begins here."""
    at_ns: int
    ran_ns: int
    """The main thread's own time so far, where that is read."""


class Batch(NamedTuple):
    """The first call with gradients after a backward pass or an update."""

    model: int
    rows: int | None
    inputs: Any
    """Kept only while steps are inspected."""


@dataclass
class Step:
    marks: list[Mark] = field(default_factory=list)
    batches: list[Batch] = field(default_factory=list)
    losses: list[Any] = field(default_factory=list)
    backward_passes: int = 0
    asides: Counter[object] = field(default_factory=Counter)
    """How often it called each module without gradients, and how often it saved."""
    chores_ns: dict[ChoreName, int] = field(default_factory=dict)
    """The time of those asides that the step before did not have."""
    ran_compiled: bool = False
    has_repeated: bool = False
    """Whether its optimizer ran the model several times."""
    rows: int | None = None

    @property
    def ns(self) -> int:
        return self.marks[-1].at_ns - self.marks[0].at_ns

    def parts_ns(self, with_waiting: bool) -> Counter[str]:
        """With waiting, the time in which the main thread stood idle is a part of its own, once the batch has come."""
        parts: Counter[str] = Counter()
        is_computing = False
        for mark, following in pairwise(self.marks):
            is_computing |= mark.part not in ("other", "data")
            spent_ns = following.at_ns - mark.at_ns
            if with_waiting and is_computing and mark.part != "data":
                idle_ns = max(0, spent_ns - (following.ran_ns - mark.ran_ns))
                parts["waiting"] += idle_ns
                spent_ns -= idle_ns
            parts[mark.part] += spent_ns
        del parts["other"]
        return parts


_Result = TypeVar("_Result")
Stepping = Generator[None, Step, _Result]
"""Work that needs steps. At each `yield` the script makes one more, which is then sent in."""
