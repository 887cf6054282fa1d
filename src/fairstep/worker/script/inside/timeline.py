"""Puts what a script does on a clock, and tells an evaluation or a checkpoint from the steps that it comes between."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from fairstep.protocol import ChoreName
from fairstep.worker.script.inside.clock import Clock
from fairstep.worker.script.inside.step import Mark, Step

SAVING = "saving"
"""The aside of a step that writes a checkpoint."""
_USUAL_GROWTH = 2


@dataclass
class _Break:
    began_ns: int
    usual_ns: int
    """What the step would have done in that time anyway, such as loading its batch."""
    has_evaluated: bool = False
    saving_ns: int = 0
    loader_began_ns: int | None = None
    """Since its last aside. If training comes next, that was the start of an epoch."""


class Timeline:
    def __init__(self) -> None:
        self.clock = Clock()
        self.step = Step(marks=[Mark("other", self.clock.now_ns(), 0)])
        self.began_s = 0.0
        """When the first step did, by `time.monotonic`."""
        self.wait: Callable[[], None] | None = None
        """For the device, if there is one."""
        self.is_split = False
        """Then each mark waits for the device, and also reads how long the main thread has run."""
        self._last: Step | None = None
        self._unbroken: list[Mark] = []
        """The marks of the last step that had no break."""
        self._break: _Break | None = None
        self._most: Counter[object] = Counter()
        """How often each aside has come in a step that had no break, apart from the first."""

    @property
    def part(self) -> str:
        return self.step.marks[-1].part

    @property
    def is_in_a_break(self) -> bool:
        return self._break is not None

    @property
    def has_begun(self) -> bool:
        return self.clock.thread is not None

    @property
    def is_on_its_thread(self) -> bool:
        return self.clock.thread in (None, threading.get_ident())

    def begin(self) -> None:
        """All that came before is start-up."""
        if not self.has_begun:
            self.clock.thread, self.began_s = threading.get_ident(), time.monotonic()
            self.step.marks.clear()
            self.mark("other")

    def mark_again(self, step: Step) -> None:
        """Moves the end of a step to when its device has finished it."""
        assert self.wait
        self.clock.count(self.wait)
        step.marks[-1] = step.marks[-1]._replace(at_ns=self.clock.now_ns())

    def mark(self, part: str) -> None:
        if self.wait and (self.is_split or self._break):
            self.clock.count(self.wait)
        now_ns = self.clock.now_ns()
        if self._break:
            self._end_break(self._break, now_ns)
        self.step.marks.append(Mark(part, now_ns, time.thread_time_ns() if self.is_split else 0))

    def is_usual(self, aside: object) -> bool:
        """Notes it too. What the last step did about as often belongs to the step. Else a break begins or goes on."""
        self.step.asides[aside] += 1
        if self._last is None or not self.step.marks:
            return True
        before = self._last.asides[aside] and max(self._last.asides[aside], self._most[aside])
        if self.step.asides[aside] <= _USUAL_GROWTH * before:
            return True
        self._break = self._break or self._new_break()
        self._break.has_evaluated |= aside != SAVING
        self._break.loader_began_ns = None
        return False

    def loader_begins(self) -> None:
        if self._break and self.is_on_its_thread:
            if self.wait:
                self.clock.count(self.wait)
            self._break.loader_began_ns = self.clock.now_ns()

    def has_saved(self, spent_ns: int) -> None:
        if self._break:
            self._break.saving_ns += spent_ns

    def end_step(self) -> Step:
        self.mark("other")
        is_first, ended, self._last = self._last is None, self.step, self.step
        if not ended.chores_ns:
            self._unbroken = ended.marks
            self._most |= Counter() if is_first else ended.asides
        self.step = Step()
        return ended

    def _new_break(self) -> _Break:
        if self.wait:  # The steps before may still be running there.
            self.clock.count(self.wait)
            return _Break(self.clock.now_ns(), 0)
        place = len(self.step.marks) - 1
        usual = self._unbroken[place : place + 2]
        return _Break(self.step.marks[-1].at_ns, usual[1].at_ns - usual[0].at_ns if len(usual) == 2 else 0)

    def _end_break(self, ended: _Break, now_ns: int) -> None:
        self._break, chores_ns = None, self.step.chores_ns
        total_ns = max((ended.loader_began_ns or now_ns - ended.usual_ns) - ended.began_ns, ended.saving_ns)
        saving_ns = ended.saving_ns if ended.has_evaluated else total_ns
        spent: dict[ChoreName, int] = {"evaluation": total_ns - saving_ns, "checkpoint": saving_ns}
        for name in (name for name in spent if spent[name] > 0):
            chores_ns[name] = chores_ns.get(name, 0) + spent[name]
