"""Writes a pack."""

import os
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path

from fairstep import __version__
from fairstep.digests import data_digest
from fairstep.errors import FairstepError, InputError
from fairstep.files import files_under, is_clutter
from fairstep.measure.preflight.preparation import prepared_home
from fairstep.packs.contents import CONTENTS, ENTRIES, FILES, INSTRUCTIONS, LIBRARIES, PACKAGE_ROOT, SCRIPT, Contents
from fairstep.packs.libraries import carried_libraries
from fairstep.paths import PACKAGE, asset, cache
from fairstep.planning.child import start_job
from fairstep.planning.plan import Plan, PlannedCase
from fairstep.planning.planner import make_plan
from fairstep.planning.progress import say
from fairstep.planning.request import DEFAULT_PROFILE, make_request
from fairstep.records.model import Description
from fairstep.records.ownership import opens_with
from fairstep.remote import mirror
from fairstep.remote.bundles import code_files
from fairstep.report.formats import size

DEFAULT_HOST = "offline"
_UNFINISHED = ".unfinished"


def make_pack(suite: str | None, out: Path) -> None:
    _check_folder(out := out.expanduser())
    plan = _prepared_plan(suite)
    for data in (path.resolve() for planned in plan.cases.values() for path in planned.task.all_data):
        if out.resolve().is_relative_to(data):
            raise InputError(
                f"{data} is listed as a workload's data, but the pack would be written inside it. Choose another --out."
            )
    libraries = carried_libraries()
    shutil.rmtree(work := out / _UNFINISHED, ignore_errors=True)
    try:
        _fill(work, plan, libraries)
        packed_bytes = sum(path.stat().st_size for path in files_under(work))
        (out / SCRIPT).unlink(missing_ok=True)  # It goes first and comes last, so that half a pack cannot be run.
        for name in reversed(ENTRIES):
            shutil.rmtree(out / name, ignore_errors=True)
            (work / name).replace(out / name)
    finally:
        shutil.rmtree(work, ignore_errors=True)
    for reason in dict.fromkeys(
        f"{arm} is skipped. {why}" for c in plan.cases.values() for arm, why in c.skipped.items()
    ):
        say(reason)
    print(
        f"Wrote the pack to {out} ({size(packed_bytes)}). Copy that folder to the other machine, and run this there:\n"
    )
    print(f"  python3 {shlex.quote(str(Path(out.resolve().name, SCRIPT)))} --out runs")


def _check_folder(out: Path) -> None:
    if os.path.lexists(out) and not out.is_dir():
        raise InputError(f"--out: {out} is a file. Name a new folder.")
    is_pack = (out / CONTENTS).is_file() and opens_with(r'\{"packed_by":"fairstep')(out / CONTENTS)
    theirs = [path.name for path in out.glob("*") if path.name != _UNFINISHED and not is_clutter(path.name)]
    if theirs and not is_pack:
        raise InputError(f"--out: {out} holds other files, such as {theirs[0]}. Name a new folder, or an earlier pack.")


def _prepared_plan(suite: str | None) -> Plan:
    """Each `prepare` runs here, where there is a network. What it makes renames the cases."""
    given = {"suite": suite, "out": cache("bundles", "runs"), "host": DEFAULT_HOST}
    request = make_request(DEFAULT_PROFILE, given, again=False).model_copy(update={"purpose": "pack"})
    plan = make_plan(request)
    if not (waiting := plan.preparations()):
        return plan
    for key in waiting:
        with start_job(plan, "prepare", key, plan.out / f".logs/prepare-{key}.log") as child:
            if child.wait():
                raise FairstepError("Nothing was packed, since a `prepare` did not finish.")
    return make_plan(request)


def _fill(folder: Path, plan: Plan, libraries: Path) -> None:
    shutil.copytree(libraries, folder)
    for name in (SCRIPT, INSTRUCTIONS):
        shutil.copy(asset("workflow", "pack", name), folder)
    for name, path in code_files().items():
        _copy(path, folder / LIBRARIES / name)
    files = list(mirror.files_to_send(plan).values())
    move, digests = _neutral_paths(plan, files), {}
    for path in files:
        _copy(path, copy := folder / FILES / (name := mirror.name_of(move(path))))
        digests[name] = data_digest(copy)
    plan.check_unchanged()
    for home in {home for planned in plan.cases.values() if (home := prepared_home(planned.task))}:
        shutil.copytree(home, folder / FILES / mirror.name_of(move(home)), symlinks=True)
    # A trial starts in one of these, and some ways of copying drop a folder that is empty.
    for path in {plan.suite_folder, *(code.folder for case in plan.cases.values() for code in case.task.codes)}:
        if not (copy := folder / FILES / mirror.name_of(move(path))).exists():
            copy.mkdir(parents=True)
            (copy / "keep").touch()
    contents = Contents(
        packed_by=f"fairstep {__version__}",
        digests=digests,
        secrets=list(plan.secrets),
        plan=mirror.with_paths(_portable(plan), move),
    )
    (folder / CONTENTS).write_text(contents.model_dump_json(), encoding="utf-8")


def _portable(plan: Plan) -> Plan:
    def as_prepared(planned: PlannedCase) -> PlannedCase:
        task = planned.task.model_copy(update={"preparation": None, "prepared": prepared_home(planned.task)})
        return planned.model_copy(update={"task": task, "local_run": None})

    scrubber = plan.scrubber()
    update = {
        "cases": {key: as_prepared(planned) for key, planned in plan.cases.items()},
        "description": Description.model_validate(scrubber.data(plan.description.model_dump(mode="json"))),
        "suite_text": scrubber.text(plan.suite_text),
        "secrets": {},
    }
    return plan.model_copy(update=update)


def _neutral_paths(plan: Plan, files: list[Path]) -> Callable[[Path], Path]:
    """A pack may be handed to others, so it keeps of each path only what relative ones need."""
    codes = [code for planned in plan.cases.values() for code in planned.task.codes]
    folders = [plan.suite_folder, *(path.parent for path in files)]
    folders += [path for code in codes for path in (code.folder, code.origin) if path]
    roots = {PACKAGE: PACKAGE_ROOT, cache(): Path("/cache")}
    if own := [path for path in folders if not any(map(path.is_relative_to, roots))]:
        roots[Path(os.path.commonpath(own))] = Path("/project")

    def move(path: Path) -> Path:
        return next((new / path.relative_to(old) for old, new in roots.items() if path.is_relative_to(old)), Path("/"))

    return move


def _copy(original: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(original, target)
