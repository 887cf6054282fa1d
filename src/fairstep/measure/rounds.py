"""One round: a fresh trial of each arm, of which only one is ever running."""

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import TracebackType

from fairstep.hosts.telemetry import Telemetry
from fairstep.measure import pacing
from fairstep.measure.process import Placement, WorkerError
from fairstep.measure.trial import Context, LiveTrial
from fairstep.records.model import TELEMETRY, Arm
from fairstep.stats.warmup import find_warmup


class Round:
    """A trial that fails leaves the round, and the others go on. Leaving the `with` block ends them all."""

    def __init__(self, context: Context, number: int, order: random.Random) -> None:
        self.trials: list[LiveTrial] = []
        self.failures: dict[str, WorkerError] = {}
        self._context = context
        self._number = number
        self._order = order

    def __enter__(self) -> "Round":
        return self

    def __exit__(self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None) -> None:
        for trial in self.trials:
            trial.close("The run was interrupted." if kind else None)

    def start(self, arms: Sequence[tuple[Arm, Placement]], alone: bool) -> None:
        """Arms start together to save time, or `alone`, one after the other, when start-up is being timed."""
        for arm, placement in self._order.sample(arms, len(arms)):
            self.trials.append(LiveTrial(self._context, arm, placement, self._number, alone))
            if alone:
                self._await(self.trials[-1])
        if not alone:
            for trial in list(self.trials):
                self._await(trial)

    def check_parity(self, budget_s: float) -> None:
        """The same number of steps on every arm, as many as a small part of the budget pays for."""
        opening = 3
        self._run_checks(1)
        self._run_checks(opening - 1)
        if self.trials:
            slowest_s = max(pacing.recent_step_s(trial.log) for trial in self.trials)
            if (more := pacing.check_steps(budget_s, slowest_s) - opening) > 0:
                self._run_checks(more)

    def first_steps(self) -> None:
        for trial in self._shuffled():
            with self._guarded(trial):
                trial.run(("first", 1))

    def warm_up(self, seconds: float, steps: Mapping[str, int]) -> None:
        """Until each arm has run for `seconds`, and for its own number of `steps`."""

        def cold(trial: LiveTrial) -> bool:
            done = trial.log.step_ns("warmup")
            return sum(done) < seconds * 1e9 or len(done) < steps.get(trial.arm.name, 0)

        while waiting := list(filter(cold, self._shuffled())):
            for trial in waiting:
                left_s = seconds - trial.log.seconds("warmup")
                block_s = min(pacing.WARMUP_BLOCK_S, max(left_s, pacing.BLOCK_S))
                with self._guarded(trial):
                    trial.run(("warmup", pacing.steps_in(block_s, pacing.recent_step_s(trial.log))))

    def warm_up_until_steady(self, seconds: float) -> None:
        for stretch in range(1, pacing.MOST_FIRST_WARMUPS + 1):
            self.warm_up(stretch * seconds, {})
            if all(find_warmup(trial.log.step_ns("warmup")).ended for trial in self.trials):
                return

    def find_free_batches(self) -> dict[str, int]:
        """By arm. See `pacing.free_batches`."""
        for trial in self._shuffled():
            if steps := pacing.prefetch_test_steps(trial.log):
                with self._guarded(trial):
                    trial.run(("warmup", steps))
        return {trial.arm.name: pacing.free_batches(trial.log) for trial in self.trials}

    def take_turns(self, seconds: float, free_batches: Mapping[str, int]) -> None:
        clock, writer = self._context.clock, self._context.writer
        telemetry = Telemetry(self._number, clock)
        deadline = clock() + seconds
        turns = 0
        while self.trials and (turns < pacing.FEWEST_TURNS or clock() < deadline):
            if telemetry.due():
                writer.append(TELEMETRY, telemetry.sample())
            step_s = {trial: pacing.recent_step_s(trial.log) for trial in self.trials}
            block_s = max(pacing.block_s(step_s[trial], free_batches[trial.arm.name]) for trial in self.trials)
            for trial in self._shuffled():
                settle = pacing.settle_steps(step_s[trial], free_batches[trial.arm.name], self._order)
                with self._guarded(trial):
                    trial.run(("settle", settle), ("timed", pacing.steps_in(block_s, step_s[trial])))
            turns += 1
        if turns:
            writer.append(TELEMETRY, telemetry.sample())

    def _run_checks(self, steps: int) -> None:
        for trial in self._shuffled():
            with self._guarded(trial):
                trial.run(("check", steps))

    def _await(self, trial: LiveTrial) -> None:
        with self._guarded(trial):
            trial.wait_until_ready()

    def _shuffled(self) -> list[LiveTrial]:
        return self._order.sample(self.trials, len(self.trials))

    @contextmanager
    def _guarded(self, trial: LiveTrial) -> Iterator[None]:
        try:
            yield
        except WorkerError as error:
            self.failures[trial.arm.name] = error
            self.trials.remove(trial)
            trial.close(str(error))
