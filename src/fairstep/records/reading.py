"""Reads runs, from this machine or another. Nothing in them is executed, and no path may lead out of one."""

import codecs
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic_core import from_json

from fairstep import limits
from fairstep.errors import InputError
from fairstep.records import layout
from fairstep.records.archives import opened_archive
from fairstep.records.model import ATTEMPT, FORMAT, MANIFEST, OWN_CHECKSUM, Manifest, own_checksum
from fairstep.records.plausible import checked, require_distinct
from fairstep.records.readers.attempts import read_case
from fairstep.records.readers.folder import UNREADABLE, RunFolder, changed, why, without_clutter
from fairstep.records.readers.matching import part_by_reads
from fairstep.records.run import DELETED, REPLACED, CaseLog, Run, UnusedAttempt


def read_runs(folders: Sequence[Path]) -> tuple[list[Run], list[str]]:
    """The runs in `folders`, and a sentence for each that had to be refused."""
    runs, refused = [], []
    places = {given: opened_archive(given) if given.is_file() else given for given in dict.fromkeys(folders)}
    for path, name in _locate(places).items():
        try:
            runs.append(read_run(path, name))
        except InputError as error:
            refused.append(str(error))
    if not runs:
        raise InputError("\n".join(refused))
    runs = _without_copies(runs, [place.resolve() for given, place in places.items() if place != given])
    _keep_apart(runs)
    part_by_reads(runs)
    return runs, refused


def read_run(path: Path, name: str) -> Run:
    """Damage to the manifest, the suite or a lock counts against every case."""
    if not (path / MANIFEST).exists():
        raise InputError(
            f"{name}: has no {MANIFEST}. If it was interrupted, run it again. Otherwise copy the whole folder again."
        )
    folder, damage, unchecked = RunFolder(path), list[str](), list[str]()
    try:
        manifest = _read_manifest(folder, name, damage, unchecked)
    except UNREADABLE as error:
        raise InputError(f"{name}: its {MANIFEST} cannot be read: {why(error)}. Copy the whole folder again.") from None
    damage += _damage_beside_cases(folder, manifest)
    sealed = _sealed_attempts(manifest)
    try:
        cases = [read_case(folder, manifest, case, sealed[case.key]) for case in manifest.cases]
        unused = _unused(folder.path, cases, [attempt for own in sealed.values() for attempt in own])
    except OSError as error:
        raise InputError(f"{name}: its cases/ cannot be read: {why(error)}. Copy the whole folder again.") from None
    cases = _with_their_parts(cases)
    for log in cases:
        log.damage += damage
        log.unchecked += unchecked
    return Run(name, manifest.host, manifest, cases, unused, path)


def _with_their_parts(logs: list[CaseLog]) -> list[CaseLog]:
    """The cases that time steps. Damage to the logs of a seed or a search counts against the case it belongs to."""
    parts = defaultdict(list)
    for log in (log for log in logs if log.case.training or log.case.is_search):
        parts[log.case.point].append(log)
    timed = [log for log in logs if not (log.case.training or log.case.is_search)]
    for log in timed if parts else ():
        own = parts[log.case.point]
        for attempt in (*log.earlier, log):
            attempt.trainings = [part for part in own if part.case.training]
            attempt.searches = [part for part in own if part.case.is_search]
        log.damage += [said for part in own for one in (*part.earlier, part) for said in one.damage]
    return timed


def _locate(places: Mapping[Path, Path]) -> dict[Path, str]:
    """`places` has the folder that each argument stands for."""
    names: dict[Path, str] = {}
    for given, folder in places.items():
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder or file. Name a run, or a folder of runs such as 'results'.")
        found = layout.find_runs(folder, broken_too=True)
        if not found:
            inner = next((path.name for path in sorted(folder.glob("*.zip"))), None)
            hint = f" To read the {inner} in it, name that file." if inner else ""
            raise InputError(f"{given}: holds no run. A run is a folder with a {MANIFEST} and cases/.{hint}")
        for run in found:
            real = run.resolve()
            depth = max(2, len(run.relative_to(folder).parts))
            names.setdefault(real, "/".join(real.parts[1:][-depth:]))
    return names


