from fairstep.audit.evidence import AGAIN
from fairstep.audit.registry import EITHER, NEITHER, Judgement, rule
from fairstep.records.run import CaseLog

_NAMED = 5


@rule("declared-files", "case", NEITHER, "Fairstep knows which files the workload read", needs_times=False)
def declared_files(log: CaseLog) -> Judgement | None:
    """Fairstep knows which files the workload read, so it notices when a result is out of date.

    A result is reused only while those files are unchanged. Fairstep sees what Python opens, looks for, lists and
    imports, in every process and in a data loader's workers. It cannot see what native code opens during the steps, so
    list such a file under `files`.

    The rule fails if a variant with a `source` read the present code instead, as an editable install makes it do. It
    warns if a file changed during the measurement, if the workload read too many files to list, or if the same workload
    read different contents on another machine. The result is unknown for a `command` that is not Python. For results
    that have no `reads.json`, the rule names the files that the workload opened during its untimed check and that the
    suite file did not list.
    """
    if (reads := log.reads) is None:
        return _without_reads(log)
    for arm, names in reads.not_from_source.items():
        evidence = (
            f"The variant {arm} read the present version of {_some(names)}, and not the version that its `source` "
            "names."
        )
        remedy = (
            "Reach these files by a path relative to the workload, or set a relative PYTHONPATH under `vars` of "
            "every entry in `arms`."
        )
        return Judgement("fail", evidence, remedy, gains=EITHER)
    if reads.unsettled:
        evidence = (
            f"The contents of {_some(reads.unsettled)} changed during the measurement, so this result will not be "
            "reused."
        )
        return Judgement("warn", evidence, "If the workload writes there itself, make it write under $TMPDIR instead.")
    if reads.left_out:
        evidence = "The workload read too many files to keep track of, so this result will not be reused."
        return Judgement("warn", evidence, "List their folder under the workload's `files`.")
    for other, names in log.read_otherwise.items():
        evidence = (
            f"The workload is not compared with its results in the folder {other}, because the contents of "
            f"{_some(names)} were different there."
        )
        remedy = "Measure both with the same files. List them under `files`, so that a remote machine gets your copy."
        return Judgement("warn", evidence, remedy)
    ran = {arm.name for arm in log.attempt.arms if arm.status == "ok"} if log.attempt else set()
    if unwatched := [arm for arm in reads.unwatched if arm in ran]:
        evidence = f"Fairstep cannot see which files the `command` of {_some(unwatched)} reads."
        return Judgement("unknown", evidence, "List them under the workload's `files`, so that a change is noticed.")
    return None


def _without_reads(log: CaseLog) -> Judgement | None:
    names = sorted({name for trial in log.trials if trial.closed for name in trial.closed.undeclared_files})
    if not names:
        return None
    evidence = f"The workload read {', '.join(names)}, and these results do not record the contents."
    return Judgement("warn", evidence, AGAIN)


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
