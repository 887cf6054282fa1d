"""One arm of one case: what became of it, and which of the case's logs are its own."""

import math
import re
import statistics
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

from fairstep.analysis.execution import Execution
from fairstep.analysis.searches.seeds import Tuning, trainings_of
from fairstep.analysis.searches.times import TimeToTarget
from fairstep.analysis.timing import Timing, timing_of_log, timing_of_trials
from fairstep.observations import Inspection
from fairstep.protocol import Capabilities
from fairstep.records.imported import LogOrigin, Process
from fairstep.records.model import UNINSTALLED, Arm, ArmRecord, Params, Phase, Replay, accepts_load
from fairstep.records.run import CaseLog, Run
from fairstep.records.trial import Trial
from fairstep.stats.counted import CountedSteps, counted_steps
from fairstep.stats.groups import grouped
from fairstep.stats.trends import trends
from fairstep.stats.warmup import Trend

_counted: WeakKeyDictionary[CaseLog, CountedSteps] = WeakKeyDictionary()
_SMALL_WORDS = {
    "after",
    "before",
    "both",
    "mine",
    "none",
    "off",
    "on",
    "ours",
    "that",
    "theirs",
    "this",
    "with",
    "without",
}


@dataclass(eq=False)
class Measurement:
    run: Run
    log: CaseLog
    arm: Arm
    record: ArmRecord
    logged: list[Trial]
    """Its finished, timed trials as they were logged, in the order of their rounds."""
    processes: list[Process]
    """An arm that takes no turns has these in place of trials."""
    trials: list[Trial] = field(default_factory=list)
    phase: Phase = "timed"
    disturbed_rounds: list[int] = field(default_factory=list)
    """These three are its part of the case's `CountedSteps`."""
    trends: list[Trend] = field(default_factory=list)
    """One for each of `logged`."""
    fellows: list["Measurement"] = field(default_factory=list, repr=False)
    """The arms of its case that ran, itself among them."""
    place: str | None = None
    """Its hardware, where the runs are of several hosts."""

    @property
    def label(self) -> str:
        """For suites and data files."""
        return f"{self.run.host}/{self.arm.name}"

    @property
    def title(self) -> str:
        """For prose."""
        name = f"“{self.arm.name}”" if self.needs_quotes else self.arm.name
        return f"{name} on {self.place}" if self.place else name

    @property
    def needs_quotes(self) -> bool:
        """Whether its name would read as a part of the sentence around it."""
        return self.arm.name.lower() in _SMALL_WORDS

    @property
    def ok(self) -> bool:
        return self.record.status == "ok"

    @property
    def capabilities(self) -> Capabilities:
        return self.log.capabilities[self.arm.name]

    @property
    def is_uninstalled(self) -> bool:
        """Whether it was skipped because its environment could not be set up."""
        hindrances = self.log.attempt.hindrances if self.log.attempt else {}
        return self.record.status == "skipped" and UNINSTALLED + self.arm.env in hindrances

    @property
    def stopped_early(self) -> bool:
        return any(sitting.attempt.method.stopped_by == "target_error" for sitting in self.log.sittings)

    @property
    def origin(self) -> LogOrigin:
        """Only for an arm that takes no turns."""
        return self.log.origins[self.arm.name]

    @cached_property
    def timing(self) -> Timing:
        """Only for an arm that is `ok`."""
        if not self.capabilities.takes_turns:
            return timing_of_log(self.processes, self.origin)
        assert self.log.attempt
        # With several arms, it was their ratio that stopped the case.
        alone = sum(arm.status == "ok" for arm in self.log.attempt.arms) == 1
        timing = timing_of_trials(self.logged, self.trials, self.phase, alone and self.stopped_early)
        timing.allows_for_load = not accepts_load(self.run.manifest.waivers, self.log.case.workload)
        return timing

    @cached_property
    def execution(self) -> Execution:
        """Only for an arm that is `ok` and takes turns."""
        assert self.log.attempt
        counted = [trial.blocks_of(self.phase) for trial in self.trials]
        return Execution(self.log.attempt.host, self.arm.mode, self.logged, counted)

    @cached_property
    def check(self) -> Trial | None:
        """Its trial in the parity check."""
        return next((trial for trial in self._untimed() if trial.finished and trial.blocks_of("check")), None)

    @cached_property
    def replay(self) -> Replay | None:
        """The operations of its first trial. A replay that failed counts as far as it got."""
        return next((trial.closed.replay for trial in self._untimed() if trial.closed and trial.closed.replay), None)

    @cached_property
    def control(self) -> "Measurement":
        """With the check and the replay that ran without its `params`. Its timed trials still had them."""
        return replace(self, arm=self.arm.model_copy(update={"params": {}, "data": {}})) if self.arm.params else self

    @property
    def start(self) -> Inspection | None:
        """Its inspection after the parity check. A script may have had one early in its first trial instead."""
        if self.check:
            return self.check.inspection
        return next((trial.opening for trial in self.logged[:1] if trial.blocks_of("check")), None)

    @property
    def end(self) -> Inspection | None:
        """Its inspection after the first timed trial."""
        return next((trial.inspection for trial in self.logged if trial.inspection), None)

    @property
    def inspections(self) -> list[Inspection]:
        return [seen for seen in (self.start, self.end) if seen]

    @cached_property
    def trained(self) -> Trial | None:
        """The trial that ran its `train_steps`."""
        return next((t for t in self.log.trials if t.opened.arm == self.arm.name and t.role == "training"), None)

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        """What its `train_steps` reached. None is a value that was not finite."""
        if self.trained is None or self.trained.quality is None:
            return {}
        losses = self.trained.losses()
        last = losses[-max(1, len(losses) // 20) :]
        finite = [loss for loss in last if loss is not None]
        loss = statistics.fmean(finite) if finite and len(finite) == len(last) else None
        return {"training_loss": loss} | self.trained.quality.metrics

    @cached_property
    def to_target(self) -> TimeToTarget | None:
        """None unless it was timed, and has trained to a target."""
        if not (self.ok and self.log.target and (trained := trainings_of(self.log).measured[self.arm.name])):
            return None
        return TimeToTarget(self.log.target, trained, trainings_of(self.log).seeds, self.timing)

    @property
    def tuning(self) -> Tuning | None:
        return trainings_of(self.log).tunings.get(self.arm.name) if self.log.trainings else None

    @property
    def is_passed_over(self) -> bool:
        """Whether the tuning chose another arm in its place."""
        return self.tuning is not None and self.tuning.chosen.name != self.arm.name

    @property
    def precision(self) -> str:
        """Its `dtype`. A script has none, so there it is that of most of its matrix multiplications."""
        if not self.capabilities.own_loop:
            return self.arm.dtype
        dtypes = next((seen.dtypes for seen in self.inspections if seen.dtypes), {"unknown precision": 1.0})
        return max(dtypes, key=dtypes.__getitem__)

    @property
    def packages(self) -> dict[str, str]:
        """With their versions, where its own process listed them."""
        return next((t.ready.script.packages for t in self.logged[:1] if t.ready and t.ready.script), {})

    @property
    def params(self) -> Params:
        """Those that the suite gives it. The others took their defaults."""
        return self.log.case.params | self.arm.params

    @property
    def defaults(self) -> Params:
        """Of its function. Empty where they were not recorded."""
        return self.execution.ready.defaults if self.logged else {}

    @property
    def trainable_weights(self) -> int | None:
        return next((seen.parameters.trained for seen in self.inspections if seen.parameters), None)

    @cached_property
    def batch_shapes(self) -> list[str]:
        """Of the largest tensor in each inspected step's batches, the commonest first.

        For a script it is the first, since a model may be given its own state too.
        """
        steps = (re.findall(r"\d+(?:×\d+)*", step) for seen in self.inspections for step in seen.shapes)
        choices = (step[:1] if self.arm.script else step for step in steps if step)
        largest = (max(step, key=lambda shape: math.prod(map(int, shape.split("×")))) for step in choices)
        return [shape for shape, _ in Counter(largest).most_common()]

    @property
    def batches_per_step(self) -> int | None:
        """More than one where gradients are accumulated."""
        return next((seen.batches[0] for seen in self.inspections if seen.batches), None)

    def _untimed(self) -> list[Trial]:
        """An arm that has `params` is checked both with them and, for its `control`, without."""
        has_both = any(arm.params for arm in self.log.case.arms if arm.name == self.arm.name)
        own = (t for t in self.log.trials if t.role in ("check", "replay") and t.opened.arm == self.arm.name)
        return [trial for trial in own if not has_both or trial.opened.own_params == bool(self.arm.params)]


def rate_of(m: Measurement) -> float:
    return m.timing.items_per_s.value


def rank_of(m: Measurement) -> tuple[float, ...]:
    """The lowest is the best: the first at its target, or without one the fastest."""
    return (0, *m.to_target.rank) if m.to_target else (1, -rate_of(m))


def measurements_of(run: Run) -> list[Measurement]:
    return [measurement for log in run.cases for measurement in _of_case(run, log)]


def counted_in(log: CaseLog) -> CountedSteps:
    """Only for a case that Fairstep measured. It has a list of trials for each of the case's arms."""
    assert log.attempt
    if log not in _counted:
        arms, sittings = list(_timed_trials(log).values()), [sitting.rounds for sitting in log.pooled]
        _counted[log] = counted_steps(arms, log.telemetry, log.attempt.host, log.has_whole_trials, sittings)
    return _counted[log]


def _timed_trials(log: CaseLog) -> dict[str, list[Trial]]:
    """By arm. One that failed has none."""
    timed = grouped((trial for trial in log.trials if trial.is_timed), lambda trial: trial.opened.arm)
    ran = {record.name for record in log.attempt.arms if record.status == "ok"} if log.attempt else set()
    return {arm.name: timed[arm.name] if arm.name in ran else [] for arm in log.case.arms}


def _of_case(run: Run, log: CaseLog) -> list[Measurement]:
    timed = _timed_trials(log)
    processes = grouped(log.processes, lambda process: process.arm)
    measurements = []
    for arm in log.case.arms:
        record = _record(log, arm, has_steps=bool(timed[arm.name] or processes[arm.name]))
        measurements.append(Measurement(run, log, arm, record, timed[arm.name], processes[arm.name]))
    if log.attempt:
        arms = [m.logged for m in measurements]
        together = [[trials] for trials in arms] if log.has_whole_trials else [arms]
        counted, trend_of = (
            counted_in(log),
            {trial: trend for some in together for trial, trend in trends(some).items()},
        )
        for m, trials in zip(measurements, counted.trials, strict=True):
            m.trials, m.phase, m.disturbed_rounds = trials, counted.phase, counted.disturbed_rounds
            m.trends = [trend_of[trial] for trial in m.logged]
    fellows = [m for m in measurements if m.ok]
    for m in measurements:
        m.fellows = fellows
    return measurements


def _record(log: CaseLog, arm: Arm, has_steps: bool) -> ArmRecord:
    record = next((r for r in log.attempt.arms if r.name == arm.name), None) if log.attempt else None
    if not log.capabilities[arm.name].takes_turns:  # Fairstep did not run it, and so noted no outcome.
        record = ArmRecord(name=arm.name, status="ok")
    if record is None:
        reason = "Its record is damaged." if log.folder else "The run ended before this case was complete."
        return ArmRecord(name=arm.name, status="failed", reason=reason)
    if record.status == "ok" and not has_steps:
        return record.model_copy(update={"status": "failed", "reason": "None of its raw logs can be read."})
    return record
