"""What each arm of each case measured."""

import math
import statistics
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fairstep.analysis.trends import trends
from fairstep.analysis.usage import TotalUsage, total_usage
from fairstep.records.blocks import Blocks
from fairstep.records.columns import Numbers, joined
from fairstep.records.imported import LogOrigin
from fairstep.records.model import UNINSTALLED, Arm, ArmRecord, GpuReading, Inspection, Phase, Ready, Replay
from fairstep.records.run import CaseLog, Run, Trial
from fairstep.stats import intervals, stopping
from fairstep.stats.counted import after_warmup, counted_phase, series
from fairstep.stats.disturbance import disturbed_rounds, without_rounds
from fairstep.stats.intervals import Estimate, Series
from fairstep.stats.warmup import Trend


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
    step_shares: dict[str, float]
    """Of the steps in the split pass. `other` is what lies between the parts, such as freeing the last graph."""
    peak_memory_bytes: int | None
    device_peak_bytes: int | None


@dataclass(eq=False)
class Measurement:
    run: Run
    log: CaseLog
    arm: Arm
    record: ArmRecord
    check: Trial | None
    """The arm's trial in the parity check, with the `params` that it was timed with."""
    logged: list[Trial]
    """Its finished, timed trials as they were logged, in the order of their rounds."""
    trials: list[Trial]
    """Those that outlasted the warm-up, with the turns inside it relabelled, and were not disturbed."""
    trends: list[Trend]
    """One for each of `logged`."""
    phase: Phase
    """Whose steps are counted: `timed`, or `anchor` if short turns misread an arm of this case."""
    disturbed_rounds: list[int]
    """Those of its case that are set aside."""
    trained: Trial | None = None
    """The trial that ran its `train_steps`."""
    replay: Replay | None = None
    """The operations of its first trial."""
    fellows: list["Measurement"] = field(default_factory=list, repr=False)
    """The arms of its case that ran, itself among them."""

    @property
    def label(self) -> str:
        return f"{self.run.host}/{self.arm.name}"

    @property
    def ok(self) -> bool:
        return self.record.status == "ok"

    @property
    def is_uninstalled(self) -> bool:
        """Whether it was skipped because its environment could not be set up."""
        hindrances = self.log.attempt.hindrances if self.log.attempt else {}
        return self.record.status == "skipped" and UNINSTALLED + self.arm.env in hindrances

    @property
    def is_kernel(self) -> bool:
        return self.ok and self.timing.ready.kind == "kernel"

    @property
    def source(self) -> LogOrigin | None:
        """Only if it was imported."""
        return self.log.imported.sources.get(self.arm.name) if self.log.imported else None

    @property
    def start(self) -> Inspection | None:
        """After the parity check."""
        return self.check.inspection if self.check else None

    @property
    def end(self) -> Inspection | None:
        return next((trial.inspection for trial in self.logged if trial.inspection), None)

    @property
    def inspections(self) -> list[Inspection]:
        return [seen for seen in (self.start, self.end) if seen]

    @cached_property
    def control(self) -> "Measurement":
        """With the evidence that was gathered without its `params`. Its timed trials still had them."""
        if not self.arm.params:
            return self
        check, replay = _evidence(self.log, self.arm, own_params=False)
        return replace(self, arm=self.arm.model_copy(update={"params": {}, "data": {}}), check=check, replay=replay)

    @property
    def counted(self) -> list[Blocks]:
        """For each of its trials."""
        return [trial.blocks_of(self.phase) for trial in self.trials]

    @property
    def counted_ns(self) -> Numbers:
        return joined(blocks.step_ns for blocks in self.counted)

    @cached_property
    def gpu_readings(self) -> list[GpuReading]:
        """Taken while its counted steps ran."""
        return [reading for blocks in self.counted for reading in blocks.gpu]

    @cached_property
    def thread_counts(self) -> Counter[int]:
        """How many of its counted blocks ran on each number of threads."""
        return Counter(joined(blocks.threads for blocks in self.counted).tolist())

    @cached_property
    def usage(self) -> TotalUsage | None:
        return total_usage(self.counted, [trial.blocks_of() for trial in self.logged])

    @cached_property
    def paths(self) -> Counter[str]:
        """How many of its counted steps ran in each mode."""
        return sum((blocks.paths for blocks in self.counted), Counter())

    @property
    def path(self) -> str:
        """The mode in which most of them did."""
        return self.paths.most_common(1)[0][0] if self.paths else self.arm.mode

    @cached_property
    def watched_s(self) -> float:
        """From its first timed trial to its last."""
        if self.source:
            return float(np.sum(self.series.seconds))
        return float(self.logged[-1].blocks_of().t_s[-1] - self.logged[0].blocks_of().t_s[0])

    @cached_property
    def items_per_step(self) -> float:
        return float(np.sum(self.series.amounts)) / self.timing.timed_steps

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

    @property
    def stopped_early(self) -> bool:
        return self.log.attempt is not None and self.log.attempt.method.stopped_by == "target_error"

    @cached_property
    def series(self) -> Series:
        """Seconds and items."""
        return series(self.trials, self.phase, even=not self.source)

    @cached_property
    def timing(self) -> Timing:
        """Only for a measurement that is `ok`."""
        first = self.logged[0]
        assert first.ready
        steps = self.counted_ns
        per_step = replace(self.series, amounts=joined(blocks.sizes for blocks in self.counted))
        warmups = [int(trial.blocks_of("first", "warmup").sizes.sum()) for trial in self.trials]
        ends = [trial.closed for trial in self.logged if trial.closed]
        sized = first.closed.parameters if first.closed else None
        return Timing(
            ready=first.ready.model_copy(update={"parameters": sized}) if sized else first.ready,
            threads=self.thread_counts.most_common(1)[0][0],
            startup_s=first.startup_s(),
            warmup_steps=self.source.warmups if self.source else statistics.median_low(warmups),
            timed_steps=len(steps),
            step_ms=self._mean(per_step).scaled(1000),
            median_step_ms=float(np.median(steps)) / 1e6,
            items_per_s=self._mean(self.series).inverse(),
            step_shares=self._step_shares(),
            peak_memory_bytes=max(end.peak_memory_bytes or 0 for end in ends) or None,
            device_peak_bytes=max(end.device_peak_bytes or 0 for end in ends) or None,
        )

    def _mean(self, rounds: Series) -> Estimate:
        """With several arms, it was their ratio that stopped the case."""
        alone = self.log.attempt is not None and sum(arm.status == "ok" for arm in self.log.attempt.arms) == 1
        estimate = intervals.mean(rounds)
        return stopping.allowing_for_stop(estimate, rounds.round_count) if alone and self.stopped_early else estimate

    def _step_shares(self) -> dict[str, float]:
        parts_ns: Counter[str] = Counter()
        total_ns = 0
        for block in (block for trial in self.logged for block in trial.blocks_of("split") if block.parts_ns):
            parts_ns.update({part: sum(ns) for part, ns in (block.parts_ns or {}).items()})
            total_ns += sum(block.step_ns)
        if not total_ns:
            return {}
        parts_ns["other"] = max(0, total_ns - parts_ns.total())
        return {part: ns / total_ns for part, ns in parts_ns.items()}


