"""What an attempt stores of the code that it ran, and of the files that its trials read."""

import os
from collections.abc import Collection, Sequence
from itertools import chain, islice
from pathlib import Path

from fairstep.measure.context import Context
from fairstep.measure.reads import CaseReads
from fairstep.measure.spec import arm_label
from fairstep.records.reads import Read
from fairstep.records.unfinished import Unfinished
from fairstep.records.writing import AttemptWriter
from fairstep.suite.data import Snapshot
from fairstep.suite.task import Code

_LARGEST_SOURCE_BYTES, _MOST_LISTED_MODULES = 2**20, 500


class Evidence:
    """As it stands now. Make it between trials, and before the supervisors are closed."""

    def __init__(self, context: Context, prepared_from: Sequence[Read], earlier: Unfinished | None) -> None:
        self._context = context
        self._seen = seen = CaseReads(context.task, list(context.supervisors.values()))
        reads = seen.record(prepared_from)
        self.reads = reads.plus(earlier.reads) if earlier else reads
        arms = [context.learned[arm.name].of(arm) if arm.name in context.learned else arm for arm in context.task.arms]
        self.arms = earlier.arms if earlier else list(map(seen.as_run, arms))
        """As they ran."""

    def keep_code(self, running: Collection[str]) -> None:
        task, writer, snapshot = self._context.task, self._context.writer, Snapshot()
        own = {arm.name for arm in task.arms if arm.name in running and not arm.is_for_a_tuning}
        _keep_code(writer, "source", task, self._seen.modules(None), snapshot)
        for arm in (arm for arm, run in zip(task.arms, self.arms, strict=True) if run.code and arm.name in own):
            _keep_code(writer, f"variants/{arm_label(task, arm)}", task.code_of(arm), self._seen.modules(arm), snapshot)
        task.check_unchanged(snapshot)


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
