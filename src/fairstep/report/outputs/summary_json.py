"""summary.json. Scripts rely on its keys: add to them, and never remove or rename one."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from fairstep.analysis.answers.sweeps import Crossover, Sweep
from fairstep.analysis.chores import own_chores
from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import Projection
from fairstep.analysis.roofline import Roofline
from fairstep.audit.changes import changes_of
from fairstep.audit.gate import Gate, gate_of
from fairstep.audit.results import Claim, Finding, Reading, Results
from fairstep.records.run import CaseLog
from fairstep.report.lookup import Lookup
from fairstep.report.outputs.summary_targets import grid_row, target_comparison_row, target_rows
from fairstep.report.outputs.summary_tunings import before_row, tuning_row
from fairstep.stats.intervals import Bounds

SUMMARY_FORMAT = 1

Row = dict[str, Any]


def summary_json(results: Results, gate: Gate | None = None) -> str:
    """A row a line, which suits grep and diff, and takes a fraction of the time and memory of json's own indenting."""
    lookup = Lookup(results)
    tables: dict[str, Iterable[object]] = {
        "measurements": map(measurement_row, results.measurements),
        "comparisons": (
            comparison_row(claim) | {"before_tuning": before_row(claim, results, lookup)} for claim in results.claims
        ),
        "targets": (_subject(m) | row for m, row in target_rows(results)),
        "target_comparisons": (
            _workload(claim.comparison.candidate.log) | target_comparison_row(claim) for claim in results.target_claims
        ),
        "grids": (_subject(grid.best) | grid_row(grid, results) for grid in results.grids),
        "tunings": (_subject(m) | tuning_row(search, lookup) for m, search in results.searches.items()),
        "findings": map(_finding_row, results.findings),
        "projections": map(projection_row, results.projections),
        "crossovers": (_crossover_row(sweep, found) for sweep in results.sweeps for found in sweep.crossovers),
        "rooflines": map(_roofline_row, results.rooflines.values()),
        "power": ({**_subject(m), **asdict(power)} for m, power in results.powers.items()),
        "unused_attempts": ({"run": run.name, **asdict(old)} for run in results.runs for old in run.unused),
        "notes": results.notes,
    }
    gate = gate or gate_of(results)
    verdict = json.dumps({"outcome": gate.outcome, "reason": gate.reason})
    parts = [f'{{\n "format": {SUMMARY_FORMAT},\n "gate": {verdict}']
    for key, rows in tables.items():
        parts += [f',\n "{key}": [', ",".join(f"\n  {json.dumps(row)}" for row in rows), "\n ]"]
    return "".join([*parts, "\n}\n"])


def measurement_row(m: Measurement) -> Row:
    """What was not measured, or what a log does not say, is None."""
    takes_turns, environment = m.capabilities.takes_turns, m.record.environment
    timing = m.timing if m.ok else None
    execution = m.execution if m.ok and takes_turns else None
    ready = execution.ready if execution else None
    row: Row = {
        "run": m.run.name,
        "host": m.run.host,
        **_workload(m.log),
        "arm": m.arm.name,
        "grid": m.arm.grid and {"arm": m.arm.grid.name, "settings": m.arm.grid.settings},
        "status": m.record.status,
        "reason": m.record.reason,
        **m.arm.model_dump(include={"device", "dtype", "mode", "source", "commit", "command", "code", "added_for"}),
        **m.arm.model_dump(include={"allocator", "bind", "fused", "channels_last"}),
        "tuned": m.arm.tuned and {"arm": m.arm.tuned.arm, "role": m.arm.tuned.role},
        "runtime": environment and environment.runtime,
        "blas": m.record.probe and m.record.probe.blas.name,
        "trials": len(m.trials or m.processes),
        "disturbed_rounds": m.disturbed_rounds,
        "parameters": ready.parameters if ready and (ready.parameters or m.capabilities.trusted) else None,
        "trainable_parameters": m.trainable_weights,
        "defaults": ready and ready.defaults,
        "batch_shape": next(iter(m.batch_shapes), None),
        "timed_steps": timing and timing.timed_steps,
        "turns": timing and execution and {"taken": timing.turns, "counted": timing.counted_turns},
        "unit": timing and timing.unit,
        "threads": execution and execution.threads,
        "startup_s": execution and execution.startup_s,
        "warmup_steps": timing and timing.warmup_steps,
        "step_ms": timing and asdict(timing.step_ms),
        "median_step_ms": timing and timing.median_step_ms,
        "items_per_s": timing and asdict(timing.items_per_s),
        "step_shares": execution and execution.step_shares,
        "peak_memory_bytes": execution and execution.peak_memory_bytes,
        "courses": execution and m.trends,
        "device_name": ready and ready.device and ready.device.name,
        "device_peak_bytes": execution and execution.device_peak_bytes,
        "paths": execution and dict(execution.paths),
        "data_on_device": ready and ready.data_on_device,
        "build": ready and ready.build and asdict(ready.build),
        "metrics": {name: {"value": value, "low": None, "high": None} for name, value in m.metrics.items() if m.ok},
        "items_per_step": timing and timing.items_per_step,
        "ranks": ready and ready.ranks,
        "script": m.arm.script and m.arm.script.line,
        "packages": m.packages or None,
        "chores": list(map(asdict, own_chores(m))) if execution else [],
        "imported": None,
        "attempt": m.log.folder,
        "attempts": [sitting.folder for sitting in m.log.sittings],
        "drift": timing and timing.drift and timing.drift.of_one**0.5,
        "image_sha256": environment and environment.image_sha256,
    }
    if timing and not takes_turns:
        row |= dict.fromkeys(("device", "dtype", "mode"))
        row["imported"] = m.origin.model_dump() | {"times": timing.timed_steps}
    return row


