from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import Judgement, rule


@rule("completed", "arm")
def completed(measurement: Measurement) -> Judgement | None:
    """Every arm that the host can run did run to the end.

    An arm that raised, crashed or was never reached fails, so that a script cannot take silence for success.
    """
    record = measurement.record
    if record.status == "skipped":
        return None
    if record.status == "ok":
        return Judgement("pass", f"It finished {len(measurement.trials)} trials.")
    if measurement.log.folder is None:
        return Judgement("fail", str(record.reason), "Run the same command again. Finished cases are kept.")
    remedy = "Mend the cause. A changed workload is measured by the same command; otherwise add --again."
    return Judgement("fail", f"It failed: {record.reason}", remedy)
