"""Remedies in the terms of someone who has a script, and who may have typed its command and written no suite."""

import re
from dataclasses import replace

from fairstep.audit.evidence import SET_THREADS
from fairstep.audit.registry import Judgement
from fairstep.records.run import CaseLog, Run

_THREADS = "begin its command with OMP_NUM_THREADS=N. Under torchrun, that is the number for each rank."
BY_RULE = {
    "blas-scaling": (
        "If the machine was busy, measure again when it is not. Otherwise remove any variable that limits the "
        "library, such as MKL_NUM_THREADS, or try another build of torch."
    ),
    "device-used": "Check where the script puts its model and its batches.",
    "same-items": "Keep the size of a row the same in both, or compare their steps with `fairstep time`.",
    "same-precision": "Use the same precision on both sides, or choose it with a flag in one of the commands.",
    "too-few-threads": (
        "Let it use all the cores, or begin both commands with OMP_NUM_THREADS=N. With the same N, two numbers of "
        "ranks compare fairly. With commands that differ only in N, threads are what is compared."
    ),
    "too-many-threads": f"Keep its threads to the number of cores: {_THREADS}",
}
"""These replace the remedy of a finding that warns or fails."""
_PHRASES = {
    SET_THREADS: f"To set its threads, {_THREADS}",
    "say so with `Workload.accumulate`, so that": "check that what Fairstep takes for",
    "give them different `params`": "give them different commands",
    "the workload": "the script",
}
_PHRASES_IF_TYPED = {
    "`budget` in the suite file": "--budget",
    "smaller `target_error` in the suite file": "run with --again",
    ", and export those environment variables before you start your own training": "",
}
_VARIABLES = re.compile(r"give (each|this) variant `vars: \{(.*?)\}`(?: in the suite file)?")


def in_their_terms(rule: str, judgement: Judgement, run: Run, log: CaseLog) -> Judgement:
    if not (remedy := judgement.remedy) or not all(arm.own_loop for arm in log.capabilities.values()):
        return judgement
    if rule in BY_RULE and judgement.outcome != "unknown":
        return replace(judgement, remedy=BY_RULE[rule])
    for phrase, words in (_PHRASES | (_PHRASES_IF_TYPED if run.manifest.was_typed else {})).items():
        remedy = remedy.replace(phrase, words)
    return replace(judgement, remedy=_VARIABLES.sub(_before_the_command, remedy) if run.manifest.was_typed else remedy)


def _before_the_command(found: re.Match[str]) -> str:
    variables = found[2].replace(": ", "=").replace(", ", " ")
    return f"begin {'its' if found[1] == 'this' else 'each'} command with `{variables}`"
