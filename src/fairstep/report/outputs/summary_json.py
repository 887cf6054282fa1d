"""summary.json. Scripts rely on its keys: add to them, and never remove or rename one."""

import io
import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import Projection
from fairstep.analysis.roofline import Roofline
from fairstep.analysis.sweeps import Crossover, Sweep
from fairstep.audit.changes import changes_of
from fairstep.audit.gate import Gate, gate_of
from fairstep.audit.results import Claim, Finding, Results
from fairstep.records.run import CaseLog

SUMMARY_FORMAT = 1
_TIMING_KEYS = (
    "parameters",
    "unit",
    "threads",
    "startup_s",
    "warmup_steps",
    "step_ms",
    "median_step_ms",
    "items_per_s",
    "step_shares",
    "peak_memory_bytes",
    "trends",
    "device_name",
    "device_peak_bytes",
    "paths",
    "data_on_device",
    "build",
)

Row = dict[str, Any]


def summary_json(results: Results, gate: Gate | None = None) -> str:
    """A row a line, which suits grep and diff, and takes a fraction of the time and memory of json's own indenting."""
    tables: dict[str, Iterable[object]] = {
        "measurements": map(measurement_row, results.measurements),
        "comparisons": map(comparison_row, results.claims),
        "findings": map(_finding_row, results.findings),
        "projections": map(projection_row, results.projections),
        "crossovers": (_crossover_row(sweep, found) for sweep in results.sweeps for found in sweep.crossovers),
        "rooflines": map(_roofline_row, results.rooflines.values()),
        "power": ({**_subject(m), **asdict(power)} for m, power in results.powers.items()),
        "unused_attempts": ({"run": run.name, **asdict(old)} for run in results.runs for old in run.unused),
        "notes": results.notes,
    }
    text = io.BytesIO()
    text.write(b'{\n "format": %d' % SUMMARY_FORMAT)
    gate = gate or gate_of(results)
    text.write(f',\n "gate": {json.dumps({"outcome": gate.outcome, "reason": gate.reason})}'.encode())
    for key, rows in tables.items():
        text.write(f',\n "{key}": ['.encode())
        text.writelines(f"{',' * bool(index)}\n  {json.dumps(row)}".encode() for index, row in enumerate(rows))
        text.write(b"\n ]")
    text.write(b"\n}\n")
    return text.getvalue().decode()


def measurement_row(m: Measurement) -> Row:
    row = {
        "run": m.run.name,
        "host": m.run.host,
        **_workload(m.log),
        "arm": m.arm.name,
        "status": m.record.status,
        "reason": m.record.reason,
        **m.arm.model_dump(include={"device", "dtype", "mode", "source", "commit", "command", "code", "added_for"}),
        "runtime": m.record.environment.runtime if m.record.environment else None,
        "blas": m.record.probe.blas.name if m.record.probe else None,
        "trials": len(m.trials),
        "disturbed_rounds": m.disturbed_rounds,
        **dict.fromkeys(_TIMING_KEYS),
        "metrics": {},
        "imported": None,
        "attempt": m.log.folder,
        "image_sha256": m.record.environment.image_sha256 if m.record.environment else None,
    }
    if not m.ok:
        return row
    timing = m.timing
    if m.source:
        known = {
            "unit": timing.ready.unit,
            "warmup_steps": timing.warmup_steps,
            "median_step_ms": timing.median_step_ms,
        }
        estimates = {"step_ms": asdict(timing.step_ms), "items_per_s": asdict(timing.items_per_s)}
        imported = m.source.model_dump() | {"times": timing.timed_steps}
        return row | dict.fromkeys(("device", "dtype", "mode")) | known | estimates | {"imported": imported}
    return row | {
        "parameters": timing.ready.parameters or (None if m.arm.command else 0),
        "unit": timing.ready.unit,
        "threads": timing.threads,
        "startup_s": timing.startup_s,
        "warmup_steps": timing.warmup_steps,
        "step_ms": asdict(timing.step_ms),
        "median_step_ms": timing.median_step_ms,
        "items_per_s": asdict(timing.items_per_s),
        "step_shares": timing.step_shares,
        "peak_memory_bytes": timing.peak_memory_bytes,
        "trends": m.trends,
        "device_name": timing.ready.device.name if timing.ready.device else None,
        "device_peak_bytes": timing.device_peak_bytes,
        "paths": dict(m.paths),
        "data_on_device": timing.ready.data_on_device,
        "build": timing.ready.build.model_dump() if timing.ready.build else None,
        "metrics": {name: {"value": value, "low": None, "high": None} for name, value in m.metrics.items()},
    }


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
        "losses": comparison.agreement.losses,
        "changes": [asdict(change) for change in changes_of(comparison)],
        "unwatched": [side.label for side in comparison.unwatched],
        "beaten": [
            {"arm": lost.baseline.label, "by": lost.candidate.label, "speedup": asdict(lost.speedup)}
            for lost in comparison.beaten
        ],
        "asked": comparison.is_asked,
        "design": "turns" if comparison.paired else None,
        "waived": [{"rule": finding.rule, "reason": finding.waiver} for finding in claim.waived],
        "more_time_s": claim.more_time_s,
        "break_even_step": asdict(claim.break_even) if claim.break_even else None,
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
        "parts_s": projection.parts_s,
        "price_per_hour": projection.price_per_hour,
        "cost": asdict(projection.cost) if projection.cost else None,
    }


def _subject(m: Measurement) -> Row:
    return {"host": m.run.host, **_workload(m.log), "arm": m.arm.name}


def _workload(log: CaseLog) -> Row:
    return {"workload": log.case.workload, "params": log.case.params, "task": log.case.task}