def _without_copies(runs: list[Run], unpacked: list[Path]) -> list[Run]:
    """An archive is often given beside its folder, or beside a later download. It must not be compared with itself."""

    def seals(run: Run) -> set[str]:
        return {checksum for name, checksum in run.manifest.checksums.items() if name.endswith(f"/{ATTEMPT}")}

    kept = list(runs)
    for run in (run for run in reversed(runs) if any(map(run.path.is_relative_to, unpacked))):
        if any(other is not run and other.host == run.host and seals(run) <= seals(other) for other in kept):
            kept.remove(run)
    return kept


def _keep_apart(runs: list[Run]) -> None:
    """Number the runs that claim one host name, unless they are different suites from the same machine."""
    claims: dict[str, list[tuple[object, set[str]]]] = {}
    names: list[str] = []
    for run in runs:
        facts, suite = run.manifest.host_facts and run.manifest.host_facts.identity(), run.manifest.suite
        machines = claims.setdefault(run.host, [])
        fits = [i for i, (known, suites) in enumerate(machines) if known == facts and suite not in suites]
        index = fits[0] if fits else len(machines)
        if not fits:
            machines.append((facts, set()))
        machines[index][1].add(suite)
        if index:
            run.host = f"{run.host} ({index + 1})"
        names.append(run.name)
        if names.count(run.name) > 1:
            run.name = f"{run.name} ({names.count(run.name)})"


def _read_manifest(run: RunFolder, name: str, damage: list[str], unchecked: list[str]) -> Manifest:
    data = from_json(run.read(MANIFEST, None, damage).removeprefix(codecs.BOM_UTF8))
    version = data.get("format") if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError("it names no format")
    if version > FORMAT:
        raise InputError(f"{name}: is in format {version}, and this Fairstep reads {FORMAT}. Upgrade it.")
    if isinstance(cases := data.get("cases"), list) and len(cases) > limits.RUN_CASES:
        raise InputError(f"{name}: has {len(cases):,} cases, which is over the limit of {limits.RUN_CASES:,}.")
    manifest = checked(Manifest.model_validate(data))
    require_distinct((case.key for case in manifest.cases), "case")
    if strange := [case.key for case in manifest.cases if not layout.is_key(case.key)]:
        raise ValueError(f"{strange[0]!r} cannot be a case's folder")
    if OWN_CHECKSUM not in data:
        unchecked.append(f"{MANIFEST} has no `{OWN_CHECKSUM}`, so an edit of its margin or its waivers would not show.")
    elif data[OWN_CHECKSUM] != own_checksum(data):
        damage.append(changed(MANIFEST))
    return manifest


def _damage_beside_cases(run: RunFolder, manifest: Manifest) -> list[str]:
    damage: list[str] = []
    checksums = without_clutter(manifest.checksums)
    files = {name: checksum for name, checksum in checksums.items() if not name.startswith("cases/")}
    if (total := run.bytes_in(files)) > limits.RECORD_BYTES:
        most = limits.size(limits.RECORD_BYTES)
        return [f"Its suite and locks have {limits.size(total)}, which is over the limit of {most}."]
    for name, checksum in files.items():
        try:
            run.verify(name, checksum, damage)
        except UNREADABLE as error:
            damage.append(f"{name} cannot be read: {why(error)}.")
    return damage


def _sealed_attempts(manifest: Manifest) -> dict[str, list[str]]:
    """By case, the folders that were complete when the manifest was written."""
    sealed = defaultdict(list)
    for name in manifest.checksums:
        parts = name.split("/")
        if len(parts) == 4 and (parts[0], parts[3]) == ("cases", ATTEMPT) and all(map(layout.is_key, parts[:3])):
            sealed[parts[1]].append("/".join(parts[:3]))
    return sealed


def _unused(run: Path, cases: list[CaseLog], sealed: list[str]) -> list[UnusedAttempt]:
    used = {log.folder for log in cases}
    current = {log.case.key for log in cases}
    unused = []
    for case in sorted((run / "cases").iterdir()):
        for attempt in layout.attempts(case):
            folder = attempt.relative_to(run).as_posix()
            if folder in used:
                continue
            if not (attempt / ATTEMPT).is_file():
                reason = "It was interrupted."
            elif case.name in current:
                reason = REPLACED
            else:
                reason = "The suite, the code or the hardware has changed since."
            unused.append(UnusedAttempt(folder, reason))
    return unused + [UnusedAttempt(name, DELETED) for name in sorted(sealed) if not (run / name).is_dir()]
