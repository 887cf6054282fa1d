"""What an attempt stores of the code that it ran, and of the files that its trials read."""

import os
from collections.abc import Collection, Sequence
from itertools import chain, islice
from pathlib import Path

from fairstep.measure.context import Context
from fairstep.measure.reads import CaseReads
from fairstep.measure.spec import arm_label
from fairstep.records.model import Arm
from fairstep.records.reads import Read, Reads
from fairstep.records.writing import AttemptWriter
from fairstep.suite.data import Snapshot
from fairstep.suite.task import Code

_LARGEST_SOURCE_BYTES, _MOST_LISTED_MODULES = 2**20, 500


def take_evidence(
    context: Context, prepared_from: Sequence[Read], running: Collection[str], earlier: Sequence[Arm] = ()
) -> tuple[Reads, list[Arm]]:
    """Keeps the code, and returns the reads and the arms as they ran. `earlier` has them before an interruption."""
    task, snapshot = context.task, Snapshot()
    reads = CaseReads(task, list(context.supervisors.values()))
    record, as_run = reads.record(prepared_from), list(earlier) or [reads.as_run(arm) for arm in task.arms]
    if not earlier:
        _keep_code(context.writer, "source", task, reads.modules(None), snapshot)
        for arm in (arm for arm, run in zip(task.arms, as_run, strict=True) if run.code and arm.name in running):
            folder = f"variants/{arm_label(task, arm)}"
            _keep_code(context.writer, folder, task.code_of(arm), reads.modules(arm), snapshot)
    task.check_unchanged(snapshot)
    return record, as_run


def _keep_code(writer: AttemptWriter, folder: str, code: Code, modules: list[Path], snapshot: Snapshot) -> None:
    """With `modules`, and the Python among its `files`. Of data or a compiled program, only the digest is kept."""
    listed = (file for path in code.data for file in snapshot.files(path) if file.suffix == ".py")
    more = islice(filter(Path.is_file, chain(modules, listed)), _MOST_LISTED_MODULES)
    files = list(dict.fromkeys([*code.code_files, *more]))
    common = os.path.commonpath([path.parent for path in files] or [code.folder])
    for file in (path for path in files if path.stat().st_size <= _LARGEST_SOURCE_BYTES):
        name = file.relative_to(common).as_posix()
        if "\0" not in (text := file.read_text(encoding="utf-8", errors="replace")):
            writer.keep_text(f"{folder}/{name}", text)
