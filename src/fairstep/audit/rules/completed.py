import re

from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import NEITHER, Judgement, rule

_HINTS = {
    "ModuleNotFoundError": "Give the arm an `env` of your own: an environment.yaml that lists the package.",
    "FileNotFoundError": (
        "Paths are relative to the suite. A container sees others only if `files` lists them. "
        "A pack or another host has only the listed ones."
    ),
    "Read-only file system": "A trial may write only under $TMPDIR.",
    "no attribute 'backward'": "The workload's `loss` must return a tensor.",
    "InvalidCxxCompiler": "Add `cxx-compiler` to the arm's environment.yaml.",
    "number of total steps": "A trial may take any number of steps. Give the scheduler as the workload's `schedule`.",
    "name resolution": "A trial has no network. Download in the workload's `prepare`.",
}


@rule("completed", "arm", NEITHER, waivable=False, needs_times=False)
def completed(measurement: Measurement) -> Judgement | None:
    """Every arm that the host can run did run to the end.

    An arm that raised, crashed or was never reached fails, so that a script cannot take silence for success. One that
    ran out of memory at its start, or whose environment could not be set up, is skipped with a warning.
    """
    record = measurement.record
    if record.status == "skipped" and record.traceback:
        refused = record.traceback.strip().splitlines()[-1][:300]
        remedy = "If it should fit, close other programs or run fewer arms, and measure with --again."
        if measurement.arm.device == "cpu":
            remedy += " If it maps large files, lift Fairstep's limit with `vars: {FAIRSTEP_MEMORY_LIMIT: 'off'}`."
        return Judgement("warn", f"It was skipped. {record.reason} {refused}", remedy)
    if measurement.is_uninstalled:
        remedy = "Mend the cause, and run the same command. On a rented machine, add --again."
        return Judgement("warn", "It was skipped, since its environment could not be set up.", remedy)
    if record.status == "skipped":
        return None
    if record.status == "ok" and (trained := measurement.trained) and trained.closed and trained.closed.error:
        evidence = f"Its times stand, but its `train_steps` or their evaluation failed: {trained.closed.error}"
        return Judgement("warn", evidence, "Mend the cause, and measure again.")
    if record.status == "ok":
        return Judgement("pass", f"It finished {len(measurement.logged)} trials.")
    if measurement.log.folder is None:
        return Judgement("fail", str(record.reason), "Run the same command again. Finished cases are kept.")
    reason = str(record.reason)
    hint = next((hint for sign, hint in _HINTS.items() if sign in reason), "Mend the cause.")
    if "ModuleNotFoundError" in reason and measurement.arm.env.lower() == "host":
        hint = "Install the package in the host's Python."
    own_frames = re.findall(r'File "\./([^"]+)", line (\d+)', record.traceback or "")
    place = " at {}:{}".format(*own_frames[-1]) if own_frames else ""
    kept = " The report has the traceback." if record.traceback else ""
    remedy = f"{hint}{kept} A changed workload is measured by the same command; otherwise add --again."
    return Judgement("fail", f"It failed{place}: {reason}", remedy)
