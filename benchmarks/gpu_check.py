"""Says whether a run of the `gpu-check` suite came out as it must.

Usage: gpu_check.py RUNS, a folder or a pack's runs.zip. It prints what did not, and then exits 1.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from fairstep.audit.results import Results, audit_runs
from fairstep.records.reading import read_runs

PLANTED = "planted-fault"
LONGEST_S = 8 * 60


def problems(results: Results) -> Iterator[str]:
    for m in results.measurements:
        if not m.ok and not m.arm.added_for:
            yield f"{m.label} in {m.log.case.workload} was not measured: {m.record.reason}"
        elif m.ok and m.arm.device != "cpu" and not any(reading.clock_mhz for reading in m.execution.gpu_readings):
            yield f"{m.label} in {m.log.case.workload} has no reading of its GPU's clock."
    failed = [finding for finding in results.findings if finding.failed]
    planted = [finding for finding in failed if finding.measurement and finding.measurement.arm.name == PLANTED]
    if not any(finding.rule == "same-precision" for finding in planted):
        yield "The planted fault was not found."
    for finding in (finding for finding in failed if finding not in planted):
        yield f"`{finding.rule}` fails in {finding.log.case.workload}: {finding.judgement.evidence}"
    if (wall_s := sum(log.attempt.wall_s for run in results.runs for log in run.cases if log.attempt)) > LONGEST_S:
        yield f"Its cases took {wall_s / 60:.1f} minutes."


def main(runs: str) -> int:
    found = list(problems(audit_runs(*read_runs([Path(runs)]))))
    print("\n".join(found) or "Every arm ran, every GPU was read, and only the planted fault is unfair.")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