def measurements_of(run: Run) -> list[Measurement]:
    return [measurement for log in run.cases for measurement in _of_case(run, log)]


def _of_case(run: Run, log: CaseLog) -> list[Measurement]:
    arms = log.case.arms
    finished = [[trial for trial in log.trials if trial.opened.arm == arm.name and trial.finished] for arm in arms]
    timed = [[trial for trial in trials if trial.ready and trial.items("timed") > 0] for trials in finished]
    records = [_record(log, arm, bool(trials)) for arm, trials in zip(arms, timed, strict=True)]
    logged = [trials if record.status == "ok" else [] for trials, record in zip(timed, records, strict=True)]
    disturbed = disturbed_rounds(log.telemetry, logged, log.attempt.host) if log.attempt else frozenset[int]()
    # The reader of a log has already left out what its format calls for.
    warm = logged if log.imported else without_rounds(after_warmup(logged), disturbed)
    found = {} if log.imported else trends(logged)
    phase = counted_phase(warm)
    last_round = log.attempt.method.rounds if log.attempt else math.inf
    evidence = [_evidence(log, arm, own_params=True) for arm in arms]
    measurements = [
        Measurement(
            run=run,
            log=log,
            arm=arm,
            record=records[index],
            check=evidence[index][0],
            replay=evidence[index][1],
            logged=logged[index],
            trials=warm[index],
            trends=[found[trial] for trial in logged[index] if trial in found],
            phase=phase,
            disturbed_rounds=sorted(disturbed),
            trained=next((t for t in log.trials if t.opened.arm == arm.name and t.round > last_round), None),
        )
        for index, arm in enumerate(arms)
    ]
    fellows = [m for m in measurements if m.ok]
    for m in measurements:
        m.fellows = fellows
    return measurements


def _evidence(log: CaseLog, arm: Arm, own_params: bool) -> tuple[Trial | None, Replay | None]:
    """Its parity check and its replay. A replay that failed counts as far as it got."""
    trials = [trial for trial in log.trials if trial.round == 0 and trial.opened.arm == arm.name]
    trials = [trial for trial in trials if not arm.params or trial.opened.own_params == own_params]
    check = next((trial for trial in trials if trial.finished and trial.blocks_of("check")), None)
    return check, next((trial.closed.replay for trial in trials if trial.closed and trial.closed.replay), None)


def _record(log: CaseLog, arm: Arm, has_trials: bool) -> ArmRecord:
    record = next((r for r in log.attempt.arms if r.name == arm.name), None) if log.attempt else None
    if log.imported:
        record = ArmRecord(name=arm.name, status="ok")
    if record is None:
        reason = "Its record is damaged." if log.folder else "The run ended before this case was complete."
        return ArmRecord(name=arm.name, status="failed", reason=reason)
    if record.status == "ok" and not has_trials:
        return record.model_copy(update={"status": "failed", "reason": "None of its raw logs can be read."})
    return record
