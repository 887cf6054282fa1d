"""Writes what the files hold as one run."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from fairstep import __version__, limits
from fairstep.errors import InputError
from fairstep.files import digest_of, file_digest, slug
from fairstep.imports.flags import NO_FLAGS, Flags, Unclear, quoted
from fairstep.imports.found import Found
from fairstep.imports.log import Log
from fairstep.imports.reading import read_log
from fairstep.imports.remedies import refusal
from fairstep.records import layout
from fairstep.records.imported import STEPS, Imported
from fairstep.records.model import FORMAT, MANIFEST, Arm, Case, Manifest
from fairstep.records.privacy.scrub import Scrubber
from fairstep.records.writing import AttemptWriter, write_manifest

HOST = "imported"
_MARGIN = 0.05


def import_files(
    files: Sequence[Path],
    out: Path,
    unit: str | None = None,
    *,
    flags: Flags = NO_FLAGS,
    say: Callable[[str], object] = lambda line: None,
) -> Path:
    """Returns the run. Nothing is written unless every file can be read. Like logs become arms of one case.

    `say` is told how each file was read.
    """
    files, flags = list({file.resolve(): file for file in files}.values()), replace(flags, unit=unit or flags.unit)
    stems = Counter(file.stem for file in files)
    everything: list[Found] = []
    for file in files:
        name = file.stem if stems[file.stem] == 1 else f"{file.resolve().parent.name} {file.stem}"
        for found in read_file(file, flags=flags, command=partial(_command, list(map(str, files)), str(out))):
            arm = found.arm or _printable(name)
            everything.append(replace(found, arm=f"{arm}, part {found.part}" if found.part else arm))
        _check_limits(file, everything)
    groups: dict[tuple[str, str, str], list[Found]] = defaultdict(list)
    for found in (kept := _once_each(everything)):
        groups[found.workload, found.origin.timed, found.origin.unit].append(found)
    # A run keeps the name that it had before there were other flags, so a misreading stored then is superseded.
    others = replace(flags, unit=None).arguments()
    digest = digest_of([flags.unit, [(file.name, file_digest(file)) for file in files], *others])
    run, scrubber = out / HOST / f"{slug(files[0].stem)}-{digest[:6]}", Scrubber({str(Path.home()): "~"}, [])
    _check_ours(run / MANIFEST)
    try:
        cases = [_write_case(run, digest, group, scrubber) for group in groups.values()]
    except OSError as error:
        raise InputError(f"{out}: the run cannot be written there: {error.strerror}") from None
    manifest = Manifest(
        format=FORMAT,
        fairstep_version=__version__,
        host=HOST,
        host_facts=None,
        suite=run.name,
        title=None,
        margin=_MARGIN,
        compare=[],
        projections=[],
        prices_per_hour={},
        command=_printable(_command([file.name for file in files], "results", flags)),
        cases=cases,
        lock_digests={},
        versions={},
    )
    write_manifest(run, manifest, scrubber)
    for line in dict.fromkeys(f"{quoted(one.origin.file)} ({one.origin.format}): {one.origin.note}" for one in kept):
        say("".join(filter(str.isprintable, line)))
    return run


def read_file(file: Path, flags: Flags = NO_FLAGS, command: Callable[[Flags], str] | None = None) -> list[Found]:
    """`command` words the whole import with other flags, for a refusal to print."""
    limits.check_size(file, limits.IMPORT_BYTES, "Import a part of it.")
    log = Log(file, _printable(file.stem), flags)
    try:
        found = read_log(log)
    except Unclear as unclear:
        command = command or partial(_command, [str(file)], "results")
        raise InputError(f"{file}: {refusal(log, unclear, command)}") from None
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None
    identity = {"file": _printable(file.name), "sha256": file_digest(file)}
    return [replace(one, origin=one.origin.model_copy(update={**identity, **_left_out(one)})) for one in found]


def _command(files: list[str], out: str, flags: Flags) -> str:
    *files, out = (f"./{path}" if path.startswith("-") else path for path in [*files, out])
    return shlex.join(["fairstep", "import", *files, *flags.arguments(), "--out", out])


def _check_ours(manifest: Path) -> None:
    if manifest.is_symlink() or (manifest.is_file() and b'"fairstep_version"' not in manifest.read_bytes()):
        raise InputError(f"{manifest}: Fairstep did not write this, and will not replace it. Choose another --out.")


def _printable(name: str) -> str:
    """A file's name need not be UTF-8."""
    return name.encode(errors="replace").decode()


def _check_limits(file: Path, everything: list[Found]) -> None:
    processes = [process for found in everything for process in found.processes]
    times = sum(len(one.seconds) + len(one.warmup_s) + len(one.evaluation_s) for one in processes)
    for count, most, what in (
        (len(everything), limits.IMPORT_ARMS, "arms"),
        (len(processes), limits.IMPORT_PROCESSES, "processes"),
        (times, limits.IMPORT_TIMES, "times"),
    ):
        if count > most:
            raise InputError(f"{file}: brings the import to {count:,} {what}, which is over the limit of {most:,}.")


def _once_each(everything: list[Found]) -> list[Found]:
    """A training is not to be compared with itself."""
    trainings: dict[object, list[Found]] = defaultdict(list)
    for place, found in enumerate(everything):
        trainings[found.training or place].append(found)
    kept = []
    for own in trainings.values():
        best = max(own, key=lambda found: found.exact)
        if others := [str(found.arm) for found in own if found is not best]:
            best = best.noted(f"These files were left out, because they log the same training: {', '.join(others)}.")
        kept.append(best)
    return kept


def _left_out(found: Found) -> dict[str, int]:
    return {
        "warmups": found.origin.warmups + sum(len(process.warmup_s) for process in found.processes),
        "evaluations": sum(len(process.evaluation_s) for process in found.processes),
    }


def _write_case(run: Path, digest: str, group: list[Found], scrubber: Scrubber) -> Case:
    digest = digest_of([digest, group[0].workload, [found.origin.model_dump() for found in group]])
    arms: dict[str, Found] = {}
    for found in group:
        names = (str(found.arm), *(f"{found.arm} ({number})" for number in range(2, len(group) + 1)))
        arms[next(name for name in names if name not in arms)] = found
    case = Case(
        key=f"{slug(group[0].workload)}-{digest[:12]}",
        workload=group[0].workload,
        params={},
        workload_digest=digest,
        arms=[Arm(name=name, env="unknown", device="unknown", dtype="unknown", mode="unknown") for name in arms],
        budget_s=0,
        target_error=0,
    )
    if not layout.newest_complete(folder := layout.case_folder(run, case.key)):
        writer = AttemptWriter(folder, scrubber)
        writer.append(STEPS, *(p.model_copy(update={"arm": name}) for name, one in arms.items() for p in one.processes))
        origins = {name: found.origin for name, found in arms.items()}
        writer.seal(Imported(case=case, fairstep_version=__version__, sources=origins, checksums={}))
    return case
