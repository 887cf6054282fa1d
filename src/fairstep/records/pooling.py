"""Joins several attempts of a case into one log, as if their rounds had been measured in a row."""

from collections.abc import Sequence
from dataclasses import replace

from fairstep.records.model import Attempt
from fairstep.records.run import REPLACED, CaseLog, Sitting
from fairstep.records.trial import Trial


def difference(log: CaseLog, other: CaseLog, but_for_the_machine: bool = False) -> str | None:
    """What forbids pooling the two, if anything does. `but_for_the_machine` passes over its battery and governor."""
    ours, theirs = log.attempt, other.attempt
    assert ours
    assert theirs
    if not (ours.adds_up and theirs.adds_up):
        return REPLACED
    differs = {
        "It was measured on other hardware.": ours.host.hardware() != theirs.host.hardware(),
        "Other variants ran in it.": _running(ours) != _running(theirs),
        "It was measured with other packages, or another container runtime.": _software(ours) != _software(theirs),
        "It was measured with other code.": _code(ours) != _code(theirs) or _read_otherwise(log, other),
        "Its variants alternated in another way.": ours.method.design != theirs.method.design,
        "The machine was set up differently.": not but_for_the_machine and ours.set_up != theirs.set_up,
    }
    return next((reason for reason, applies in differs.items() if applies), None)


def pooled(logs: Sequence[CaseLog], checked: CaseLog) -> CaseLog:
    """From the oldest on. Only timed trials add up, so the untimed ones come from `checked` alone."""
    newest = logs[-1]
    if len(logs) == 1:
        return newest
    joined = replace(newest, trials=[], telemetry=[], earlier=[], pooled=[])
    rounds, parents, elapsed_s, checksums = 0, 0, 0.0, dict[str, str]()
    for log in logs:
        assert log.attempt
        assert log.folder
        own = [trial for trial in log.trials if log is checked or trial.role == "timed"]
        joined.trials += (_moved(trial, rounds, parents, elapsed_s) for trial in own)
        joined.telemetry += (
            sample.model_copy(update={"round": sample.round + rounds, "t_s": sample.t_s + elapsed_s})
            for sample in log.telemetry
        )
        joined.pooled.append(
            Sitting(log.folder, log.attempt, range(rounds + 1, rounds + 1 + log.attempt.method.rounds))
        )
        checksums |= {f"{log.folder}/{name}": digest for name, digest in log.attempt.checksums.items()}
        rounds += log.attempt.method.rounds
        parents += max((trial.opened.parent or 0 for trial in log.trials), default=0)
        elapsed_s += log.attempt.wall_s
    assert newest.attempt
    method = newest.attempt.method.model_copy(update={"rounds": rounds})
    joined.attempt = newest.attempt.model_copy(update={"method": method, "wall_s": elapsed_s, "checksums": checksums})
    return joined


def _moved(trial: Trial, rounds: int, parents: int, elapsed_s: float) -> Trial:
    opened = trial.opened
    numbers = {
        "round": opened.round and opened.round + rounds,
        "parent": opened.parent and opened.parent + parents,
        "t_s": opened.t_s + elapsed_s,
    }
    return replace(trial, opened=opened.model_copy(update=numbers), blocks=trial.blocks_of().later_by(elapsed_s))


def _running(attempt: Attempt) -> list[str]:
    return [arm.name for arm in attempt.arms if arm.status == "ok"]


def _software(attempt: Attempt) -> list[object]:
    environments = (arm.environment for arm in attempt.arms if arm.status == "ok" and arm.environment)
    return [attempt.fairstep_version, *((one.name, one.identity, one.runtime) for one in environments)]


def _code(attempt: Attempt) -> object:
    """A commit's name may change while its code stays the same."""
    return attempt.case.workload_digest, [arm.model_dump(exclude={"commit"}) for arm in attempt.case.arms]


def _read_otherwise(log: CaseLog, other: CaseLog) -> bool:
    ours, theirs = (one.reads.contents() if one.reads else {} for one in (log, other))
    return any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys())
