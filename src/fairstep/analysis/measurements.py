"""What each arm of each case measured."""

import statistics
from dataclasses import dataclass
from functools import cached_property

from fairstep.records.model import Arm, ArmRecord, Ready
from fairstep.records.run import CaseLog, Run, Trial
from fairstep.stats import intervals
from fairstep.stats.intervals import Estimate


@dataclass(frozen=True)
class Timing:
    ready: Ready
    threads: int
    startup_s: float
    warmup_steps: int
    timed_steps: int
    step_ms: Estimate
    median_step_ms: float
    items_per_s: Estimate


@dataclass(eq=False)
class Measurement:
    run: Run
    log: CaseLog
    arm: Arm
    record: ArmRecord
    check: Trial | None
    """The arm's trial in the parity check."""
    trials: list[Trial]
    """Its finished, timed trials, in the order of their rounds."""

    @property
    def label(self) -> str:
        return f"{self.run.host}/{self.arm.name}"

    @property
    def ok(self) -> bool:
        return self.record.status == "ok"

    @cached_property
    def timing(self) -> Timing:
        """Only for a measurement that is `ok`."""
        first = self.trials[0]
        assert first.ready
        steps = [trial.step_ns("timed") for trial in self.trials]
        return Timing(
            ready=first.ready,
            threads=max(block.threads for trial in self.trials for block in trial.blocks),
            startup_s=first.startup_s(),
            warmup_steps=statistics.median_low(len(trial.step_ns("first", "warmup")) for trial in self.trials),
            timed_steps=sum(map(len, steps)),
            step_ms=intervals.mean([statistics.fmean(ns) / 1e6 for ns in steps]),
            median_step_ms=statistics.median(ns for trial in steps for ns in trial) / 1e6,
            items_per_s=intervals.mean(self.seconds_per_item()).inverse(),
        )

    def seconds_per_item(self) -> list[float]:
        return [trial.seconds_per_item() for trial in self.trials]


def measurements_of(run: Run) -> list[Measurement]:
    return [_measurement(run, log, arm) for log in run.cases for arm in log.case.arms]


def _measurement(run: Run, log: CaseLog, arm: Arm) -> Measurement:
    finished = [trial for trial in log.trials if trial.opened.arm == arm.name and trial.finished]
    timed = [trial for trial in finished if trial.ready and trial.items("timed") > 0]
    check = next((trial for trial in finished if trial.step_ns("check")), None)
    record = next((r for r in log.attempt.arms if r.name == arm.name), None) if log.attempt else None
    if record is None:
        reason = "Its record is damaged." if log.folder else "The run ended before this case was complete."
        record = ArmRecord(name=arm.name, status="failed", reason=reason)
    elif record.status == "ok" and not timed:
        record = record.model_copy(update={"status": "failed", "reason": "None of its raw logs can be read."})
    return Measurement(run, log, arm, record, check, timed)
