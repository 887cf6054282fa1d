"""Chooses each case's folder: one whose stored result still stands, or else a new one.

What the trials will read is not known before they run, so it cannot be in the folder's name. A case therefore has a
row of folders, one for each state of those files that has been measured.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path

from fairstep.planning.earlier.notes import CHOSEN_CASES, read_if_valid
from fairstep.planning.plan import key_of
from fairstep.records import layout
from fairstep.records.model import ATTEMPT, Attempt
from fairstep.records.reads import READS, Read, Reads
from fairstep.suite.states import States, place_of
from fairstep.suite.task import Task


class Reuse:
    def __init__(self, run: Path, out: Path, sent: Sequence[Task] | None, is_job: bool) -> None:
        """`sent` has the suite's tasks, if they are measured on a remote host. A job keeps to its invocation's keys."""
        self._run, self._states = run, States(out)
        self._sent = (
            None if sent is None else {path for task in sent for path in (*task.all_code_files, *task.all_data)}
        )
        self._chosen = CHOSEN_CASES.read(run) if is_job else {}

    def key(self, task: Task, identity: object) -> str:
        for number in itertools.count():
            key = key_of(task.name, [identity, number])
            newest = layout.newest_complete(layout.case_folder(self._run, key))
            if key in self._chosen or newest is None or (not self._chosen and self._stands(newest, task)):
                break
        return key

    def _stands(self, attempt: Path, task: Task) -> bool:
        reads = read_if_valid(Reads, attempt / READS)
        if reads is None or reads.unsettled or reads.left_out:
            return False
        # A script may have failed for want of anything on its machine, so it is always tried again.
        stored = read_if_valid(Attempt, attempt / ATTEMPT) if task.is_a_script else None
        if stored and not stored.case.training and any(arm.status == "failed" for arm in stored.arms):
            return False
        if not {place_of(read, task) for read in reads.files}.issuperset(task.counted_as_read):
            return False
        ours = (read for read in reads.files if self._is_from_here(read, task))
        return self._states.hold(ours, task, sealed_here=self._sent is None)

    def _is_from_here(self, read: Read, task: Task) -> bool:
        """A remote host has only what it was sent, perhaps for another case, and what was made there."""
        if self._sent is None:
            return True
        if read.how not in ("read", "looked") or read.state is None or read.made or read.path.startswith(("/", "~")):
            return False
        path = place_of(read, task)
        return not self._sent.isdisjoint([path, *path.parents])