def comparison_row(claim: Claim) -> Row:
    comparison = claim.comparison
    return {
        **_workload(comparison.candidate.log),
        "baseline": comparison.baseline.label,
        "candidate": comparison.candidate.label,
        "differs": comparison.differs,
        "paired": comparison.paired,
        "speedup": asdict(comparison.speedup),
        "verdict": claim.verdict,
        "has_target": any(side.log.target for side in comparison.sides),
        "losses": comparison.agreement.losses,
        "changes": [asdict(change) for change in changes_of(comparison)],
        "unwatched": [side.label for side in comparison.unwatched],
        "beaten": [
            {"arm": lost.baseline.label, "by": lost.candidate.label, "speedup": asdict(lost.speedup)}
            for lost in comparison.beaten
        ],
        "asked": comparison.is_asked,
        "design": comparison.design,
        "reason": claim.busy and claim.busy.judgement.evidence,
        "allows_for_load": isinstance(comparison.speedup, Bounds),
        "attempts": [_reading_row(reading, claim.counts(reading)) for reading in claim.readings],
        "waived": [{"rule": finding.rule, "reason": finding.waiver} for finding in claim.waived],
        "scaling_efficiency": (efficiency := comparison.scaling_efficiency) and asdict(efficiency),
        "more_time_s": claim.more_time_s,
        "break_even_step": asdict(claim.break_even) if claim.break_even else None,
    }


def _reading_row(reading: Reading, is_used: bool) -> Row:
    return {
        "attempt": reading.folder,
        "started": reading.started,
        "used": is_used,
        "speedup": asdict(reading.speedup),
        "verdict": reading.verdict,
    }


def _crossover_row(sweep: Sweep, crossover: Crossover) -> Row:
    crossing = crossover.crossing
    return {
        "workload": sweep.workload,
        "params": sweep.fixed,
        "task": sweep.task,
        "parameter": sweep.parameter,
        "baseline": crossover.baseline.label,
        "candidate": crossover.candidate.label,
        "at": asdict(crossing.at),
        "between": crossing.between,
        "faster_above": (crossover.candidate if crossing.rising else crossover.baseline).label,
    }


def _roofline_row(roofline: Roofline) -> Row:
    return {
        **_subject(roofline.measurement),
        "flops": roofline.flops,
        "flops_rule": roofline.flops_rule or "counted",
        "flops_per_byte": roofline.intensity,
        "gflops": asdict(roofline.gflops),
        "ceiling_gflops": roofline.roofs.gflops,
        "utilisation": asdict(roofline.utilisation),
        "shares": roofline.shares,
        "bound": roofline.bound,
    }


def _finding_row(finding: Finding) -> Row:
    return {
        "rule": finding.rule,
        "outcome": finding.judgement.outcome,
        "host": finding.run.host,
        **_workload(finding.log),
        "arm": finding.measurement.arm.name if finding.measurement else None,
        "against": finding.against.label if finding.against else None,
        "evidence": finding.judgement.evidence,
        "remedy": finding.judgement.remedy,
        "gains": finding.judgement.gains,
        "waiver": finding.waiver,
    }


def projection_row(projection: Projection) -> Row:
    return {
        **_subject(projection.measurement),
        "items": int(projection.items) if projection.items % 1 == 0 else projection.items,
        "seconds": asdict(projection.seconds),
        "training_seconds": asdict(projection.training_s),
        "parts_s": projection.parts_s,
        "price_per_hour": projection.price_per_hour,
        "cost": asdict(projection.cost) if projection.cost else None,
    }


def _subject(m: Measurement) -> Row:
    return {"host": m.run.host, **_workload(m.log), "arm": m.arm.name}


def _workload(log: CaseLog) -> Row:
    return {"workload": log.case.workload, "params": log.case.params, "task": log.case.task}
