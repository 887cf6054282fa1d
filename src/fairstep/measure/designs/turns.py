"""Spends a case's budget on rounds, and decides when to stop."""

import random
from collections.abc import Callable
from typing import Literal

from fairstep.measure import pacing
from fairstep.measure.context import Context
from fairstep.measure.designs.quality import train_and_evaluate
from fairstep.measure.designs.replays import run_controls, run_replays, run_twins
from fairstep.measure.designs.sizing import hopeless_arms
from fairstep.measure.rounds import Round
from fairstep.measure.trial import CHECK_ROUND, SEED
from fairstep.measure.workers.parents import Parents
from fairstep.measure.workers.process import HungError, Placement, SkippedError, WorkerError
from fairstep.records.model import Arm, Case, Method, Phase, Sample
from fairstep.records.run import Trial
from fairstep.stats import stopping
from fairstep.stats.counted import after_warmup, counted_phase, needed_warmup, paired_series
from fairstep.stats.disturbance import disturbed_rounds, slept_rounds, without_rounds
from fairstep.stats.intervals import FEWEST_ROUNDS

Progress = Callable[[str, float, float], None]
"""Told the stage, the seconds spent and the seconds left. It is never called while a block is running."""

_MOST_OWED_ROUNDS = FEWEST_ROUNDS + 2
_SHORTEST_ROUND = 0.5
_LOOK_AGAIN = 1.1
_ANCHOR_SHARE_IF_BIASED = 0.85


