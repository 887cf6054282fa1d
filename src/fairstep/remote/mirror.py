"""A remote host's copy of the user's files. It repeats their whole paths, so that relative ones still hold."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fairstep.digests import data_digest
from fairstep.files import files_at, write_atomically
from fairstep.paths import PACKAGE
from fairstep.planning.plan import LocalRun, Plan, PlannedCase


def name_of(path: Path) -> str:
    return path.as_posix().lstrip("/")


def files_to_send(plan: Plan) -> dict[str, Path]:
    """Of the cases that are due. A link is sent as what it leads to."""
    due = plan.due().values()
    images = [plan.software[arm.env].image for planned in due for arm in planned.running]
    paths = {image.file for image in images if image and image.file}
    paths |= {path for planned in due for path in (*planned.task.all_code_files, *planned.task.all_data)}
    return {name_of(file): file for path in paths for file in files_at(path) if not file.is_relative_to(PACKAGE)}


def folders_to_send(plan: Plan) -> list[str]:
    return [name_of(path) for planned in plan.due().values() for path in planned.task.all_data if path.is_dir()]


def outdated(root: Path, digests: Mapping[str, str], folders: list[str]) -> list[str]:
    """The files that `root` lacks, or has otherwise. Its `folders` are rid of those that the sender has deleted.

    So is all of it of those that were sent last time and are not now, which a trial would read as they were then.
    """
    sent = root.with_name(f"{root.name}.json")
    for name in set(json.loads(sent.read_bytes())) - digests.keys() if sent.exists() else ():
        if (root / name).is_file():
            (root / name).unlink()
    write_atomically(sent, json.dumps(list(digests)))
    for folder in folders:
        (root / folder).mkdir(parents=True, exist_ok=True)
        for path in [path for path in (root / folder).rglob("*") if not path.is_dir()]:
            if name_of(path.relative_to(root)) not in digests:
                path.unlink()
    return [
        name for name, digest in digests.items() if not (root / name).is_file() or data_digest(root / name) != digest
    ]


def relocated(plan: Plan, root: Path, their_package: Path, run: Path) -> Plan:
    """The sender's plan, for the copy in `root`."""

    def moved(path: Path) -> Path:
        return PACKAGE / path.relative_to(their_package) if path.is_relative_to(their_package) else root / name_of(path)

    def for_this_host(planned: PlannedCase) -> PlannedCase:
        arm = next(iter(planned.running), None)
        local_run = LocalRun(software=plan.software[arm.env], vars=arm.vars) if arm else None
        unlinked: dict[str, object] = {"linked": [], "copied_from": None, "stamp": None}
        variants = {name: code.model_copy(update=unlinked) for name, code in planned.task.variants.items()}
        task = planned.task.model_copy(update=unlinked | {"variants": variants})
        here = {"local_run": local_run, "task": task, "superseded": None, "is_hindered": False}
        return planned.model_copy(update=here)

    private = {str(root): ""} | {str(moved(Path(folder))): shown for folder, shown in plan.private.items()}
    plan = with_paths(plan, moved)
    cases = {key: for_this_host(planned) for key, planned in plan.cases.items()}
    return plan.model_copy(update={"cases": cases, "run": run, "out": run, "private": plan.private | private})


def with_paths(plan: Plan, move: Callable[[Path], Path]) -> Plan:
    def moved(value: Any) -> Any:
        if isinstance(value, Path):
            return move(value)
        if isinstance(value, dict):
            return {key: moved(inner) for key, inner in value.items()}
        return [moved(inner) for inner in value] if isinstance(value, list) else value

    return Plan.model_validate(moved(plan.model_dump()))
