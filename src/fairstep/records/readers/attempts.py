"""Reads one case's complete attempts. What is wrong with one is noted as its damage, and never raised."""

from pathlib import Path

from fairstep import limits
from fairstep.files import is_clutter
from fairstep.records import layout
from fairstep.records.imported import STEPS, Imported, Process
from fairstep.records.model import ATTEMPT, TELEMETRY, Attempt, Case, Manifest, Sample, Sealed
from fairstep.records.plausible import checked
from fairstep.records.readers.folder import UNREADABLE, RunFolder, why, without_clutter
from fairstep.records.reads import READS, Reads
from fairstep.records.run import CaseLog
from fairstep.records.trial import Trial, read_trial


def read_case(run: RunFolder, manifest: Manifest, case: Case, sealed: list[str]) -> CaseLog:
    """`sealed` names the case's attempt folders that the manifest knows."""
    paths = layout.complete(layout.case_folder(run.path, case.key))
    log = _read_attempt(run, manifest, case, paths[-1]) if paths else CaseLog(case)
    later = [name for name in sealed if (len(name), name) > (len(log.folder or ""), log.folder or "")]
    log.damage[:0] = [f"{name}/{ATTEMPT} is missing, so the case's newest attempt cannot be read." for name in later]
    if log.attempt:
        log.earlier = [_read_attempt(run, manifest, case, path) for path in paths[:-1]]
    return log


def _read_attempt(run: RunFolder, manifest: Manifest, case: Case, path: Path) -> CaseLog:
    log = CaseLog(case, path.relative_to(run.path).as_posix())
    try:
        checksums = _read_seal(run, manifest, log).checksums
    except UNREADABLE as error:
        log.damage.append(f"{log.folder}/{ATTEMPT} cannot be read: {why(error)}.")
        return log
    files = {f"{log.folder}/{file}": checksum for file, checksum in without_clutter(checksums).items()}
    if (total := run.bytes_in(files)) > limits.ATTEMPT_BYTES:
        most = limits.size(limits.ATTEMPT_BYTES)
        log.damage.append(f"{log.folder} has {limits.size(total)}, which is over the limit of {most}.")
        return log
    for name, checksum in files.items():
        try:
            _read_file(run, log, name, checksum)
        except UNREADABLE as error:
            log.damage.append(f"{name} cannot be read: {why(error)}.")
    trials = (file for file in sorted(path.glob("trials/*.jsonl")) if not is_clutter(file.name))
    present = (file.relative_to(run.path).as_posix() for file in trials)
    log.damage += [f"{name} has been added since the measurement." for name in present if name not in files]
    log.trials = sorted(_distinct(log), key=lambda trial: trial.round)
    return log


def _read_seal(run: RunFolder, manifest: Manifest, log: CaseLog) -> Sealed:
    name = f"{log.folder}/{ATTEMPT}"
    content = run.read(name, manifest.checksums.get(name), log.damage)
    record: Sealed
    if manifest.host_facts:
        record = log.attempt = checked(Attempt.model_validate_json(content))
    else:
        record = checked(imported := Imported.model_validate_json(content))
        if set(imported.sources) != {arm.name for arm in imported.case.arms}:
            raise ValueError("its sources are not those of its arms")
        log.imported = imported
    log.case = record.case  # As it was when it was measured.
    return record


def _read_file(run: RunFolder, log: CaseLog, name: str, checksum: str) -> None:
    def lines() -> list[bytes]:
        return run.read(name, checksum, log.damage).splitlines()

    if log.imported and name == f"{log.folder}/{STEPS}":
        log.processes = _processes(log.imported, lines())
    elif log.attempt and name == f"{log.folder}/{TELEMETRY}":
        log.telemetry = [checked(Sample.model_validate_json(line)) for line in lines()]
    elif log.attempt and name == f"{log.folder}/{READS}":
        log.reads = Reads.model_validate_json(run.read(name, checksum, log.damage))
    elif log.attempt and name.startswith(f"{log.folder}/trials/") and name.endswith(".jsonl"):
        log.trials.append(read_trial(name, lines(), log.attempt.method))
    else:
        run.verify(name, checksum, log.damage)


def _processes(imported: Imported, lines: list[bytes]) -> list[Process]:
    if len(lines) > limits.IMPORT_PROCESSES:
        raise ValueError(f"it has {len(lines):,} processes, which is over the limit of {limits.IMPORT_PROCESSES:,}")
    processes = []
    for process in map(Process.model_validate_json, lines):
        if process.arm not in imported.sources:
            raise ValueError(f"it has an arm that its case lacks: {process.arm}")
        processes.append(process)
    return processes


def _distinct(log: CaseLog) -> list[Trial]:
    """A second trial of one arm in one round would pass for more evidence."""
    firsts: dict[tuple[str, int], Trial] = {}
    kept = []
    for trial in log.trials:
        is_timed = trial.finished and trial.blocks_of("timed")
        if is_timed and (first := firsts.setdefault((trial.opened.arm, trial.round), trial)) is not trial:
            log.damage.append(f"{trial.file} claims the same round as {first.file}.")
        else:
            kept.append(trial)
    return kept