class Schedule:
    def __init__(
        self, context: Context, case: Case, arms: list[tuple[Arm, Placement]], parents: Parents, progress: Progress
    ) -> None:
        self.failures: dict[str, WorkerError] = {}
        self._context = context
        self._case = case
        self._arms = arms
        self._parents = parents
        self._progress = progress
        self._trials: dict[str, list[Trial]] = {arm.name: [] for arm, _ in arms}
        # New for each attempt, so that no order is favoured across attempts. It is recorded.
        self._order_seed = random.SystemRandom().randrange(2**32)
        self._order = random.Random(self._order_seed)
        self.samples: list[Sample] = []
        self._done = self._looked = 0
        self._owing = False
        self._overhead_s = 0.0
        self._free_batches: dict[str, int] = {}
        self._phase: Phase = "timed"

    def run(self) -> Method:
        self._report("starting")
        self._renew_parents()
        self._drop(dict(hopeless_arms(self._context, self._arms, self._parents)))
        # The first round must find nothing compiled, and the check can then use what that round compiles.
        if self._compiles():
            self._report("round 1, which compiles")
            self._measure_round()
        self._check_parity()
        while not (stopped_by := self._reason_to_stop()):
            self._report(f"round {self._done + 1}")
            if self._parents_are_old():
                self._renew_parents()
            self._measure_round()
        if models := [pair for pair in self._arms if self._has_a_model(pair[0])]:
            firsts = {arm.name: self._trials[arm.name][0] for arm, _ in models}
            run_replays(self._context, models, self._parents, firsts, self._report)
            train_and_evaluate(self._context, models, self._parents, self._done + 1, self._report)
        return Method(
            seed=SEED,
            order_seed=self._order_seed,
            block_s=self._least_block_s(),
            settle_s=pacing.SETTLE_S,
            free_batches=self._free_batches,
            rounds=self._done,
            stopped_by=stopped_by,
        )

    def _check_parity(self) -> None:
        self._report("checking parity")
        with Round(self._context, CHECK_ROUND, self._order, self._free_batches) as check:
            # One at a time, so that each arm is allowed only the memory that the others have left.
            check.start(self._arms, self._parents, alone=True)
            check.check_parity(self._case.budget_s)
        # The check watches every operation, which not all code can bear. A fault of the workload's own comes again.
        self._drop(
            {name: error for name, error in check.failures.items() if isinstance(error, SkippedError | HungError)}
        )
        checks = {trial.arm.name: trial.log for trial in check.trials}
        run_controls(self._context, self._arms, self._parents, checks)
        if self._context.task.file:
            run_twins(self._context, self._arms, self._parents, checks)

    def _measure_round(self) -> None:
        number, clock, budget_s = self._done + 1, self._context.clock, self._case.budget_s
        began, turns_s = clock(), self._turns_s()
        with Round(self._context, number, self._order, self._free_batches) as current:
            current.start(self._arms, self._parents, alone=number == 1)
            current.open()
            # A cold compilation is paid once, and must not be planned for again.
            once_s = clock() - began if number == 1 and self._compiles() else 0.0
            current.soak(pacing.FIRST_SOAK_S if number == 1 else pacing.LATER_SOAK_S)
            self._overhead_s = clock() - began - once_s
            opening_compiled_s = sum(trial.compiling_s for trial in current.trials)
            if number == 1:
                left_s = max(budget_s - once_s, budget_s / 4)
                # Its turns count like any others, so the length of the first trial costs little precision.
                current.turns_for(
                    pacing.first_trial_s(self._paced(left_s), len(self._arms)) - turns_s / len(self._arms) / 2
                )
                current.take_turns(turns_s / 2, pacing.ANCHOR_SHARE)
                current.turns_until_known(began + once_s + pacing.FIRST_ROUND_SHARE * left_s)
            else:
                current.turns_until_warm({name: needed_warmup(trials) for name, trials in self._trials.items()})
                turns_s = max(min(turns_s, budget_s - clock() - self._overhead_s), _SHORTEST_ROUND * turns_s)
                current.take_turns(turns_s, pacing.ANCHOR_SHARE if self._phase == "timed" else _ANCHOR_SHARE_IF_BIASED)
            if number > 1:
                self._overhead_s += sum(trial.compiling_s for trial in current.trials) - opening_compiled_s
            detailed = number <= pacing.DETAILED_ROUNDS
            current.finish(number == 1 or (detailed and clock() < budget_s), self._case.chores if detailed else [])
            if number == 1:
                current.inspect(self._case.trace)
        for trial in current.trials:
            self._trials[trial.arm.name].append(trial.log)
        self.samples += current.samples
        self._drop(current.failures)
        self._done = number

    def _renew_parents(self) -> None:
        if self._context.task.file:  # Or no arm imports torch.
            self._parents.renew(placement for _, placement in self._arms)

    def _parents_are_old(self) -> bool:
        parents, now_s, budget_s = self._parents, self._context.clock(), self._case.budget_s
        if not self._done or parents.cancel_out(placement for _, placement in self._arms):
            return False
        next_round_s = self._next_round_s()
        pressed = now_s + parents.start_s + 3 * next_round_s > budget_s
        if pressed and (self._owing or parents.generations < FEWEST_ROUNDS):
            return True
        age_s = now_s + next_round_s / 2 - parents.began_s
        affordable = now_s + parents.start_s + next_round_s <= budget_s
        return affordable and age_s > pacing.generation_s(budget_s, parents.start_s)

    def _drop(self, failures: dict[str, WorkerError]) -> None:
        self.failures |= failures
        self._arms = [(arm, placement) for arm, placement in self._arms if arm.name not in self.failures]
        self._trials = {arm.name: self._trials[arm.name] for arm, _ in self._arms}

    def _reason_to_stop(self) -> Literal["budget", "target_error", "no_arms"] | None:
        if not self._arms:
            return "no_arms"
        if self._done - min(len(slept_rounds(self.samples)), FEWEST_ROUNDS) < FEWEST_ROUNDS:
            return None
        # Looking costs time in proportion to all that was logged, so a long case looks less and less often.
        if self._done >= _LOOK_AGAIN * self._looked:
            self._looked = self._done
            arms = list(self._trials.values())
            warm = without_rounds(after_warmup(arms), disturbed_rounds(self.samples, arms, self._context.host))
            self._phase = counted_phase(warm)
            series = paired_series(warm, self._phase)
            if stopping.precise_enough(series, self._case.target_error):
                return "target_error"
            self._owing = self._done < _MOST_OWED_ROUNDS and stopping.fewest_units(series) < FEWEST_ROUNDS
        if self._owing:
            return None
        return "budget" if self._context.clock() + self._next_round_s(_SHORTEST_ROUND) > self._case.budget_s else None

    def _has_a_model(self, arm: Arm) -> bool:
        return any(trial.ready and trial.ready.kind == "model" for trial in self._trials[arm.name])

    def _compiles(self) -> bool:
        return any(arm.compiles for arm, _ in self._arms)

    def _least_block_s(self) -> float:
        return pacing.least_block_s(arm.device for arm, _ in self._arms)

    def _paced(self, budget_s: float) -> float:
        """What sets the length of trials. A budget that grows with the arms is to buy them all as many rounds."""
        grows = any(arm.added_for or arm.device != "cpu" for arm, _ in self._arms)
        return budget_s * min(1, 2 / len(self._arms)) if grows else budget_s

    def _turns_s(self) -> float:
        return pacing.turns_s(self._paced(self._case.budget_s), len(self._arms), self._overhead_s)

    def _next_round_s(self, share: float = 1.0) -> float:
        if not self._done or not self._arms:
            return self._turns_s()
        step_s = {name: pacing.recent_step_s(trials[-1]) for name, trials in self._trials.items()}
        least_s = pacing.FEWEST_TURNS * pacing.block_s(step_s, self._free_batches, self._least_block_s())
        least_s += pacing.anchor_s(step_s, self._free_batches, 0, self._least_block_s())
        warmup_s = max(needed_warmup(trials).seconds for trials in self._trials.values())
        return self._overhead_s + len(step_s) * warmup_s + max(share * self._turns_s(), len(step_s) * least_s)

    def _report(self, stage: str, left_s: float | None = None) -> None:
        spent_s = self._context.clock()
        owed_s = max(1, FEWEST_ROUNDS - self._done) * self._next_round_s(_SHORTEST_ROUND)
        self._progress(stage, spent_s, max(self._case.budget_s - spent_s, owed_s) if left_s is None else left_s)
