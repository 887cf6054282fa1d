"""The candidates of a search: it runs their heats, and keeps what became of each."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fairstep.hosts.cgroups import room_bytes
from fairstep.measure import pacing
from fairstep.measure.experiment import Experiment, Placed
from fairstep.measure.search.checking import LossCheck, loses_its_loss
from fairstep.measure.search.heats import USUAL_TURNS, Heat
from fairstep.measure.workers.errors import AgainError, HungError, OutOfMemoryError, SkippedError, WorkerError
from fairstep.records.model import Arm, Places, Searched, Tried, Tuned
from fairstep.records.trial import Trial
from fairstep.stats.racing.race import reference_for
from fairstep.stats.racing.ranking import Ranking, readings_of
from fairstep.suite.searches.settings import with_settings

_MOST_TOGETHER = 8
_MEMORY_MARGIN, _PARENT_BYTES = 1.3, 2**28
_LONGEST_STEP = 1 / 30
"""Of the budget. A value is not doubled again once its step takes longer."""


class Field:
    def __init__(self, experiment: Experiment, arm: Arm) -> None:
        """It goes on from the experiment's `searched` and `raced`, if an interrupted attempt has left any."""
        assert arm.tune
        self._experiment, self._arm, self._axes = experiment, arm, arm.tune.axes
        self._check, self._checked = LossCheck(experiment), set[Places]()
        earlier = experiment.searched
        self.tried = {one.places: one for one in earlier.tried} if earlier else {}
        self._apart = list(earlier.apart) if earlier else []
        self.opening_s = 0.0
        """What the last heat that compiled nothing spent on starting each candidate."""
        self.errors: dict[Places, WorkerError] = {}

    def record(self, chosen: Places, left_out: Sequence[str] = ()) -> Searched:
        return Searched(tried=list(self.tried.values()), chosen=chosen, left_out=list(left_out), apart=self._apart)

    def ranking(self) -> Ranking:
        return Ranking(readings_of(self._experiment.raced, self._apart))

    def arm_at(self, places: Places) -> Arm:
        name = self.tried[places].name if places in self.tried else f"{self._arm.name} #{len(self.tried) + 1}"
        tuned = Tuned(arm=self._arm.name, role="tried", places=places)
        return with_settings(self._arm, self._experiment.context.task.params, name, tuned)

    def trials_of(self, places: Places) -> list[Trial]:
        """Those that ran to their end."""
        name = self.tried[places].name if places in self.tried else None
        return [trial for trial in self._experiment.raced if trial.opened.arm == name and trial.finished]

    def step_s(self, places: Places) -> float:
        trials = self.trials_of(places)
        return pacing.recent_step_s(trials[-1]) if trials else 0.0

    def seats(self, leader: Places | None) -> int:
        """How many fit in memory together, if all are like the leader."""
        trials = self.trials_of(leader) if leader is not None else []
        if not trials or not (closed := trials[-1].closed) or not (ready := trials[-1].ready):
            return _MOST_TOGETHER
        fits = room_bytes() / (_MEMORY_MARGIN * (closed.peak_memory_bytes or 0) + _PARENT_BYTES)
        if ready.device and closed.device_peak_bytes:
            fits = min(fits, ready.device.memory_bytes / (_MEMORY_MARGIN * closed.device_peak_bytes))
        return min(_MOST_TOGETHER, math.floor(fits))

    def race(
        self, entered: Sequence[Places], each_s: float, deadline_s: float, patience_s: float | None = None
    ) -> None:
        """Those that ran out of memory beside the others then run by themselves, after the first of the rest."""
        experiment = self._experiment
        is_new = any(places not in self.tried and any(reference_for(places, self._axes)) for places in entered)
        is_apart = experiment.whole_trials or self.seats(entered[0]) < 2
        placed = {places: one for places in entered if (one := self._place(places))}
        usual, is_apart = experiment.context, is_apart or any(self.tried[places].needs_room for places in placed)
        experiment.context = replace(usual, patience_s=patience_s or usual.patience_s)
        crowded = self._heat(placed, is_apart, is_new, each_s, deadline_s)
        if crowded:
            rest = [places for places in placed if places not in crowded and self.tried[places].fate == "ran"]
            self._heat({places: placed[places] for places in (*rest[:1], *crowded)}, True, True, each_s, deadline_s)
        experiment.context = usual
        self._judge()

    def _place(self, places: Places) -> Placed | None:
        experiment, arm = self._experiment, self.arm_at(places)
        self.tried.setdefault(places, Tried(name=arm.name, places=places))
        if known := experiment.learned(next(iter(self.tried.values())).name).length:
            experiment.learn(arm.name, length=experiment.learned(arm.name).length or known)
        try:
            return Placed(arm, experiment.context.place(arm))
        except SkippedError as error:
            self._fail(places, error)
        return None

    def _heat(
        self, placed: dict[Places, Placed], is_apart: bool, alone: bool, each_s: float, deadline_s: float
    ) -> list[Places]:
        """Returns those that ran out of memory beside others."""
        experiment, crowded = self._experiment, []
        if not placed:
            return []
        experiment.rounds += 1
        self._apart += [experiment.rounds] * is_apart
        for group in [{places: one} for places, one in placed.items()] if is_apart else [placed]:
            began_s = experiment.context.clock()
            experiment.parents.provide(placement for _, placement in group.values())
            importing_s = experiment.context.clock() - began_s
            heat = self._run(list(group.values()), alone, each_s, deadline_s)
            if not heat.failures and not any(arm.compiles for arm, _ in group.values()):
                self.opening_s = (importing_s + heat.opening_s) / len(group)
            experiment.raced += (trial.log for trial in heat.started)
            experiment.samples += heat.samples
            for places, (arm, _) in group.items():
                if isinstance(error := heat.failures.get(arm.name), OutOfMemoryError) and len(group) > 1:
                    self._note(places, needs_room=True)
                    crowded.append(places)
                elif error:
                    self._fail(places, error)
        return crowded

    def _run(self, arms: list[Placed], alone: bool, each_s: float, deadline_s: float) -> Heat:
        """A script that ends in the middle of it is started again, now that its length is known."""
        while True:
            try:
                with Heat(self._experiment, self._experiment.rounds, arms) as heat:
                    heat.race(alone, each_s, deadline_s)
            except AgainError:
                continue
            return heat

    def _judge(self) -> None:
        for places in [places for places, one in self.tried.items() if one.fate == "ran" and self.trials_of(places)]:
            if objection := self._objection(places):
                self._note(places, fate="other_losses", reason=objection)
            elif self._is_doubled(places) and self.step_s(places) > _LONGEST_STEP * self._experiment.budget_s:
                reason = f"Its step takes {self.step_s(places):.3g} s, which is too long for this budget."
                self._note(places, fate="too_slow", reason=reason)

    def _objection(self, places: Places) -> str | None:
        """To its losses. They are checked once its reference has run, and some repeat has shown what chance does."""
        reference, own = reference_for(places, self._axes), self.trials_of(places)[0]
        if any(places) and loses_its_loss(own):
            return "Its loss became NaN or infinite."
        repeated = [trials for one in (reference, (0,) * len(places), places) if len(trials := self.trials_of(one)) > 1]
        if places == reference or places in self._checked or not (repeated and self.trials_of(reference)):
            return None
        self._checked.add(places)
        ours, theirs = (
            Placed(arm, self._experiment.context.place(arm)) for arm in map(self.arm_at, (places, reference))
        )
        return self._check.objection(ours, own, theirs, self.trials_of(reference)[0], repeated[0])

    def _is_doubled(self, places: Places) -> bool:
        return any(place >= (axis.doubles_from or math.inf) for axis, place in zip(self._axes, places, strict=True))

    def _fail(self, places: Places, error: WorkerError) -> None:
        """One that has run before gets a second chance. The start gets any number, since all else is judged by it."""
        is_forgiven = bool(self.trials_of(places)) and not (any(places) and places in self.errors)
        fates = {OutOfMemoryError: "out_of_memory", SkippedError: "unsupported", HungError: "too_slow"}
        self.errors[places] = error
        reason = "It gave no answer in the time that the search had for it." if isinstance(error, HungError) else error
        if not is_forgiven:
            self._note(places, fate=fates.get(type(error), "crashed"), reason=str(reason))

    def _note(self, places: Places, **news: Any) -> None:
        self.tried[places] = self.tried[places].model_copy(update=news)

    def seat_s(self, leader: Places | None, each_s: float) -> float:
        """About what one more candidate adds to a heat."""
        block_s = max(pacing.least_block_s([self._arm.device]), 0.0 if leader is None else self.step_s(leader))
        return self.opening_s + max(each_s, USUAL_TURNS * block_s)
