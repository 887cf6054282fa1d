"""In what two measurements differ, and by how much."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from fairstep.analysis.agreement import Agreement, agreement_of
from fairstep.analysis.measurements import Measurement
from fairstep.analysis.replays import Operations, first_shift, operations_apart
from fairstep.analysis.searches.races import Race
from fairstep.records.capabilities import Capability
from fairstep.records.model import Design
from fairstep.stats import intervals, stopping
from fairstep.stats.break_even import break_even
from fairstep.stats.busy.clean_turns import bounded
from fairstep.stats.counted import paired_series
from fairstep.stats.intervals import Bounds, Estimate
from fairstep.stats.pairs import Pair

_FACTORS: dict[str, Callable[[Measurement], object]] = {
    "host": lambda m: m.run.host,
    "governor": lambda m: next((sample.governor for sample in m.log.telemetry if sample.governor), None),
    "env": lambda m: m.record.environment and m.record.environment.identity,
    "runtime": lambda m: m.record.environment and m.record.environment.runtime,
    "device": lambda m: m.arm.device,
    "dtype": lambda m: m.arm.dtype,
    "threads": lambda m: m.execution.threads,
    "mode": lambda m: m.arm.mode,
    "data_on_device": lambda m: m.execution.ready.data_on_device,
    "optimizer": lambda m: m.execution.ready.optimizer,
    "allocator": lambda m: m.arm.allocator,
    "bind": lambda m: m.arm.is_bound,
    "channels_last": lambda m: m.arm.channels_last,
    "vars": lambda m: m.arm.vars,
    "params": lambda m: (m.arm.params, m.arm.data),
    "source": lambda m: m.arm.code,
    "script": lambda m: m.arm.script and (m.arm.script.without_threads, m.arm.code),
    "command": lambda m: None if m.capabilities.trusted else (m.arm.command, m.arm.code),
}


@dataclass(frozen=True)
class Comparison:
    baseline: Measurement
    candidate: Measurement
    is_control: bool = False
    """Then only the parity check and the replays speak for it, and not the timed trials."""
    beaten: tuple["Comparison", ...] = field(default=(), compare=False)
    """Across devices or hosts: each side that is not its device's best, against the sound arm that is."""
    is_asked: bool = field(default=True, compare=False)
    """Otherwise Fairstep added it, to find a side's best arm or to set that against the other side."""

    @property
    def sides(self) -> tuple[Measurement, Measurement]:
        return self.baseline, self.candidate

    def rival_of(self, side: Measurement) -> Measurement:
        return self.baseline if side is self.candidate else self.candidate

    def both(self, capability: Capability) -> bool:
        return all(getattr(side.capabilities, capability) for side in self.sides)

    @property
    def paired(self) -> bool:
        return self.baseline.log is self.candidate.log and self.both("takes_turns")

    @property
    def design(self) -> Design | None:
        attempt = self.candidate.log.attempt
        return attempt.method.design if attempt and self.paired else None

    @property
    def margin(self) -> float:
        return self.candidate.run.manifest.margin

    @cached_property
    def differs(self) -> list[str]:
        if not self.both("takes_turns"):
            return ["log"]
        found = [name for name, read in _FACTORS.items() if read(self.baseline) != read(self.candidate)]
        lines = [side.arm.script and side.arm.script.without_threads for side in self.sides]
        is_of_a_source = lines[0] == lines[1] and any(side.arm.source for side in self.sides)
        implied = {
            "script": is_of_a_source,
            "params": self.both("own_loop"),  # They are in its command.
            # A CPU has nowhere else to keep its data, so that is no second difference from a GPU.
            "data_on_device": any(side.arm.device == "cpu" for side in self.sides),
            "optimizer": not self.both("uses_torch") or bool({"params", "source", "script"} & set(found)),
            "mode": ("command" in found or "script" in found)
            and len({side.arm.script and side.arm.script.is_compiled_for_it for side in self.sides}) == 1,
            "source": not any(side.arm.source for side in self.sides),
            "command": self.baseline.arm.command == self.candidate.arm.command
            and any(side.arm.source for side in self.sides),
            "governor": None in map(_FACTORS["governor"], self.sides),  # Not known to differ.
        }
        return [name for name in found if not implied.get(name)]

    @property
    def is_of_a_tuning(self) -> bool:
        """Whether both sides are one arm of the suite, with other settings from its `tune`."""
        return self.paired and self.baseline.arm.original == self.candidate.arm.original

    @property
    def has_a_side_for_a_tuning(self) -> bool:
        """Whether either is an arm that was added to show what tuning gained."""
        return any(side.arm.is_for_a_tuning for side in self.sides)

    @property
    def is_across(self) -> bool:
        """Whether it sets one device or host against another."""
        return "device" in self.differs or "host" in self.differs

    @property
    def at_its_best(self) -> "Comparison":
        best = {lost.baseline: lost.candidate for lost in self.beaten}
        return Comparison(
            best.get(self.baseline, self.baseline), best.get(self.candidate, self.candidate), is_asked=False
        )

    @property
    def is_declared(self) -> bool:
        """Whether the suite says that the sides may do other work."""
        return self.has_other_settings or "source" in self.differs

    @property
    def has_other_settings(self) -> bool:
        """Whether the sides have other `params`, or are other commands."""
        return "params" in self.differs or "script" in self.differs

    @property
    def unwatched(self) -> list[Measurement]:
        """The sides that Fairstep timed and could not see into, such as a trainer of the user's."""
        return [side for side in self.sides if side.capabilities.takes_turns and not side.inspections]

    @cached_property
    def control(self) -> "Comparison | None":
        """The same two without their `params`, where those could hide what another difference does."""
        if "params" not in self.differs or len(self.differs) == 1:
            return None
        return Comparison(self.baseline.control, self.candidate.control, is_control=True)

    @cached_property
    def agreement(self) -> Agreement:
        return agreement_of(self.baseline, self.candidate, self.differs, timed=not self.is_control)

    @cached_property
    def operations(self) -> Operations | None:
        """None unless both were replayed, in one case."""
        if not (self.paired and self.baseline.replay and self.candidate.replay):
            return None
        return operations_apart(self.baseline.replay, self.candidate.replay)

    @cached_property
    def shift(self) -> int | None:
        """The first step at which they drew other random numbers, or 0 if they did so while being built."""
        if not (self.paired and self.baseline.replay and self.candidate.replay):
            return None
        # Each build of torch, and each device, draws in its own way.
        if {"env", "device"} & set(self.differs):
            return None
        return first_shift(self.baseline.replay, self.candidate.replay)

    def is_shifted_by(self, step: int) -> bool:
        """Whether other random numbers, and no other operations, can explain other values at this step."""
        if self.shift is None or self.operations is None:
            return False
        return self.shift <= step and not self.operations.differ

    @cached_property
    def break_even(self) -> Estimate | None:
        """Where modes differ: the step from which the faster side has made up for its longer start-up."""
        if (
            not self.paired
            or self.baseline.arm.mode == self.candidate.arm.mode
            or {"params", "command"} & {*self.differs}
        ):
            return None
        if self.both("own_loop") and not math.isclose(
            *(side.timing.items_per_step for side in self.sides), rel_tol=0.05
        ):
            return None
        faster = self.speedup.value > 1
        slow, fast = self.sides if faster else self.sides[::-1]
        step_s = slow.timing.future_item_s.scaled(slow.timing.items_per_step)
        speedup = self.speedup if faster else self.speedup.inverse()
        return break_even(fast.execution.startup_s - slow.execution.startup_s, step_s, speedup)

    @cached_property
    def speedup(self) -> Estimate:
        """The candidate's items per second over the baseline's."""
        baseline, candidate = (side.timing for side in self.sides)
        if self._pair is None:
            watched_s = [baseline.watched_s, candidate.watched_s]
            estimate = intervals.unpaired_ratio(baseline.series, candidate.series, watched_s)
            estimate = stopping.allowing_for_looks(estimate, self.units, self._looks)
            return bounded(estimate, baseline.own_share, candidate.own_share)
        estimate = self._pair.as_timed
        if self.baseline.stopped_early:
            estimate = stopping.allowing_for_stop(estimate, self.units)
        estimate = stopping.allowing_for_looks(estimate, self.units, self._looks)
        return self._pair.bounded(estimate) if baseline.allows_for_load else estimate

    @cached_property
    def race(self) -> Race | None:
        """None unless both have trained to the same target."""
        theirs, ours = (side.to_target for side in self.sides)
        if not (theirs and ours) or theirs.target.aim != ours.target.aim:
            return None
        return Race(
            theirs, ours, self.speedup.scaled(theirs.timing.items_per_step / ours.timing.items_per_step), self.margin
        )

    @property
    def scaling_efficiency(self) -> Estimate | None:
        """Where ranks differ: the gain from more of them, as a share of the gain if each kept its speed."""
        if not self.both("takes_turns"):
            return None
        theirs, ours = (side.execution.ready.ranks for side in self.sides)
        if theirs == ours:
            return None
        return self.speedup.scaled(theirs / ours) if ours > theirs else self.speedup.inverse().scaled(ours / theirs)

    @property
    def units(self) -> int:
        """The rounds, or pairs of parents, that the interval rests on."""
        return self._pair.units if self._pair else min(side.timing.series.round_count for side in self.sides)

    @property
    def more_time_s(self) -> float | None:
        """About how much longer each side's case would have to run for a verdict, if the ratio stayed as it is."""
        if not self.paired or isinstance(self.speedup, Bounds):  # Neither allowance shrinks as rounds are added.
            return None
        further = stopping.for_looks(self.units, self._looks + 1) / stopping.for_looks(self.units, self._looks)
        growth = stopping.growth_to_decide(self.speedup.widened(further), self.units, self.margin)
        walls_s = [side.log.attempt.wall_s for side in self.sides if side.log.attempt]
        return None if growth is None else (growth - 1) * max(walls_s)

    @property
    def memory_ratio(self) -> float | None:
        """The candidate's peak over the baseline's: on their GPUs if both have one. None if they are not alike."""
        if not self.both("takes_turns"):
            return None
        on_gpu = {side.execution.ready.device is not None for side in self.sides}
        executions = [side.execution for side in self.sides]
        theirs, ours = (one.device_peak_bytes if True in on_gpu else one.peak_memory_bytes for one in executions)
        return ours / theirs if theirs and ours and len(on_gpu) == 1 else None

    @property
    def _looks(self) -> int:
        return max(side.log.looks for side in self.sides)

    @cached_property
    def _pair(self) -> Pair | None:
        if not self.paired:
            return None
        whole_trials = self.baseline.log.has_whole_trials
        slow, fast = paired_series([side.trials for side in self.sides], self.baseline.phase, whole_trials)
        return Pair.of(slow, fast, whole_trials) if slow.rounds else None
