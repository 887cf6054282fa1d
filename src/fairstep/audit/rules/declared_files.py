from fairstep.audit.registry import NEITHER, Judgement, rule
from fairstep.records.run import CaseLog

_NAMED = 5


@rule("declared-files", "case", NEITHER, needs_times=False)
def declared_files(log: CaseLog) -> Judgement | None:
    """The result is tied to the files that its trials read.

    A result is reused only while those files are unchanged. Fairstep sees what Python opens, looks for, lists and
    imports, in every trial and in a loader's workers. It cannot see what native code opens during the steps, so such
    a file belongs under `files`.

    It fails if an arm with a `source` read the present code, as an editable install makes it do. It warns if a file
    changed while the trials ran, if they read too many files to list, or if another run of the workload read other
    contents. For a `command` that is not Python it cannot tell. Of a run that has no `reads.json`, it names the
    files that the parity check opened and the suite did not list.
    """
    if (reads := log.reads) is None:
        return _without_reads(log)
    for arm, names in reads.not_from_source.items():
        evidence = f"{arm} read {_some(names)} from the present files, and not from its `source`."
        remedy = "Reach them by a path relative to the workload, or through a relative PYTHONPATH in the arms' `vars`."
        return Judgement("fail", evidence, remedy)
    if reads.unsettled:
        evidence = f"{_some(reads.unsettled)} changed while the trials ran, so the next run measures this case again."
        return Judgement("warn", evidence, "If the workload writes there itself, have it use $TMPDIR.")
    if reads.left_out:
        evidence = "The trials read too many files to keep track of, so the next run measures this case again."
        return Judgement("warn", evidence, "List their folder under the workload's `files`.")
    for other, names in log.read_otherwise.items():
        evidence = f"It is not compared with the same workload in {other}, which found {_some(names)} otherwise."
        return Judgement("warn", evidence, "Measure both from the same files. A remote host gets those under `files`.")
    ran = {arm.name for arm in log.attempt.arms if arm.status == "ok"} if log.attempt else set()
    if unwatched := [arm for arm in reads.unwatched if arm in ran]:
        evidence = f"The files that the `command` of {_some(unwatched)} reads cannot be seen."
        return Judgement("unknown", evidence, "List them under the workload's `files`, so that a change is measured.")
    return None


def _without_reads(log: CaseLog) -> Judgement | None:
    names = sorted({name for trial in log.trials if trial.closed for name in trial.closed.undeclared_files})
    if not names:
        return None
    evidence = f"The workload read {', '.join(names)}. This run does not say what was in it."
    return Judgement("warn", evidence, "Measure again, with --again.")


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
