import re

from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import counted
from fairstep.audit.registry import NEITHER, Judgement, rule

_HINTS = {
    "ModuleNotFoundError": "Write an environment.yaml that lists the package, and name it as this variant's `env`.",
    "FileNotFoundError": (
        "Give the path relative to the suite file. A container sees files elsewhere only if `files` lists them, and "
        "a pack or another machine has only the listed files."
    ),
    "Read-only file system": (
        "Write files only under $TMPDIR, because everything else is read-only during a measurement."
    ),
    "no attribute 'backward'": "Make the workload's `loss` return a tensor.",
    "InvalidCxxCompiler": "Add `cxx-compiler` to this variant's environment.yaml.",
    "number of total steps": (
        "Fairstep may take any number of steps, so give the scheduler as the workload's `schedule`."
    ),
    "name resolution": "Download in the workload's `prepare`, because there is no network during a measurement.",
}


_NO_NETWORK = (
    "A script has no network while it is measured. Run it once by itself, so that what it downloads is there, and "
    "leave out whatever uploads."
)
_HINTS_FOR_SCRIPTS = {
    "asked for input": "Give it the answer on its command line, or pipe it in, as in `yes | python train.py`.",
    "needs at least": "Let it train for longer, with more steps or more epochs.",
    "is not found": "Check the name of the program, and that your environment is activated.",
    "Read-only file system": "Have it write in the folder where it starts.",
    "Permission denied": "Have it write in the folder where it starts.",
    "cross-device link": "A folder of yours cannot be renamed while it is measured. `shutil.move` works.",
    "Value too large": "Have it write to a new folder, or to one that belongs to you and to your own group.",
    **dict.fromkeys(("name resolution", "is unreachable", "Offline", "offline", "couldn't connect"), _NO_NETWORK),
}
_HINTS_IF_PINNED = {
    "ModuleNotFoundError": (
        "Pin your own packages with `fairstep lock environment.yaml --from python`, and name that file as `env`."
    ),
    "FileNotFoundError": "A container sees only the script's folder, and another machine only what `files` lists.",
}
_EXCEPTION = re.compile(r"[A-Za-z_][\w.]*:( |$)")
_SILENCE = re.compile(r"no answer (?:in|for|within) (\d+) s")


@rule("completed", "arm", NEITHER, "every variant ran to the end", waivable=False, needs_times=False)
def completed(measurement: Measurement) -> Judgement | None:
    """Every variant that the machine can run did run to the end.

    The rule fails for a variant that raised an exception, crashed, timed out or was never reached, so that a script
    cannot mistake a missing result for a success. A variant that ran out of memory at its start, or whose environment
    could not be set up, is skipped with a warning.
    """
    record = measurement.record
    if record.status == "skipped" and record.traceback:
        refused = record.traceback.strip().splitlines()[-1][:300]
        remedy = (
            "All variants are in memory at the same time. If this one should fit, close other programs or list fewer "
            "`arms`, and measure again with --again."
        )
        memory = "the GPU's memory"
        if measurement.arm.device == "cpu":
            memory = "the machine's free memory"
            remedy += " If it maps large files, lift Fairstep's limit with `vars: {FAIRSTEP_MEMORY_LIMIT: 'off'}`."
        return Judgement("warn", f"It was skipped, because it does not fit in {memory} ({refused}).", remedy)
    if measurement.is_uninstalled:
        remedy = "Fix what stopped the installation, and run the same command. On a rented machine, add --again."
        return Judgement("warn", "It was skipped, because its environment could not be set up.", remedy)
    if record.status == "skipped":
        return None
    if record.status == "ok" and (trained := measurement.trained) and trained.closed and trained.closed.error:
        evidence = (
            "It was timed, but then crashed during its `train_steps` or their evaluation with this error: "
            f"{trained.closed.error}"
        )
        return Judgement("warn", evidence, "Fix that error, and measure again.")
    if record.status == "ok":
        return Judgement("pass", f"It ran to the end in {counted(len(measurement.logged), 'process', 'processes')}.")
    if measurement.log.folder is None:
        evidence = "It has no result, because Fairstep stopped before it had finished measuring this workload."
        return Judgement("fail", evidence, "Run the same command again. The workloads that were finished are kept.")
    stored = measurement.log.attempt.arms if measurement.log.attempt else []
    if not any(one.name == record.name and one.status == "failed" for one in stored):
        remedy = "Get an undamaged copy of the results, or measure again with --again."
        return Judgement("fail", "It has no result, because its logs are damaged or missing.", remedy)
    return _crashed(measurement)


def _crashed(measurement: Measurement) -> Judgement:
    record = measurement.record
    reason = str(record.reason).strip()
    own_frames = re.findall(r'File "\./([^"]+)", line (\d+)', record.traceback or "")
    place = " at {}:{}".format(*own_frames[-1]) if own_frames else ""
    hint = f"Fix the error{place}."
    if _EXCEPTION.match(reason):
        evidence = f"It crashed{place} with {reason.removesuffix(':')}"
    elif silence := _SILENCE.search(reason):
        evidence = f"It timed out after {silence[1]} s without an answer."
        hint = "Look for a deadlock, an endless loop or a wait for input."
    elif reason.startswith(("It ", "Its ")):
        evidence = reason
    else:
        evidence = f"It crashed{place} with this error: {reason}"
    evidence = evidence if evidence.endswith((".", "?", "!")) else f"{evidence}."
    if measurement.capabilities.own_loop:
        hints = _HINTS_FOR_SCRIPTS | ({} if measurement.arm.env.lower() == "own" else _HINTS_IF_PINNED)
        hint = next((known for sign, known in hints.items() if sign in reason), "Check that it trains by itself.")
        return Judgement("fail", evidence, f"{hint} Then run the same command.")
    hint = next((known for sign, known in _HINTS.items() if sign in reason), hint)
    if "ModuleNotFoundError" in reason and measurement.arm.env.lower() == "host":
        hint = "Install the package in the machine's own Python, which `env: host` uses."
    kept = " The report has the traceback." if record.traceback else ""
    remedy = (
        f"{hint}{kept} Then run the same command. If you changed no file of the workload, add --again, or this result "
        "is reused."
    )
    return Judgement("fail", evidence, remedy)
