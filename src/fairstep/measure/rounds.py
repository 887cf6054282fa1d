"""One round: a fresh trial of each arm, of which only one is ever running."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import TracebackType
from typing import Self

from fairstep.hosts.telemetry import Telemetry, allowed_cpus
from fairstep.measure import own_loops, pacing
from fairstep.measure.experiment import INTERRUPTED, Experiment, Placed
from fairstep.measure.spec import TrialSpec
from fairstep.measure.trial import LiveTrial
from fairstep.measure.workers.errors import (
    CrowdedError,
    EndedError,
    OutOfMemoryError,
    RepeatError,
    SkippedError,
    WorkerError,
)
from fairstep.protocol import ChoreName
from fairstep.records.model import TELEMETRY, Arm, Phase, Role, Sample
from fairstep.stats.busy.clean_turns import HIT_FROM
from fairstep.stats.counted import TRACED
from fairstep.stats.warmup import Trace, Warmup

_OFTEN, _REMEMBERED_TURNS = 0.3, 20
_Parts = list[tuple[Phase, int]]


class Round:
    """A trial that fails leaves the round, and the others go on. Leaving the `with` block ends them all."""

    def __init__(self, experiment: Experiment, number: int, arms: Sequence[Placed] | None = None) -> None:
        """As whole trials, each arm has one of these to itself."""
        self.arms = experiment.arms if arms is None else arms
        self.trials: list[LiveTrial] = []
        self.failures: dict[str, WorkerError] = {}
        self.samples: list[Sample] = []
        self.closing_s = 0.0
        self._experiment, self._number = experiment, number
        self._context, self._order, self._free = experiment.context, experiment.order, experiment.free_batches
        self._is_first, self._may_be_crowded = number == 1, number <= 1
        self._turns = 0
        self._is_spent = False
        """Whether a script has too few steps left for another turn."""
        self._telemetry: Telemetry | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: type[BaseException] | None, error: BaseException | None, __: TracebackType | None) -> None:
        reason = str(error) if isinstance(error, RepeatError) else INTERRUPTED
        began_s = self._context.clock()
        for trial in self.trials:
            trial.close(reason if error else None)
        self.closing_s = self._context.clock() - began_s

    @property
    def compiling_s(self) -> float:
        return sum(trial.compiling_s for trial in self.trials)

    def start(self, role: Role, alone: bool, inspected: bool) -> None:
        """Arms start together to save time, or `alone`, one after the other, when start-up is being timed."""
        for arm, placement in sorted(self._order.sample(self.arms, len(self.arms)), key=lambda one: _waits(one.arm)):
            if role == "check" and arm.shows_a_worth:
                continue
            spec = TrialSpec(arm, placement, role, self._number, alone=alone, inspected=inspected)
            self.trials.append(self._experiment.launch(spec))
            if alone:
                self._await(self.trials[-1])
        if not alone:
            for trial in list(self.trials):
                self._await(trial)

    def run_all(self, phase: Phase, steps: int) -> None:
        for trial in self._shuffled():
            with self._guarded(trial):
                trial.run((phase, steps))

    def open(self) -> None:
        """The first step, and enough more to plan turns by. A longer slow start is cut from the turns afterwards."""
        self.run_all("first", 1)
        for trial in self._shuffled():
            with self._guarded(trial):
                if self._is_first and trial.capabilities.own_loop:
                    own_loops.watch_early(self._experiment, trial)
                most = self._most_steps(trial)
                while (left_s := pacing.LEAST_WARMUP_S - trial.log.seconds("warmup")) > 0 and trial.steps <= most:
                    steps = min(most, pacing.steps_in(max(left_s, 0.02), pacing.recent_step_s(trial.log)))
                    # A command's times may be in the wrong unit, which must show before it is asked for hours of steps.
                    if not trial.capabilities.trusted:
                        steps = min(steps, 4 * len(trial.log.step_ns()))
                    trial.run(("warmup", steps))
                if trial.log.blocks[-1].helpers and trial.arm.name not in self._free:
                    self._split(trial, "warmup")

    def heat_devices(self, seconds: float) -> None:
        """Once for each accelerator, just before the turns."""
        for trial in {trial.arm.device: trial for trial in self.trials if trial.arm.device != "cpu"}.values():
            with self._guarded(trial):
                trial.heat_device(seconds)

    def turns_until_warm(self, needed: Mapping[str, Warmup]) -> None:
        def cold(trial: LiveTrial) -> bool:
            warmup = needed[trial.arm.name]
            return trial.traced_steps < warmup.steps or trial.traced_s < warmup.seconds

        while any(map(cold, self.trials)) and not self._is_spent:
            self._turn("timed")

    def turns_for(self, seconds: float) -> None:
        """Of each arm's own steps. The slowest arm sets the length, since a fast one's blocks may be capped."""
        while self._is_wanted() and max(trial.traced_s + trial.breaks_s for trial in self.trials) < seconds:
            self._turn("timed")

    def turns_until_known(self, deadline_s: float) -> None:
        """While an arm is still speeding up, or has run too few steps to show a periodic cost."""

        def unknown(trial: LiveTrial) -> bool:
            steps = trial.log.step_ns("first", *TRACED)
            return len(steps) < pacing.first_trial_steps(steps) or not Trace(steps[1:]).warmup().ended

        clock = self._context.clock
        while clock() < deadline_s and self._is_wanted() and any(map(unknown, self.trials)):
            until_s = min(deadline_s, clock() + max(trial.traced_s for trial in self.trials) * len(self.trials) / 4)
            self._turn("timed")
            while self.trials and clock() < until_s and not self._is_spent:
                self._turn("timed")

    def take_turns(self, seconds: float, anchor_share: float) -> None:
        """Short turns, and at a random place among them one long, unbroken block of each arm."""
        if not self.trials:
            return
        clock = self._clock_without_compiling
        anchor_s = pacing.anchor_s(
            self._step_s(), self._free, anchor_share * seconds / len(self.trials), self._least_s()
        )
        is_too_long = any(self._most_steps(t) * pacing.recent_step_s(t.log) < anchor_s for t in self.trials)
        if self._is_dodging() or is_too_long:  # A long block would never be clean, or a script has no room for it.
            anchor_s = 0.0
        short_s = max(0.0, seconds - anchor_s * len(self.trials))
        deadline, anchor_at = clock() + seconds, clock() + self._order.uniform(0, short_s)
        turns = 0
        while self.trials and not self._is_spent and (turns < pacing.FEWEST_TURNS or anchor_s or clock() < deadline):
            if anchor_s and turns and clock() >= anchor_at:
                self._turn("anchor", anchor_s)
                anchor_s = 0.0
            else:
                self._turn("timed")
                turns += 1

    def finish(self, split: bool, chores: Sequence[ChoreName]) -> None:
        """All that would disturb the timed steps comes after them."""
        self._sample()
        for trial in self._shuffled():
            with self._guarded(trial):
                trial.note_memory()
                if split:
                    with suppress(EndedError):
                        self._split(trial, "split")
                for chore in chores:
                    with suppress(WorkerError):  # The projection then says what it lacks.
                        trial.time_chore(chore)

    def inspect(self, trace: bool, most_steps: int | None) -> None:
        """Watch and count what a step does, and if asked profile a few. No failure here loses an arm's times."""
        for trial in self.trials:
            if trace:
                with suppress(WorkerError):
                    trial.keep_trace(pacing.TRACED_STEPS)
            with suppress(WorkerError):
                trial.inspect(most_steps)
            with suppress(WorkerError):
                trial.take_census()

    def _is_wanted(self) -> bool:
        return bool(self.trials) and not self._is_spent and not self._experiment.would_have_no_rival(self.failures)

    def _turn(self, phase: Phase, seconds: float | None = None) -> None:
        if self._telemetry is None:
            cpus = {cpu for trial in self.trials for cpu in trial.log.opened.cpus or []} or allowed_cpus()
            pids = {pid for supervisor in self._context.supervisors.values() for pid in supervisor.pids}
            self._telemetry = Telemetry(self._number, self._context.clock, cpus, pids)
        elif self._telemetry.due():
            self._sample()
        is_short = phase == "timed" and self._is_dodging()
        step_s = {t.arm.name: pacing.unhindered_step_s(t.log) for t in self.trials} if is_short else self._step_s()
        seconds = seconds or pacing.block_s(step_s, self._free, self._least_s())
        # An order that is kept puts each block between two of its rival's, which cancels more drift than a new
        # one at every turn. Among three or more arms, who follows whom matters too, so there it is not kept.
        if self._turns % pacing.TURNS_PER_ORDER == 0 or len(self.trials) > 2:
            self._order.shuffle(self.trials)
        planned = {trial: self._parts(trial, phase, step_s[trial.arm.name], seconds, is_short) for trial in self.trials}
        if self._turns and any(
            sum(steps for _, steps in parts) > self._left(trial) for trial, parts in planned.items()
        ):
            self._is_spent = True
            return
        self._turns += 1
        for trial, parts in planned.items():
            with self._guarded(trial):
                trial.run(*parts)
        latest = (trial.log.blocks[-1] for trial in self.trials)
        was_hit = any(1e9 * (block.queued_s or 0) > HIT_FROM * sum(block.step_ns) for block in latest)
        self._experiment.held_up += (was_hit - self._experiment.held_up) / _REMEMBERED_TURNS

    def _parts(self, trial: LiveTrial, phase: Phase, step_s: float, seconds: float, is_short: bool) -> _Parts:
        most, free = self._most_steps(trial), self._free.get(trial.arm.name, 0)
        settle = min(most // 2, pacing.settle_steps(step_s, free, seconds, self._order, trial.arm.device))
        blocks = pacing.short_blocks(step_s, seconds) if is_short else [pacing.timed_steps(step_s, seconds)]
        return [("settle", settle), *((phase, min(steps, max(1, most // len(blocks)))) for steps in blocks)]

    def _most_steps(self, trial: LiveTrial) -> int:
        return pacing.most_steps_at_once(self._experiment.learned(trial.arm.name).length)

    def _left(self, trial: LiveTrial) -> int:
        return pacing.steps_for_turns(self._experiment.learned(trial.arm.name).length) - trial.steps

    def _is_dodging(self) -> bool:
        """Whether other programs get in the way so often that only short blocks can be clean."""
        if self._experiment.held_up <= _OFTEN or any(self._free.values()) or self._least_s() > pacing.BLOCK_S:
            return False
        return all(pacing.unhindered_step_s(trial.log) < pacing.NO_SETTLING_FROM_S for trial in self.trials)

    def _sample(self) -> None:
        if self._telemetry:
            self.samples.append(self._telemetry.sample())
            self._context.writer.append(TELEMETRY, self.samples[-1])

    def _split(self, trial: LiveTrial, phase: Phase) -> None:
        free = self._free.get(trial.arm.name)
        settling = pacing.settle_steps(pacing.recent_step_s(trial.log), free or 0, pacing.BLOCK_S, self._order)
        most = self._most_steps(trial)
        trial.run(
            ("settle", min(settling, most // 2)), (phase, min(pacing.split_steps(trial.log, free), most)), split=True
        )
        self._free[trial.arm.name] = max(free or 0, pacing.free_batches(trial.log))

    def _clock_without_compiling(self) -> float:
        """A late compilation must not use up the time that is meant for turns."""
        return self._context.clock() - self.compiling_s

    def _least_s(self) -> float:
        return pacing.least_block_s(trial.arm.device for trial in self.trials)

    def _step_s(self) -> dict[str, float]:
        return {trial.arm.name: pacing.recent_step_s(trial.log) for trial in self.trials}

    def _await(self, trial: LiveTrial) -> None:
        with self._guarded(trial):
            trial.wait_until_ready()
            own_loops.note_start(self._experiment, trial)

    def _shuffled(self) -> list[LiveTrial]:
        return sorted(self._order.sample(self.trials, len(self.trials)), key=lambda trial: _waits(trial.arm))

    @contextmanager
    def _guarded(self, trial: LiveTrial) -> Iterator[None]:
        try:
            yield
        except WorkerError as error:
            if isinstance(error, EndedError):
                error = own_loops.after_the_end(self._experiment, trial, error)
            self.trials.remove(trial)
            trial.close(str(error))
            # Memory that runs out in a later round is a leak, or the host's doing, and not a matter of size.
            if not isinstance(error, OutOfMemoryError) or not self._may_be_crowded:
                self.failures[trial.arm.name] = error
            elif any(trial.arm.device in ("cpu", other.arm.device) for other in self.trials):
                raise CrowdedError(trial.arm.name) from None
            else:
                self.failures[trial.arm.name] = too_large(trial.arm, error)


def _waits(arm: Arm) -> bool:
    """The arms of a tuning share what they compile, and it is the chosen one whose start-up has to show that cost."""
    return arm.is_for_a_tuning and arm.compiles


def too_large(arm: Arm, error: WorkerError) -> SkippedError:
    memory = "the machine's free memory" if arm.device == "cpu" else "the GPU's memory"
    return SkippedError(f"It does not fit in {memory}.", error.traceback)
